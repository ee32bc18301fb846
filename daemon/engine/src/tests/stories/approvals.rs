//! An approval is good for one attempt under one version of one policy. Rebuilds by hand pass the same guards.

use super::*;

fn approved_but_paused(when: &str) -> World {
    let mut world = World::new();
    world.change_policy(json!({"mode": "Approve", "when": when}));
    world.pause("db", true);
    lose_n2(&mut world);
    world.approve(DB1, &[]);
    world.tick();
    world.assert_held(DB1, &[Paused]);
    world.assert_recorded("ada approved");
    world
}

#[test]
fn a_changed_policy_voids_the_approval_even_if_it_is_changed_back() {
    let mut world = approved_but_paused("node.gone");
    for when in ["node.gone && volume.local", "node.gone"] {
        world.change_policy(json!({"mode": "Approve", "when": when}));
        world.pass("6m");
        world.assert_held(DB1, &[Paused, AwaitingApproval]);
    }
}

#[test]
fn a_recovery_voids_the_approval() {
    let mut world = approved_but_paused("pod.name == 'db-mysql-1'");
    world.bring_back("n2");
    world.pass("1m");
    lose_n2(&mut world);
    world.assert_held(DB1, &[Paused, AwaitingApproval]);
}

#[test]
fn an_approval_survives_a_restart_and_is_used_up_by_one_attempt() {
    let mut world = approved_but_paused("node.gone");
    world.fates.push_back(Fate::FindsNoNode);
    world.restart();
    world.pause("db", false);
    world.pass("30m");
    world.assert_requests(1);
    world.assert_held(DB1, &[AwaitingApproval]);
}

#[test]
fn a_withdrawn_attempt_uses_up_neither_the_approval_nor_a_retry() {
    let mut world = approved_but_paused("node.gone");
    for _ in 0..4 {
        world.pause("db", false);
        world.step_until(|world| world.stage(DB1) == Some(Stage::Recorded));
        world.pause("db", true);
        world.tick();
        world.assert_held(DB1, &[Paused]);
    }
    world.pause("db", false);
    world.tick();
    world.assert_requests(1);
}

#[test]
fn a_rebuild_by_hand_needs_no_policy_but_passes_the_guards() {
    let mut world = World::new();
    world.add_backup("db", "db-b2", |_| {});
    world.set_content(DB1, Content::Corrupt);
    world.pause("db", true);
    world.tick();
    world.ask_for_rebuild(DB1, Some("db-b1"));
    world.tick();
    world.assert_held(DB1, &[Paused]);
    world.pause("db", false);
    world.tick();
    assert_eq!(world.requests[0].backup.as_deref(), Some("db-b1"));
    world.assert_heals(DB1);
}

#[test]
fn a_rebuild_by_hand_of_a_healthy_instance_does_not_lie_in_wait() {
    let mut world = World::new();
    world.ask_for_rebuild(DB1, None);
    world.tick();
    world.troubles.misconfigured.push(DB1.into());
    world.pass("10m");
    world.assert_requests(0);
    assert_eq!(world.phase(DB1), Some(Phase::Recovered));
}

#[test]
fn a_window_that_closes_during_a_new_backup_does_not_use_up_the_approval() {
    let mut world = World::new();
    let windows = json!([{"cron": "0 * * * *", "duration": "6m"}]);
    world.change_policy(json!({"mode": "Approve", "windows": windows, "rebuild": {"from": ["NewBackup"]}}));
    lose_n2(&mut world);
    world.approve(DB1, &[]);
    world.pass("10m");
    world.assert_recorded("Postponed before it was sent");
    world.assert_held(DB1, &[OutsideWindow]);
    world.assert_heals(DB1);
}

#[test]
fn a_queue_that_comes_and_goes_behind_a_question_is_no_news() {
    let mut world = World::new();
    world.change_policy(json!({"mode": "Approve"}));
    lose_n2(&mut world);
    let told = world.events(DB1);
    world.start_other_request("elsewhere", true);
    world.pass("10s");
    world.assert_held(DB1, &[Budget, AwaitingApproval]);
    world.api.delete(Kind::OpsRequest, "theirs");
    world.pass("10s");
    assert_eq!(world.events(DB1), told);
}
