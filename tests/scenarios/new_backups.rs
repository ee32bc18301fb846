//! A backup that kbheal asks for, and what the operator makes of it.

use kbheal_testbed::*;
use serde_json::json;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn a_new_backup_is_taken_from_a_healthy_peer_when_no_old_one_will_do() {
    let world = World::start().await;
    world.create_cluster(ClusterSpec::new("shop")).await;
    world.backup("shop", "dump", LOGICAL).await;
    let policy = Policy::node_gone().sources("LatestFullBackup, NewBackup, Replica");
    let daemon = world.run(&[policy.with_rebuild(r#"restoreEnv: {BACKUP_FOR_STANDBY: "true"}"#)]).await;

    world.delete_node_of("shop-db-1").await;

    let request = world.expect_healed_once(&daemon, "shop-db-1").await;
    let backup = world.get(Kind::Backup, request.text(BACKUP)).await;
    assert_eq!(backup.annotation("kbheal.io/incident"), "shop-db-1.1");
    assert_eq!((backup.phase(), backup.text("/spec/backupMethod")), ("Completed", PHYSICAL));
    assert_eq!(backup["status"]["target"]["selectedTargetPods"], json!(["shop-db-2"]));
    assert_eq!(world.list(Kind::Backup).await.len(), 2);
    assert_eq!(daemon.story_of("shop-db-1"), ["Detected", "BackupRequested", "RebuildRequested", "Healed"]);
    let [restore] = &world.list(Kind::Restore).await[..] else { panic!("there must be exactly one Restore") };
    assert!(restore.items("/spec/env").contains(&json!({"name": "BACKUP_FOR_STANDBY", "value": "true"})), "{restore}");
}
