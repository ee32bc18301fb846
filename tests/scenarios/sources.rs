//! Where the data comes from.

use kbheal_testbed::*;
use serde_json::json;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn a_new_backup_is_taken_from_a_healthy_peer_when_no_old_one_will_do() {
    let world = World::start().await;
    world.create_cluster(ClusterSpec::new("shop")).await;
    world.backup("shop", "dump", LOGICAL).await;
    let daemon = world.run(&[Policy::node_gone().sources("LatestFullBackup, NewBackup, Replica")]).await;

    world.delete_node_of("shop-db-1").await;

    let request = world.expect_healed_once(&daemon, "shop-db-1").await;
    let backup = world.get(Kind::Backup, request.text(BACKUP)).await;
    assert_eq!(backup.annotation("kbheal.io/incident"), "shop-db-1.1");
    assert_eq!((backup.phase(), backup.text("/spec/backupMethod")), ("Completed", PHYSICAL));
    assert_eq!(backup["status"]["target"]["selectedTargetPods"], json!(["shop-db-2"]));
    assert_eq!(world.list(Kind::Backup).await.len(), 2);
    assert_eq!(daemon.story_of("shop-db-1"), ["Detected", "BackupRequested", "RebuildRequested", "Healed"]);
}

#[tokio::test]
async fn an_empty_replica_is_made_when_it_comes_first_or_a_new_backup_fails() {
    let world = World::with_nodes(2).await;
    world.create_backed_up(["shop", "blog"].map(|name| ClusterSpec::new(name).replicas(2))).await;
    world.boot("spare").await;
    let policies = [
        Policy::node_gone().only_for("shop").sources("Replica, LatestFullBackup"),
        Policy::node_gone().only_for("blog").sources("NewBackup, Replica").without_backoff(),
    ];
    let daemon = world.run(&policies).await;
    let (shop, blog) = (world.instance_on("shop", "node-1").await, world.instance_on("blog", "node-1").await);

    world.set_jobs(JobKind::Backup, JobOutcome::Fail);
    world.delete_node("node-1").await;

    for instance in [&shop, &blog] {
        assert_eq!(world.expect_healed_once(&daemon, instance).await.pointer(BACKUP), None);
        world.wait_for_reclaim_policy(&world.volume_of(instance).await, "Delete").await;
    }
    assert_eq!(daemon.story_of(&shop), ["Detected", "RebuildRequested", "Healed"]);
    assert_eq!(daemon.story_of(&blog), ["Detected", "BackupRequested", "RebuildFailed", "RebuildRequested", "Healed"]);
    assert!(world.list(Kind::Restore).await.is_empty());
}

#[tokio::test]
async fn a_rebuild_waits_for_a_usable_backup_and_restores_it_with_the_policys_variables() {
    let world = World::start().await;
    world.create_cluster(ClusterSpec::new("shop")).await;
    world.backup("shop", "dump", LOGICAL).await;
    let daemon = world.run(&[Policy::node_gone().with_rebuild(r#"restoreEnv: {BACKUP_FOR_STANDBY: "true"}"#)]).await;

    world.delete_node_of("shop-db-1").await;
    let why = world.expect_held("shop-db-1.1", &["NoUsableBackup"]).await;
    assert!(why.contains("dump: a logical dump"), "{why}");
    world.backup("shop", "at-last", PHYSICAL).await;

    assert_eq!(world.expect_healed_once(&daemon, "shop-db-1").await.text(BACKUP), "at-last");
    let [restore] = &world.list(Kind::Restore).await[..] else { panic!("there must be exactly one Restore") };
    let variable = json!({"name": "BACKUP_FOR_STANDBY", "value": "true"});
    assert!(restore.items("/spec/env").contains(&variable), "{restore}");
}
