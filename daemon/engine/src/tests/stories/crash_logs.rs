//! `logMatches`.

use super::*;

fn watching_for_corruption() -> World {
    let mut world = World::new();
    world.change_policy(json!({"when": "pod.crashLooping", "logMatches": "page corruption"}));
    world
}

#[test]
fn only_a_crash_that_blames_the_data_is_healed() {
    let mut world = watching_for_corruption();
    world.troubles.misconfigured.push(DB2.into());
    world.set_content(DB1, Content::Corrupt);
    world.assert_heals(DB1);
    assert_eq!(world.phase(DB2), None);
    assert!(!format!("{:?}", world.incident(DB1)).contains("InnoDB"), "a log may hold secrets");
}

#[test]
fn an_unreadable_log_holds_until_it_is_read_or_overridden() {
    let specs: [Change; 2] =
        [|world| world.troubles.unreadable_logs = false, |world| world.approve(DB1, &[LogUnreadable])];
    for spec in specs {
        let mut world = watching_for_corruption();
        world.troubles.unreadable_logs = true;
        world.set_content(DB1, Content::Corrupt);
        world.pass("10m");
        world.assert_held(DB1, &[LogUnreadable]);
        spec(&mut world);
        world.assert_heals(DB1);
    }
}

#[test]
fn a_later_crash_for_another_reason_ends_the_match() {
    let mut world = watching_for_corruption();
    world.set_content(DB1, Content::Corrupt);
    world.pass("4m");
    world.set_content(DB1, Content::Blank);
    world.pass("10m");
    world.assert_requests(0);
}

#[test]
fn a_new_pattern_has_the_log_read_again() {
    let mut world = watching_for_corruption();
    world.set_content(DB1, Content::Blank);
    world.pass("1m");
    world.change_policy(json!({"when": "pod.crashLooping", "logMatches": "Aborting"}));
    world.assert_heals(DB1);
}

/// As a pod with no readiness probe is while its database reads the damaged files.
fn be_ready_for(world: &mut World, time: &str) {
    world.set_content(DB1, Content::Good);
    world.pass(time);
    world.set_content(DB1, Content::Corrupt);
    world.tick();
}

#[test]
fn restarts_in_quick_succession_are_one_trouble_and_abort_nothing() {
    let mut world = watching_for_corruption();
    world.set_content(DB1, Content::Corrupt);
    while world.swapped_out.is_empty() {
        assert!(
            world.api.all::<Incident>().count() <= 1 && count(&world, DB1, Event::RebuildAborted) == 0,
            "{}",
            world.records()
        );
        world.pass("30s");
        if world.swapped_out.is_empty() {
            be_ready_for(&mut world, "20s");
        }
    }
    world.assert_requests(1);
}

#[test]
fn readiness_that_lasts_aborts_and_so_does_the_primarys_role_at_once() {
    for (is_primary, stops_after) in [(false, "30s"), (true, "10s")] {
        let mut world = watching_for_corruption();
        world.set_content(DB1, Content::Corrupt);
        let order = world.pass_until_requested();
        world.set_content(DB1, Content::Good);
        world.advance(span("10s"));
        world.set_role(DB1, if is_primary { "primary" } else { "secondary" });
        let seen = world.now;
        world.step_until(|world| world.api.get(&order.name).is_some_and(OpsRequest::is_expired));
        assert_eq!(span("10s").after(world.now), span(stops_after).after(seen));
    }
}

#[test]
fn the_log_of_a_container_that_runs_is_read_again_but_once_a_minute() {
    let mut world = World::new();
    world.change_policy(json!({"when": "!pod.ready", "logShows": "Damage"}));
    let say = |world: &mut World, log: &str| {
        world.disk_mut(DB1).unwrap().symptom =
            Some(Symptom { log: log.into(), keeps_running: true, ..Symptom::default() });
    };
    say(&mut world, "starting");
    world.pass("10s");
    say(&mut world, "[MY-012960] [InnoDB] Cannot create redo log files");
    world.pass("50s");
    assert_eq!(world.phase(DB1), None);
    world.pass("10s");
    assert_eq!(world.phase(DB1), Some(Phase::Waiting));
    say(&mut world, "MY-012960, after: No space left on device");
    world.pass("20m");
    world.assert_requests(0);
}
