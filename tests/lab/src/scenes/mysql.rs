//! MySQL with semisynchronous replication.

use crate::stage::Stage;

/// The backup has a transaction that the primary never had, like one from a former primary.
pub async fn diverged(stage: &Stage) {
    let secondary = stage.secondary().await;
    let stray = "set global super_read_only = 0; create database stray; set global super_read_only = 1;";
    stage.query(&secondary, stray).await;
    stage.back_up("nightly").await;
    stage.lose_machine_of(&secondary).await;
    // The operator would back up the stale replica, which is Ready. kbheal names the selector, and a person changes it.
    stage.expect_proof_failed(&secondary, &["nightly"]).await;
    stage.take_backups_from_the_primary().await;
    let incident = stage.expect_healed_after_all(&secondary, &["nightly", "NewBackup"]).await;
    stage.expect(incident["status"]["attempts"][0]["succeeded"] == true, "the restore failed before any proof");
    let strays = stage.query(&secondary, "show databases like 'stray';").await;
    stage.expect(strays.is_empty(), "the healed replica has a transaction that the primary lacks");
}
