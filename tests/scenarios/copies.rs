//! Losses that leave no primary, or no copy at all.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn a_lost_primary_is_rebuilt_only_after_the_failover() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let daemon = world.run(&[Policy::node_gone()]).await;
    assert_eq!(world.role_of("shop-db-0").await, "primary");

    world.freeze_failover(true);
    world.delete_node_of("shop-db-0").await;
    world.expect_held("shop-db-0.1", &["NoPrimary"]).await;
    world.freeze_failover(false);

    world.expect_healed_once(&daemon, "shop-db-0").await;
    assert_eq!(daemon.story_of("shop-db-0"), ["Detected", "RebuildRequested", "Healed"]);
}

#[tokio::test]
async fn the_only_replica_is_restored_from_either_kind_of_backup_once_a_person_agrees() {
    let world = World::with_nodes(1).await;
    for (cluster, method) in [("shop", PHYSICAL), ("blog", LOGICAL)] {
        world.create_cluster(ClusterSpec::new(cluster).replicas(1)).await;
        world.backup(cluster, method, method).await;
    }
    world.boot("spare").await;
    let daemon = world.run(&[Policy::node_gone()]).await;

    world.delete_node("node-0").await;
    world.expect_held("shop-db-0.1", &["NoHealthyPeer"]).await;
    world.set_policies(&[Policy::node_gone(), Policy::stock("last-copy")]);

    for (instance, backup) in [("shop-db-0", PHYSICAL), ("blog-db-0", LOGICAL)] {
        let incident = format!("{instance}.1");
        world.expect_held(&incident, &["AwaitingApproval"]).await;
        world.command(&["approve", &incident]).await;

        assert_eq!(world.expect_healed_once(&daemon, instance).await.text(BACKUP), backup);
        assert_eq!(daemon.story_of(instance), ["Detected", "Detected", "Approved", "RebuildRequested", "Healed"]);
        assert_eq!(daemon.wait_for_record(instance, "Healed").await["policy"], "last-copy");
    }
}
