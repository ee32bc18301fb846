//! The node for the new volume.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

/// A pod that has nothing to do with KubeBlocks.
fn tenant(node: &str) -> Value {
    json!({"metadata": {"name": "tenant"}, "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app"}]}})
}

#[tokio::test]
async fn an_override_of_no_target_node_has_to_name_a_node_that_the_pod_can_run_on() {
    let in_pool = |name: &str| NodeSpec::new(name).label("pool", "databases");
    let world = World::on(Bed::builder().machines(["node-0", "node-1", "node-2"].map(in_pool))).await;
    world.create_backed_up([ClusterSpec::new("shop").node_selector("pool", "databases")]).await;
    world.boot("another-pool").await;
    world.boot(in_pool("cordoned")).await;
    world.cordon("cordoned").await;
    world.boot(in_pool("full").allocatable("4", "8Gi")).await;
    let mut hog = tenant("full");
    hog["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "3800m"}});
    world.create(Kind::Pod, hog).await;
    let daemon = world.run(&[Policy::node_gone()]).await;
    world.delete_node_of("shop-db-1").await;
    world.expect_held("shop-db-1.1", &["NoTargetNode"]).await;

    let approve = |node| ["approve", "shop-db-1.1", "--override", "NoTargetNode", "--target-node", node];
    world.refused(&approve("")[..4], "--target-node").await;
    world.command(&approve("another-pool")).await;
    let is_refused = |it: &Value| it.text("/status/holds/0/message").contains("another-pool, a node outside");
    world.wait_for(Kind::Incident, "shop-db-1.1", "refuses the node", is_refused).await;

    world.command(&approve("cordoned")).await;
    eventually("the request is sent", PATIENCE, async || !world.requests_for("shop-db-1").await.is_empty()).await;
    world.kubectl(&["uncordon", "cordoned"]).await;
    assert_eq!(world.expect_healed_once(&daemon, "shop-db-1").await.text(TARGET), "cordoned");
}

#[tokio::test]
async fn the_new_claim_comes_from_the_template_and_the_default_class_of_the_day() {
    let world = World::with_nodes(3).await;
    let template = |size: &str| json!([{"name": "data", "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}}]);
    let shop = ClusterSpec::new("shop").component_patch(json!({"volumeClaimTemplates": template("10Gi")}));
    world.create_backed_up([shop]).await;
    world.boot("a-spare").await;
    world.boot("b-spare").await;
    let class = |is_default: &str| json!({"annotations": {"storageclass.kubernetes.io/is-default-class": is_default}});
    world
        .patch(Kind::StorageClass, "local-path", json!({"metadata": class("false"), "allowVolumeExpansion": true}))
        .await;
    // As an autoresizer and its driver would.
    let grown = json!({"storage": "200Gi"});
    world.patch_status(Kind::PersistentVolumeClaim, "data-shop-db-1", json!({"capacity": grown})).await;
    world
        .patch(Kind::PersistentVolumeClaim, "data-shop-db-1", json!({"spec": {"resources": {"requests": grown}}}))
        .await;
    let daemon = world.run(&[Policy::node_gone()]).await;

    world.delete_node_of("shop-db-1").await;
    for hold in ["VolumeTooSmall", "NoTargetNode"] {
        world.kbheal().wait_for_hold("shop-db-1.1", hold).await;
    }
    assert!(world.requests_for("shop-db-1").await.is_empty());

    let only = json!([{"matchLabelExpressions": [{"key": "kubernetes.io/hostname", "values": ["b-spare"]}]}]);
    world.patch(Kind::StorageClass, "topolvm", json!({"metadata": class("true"), "allowedTopologies": only})).await;
    let mut components = world.get(Kind::Cluster, "shop").await["spec"]["componentSpecs"].take();
    components[0]["volumeClaimTemplates"] = template("200Gi");
    world.patch(Kind::Cluster, "shop", json!({"spec": {"componentSpecs": components}})).await;

    assert_eq!(world.expect_healed_once(&daemon, "shop-db-1").await.text(TARGET), "b-spare");
    let volume = world.volume_of("shop-db-1").await;
    assert_eq!((&volume["spec"]["capacity"], volume.text("/spec/storageClassName")), (&grown, "topolvm"));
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
