//! A recipe's steps as requests to the operator. The lab runs the shipped ones in real pods.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, proofs::*, world::*};

const INCIDENT: &str = "shop-db-1.1";

async fn open_step(world: &World, step: &str) -> Value {
    let is_it = |request: &Value| is_open_proof(request) && request.name().starts_with(step);
    let request = eventually(step, PATIENCE, async || world.kbheal().requests().await.into_iter().find(is_it)).await;
    let [instance, peer] = request.items("/spec/custom/components/0/parameters") else { panic!("{request}") };
    assert_eq!(*instance, json!({"name": "INSTANCE", "value": "shop-db-1"}));
    assert!(peer["name"] == "PEER" && ["shop-db-0", "shop-db-2"].contains(&peer.text("/value")), "{peer}");
    request
}

#[tokio::test]
async fn the_steps_outlast_a_kill_and_after_before_it_is_too_late_to_stop() {
    let world = with_custom_proof().await;
    let steps = ["check", "before", "after"].map(|step| format!("{step}: {{opsDefinition: in-step}}")).join(", ");
    let recipe = Policy::recipe(&format!("peers: Spread, from: [{{source: Replica}}], {steps}"));
    let mut daemon = world.run(&[Policy::node_gone(), recipe]).await;
    let rebuilds = async || world.kbheal().requests().await.iter().filter(|it| it["spec"]["type"] != "Custom").count();
    world.delete_node_of("shop-db-1").await;
    end_proof(&world, &open_step(&world, "check").await, "Succeed", "any").await;

    let cut_short = open_step(&world, "before").await;
    world.refused(&["abort", INCIDENT], "it is too late").await;
    assert!(world.command(&["pause", "--all"]).await.stdout.contains("shop-db-1.1 goes on: it is too late"));
    daemon.terminate().await;
    end_proof(&world, &cut_short, "Succeed", "any").await;
    let daemon = world.run_again().await;
    let repeated = open_step(&world, "before").await;
    assert_eq!(rebuilds().await, 0);
    end_proof(&world, &repeated, "Succeed", "any").await;

    let after = open_step(&world, "after").await;
    stays("it is not healed", A_WHILE, async || world.get(Kind::Incident, INCIDENT).await.phase() != "Healed").await;
    end_proof(&world, &after, "Succeed", "any").await;
    daemon.wait_for_record("shop-db-1", "Healed").await;
    assert_eq!(rebuilds().await, 1);
}

#[tokio::test]
#[ignore = "needs the real operator, and takes five minutes"]
async fn a_step_whose_helper_pod_is_refused_ends_leaves_no_request_and_tells_why() {
    let world = World::on(Bed::builder().with_deployments()).await;
    assert!(world.has_real_operator(), "set KUBEBLOCKS_BIN");
    world.apply_yaml(&shipped_definitions(&world)).await;
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    world.patch(Kind::Namespace, "kb-system", restricted).await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let recipe = Policy::recipe("from: [{source: LatestFullBackup}], check: {opsDefinition: kbheal-etcd-check}");
    let daemon = world.run(&[Policy::node_gone(), recipe]).await;
    world.delete_node_of("shop-db-1").await;
    open_step(&world, "check").await;

    tokio::time::sleep(secs(180)).await;
    daemon.wait_for_message("StepFailed", r#"violates PodSecurity "restricted"#).await;
    world.kbheal().wait_for_hold(INCIDENT, "AwaitingApproval").await;
    assert_eq!(world.kbheal().requests().await, Vec::<Value>::new());
}
