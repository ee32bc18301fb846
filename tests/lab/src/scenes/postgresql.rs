//! PostgreSQL under Patroni.

use futures::future::join_all;
use kbheal_testbed::eventually;

use super::members::lose_and_heal;
use crate::stage::{PATIENCE, Stage};

/// A replica restored from this backup would be Ready, and would never catch up.
pub async fn recycled_wal(stage: &Stage) {
    stage.back_up("nightly").await;
    recycle_wal(stage).await;
    lose_and_heal(stage, &stage.secondary().await).await;
}

pub async fn truncated_archive(stage: &Stage) {
    stage.truncate(&stage.back_up("nightly").await);
    lose_and_heal(stage, &stage.secondary().await).await;
}

/// A policy that restores backups gets past a truncated one.
pub async fn older_backup(stage: &Stage) {
    stage.back_up("monday").await;
    stage.truncate(&stage.back_up("tuesday").await);
    let secondary = stage.secondary().await;
    stage.lose_machine_of(&secondary).await;
    stage.expect_healed(&secondary, &["tuesday", "monday"]).await;
}

/// A new machine takes over the old one's Node.
pub async fn blank_disk(stage: &Stage) {
    stage.back_up("nightly").await;
    let secondary = stage.secondary().await;
    stage.lose_disk_of(&secondary).await;
    stage.power_on(secondary.machine).await;
    stage.expect_healed(&secondary, &["Replica"]).await;
}

/// The Node is deleted, and a new machine registers under its name before Kubernetes has removed its pods.
pub async fn blank_disk_new_node(stage: &Stage) {
    stage.back_up("nightly").await;
    let secondary = stage.secondary().await;
    stage.lose_disk_of(&secondary).await;
    stage.delete_node_of(&secondary).await;
    stage.power_on(secondary.machine).await;
    stage.expect_healed(&secondary, &["Replica"]).await;
}

/// The old primary's machine runs all along, and comes back in the end.
pub async fn partition(stage: &Stage) {
    stage.back_up("nightly").await;
    let primary = stage.primary().await;
    stage.cut_off(&primary).await;
    stage.approve(&primary).await;
    stage.expect_healed(&primary, &["Replica"]).await;
    stage.reconnect(primary.machine).await;
}

/// A machine with a primary and replicas of two more clusters is cut off and left running. Nobody types a command.
pub async fn whole_node(stage: &Stage) {
    let _remediator = stage.start_remediator();
    let neighbours = [stage.add_neighbour("blog", "postgresql").await, stage.add_neighbour("wiki", "postgresql").await];
    let (stages, machine) = ([stage, &neighbours[0], &neighbours[1]], stage.primary().await.machine);
    let instances = join_all(stages.map(|stage| stage.instance_on(machine))).await;

    let pauses =
        join_all(stages.iter().zip(&instances).map(|(stage, instance)| stage.pause_if_primary(instance))).await;
    stage.say(&format!("{} is cut off from the network.", machine.name()));
    machine.cut_off().expect("the router takes a rule");
    drop(pauses);

    join_all(stages.iter().zip(&instances).map(|(stage, instance)| stage.expect_healed(instance, &["Replica"]))).await;
    stage.expect_fenced_and_released(machine).await;
    for neighbour in neighbours {
        stage.judge_neighbour(neighbour).await;
    }
}

/// A stale replica would spoil the next backup, that backup the next replica, and the primary would be the last copy.
pub async fn cascade(stage: &Stage) {
    stage.back_up("monday").await;
    recycle_wal(stage).await;
    let first = stage.secondary().await;
    lose_and_heal(stage, &first).await;
    stage.back_up("tuesday").await;
    lose_and_heal(stage, &stage.secondary_other_than(&first).await).await;
    lose_and_heal(stage, &stage.primary().await).await;
}

/// The restored replica fails its proof, so kbheal goes on to the policy's next source.
pub async fn second_source(stage: &Stage) {
    stage.back_up("nightly").await;
    recycle_wal(stage).await;
    let secondary = stage.secondary().await;
    stage.lose_machine_of(&secondary).await;
    let incident = stage.expect_healed(&secondary, &["nightly", "Replica"]).await;
    stage.expect(incident["status"]["attempts"][0]["succeeded"] == true, "the restore failed before any proof");
}

/// The restored replica fails its proof, and the policy has no other source.
pub async fn no_source_left(stage: &Stage) {
    stage.back_up("nightly").await;
    recycle_wal(stage).await;
    let secondary = stage.secondary().await;
    stage.lose_machine_of(&secondary).await;
    stage.expect_proof_failed(&secondary, &["nightly"]).await;
}

/// The chart's sidecar is the real git-sync.
pub async fn pushed_commit(stage: &Stage) {
    let secondary = stage.secondary().await;
    stage.lose_machine_of(&secondary).await;
    let commit = stage.enforce_by_commit(&secondary).await;
    stage.command("status").await;
    let incident = stage.expect_healed(&secondary, &["Replica"]).await;
    stage.expect_record_names(&incident, &commit).await;
}

/// Hours of traffic in a moment: fills WAL segments until the primary no longer has the one that it is writing now.
pub(super) async fn recycle_wal(stage: &Stage) {
    let primary = stage.primary().await;
    let segment = stage.query(&primary, "select pg_walfile_name(pg_current_wal_insert_lsn());").await;
    let is_kept = format!("select count(*) from pg_ls_waldir() where name = '{segment}';");
    eventually("the primary recycles its WAL", PATIENCE, async || {
// Patroni keeps a slot for each member, which would keep the WAL for one that is away.
stage.query(&primary, "select pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn()) from pg_replication_slots where not active;").await;
        stage
            .query(&primary, "select pg_logical_emit_message(true, 'lab', ''); select pg_switch_wal(); checkpoint;")
            .await;
        tokio::time::sleep(kbheal_testbed::secs(1)).await;
        stage.query(&primary, &is_kept).await == "0"
    })
    .await;
    stage.say(&format!("The primary has recycled the WAL segment {segment}."));
}
