//! The node for the new volume.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

/// A pod that has nothing to do with KubeBlocks.
fn tenant(node: &str) -> Value {
    json!({"metadata": {"name": "tenant"}, "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app"}]}})
}

#[tokio::test]
async fn the_target_matches_the_node_selector_and_has_room() {
    let in_pool = |name: &str| NodeSpec::new(name).label("pool", "databases");
    let world = World::on(Bed::builder().machines(["node-0", "node-1", "node-2"].map(in_pool))).await;
    world.create_backed_up([ClusterSpec::new("shop").node_selector("pool", "databases")]).await;
    world.boot("another-pool").await;
    world.boot(in_pool("full").allocatable("4", "8Gi")).await;
    let mut hog = tenant("full");
    hog["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "3800m"}});
    world.create(Kind::Pod, hog).await;
    let daemon = world.run(&[Policy::node_gone()]).await;

    world.delete_node_of("shop-db-1").await;
    world.expect_held("shop-db-1.1", &["NoTargetNode"]).await;
    world.boot(in_pool("roomy")).await;

    assert_eq!(world.expect_healed_once(&daemon, "shop-db-1").await.text(TARGET), "roomy");
}

#[tokio::test]
async fn a_restore_that_cannot_be_scheduled_is_ended_and_tried_on_another_node() {
    let world = World::with_nodes(3).await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    // The instance would fit there. Only the scheduler knows that the restore job does not.
    world.boot("a-hostile").await;
    let jobs = json!({"matchExpressions": [{"key": "batch.kubernetes.io/job-name", "operator": "Exists"}]});
    let mut recluse = tenant("a-hostile");
    recluse["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
        json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": jobs}]);
    world.create(Kind::Pod, recluse).await;
    let daemon = world.run(&[Policy::node_gone().with_rebuild("scheduleTimeout: 5s")]).await;
    let old_volume = world.volume_of("shop-db-1").await;

    world.delete_node_of("shop-db-1").await;

    let failure = daemon.wait_for_record("shop-db-1", "RebuildFailed").await;
    assert!(failure.text("/message").contains("found no node"), "{failure}");
    assert_eq!(world.wait_for_request(failure.text("/opsRequest"), "Aborted").await.text(TARGET), "a-hostile");
    eventually("the temporary claims are gone", PATIENCE, async || world.temporary_claims().await.is_empty()).await;
    assert_eq!(world.volume_of("shop-db-1").await.uid(), old_volume.uid());

    world.boot("b-friendly").await;
    world.expect_held("shop-db-1.1", &["Backoff"]).await;
    world.set_policies(&[Policy::node_gone().without_backoff()]);
    let request = world.expect_healed(&daemon, "shop-db-1.1").await;
    assert_eq!((request.text(TARGET), request.text(BACKUP)), ("b-friendly", "shop-nightly"));
    assert_eq!(world.list(Kind::OpsRequest).await.len(), 2);
}
