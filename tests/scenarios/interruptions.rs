//! What else can happen while a restore is at work. The engine has no proof.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn a_restore_that_is_overtaken_by_events_costs_no_rows_and_leaves_nothing_behind() {
    let world = World::with_nodes(1).await;
    let pairs = ["shop", "wiki", "mail"].map(|name| ClusterSpec::new(name).replicas(2));
    world.create_apart(pairs.into_iter().chain([ClusterSpec::new("blog")])).await;
    let recipe = Policy::recipe("from: [{source: LatestFullBackup}]");
    let daemon = world.run(&[Policy::node_gone(), Policy::roomy_limits(), recipe]).await;

    // Each holds a restore before its swap, and with the swap race only one may be there.
    a_moved_replica_that_takes_over_before_it_has_followed_is_unverified(&world, &daemon).await;
    a_volume_gets_its_policy_back_when_its_replica_is_scaled_away(&world).await;
    a_restore_does_not_land_on_a_node_that_is_being_emptied(&world, &daemon).await;
    an_abort_holds_while_the_operator_is_down(&world, &daemon).await;
}

/// Returns the request, whose restore is held on the cluster's spare machine.
async fn begin_restore(world: &World, instance: &str, spare: &str, cause: impl AsyncFn(&str)) -> Value {
    world.hold_jobs_on(spare, true);
    cause(&world.node_of(instance).await).await;
    world.wait_for_restore_of(instance).await
}

async fn a_moved_replica_that_takes_over_before_it_has_followed_is_unverified(world: &World, daemon: &Replica) {
    let old = world.volume_of("shop-db-1").await;
    begin_restore(world, "shop-db-1", "shop-spare", async |node| drop(world.command(&["evacuate", node]).await)).await;
    // The cordon keeps the new pod from starting.
    world.cordon("shop-spare").await;
    world.hold_jobs_on("shop-spare", false);
    world.wait_for(Kind::Pod, "shop-db-1", "is replaced", |pod| pod.phase() == "Pending").await;
    world.delete_node_of("shop-db-0").await;
    world.boot_for("shop", "shop-spare-2").await;
    world.kubectl(&["uncordon", "shop-spare"]).await;

    world.wait_for_phase(Kind::Incident, "shop-db-1.1", "Unverified").await;
    assert_eq!(world.role_of("shop-db-1").await, "primary");
    world.expect_held("shop-db-0.1", &["NoHealthyPeer", "StalePrimary"]).await;
    daemon.expect_metrics(&["kbheal_stale_primaries 1"]).await;
    world.expect_kept(&old, "may hold rows that the present primary lacks").await;
    assert!(!daemon.story_of("shop-db-1").contains(&"Healed".to_owned()));
}

async fn a_volume_gets_its_policy_back_when_its_replica_is_scaled_away(world: &World) {
    let old = world.volume_of("blog-db-2").await;
    begin_restore(world, "blog-db-2", "blog-spare", async |node| world.delete_node(node).await).await;
    world.wait_for_reclaim_policy(&old, "Retain").await;

    let mut components = world.get(Kind::Cluster, "blog").await["spec"]["componentSpecs"].take();
    components[0]["replicas"] = 2.into();
    world.patch(Kind::Cluster, "blog", json!({"spec": {"componentSpecs": components}})).await;
    world.wait_until_gone(Kind::Pod, "blog-db-2").await;
    if !world.has_real_operator() {
        world.delete(Kind::PersistentVolumeClaim, "data-blog-db-2").await;
    }
    // Without its claim, the volume goes as soon as it has the policy Delete again.
    world.wait_until_gone(Kind::PersistentVolume, old.name()).await;
}

async fn a_restore_does_not_land_on_a_node_that_is_being_emptied(world: &World, daemon: &Replica) {
    let old = world.volume_of("wiki-db-1").await;
    begin_restore(world, "wiki-db-1", "wiki-spare", async |node| drop(world.command(&["evacuate", node]).await)).await;

    world.command(&["evacuate", "wiki-spare", "--wait"]).await;
    world.hold_jobs_on("wiki-spare", false);
    daemon.wait_for_message("RebuildAborted", "node wiki-spare, is being emptied").await;
    world.kbheal().wait_for_hold("wiki-db-1.1", "NoTargetNode").await;
    stays("the replica is where it was", A_WHILE, async || world.volume_of("wiki-db-1").await.uid() == old.uid()).await;
}

async fn an_abort_holds_while_the_operator_is_down(world: &World, daemon: &Replica) {
    let (old, node) = (world.volume_of("mail-db-1").await, world.node_of("mail-db-1").await);
    let request = begin_restore(world, "mail-db-1", "mail-spare", async |node| world.delete_node(node).await).await;
    world.stop_operator().await;
    world.hold_jobs_on("mail-spare", false);
    eventually("the restore has finished", PATIENCE, async || {
        let is_done = |it: &Value| it.name().contains(&request.uid()[..8]) && it.phase() == "Completed";
        world.list(Kind::Restore).await.iter().any(is_done)
    })
    .await;

    world.power_on(&node).await;
    world.wait_until_gone(Kind::OpsRequest, request.name()).await;
    assert_ne!(world.get(Kind::Cluster, "mail").await.phase(), "Running", "the operator is not down");
    world.start_operator();
    world.wait_for_cluster("mail", "Running").await;
    world.wait_for_phase(Kind::Incident, "mail-db-1.1", "Recovered").await;
    world.wait_for_reclaim_policy(&old, "Delete").await;
    stays("it keeps its volume", A_WHILE, async || world.volume_of("mail-db-1").await.uid() == old.uid()).await;
    assert_eq!(daemon.story_of("mail-db-1"), ["Detected", "RebuildRequested", "RebuildAborted", "Recovered"]);
}
