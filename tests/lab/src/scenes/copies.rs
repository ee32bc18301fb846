//! PostgreSQL's newest rows end up on a volume that no longer serves.

use kbheal_testbed::secs;
use serde_json::json;

use super::running::cut_off_from_its_primary;
use crate::stage::{NAMESPACE, Stage};

/// A refill from the stale primary would pass its proof, and the timer would then release the last holder of the rows.
pub async fn stale_failover(stage: &Stage) {
    let (primary, stale) = (stage.primary().await, stage.secondary().await);
    let sound = stage.secondary_other_than(&stale).await;
    let (newest, diverged) = (stage.volume_of(&primary).await, stage.volume_of(&sound).await);
    stage.wait_until_successors_are_known(&primary).await;
    cut_off_from_its_primary(stage, &stale).await;
    // The writer's pause before the fault adds a minute, since it waits for that replica in vain.
    tokio::time::sleep(secs(120)).await;

    stage.switch_off(&primary).await;
    let order = json!({"candidate": stale.name});
    stage.shell(&stale, &format!("curl --data '{order}' localhost:8008/failover"));
    stage.delete_node_of(&primary).await;
    stage.add_machine();
    stage.wait_until_primary(&stale).await;
    stage.set_aside_what_is_missing_on(&stale).await;

    stage.expect_held(&primary, "node-gone", "StalePrimary").await;
    stage.expect_held(&sound, "replica-stale", "StalePrimary").await;
    stage.expect_nothing_was_rebuilt().await;
    stage.command("status").await;
    stage.command(&format!("copies --namespace {NAMESPACE}")).await;

    // No timer runs until a rebuild has healed, so a person goes on, and gives up one of the two volumes with the rows.
    stage.command(&format!("copies accept shop --namespace {NAMESPACE}")).await;
    stage.expect_healed(&primary, &["Replica"]).await;
    stage.command(&format!("copies release {diverged} --namespace {NAMESPACE}")).await;
    stage.expect_healed(&sound, &["Replica"]).await;
    stage.wait_until_released(&diverged).await;
    stage.expect_kept(&newest).await;
    stage.expect_told_of(&newest, "VolumeKept").await;
}

/// The only replica is restored from its backup, and then its machine turns out to be whole.
pub async fn node_returns(stage: &Stage) {
    stage.back_up("nightly").await;
    let only = stage.primary().await;
    let old = stage.volume_of(&only).await;
    stage.switch_off(&only).await;
    let before_the_loss = stage.acknowledged().await;
    stage.delete_node_of(&only).await;
    stage.approve(&only).await;
    stage.expect_restored(&only, "nightly").await;
    stage.wait_until_primary(&only).await;
    let restored = stage.volume_of(&only).await;
    stage.expect_told_of(&old, "VolumeKept").await;

    stage.power_on(only.machine).await;
    stage.expect_told_of(&old, "VolumeBack").await;
    stage.expect_kept(&old).await;

    stage.follow_page("docs/tasks/old-volume.md", "pv-4711", &old).await;
    stage.expect(stage.volume_of(&only).await == old, "the database is not on its old volume");
    let missing = stage.set_aside_what_is_missing_on(&only).await;
    stage.expect(missing.is_disjoint(&before_the_loss), "rows from before the loss are missing");
    stage.expect_kept(&restored).await;
    stage.expect_nobody_is_needed().await;
}
