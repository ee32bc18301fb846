//! The reads before a request, whose answers come from different moments.

use super::*;
use crate::planner::{Action, Read, Round};

const CLAIM: &str = "data-db-mysql-1";

fn about_to_request() -> (World, Round) {
    let mut world = World::new();
    let old = volume_name(&world, DB1);
    world.delete_node("n2");
    world.step_until(|world| world.reclaim_policy(&old) == Some("Retain"));
    let round = Round::first(&world.daemon.planner, &world.incident(DB1).unwrap().instance());
    (world, round)
}

fn answers(world: &World, round: &Round) -> Vec<Vec<Object>> {
    round.reads().map(|read| world.answer(read)).collect()
}

#[test]
fn a_view_that_brings_no_news_takes_one_round() {
    let (mut world, round) = about_to_request();
    let answers = answers(&world, &round);
    assert_eq!(answers.len(), 14);
    assert!(round.conclude(&mut world.daemon.planner, answers).is_none());
}

#[test]
fn a_finished_request_is_never_seen_beside_the_claim_that_it_replaced() {
    let (mut world, round) = about_to_request();
    let mut first_answers = answers(&world, &round);
    world.api.edit(CLAIM, |claim: &mut PersistentVolumeClaim| claim.uid = "rebuilt".into());
    let (cluster, phase) = ("db".into(), "Succeed".into());
    world.api.put(OpsRequest { key: key("by-hand"), cluster, phase, is_rebuild: true, ..OpsRequest::default() });
    let slowest = round.reads().position(|read| *read == Read::EveryRequest).unwrap();
    first_answers[slowest] = world.answer(&Read::EveryRequest);

    let mut next = round.conclude(&mut world.daemon.planner, first_answers);
    while let Some(round) = next {
        let answers = answers(&world, &round);
        next = round.conclude(&mut world.daemon.planner, answers);
    }
    let planner = &mut world.daemon.planner;
    assert_eq!(planner.snapshot.find::<PersistentVolumeClaim>(&key(CLAIM)).unwrap().uid, "rebuilt");
    assert!(!planner.plan(world.now).iter().any(|step| matches!(step.action, Action::CreateRequest(_))));
}

fn lost_with_no_wait() -> World {
    let mut world = World::new();
    world.change_policy(json!({"for": "0s", "when": "node.gone && !pod.ready"}));
    world.delete_node("n2");
    (0..12).for_each(|_| world.advance(span("10s")));
    world.deliver_events();
    world
}

#[test]
fn with_no_wait_the_loss_and_the_attempt_are_one_write() {
    let mut world = lost_with_no_wait();
    world.step_until(|world| world.incident(DB1).is_some());
    assert_eq!(world.events(DB1), [Event::Detected, Event::RebuildRequested]);
}

#[test]
fn a_loss_is_recorded_even_if_no_load_can_be_read() {
    let mut world = lost_with_no_wait();
    let planner = &mut world.daemon.planner;
    let failed = planner.plan(world.now).remove(0);
    assert!(matches!(failed.action, Action::ReadLoad { .. }));
    planner.defer(failed.instance, world.now);
    assert!(planner.plan(world.now)[0].only_opens_incident());
}
