//! PostgreSQL's last copy comes back from the addon's own log archive, and its backups are tried beforehand.

use crate::stage::{NAMESPACE, Stage};

/// The second recovery has to follow the history that the first one began.
pub async fn point_in_time(stage: &Stage) {
    stage.start_archiving().await;
    stage.back_up("nightly").await;
    for _ in 0..2 {
        let only = stage.primary().await;
        stage.archive_the_log().await;
        stage.lose_machine_of(&only).await;
        stage.expect_refused_beyond_the_archive(&only).await;
        stage.approve(&only).await;
        stage.expect_recovered(&only).await;
    }
    stage.command(&format!("report --namespace {NAMESPACE}")).await;
}

pub async fn whole_component(stage: &Stage) {
    stage.start_archiving().await;
    stage.back_up("nightly").await;
    // The replica that has to come first is then not the first by name.
    let (former, leader) = (stage.primary().await, stage.secondary().await);
    stage.hand_over(&former, &leader).await;
    let other = stage.secondary_other_than(&former).await;
    stage.archive_the_log().await;
    stage.lose_machines_of(&[&leader, &former, &other]).await;
    stage.write_off(&[&leader, &former, &other]).await;
    stage.approve(&leader).await;
    stage.expect_recovered(&leader).await;
    for follower in [&former, &other] {
        stage.expect_healed(follower, &["Replica"]).await;
    }
    stage.expect_one_approval().await;
    stage.command(&format!("report --namespace {NAMESPACE}")).await;
}

pub async fn restore_test(stage: &Stage) {
    stage.start_archiving().await;
    stage.back_up("sound").await;
    stage.archive_the_log().await;
    let production = stage.surroundings().await;
    stage.expect_test("", "Passed", "backup sound with log archive").await;

    let lost_log = stage.hide_a_log().await;
    stage.expect_test("", "Failed", "has a gap").await;
    drop(lost_log);
    let cut = stage.back_up("cut").await;
    stage.truncate(&cut);
    stage.expect_test("--backup cut", "Failed", "cut short").await;
    stage.expect_test("", "Passed", "backup sound has passed").await;

    stage.expect_no_trial_is_left().await;
    stage.expect(stage.surroundings().await == production, "the tests have changed production's objects");
    stage.archive_the_log().await;
    stage.expect_one_history_in_the_archive();
    stage.expect_nothing_was_rebuilt().await;
    stage.command(&format!("report --namespace {NAMESPACE}")).await;
}
