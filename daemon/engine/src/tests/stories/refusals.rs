//! Writes that are refused, and rebuilds that get nowhere. Neither goes unsaid.

use super::*;

fn is_stuck(world: &World) -> bool {
    world.context().stuck(world.now).next().is_some()
}

#[test]
fn an_incident_that_cannot_be_stored_alerts_until_it_can() {
    let mut world = World::new();
    world.forbid("default", "store the Incident");
    lose_n2(&mut world);
    assert_eq!(
        world.warnings,
        ["kbheal cannot store the Incident for default/db-mysql-1: denied by an admission policy."]
    );
    assert!(is_stuck(&world));
    world.troubles.blocked.clear();
    world.assert_heals(DB1);
    assert!(!is_stuck(&world));
}

#[test]
fn an_incident_that_cannot_be_decoded_alerts() {
    let mut world = World::new();
    world.delete_node("n2");
    world.pass("2m");
    world.garble(Kind::Incident, "db-mysql-1.1");
    world.pass("1m");
    assert!(is_stuck(&world) && world.warnings[0].contains("db-mysql-1.1 cannot be decoded"), "{:?}", world.warnings);
}

#[test]
fn an_abort_gets_through_whichever_write_is_refused() {
    for task in ["stop the OpsRequest", "store the Incident"] {
        let mut world = World::new();
        let old = volume_name(&world, DB1);
        start_rebuild(&mut world);
        world.forbid("default", task);
        world.bring_back("n2");
        world.pass("10m");
        assert_eq!((volume_name(&world, DB1), world.swapped_out.len()), (old, 0), "{task}");
        assert!(world.warnings[0].contains(task), "{:?}", world.warnings);
    }
}

#[test]
fn an_attempt_that_gets_nowhere_ends_within_its_schedule_timeout() {
    let obstacles: [(Change, Change); 3] = [
        // On a busy 0.9, the InstanceSet makes the claim again before the rebuild does.
        (
            |_| {},
            |world| {
                let claim = world.api.get::<PersistentVolumeClaim>("data-db-mysql-1").unwrap().clone();
                world.pass_until(|world| world.api.get::<PersistentVolumeClaim>("data-db-mysql-1").is_none());
                world.api.put(PersistentVolumeClaim { uid: "too-soon".into(), volume: None, ..claim });
            },
        ),
        (|world| world.troubles.full_quotas.push("default".into()), |_| {}),
        (
            |_| {},
            |world| {
                world.pass_until(|world| world.volume_of(DB1).is_some_and(|volume| volume.rebuilt_by.is_some()));
                world.delete_node("n10");
            },
        ),
    ];
    for (before, during) in obstacles {
        let mut world = World::new();
        before(&mut world);
        start_rebuild(&mut world);
        during(&mut world);
        world.pass("5m30s");
        assert_eq!(world.stage(DB1), Some(Stage::Ended), "{}", world.records());
        world.troubles.full_quotas.clear();
        world.assert_heals(DB1);
        world.assert_requests(2);
    }
}

#[test]
fn a_slow_restore_that_runs_is_left_to_run() {
    let mut world = World::new();
    world.timing.restore = span("90m");
    start_rebuild(&mut world);
    world.assert_heals(DB1);
    world.assert_requests(1);
}

#[test]
fn an_incident_that_has_gone_back_makes_a_request_of_another_name() {
    let mut world = World::new();
    world.change_policy(json!({"mode": "Approve"}));
    lose_n2(&mut world);
    let earlier = world.incident(DB1).unwrap().clone();
    world.fates.push_back(Fate::RestoreFails);
    world.approve(DB1, &[]);
    world.pass("5m");
    world.roll_back(earlier);
    world.approve(DB1, &[]);
    world.assert_heals(DB1);
    world.assert_requests(2);
}

#[test]
fn healing_comes_before_clean_up() {
    let mut world = World::new();
    world.change_policy(json!({"for": "0s"}));
    for number in 0..2000 {
        let mut old = Incident { key: key(&format!("gone-{number}.1")), ..Incident::default() };
        (old.spec.instance, old.status.state) = (format!("gone-{number}").into(), incident::State::Closed);
        old.status.closed_at = Some(Default::default());
        world.store(old);
    }
    world.delete_node("n2");
    (0..3).for_each(|_| world.advance(span("1m")));
    world.step_until(|world| world.requests.len() == 1);
    assert!(world.api.all::<Incident>().count() > 1900);
}

#[test]
fn the_only_backup_is_tried_again_after_a_failed_restore() {
    let mut world = World::new();
    world.fates.push_back(Fate::RestoreFails);
    start_rebuild(&mut world);
    assert_eq!(world.pass_until_requested().backup.unwrap(), "db-b1");
    world.assert_heals(DB1);
}

#[test]
fn an_approval_that_an_edit_voids_is_recorded() {
    let mut world = World::new();
    world.change_policy(json!({"mode": "Approve"}));
    world.pause("db", true);
    lose_n2(&mut world);
    world.approve(DB1, &[]);
    world.tick();
    world.change_policy(json!({"mode": "Approve", "for": "1m"}));
    world.pass("5m");
    assert_eq!(count(&world, DB1, Event::ApprovalVoided), 1);
}

#[test]
fn a_request_is_stopped_though_its_incident_could_not_even_say_that_it_was_sent() {
    let mut world = World::new();
    world.delete_node("n2");
    world.step_until(|world| !world.requests.is_empty());
    world.forbid("default", "store the Incident");
    world.pass("20s");
    world.pause("db", true);
    world.pass("5m");
    assert_eq!(world.stage(DB1), Some(Stage::Recorded));
    assert!(world.swapped_out.is_empty() && world.api.all::<OpsRequest>().all(|request| request.phase == "Aborted"));
}
