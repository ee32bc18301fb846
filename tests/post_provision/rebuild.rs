//! The trigger `Rebuild`.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{fixtures::*, records::expect_clean_records, stage::*};

const LASTING_NODES: &[&str] = &["node-2", "node-3", "node-4"];

#[tokio::test]
async fn the_action_runs_again_after_a_rebuild_on_1_x() {
    stories(version_1_x()).await;
}

#[tokio::test]
async fn the_action_runs_again_after_a_rebuild_on_0_9() {
    stories(Version::V0_9).await;
}

async fn stories(version: Version) {
    let stage = &Stage::new(version).await;
    let stock = stock_policy("post-provision-after-rebuild");
    let always = policy("always", "Rebuild", json!({}));
    let split = policy("split", "Rebuild", json!({"targetComponent": "db"}));
    let daemon = stage.kbheal().run(&[&heal_from_peers(), &stock, &always, &split]).await;
    let (solo, pair, always, split) = tokio::join!(
        create(stage, "solo", 1),
        create(stage, "pair", 2),
        create(stage, "always", 2),
        create_split(stage)
    );

    // The stock policy acts only where no copy survived.
    let (incident, ..) =
        tokio::join!(heal(stage, "pair-db-1"), heal(stage, "always-db-1"), heal(stage, "split-store-1"));
    assert_eq!(incident["status"]["postProvision"], Value::Null);
    expect_sequel(stage, "always-db-1", "Failed", &["Failed", "Failed"]).await;

    let run = expect_sequel(stage, "split-store-1", "Done", &["Succeeded"]).await;
    assert_eq!((run.text("/spec/component"), run.text("/status/attempts/0/pod")), ("db", "split-db-0"));

    stage.set_conduct("solo", Conduct::Succeed);
    stage.delete_node(&stage.node_of("solo-db-0").await).await;
    let run = expect_sequel(stage, "solo-db-0", "Done", &["Succeeded"]).await;
    assert_eq!(run["status"]["policy"], "post-provision-after-rebuild");

    let (runs, ..) = tokio::join!(
        stage.expect_runs("solo", solo + 1),
        stage.expect_runs("pair", pair),
        stage.expect_runs("always", always + 2),
        stage.expect_runs("split", split + 1)
    );
    assert_eq!(runs[solo].pod_list, "solo-db-0");
    assert!(!stage.mark("always").await.starts_with("kbheal:"), "a second run needs no fence");
    expect_clean_records(stage, &daemon).await;
}

/// Returns how often the operator has run the action, which from now on fails.
async fn create(stage: &Stage, name: &str, replicas: u32) -> usize {
    let nodes = if replicas == 1 { &["node-0", "node-1"] } else { LASTING_NODES };
    stage.create_cluster(cluster(name, "plain", replicas).on_nodes(nodes)).await;
    let runs = stage.operators_runs(name).await;
    stage.backup(name, name, PHYSICAL).await;
    stage.set_conduct(name, Conduct::Fail);
    runs
}

/// The component `db` has the action, and `store` has none. Returns how often the operator has run it.
async fn create_split(stage: &Stage) -> usize {
    let store = ClusterSpec::new("split").component("store").replicas(2).on_nodes(LASTING_NODES);
    stage.create_cluster(cluster("split", "plain", 1).on_nodes(LASTING_NODES).beside(store)).await;
    stage.operators_runs("split").await
}

async fn heal(stage: &Stage, instance: &str) -> Value {
    stage.corrupt(instance, "fatal: page corruption\n").await;
    stage.wait_for_phase(Kind::Incident, &format!("{instance}.1"), "Healed").await
}

async fn expect_sequel(stage: &Stage, instance: &str, phase: &str, attempts: &[&str]) -> Value {
    let is_over = |it: &Value| !matches!(it.text("/status/postProvision/phase"), "" | "Waiting" | "Running");
    let incident = stage.wait_for(Kind::Incident, &format!("{instance}.1"), "shows an outcome", is_over).await;
    let run = stage.get(Kind::PostProvisionRun, incident.text("/status/postProvision/run")).await;
    assert_eq!((run.phase(), &outcomes(&run)[..]), (phase, attempts), "{run:#}");
    assert_eq!(incident["status"]["postProvision"]["phase"], phase);
    assert_eq!((run.text("/spec/incident"), run.text("/status/trigger")), (incident.name(), "Rebuild"));
    run
}
