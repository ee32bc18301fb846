//! A repair that does not last is not repeated without end.

use super::*;

fn relapsing() -> World {
    let mut world = World::new();
    world.change_policy(json!({"when": "pod.crashLooping", "for": "1m"}));
    world
}

fn relapse(world: &mut World) {
    world.restart();
    world.set_content(DB1, Content::Corrupt);
    world.pass("2m");
}

fn exhausted() -> World {
    let mut world = relapsing();
    for _ in 0..3 {
        relapse(&mut world);
        world.assert_heals(DB1);
    }
    relapse(&mut world);
    world.pass("1h");
    world.assert_held(DB1, &[AttemptsExhausted]);
    world.assert_requests(3);
    world
}

#[test]
fn the_next_attempt_backs_off_unless_someone_overrides() {
    for (overrides, minutes) in [(&[][..], 10), (&[Backoff], 2)] {
        let mut world = relapsing();
        relapse(&mut world);
        world.assert_heals(DB1);
        let healed = world.now;
        relapse(&mut world);
        world.assert_held(DB1, &[Backoff]);
        world.approve(DB1, overrides);
        assert_eq!((world.pass_until_requested().at - healed).num_minutes(), minutes);
    }
}

#[test]
fn attempts_count_for_a_day_across_incidents_and_restarts() {
    let mut world = exhausted();
    assert_eq!(count(&world, DB1, Event::HeldTooLong), 1);
    world.skip("22h");
    world.assert_requests(3);
    world.skip("1h");
    world.assert_requests(4);
}

#[test]
fn an_override_buys_one_more_attempt() {
    let mut world = exhausted();
    world.fates.push_back(Fate::FindsNoNode);
    world.approve(DB1, &[AttemptsExhausted]);
    world.pass("30m");
    world.assert_requests(4);
    world.assert_held(DB1, &[AttemptsExhausted]);
}

#[test]
fn one_instances_attempts_do_not_count_against_its_peer() {
    let mut world = exhausted();
    world.set_content(DB2, Content::Corrupt);
    world.pass("2m");
    world.assert_requests(4);
}

#[test]
fn a_new_loss_and_an_attempt_that_a_person_called_off_earn_no_back_off() {
    let mut world = World::new();
    world.change_policy(json!({"for": "1m"}));
    let first = start_rebuild(&mut world);
    assert!(world.decline(DB1));
    world.pass("1m");
    world.approve(DB1, &[]);
    let second = world.pass_until_requested();
    world.assert_heals(DB1);
    world.delete_node(second.target.as_ref().unwrap());
    let third = world.pass_until_requested();
    assert!((third.at - first.at).num_minutes() < 10 && !world.records().contains("Backoff"), "{}", world.records());
}

#[test]
fn the_estimate_counts_a_back_off() {
    let mut world = World::new();
    world.fates.push_back(Fate::FindsNoNode);
    start_rebuild(&mut world);
    world.pass_until(|world| world.holds(DB1) == [Backoff]);
    let promised = report::done_about(world.context(), world.now)["n2 is gone"];
    world.assert_heals(DB1);
    assert!((promised - world.now).num_minutes().abs() <= 3, "{promised} and {}", world.now);
}
