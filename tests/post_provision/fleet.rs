//! Many components whose action never succeeds.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{fixtures::*, stage::*};

#[tokio::test]
async fn failing_actions_settle_and_a_lost_node_is_still_healed() {
    lose_a_node_among_failing(24).await;
}

#[tokio::test]
#[ignore = "takes several minutes"]
async fn two_hundred_failing_actions_settle_and_a_lost_node_is_still_healed() {
    lose_a_node_among_failing(200).await;
}

async fn lose_a_node_among_failing(components: usize) {
    let stage = &Stage::new(version_1_x()).await;
    stage.create_cluster(ClusterSpec::new("shop").replicas(2).on_nodes(&["node-0", "node-1", "node-2"])).await;
    stage.backup("shop", "nightly", PHYSICAL).await;
    let names: Vec<String> = (0..components).map(|index| format!("bad{index}")).collect();
    let small = json!({"resources": {"limits": {"cpu": "100m", "memory": "128Mi"}}});
    for name in &names {
        stage.set_conduct(name, Conduct::Fail);
        let spec = cluster(name, "plain", 1).anti_affinity(false).on_nodes(&["node-3", "node-4"]);
        stage.submit_cluster(spec.component_patch(small.clone())).await;
    }
    let proxy = stage.proxy(&Kbheal::user());
    stage.kbheal().set_policies(&[HEAL, &policy("bad", "OperatorFailure", json!({"stalledAfter": "2s"}))]);
    let _daemon = stage.kbheal().replica("a").through(&proxy).start().await;
    let wait_for_runs = async |what: &str, least: usize, test: fn(&Value) -> bool| {
        eventually(what, secs(600), async || {
            tokio::time::sleep(secs(2)).await;
            let runs = stage.list(Kind::PostProvisionRun).await;
            let count = runs.iter().filter(|run| test(run)).count();
            if count >= least { Ok(runs) } else { Err(count) }
        })
        .await
    };

    let runs = wait_for_runs("the attempts begin", 1, |run| !outcomes(run).is_empty()).await;
    stage.delete_node(&stage.node_of("shop-db-1").await).await;
    assert!(runs.iter().any(|run| stage_of(run) != "Finished"), "the node must be lost in the middle");

    let runs = wait_for_runs("every run is over", components, |run| stage_of(run) == "Finished").await;
    stage.wait_for_phase(Kind::Incident, "shop-db-1.1", "Healed").await;
    let is_about_them =
        |request: &ProxiedRequest| [&request.path, &request.query, &request.body].iter().any(|it| it.contains("bad"));
    let requests = || proxy.requests(&Match::any().when(is_about_them)).len();
    wait_until_steady("the last Events are out", secs(120), requests).await;
    // A change makes kbheal look at them again.
    let before = requests();
    stage.cordon("node-3").await;
    stage.kbheal().set_policies(&[HEAL, &policy("bad", "OperatorFailure", json!({"retry": {"maxAttempts": 9}}))]);
    tokio::time::sleep(A_WHILE * 2).await;
    assert_eq!(requests(), before);
    for run in &runs {
        assert_eq!((verdict(run), outcomes(run)), (("Failed", "AttemptsExhausted"), vec!["Failed"; 2]), "{run:#}");
        assert_eq!(stage.runs_since_takeover(run).len(), 2, "{}", run.name());
    }
}
