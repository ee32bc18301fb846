//! When a sound replica may leave a node, and when that node is empty.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, rows::Rows, world::*};

#[tokio::test]
async fn a_replica_leaves_and_a_node_is_empty_only_once_the_rows_are_elsewhere() {
    let world = World::with_nodes(1).await;
    let (switching, voting) = (world.define_switching_engine().await, world.define_voting_engine().await);
    let of = |definition: &str, name| ClusterSpec::new(name).component_patch(json!({"componentDef": definition}));
    world
        .create_apart([
            of(&switching, "shop"),
            of(&switching, "blog"),
            of(&switching, "wiki"),
            of(&voting, "poll").replicas(2),
            ClusterSpec::new("mail").replicas(2),
            ClusterSpec::new("attic").replicas(1),
        ])
        .await;
    let rows = Rows::start(&world).await;
    // The switchover has to come before this replica has failed for long enough to hold up the move.
    rows.set("shop-db-2", 0).await;
    world.command(&["evacuate", &world.node_of("shop-db-0").await]).await;
    let failing_disk = Policy(repository_text("examples/failing-disk.yaml")).replace("for: 5m", "for: 2s");
    let daemon = world.run(&[Policy::node_gone(), failing_disk, Policy::roomy_limits(), rows.recipe()]).await;
    // A restart has to outlast the daemon's look at it.
    world.set_start_takes(secs(10));

    let evacuate = async |node: &str| drop(world.command(&["evacuate", node]).await);
    let taint = async |node: &str| {
        world.kubectl(&["taint", "node", node, "example.com/failing-disk:PreferNoSchedule"]).await;
    };
    side_by_side!(
        a_former_primary_stays_if_its_role_went_to_a_replica_that_fails(&world, &rows, &daemon),
        a_primary_whose_peer_is_down_stays_through_a_restart(&world, "blog", evacuate),
        a_primary_whose_peer_is_down_stays_through_a_restart(&world, "wiki", taint),
        one_of_two_voters_stays_through_a_restart(&world),
        a_node_is_not_empty_while_the_replica_that_left_it_is_unproven(&world, &rows),
        a_node_with_the_only_volume_of_a_stopped_cluster_is_not_empty(&world),
    );
}

async fn a_former_primary_stays_if_its_role_went_to_a_replica_that_fails(
    world: &World,
    rows: &Rows<'_>,
    daemon: &Replica,
) {
    // On 0.9 the action is a Job.
    world.set_jobs(JobKind::Other, JobOutcome::Fail);
    daemon.wait_for_message("SwitchoverRequested", "hands over to shop-db-1").await;
    daemon.wait_for_record("shop-db-0", "SwitchoverFailed").await;
    world.promote("shop-db-2").await;
    rows.set("shop-db-1", 0).await;

    // This reason shows only once the pause after a switchover is over.
    let says_why = |it: &Value| it.text("/status/holds/0/message").contains("it has yet to show that it follows");
    world.wait_for(Kind::Incident, "shop-db-0.1", "waits for its own proof", says_why).await;
    world.expect_held("shop-db-0.1", &["StillNeeded"]).await;
    assert!(world.requests_for("shop-db-0").await.is_empty());

    rows.set("shop-db-0", 0).await;
    world.wait_until_rebuilt("shop-db-0").await;
}

async fn expect_a_restart_to_change_nothing(world: &World, instance: &str) {
    let (pod, volume) = (world.get(Kind::Pod, instance).await, world.volume_of(instance).await);
    world.delete(Kind::Pod, instance).await;
    world.wait_for(Kind::Pod, instance, "is back", |it| it.uid() != pod.uid() && it.is_ready()).await;
    assert!(world.requests_for(instance).await.is_empty());
    let now = world.volume_of(instance).await;
    assert_eq!((now.uid(), now.text(RECLAIM_POLICY)), (volume.uid(), "Delete"));
}

async fn a_primary_whose_peer_is_down_stays_through_a_restart(world: &World, cluster: &str, order: impl AsyncFn(&str)) {
    let primary = format!("{cluster}-db-0");
    world.corrupt(&format!("{cluster}-db-2"), "a fault that no policy knows\n").await;
    order(&world.node_of(&primary).await).await;
    let why = world.expect_held(&format!("{primary}.1"), &["StillNeeded"]).await;
    assert!(why.contains(&format!("not well: {cluster}-db-2")), "{why}");
    expect_a_restart_to_change_nothing(world, &primary).await;
}

async fn one_of_two_voters_stays_through_a_restart(world: &World) {
    world.command(&["evacuate", &world.node_of("poll-db-1").await]).await;
    let why = world.kbheal().wait_for_hold("poll-db-1.1", "InstanceHealthy").await;
    assert!(why.contains("Fewer than three members vote"), "{why}");
    expect_a_restart_to_change_nothing(world, "poll-db-1").await;
}

/// Returns what the command says of the node.
async fn expect_not_empty(world: &World, node: &str) -> String {
    let outcome = world.kbheal().command(&["evacuate", node, "--wait"]).await;
    assert!(outcome.code == Some(1) && outcome.stderr.contains("1 instance has not left"), "{outcome:?}");
    outcome.stdout
}

async fn a_node_is_not_empty_while_the_replica_that_left_it_is_unproven(world: &World, rows: &Rows<'_>) {
    let node = world.node_of("mail-db-1").await;
    world.command(&["evacuate", &node]).await;
    let has_result = |result| move |it: &Value| it.text("/status/proof/result") == result;
    world.wait_until_rebuilt("mail-db-1").await;
    world.wait_for(Kind::Incident, "mail-db-1.1", "has no proof", has_result("NotTaken")).await;
    let why = expect_not_empty(world, &node).await;
    assert!(why.contains("mail-db-1: has moved, but its proof cannot be taken"), "{why}");

    rows.set("mail-db-1", 1).await;
    world.wait_for(Kind::Incident, "mail-db-1.1", "is proven", has_result("Proven")).await;
    world.command(&["evacuate", &node, "--wait"]).await;
}

async fn a_node_with_the_only_volume_of_a_stopped_cluster_is_not_empty(world: &World) {
    let (volume, node) = (world.volume_of("attic-db-0").await, world.node_of("attic-db-0").await);
    world.stop_cluster("attic").await;
    let why = expect_not_empty(world, &node).await;
    assert!(why.contains(&format!("its volume {} stays", volume.name())), "{why}");
    let policies = world.kbheal().policy_dir();
    let drill =
        ["drill", "--node", &node, "--fail-on-unhealable", "--policies", policies.to_str().expect("a path in UTF-8")];
    let drill = world.kbheal().command(&drill).await;
    assert!(drill.code == Some(1) && drill.stdout.contains("attic-db-0"), "{drill:?}");

    world.command(&["copies", "release", volume.name()]).await;
    world.wait_for_copy(volume.name(), "note", "given up").await;
    world.command(&["evacuate", &node, "--wait"]).await;
    assert_eq!(world.volume_of("attic-db-0").await.uid(), volume.uid());
}
