//! An audit file that cannot be written.

use kbheal_testbed::*;

use crate::support::*;

#[tokio::test]
async fn an_unwritable_audit_file_alerts_does_not_stop_healing_and_catches_up() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let folder = bed.dir().join("not-mounted");
    let mut daemon = kbheal.replica("a").audit_log(folder.join("audit.jsonl")).start().await;

    corrupt(&bed, "shop-db-1").await;

    assert_healed_once(&bed, "shop-db-1.1").await;
    assert!(daemon.stderr().contains("not-mounted/audit.jsonl cannot be written"));
    eventually("the Cluster has a warning", secs(60), async || {
        bed.list(Kind::Event).await.iter().any(|event| event["reason"] == "AuditLogUnwritable")
    })
    .await;

    // Nothing depends on what the daemon held in memory.
    daemon.restart().await;
    eventually("it fails anew", secs(60), async || daemon.stderr().matches("cannot be written").count() == 2).await;
    std::fs::create_dir(&folder).unwrap();
    wait_for_log(&daemon, "the audit log has caught up").await;
    assert_audit_is_whole(&bed, &daemon).await;
}
