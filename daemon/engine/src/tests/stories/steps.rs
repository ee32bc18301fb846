//! A recipe's `check`, `before` and `after`.

use fastrand::Rng;
use incident::TaskKind::{self, After, Before, Check};
use kbheal_policy::{
    policy_test::{ProofOutcome, StepOutcomes},
    recipe::ProofAnswer,
};

use super::*;
use crate::report::{Detail, Drill};

/// An engine that spreads its data, under a policy that acts unattended.
fn with_steps(names: &[&str], more: Value) -> World {
    let mut world = World::new();
    let mut spec = json!({"peers": "Spread", "from": [{"source": "Replica"}], "proof": {"opsDefinition": "proof"}});
    names.iter().for_each(|name| spec[name] = json!({"opsDefinition": name}));
    merge(&mut spec, more);
    world.load(&[policy("node-gone", json!({"rebuild": {"from": ["Recommended"]}})), recipe(spec)]);
    world
}

fn all_steps() -> World {
    with_steps(&["check", "before", "after"], json!({}))
}

fn outcomes(world: &mut World) -> &mut StepOutcomes {
    world.step_outcomes.entry("db-mysql".into()).or_default()
}

fn taken(world: &World) -> Vec<TaskKind> {
    let mut kinds = Vec::from_iter(world.steps_taken.iter().map(|(kind, _)| *kind));
    kinds.dedup();
    kinds
}

fn lose_until(world: &mut World, kind: TaskKind) {
    world.delete_node("n2");
    world.step_until(|world| taken(world).contains(&kind));
}

#[test]
fn a_yes_heals_spread_data_unattended_and_lets_the_old_volume_go() {
    let mut world = all_steps();
    let old = volume_name(&world, DB1);
    let drill = Drill::new(world.context(), Detail::Verdict, world.now).lose(&[world.api.get("n2").unwrap()]).remove(0);
    assert!(drill.decision.unwrap().summary.unwrap().ends_with("the step `after`, if its check says yes"));
    world.fates.push_back(Fate::CrashesBlank);
    lose_n2(&mut world);
    world.assert_heals(DB1);
    assert_eq!(taken(&world), [Check, Before, After]);
    assert!(world.steps_taken.iter().all(|(_, peer)| peer != DB1));
    assert_eq!((world.requests.len(), count(&world, DB1, Event::RebuildFailed)), (1, 0), "{}", world.records());
    assert!(!world.records().contains("AwaitingApproval"), "{}", world.records());
    pass_four_days(&mut world);
    assert_eq!(world.reclaim_policy(&old), None);
}

#[test]
fn a_yes_speaks_for_the_old_volume_of_any_copy_but_a_primarys() {
    use account::{Account, Copy};
    for (was_primary, is_covered, is_kept) in [(false, true, false), (false, false, true), (true, true, true)] {
        let copy = Copy { is_ahead: true, was_primary, is_covered, ..Copy::default() };
        assert_eq!(crate::copies::Kept::for_its_rows(&Account::default(), &copy).is_some(), is_kept);
    }
}

#[test]
fn a_no_or_no_answer_asks_a_person_and_the_old_volume_stays() {
    for (outcome, said) in [(ProofOutcome::Fails, "says no"), (ProofOutcome::CannotBeTaken, "within 2m")] {
        let mut world = all_steps();
        let old = volume_name(&world, DB1);
        outcomes(&mut world).check = outcome;
        lose_n2(&mut world);
        world.pass("21m");
        world.assert_held(DB1, &[AwaitingApproval]);
        let card = world.card(DB1);
        assert!(card.loss.is_some() && format!("{card:?}").contains(said), "{card:?}");
        assert_eq!((taken(&world), count(&world, DB1, Event::StepFailed)), (vec![Check], 1));
        world.approve(DB1, &[]);
        world.assert_heals(DB1);
        pass_four_days(&mut world);
        assert_kept(&world, &old, "No other replica");
    }
}

#[test]
fn no_step_is_taken_while_the_lost_pod_still_claims_to_be_ready() {
    let mut world = all_steps();
    let at_once = json!({"for": "0s", "rebuild": {"from": ["Replica"]}});
    world.load(&[policy("node-gone", at_once), recipe(json!({"check": {"opsDefinition": "check"}}))]);
    world.timing.pod_collection = time::Duration::minutes(1);
    lose_until(&mut world, Check);
    assert!(world.api.get::<Pod>(DB1).is_none_or(|pod| !pod.ready));
}

#[test]
fn a_no_is_asked_again_and_a_later_yes_needs_nobody() {
    let mut world = all_steps();
    outcomes(&mut world).check = ProofOutcome::Fails;
    lose_n2(&mut world);
    outcomes(&mut world).check = ProofOutcome::Passes;
    world.assert_heals(DB1);
}

#[test]
fn an_approval_that_was_given_on_a_yes_does_not_cover_a_later_no() {
    let mut world = with_steps(&["check"], json!({"needsApproval": true}));
    lose_n2(&mut world);
    world.pass("10m");
    assert_eq!(world.card(DB1).loss, None);
    outcomes(&mut world).check = ProofOutcome::Fails;
    world.approve(DB1, &[]);
    world.pass("2m");
    world.assert_requests(0);
    world.assert_recorded("The approval by ada is void");
}

#[test]
fn a_yes_ends_with_a_peer_that_it_counted_on() {
    let mut world = with_steps(&["check"], json!({}));
    world.fates.push_back(Fate::Hangs);
    lose_n2(&mut world);
    world.assert_requests(1);
    outcomes(&mut world).check = ProofOutcome::Fails;
    world.troubles.misconfigured.push(DB2.into());
    world.pass("30m");
    world.assert_recorded("The check counted on db-mysql-2");
    world.assert_requests(1);
    assert!(world.swapped_out.is_empty());
}

#[test]
fn each_attempt_has_a_check_of_its_own_unless_before_has_destroyed_the_evidence() {
    for (names, checks) in [(&["check"][..], 2), (&["check", "before"], 1)] {
        let mut world = with_steps(names, json!({}));
        world.fates.push_back(Fate::RestoreFails);
        lose_n2(&mut world);
        world.assert_heals(DB1);
        world.assert_requests(2);
        assert_eq!(world.steps_taken.iter().filter(|(kind, _)| *kind == Check).count(), checks, "{names:?}");
    }
}

#[test]
fn no_step_is_taken_under_a_pause_and_no_pause_stops_what_before_has_begun() {
    let mut world = all_steps();
    world.order_pause("db", None);
    lose_n2(&mut world);
    assert_eq!(taken(&world), []);
    world.resume_everything();
    world.step_until(|world| taken(world).contains(&Before));
    assert!(!world.decline(DB1));
    world.order_pause("db", None);
    world.assert_heals(DB1);
    world.assert_requests(1);
}

#[test]
fn a_before_that_fails_is_repeated_and_no_request_follows() {
    let mut world = all_steps();
    outcomes(&mut world).before = ProofOutcome::Fails;
    lose_until(&mut world, Before);
    world.pass("11m");
    world.assert_recorded("The step `before` has not succeeded within 10m");
    world.assert_requests(0);
    assert!([DB0, DB2].iter().all(|peer| world.steps_taken.contains(&(Before, (*peer).into()))));
}

#[test]
fn a_member_that_returns_after_before_is_not_called_recovered() {
    let mut world = with_steps(&["check", "before"], json!({}));
    outcomes(&mut world).before = ProofOutcome::CannotBeTaken;
    lose_until(&mut world, Before);
    world.add_node("n2");
    world.pass("10m");
    assert_eq!(world.phase(DB1), Some(Phase::Unverified), "{}", world.records());
    world.assert_requests(0);
}

#[test]
fn without_after_only_a_proof_heals() {
    for (proof, phase) in [(ProofAnswer::Yes, Phase::Healed), (ProofAnswer::Impossible("no".into()), Phase::Unverified)]
    {
        let mut world = with_steps(&["check", "after"], json!({}));
        outcomes(&mut world).after = ProofOutcome::Fails;
        world.troubles.proof_answers.insert(DB1.into(), proof);
        lose_until(&mut world, After);
        world.pass("9m");
        assert_eq!(world.phase(DB1), Some(Phase::Rebuilding));
        world.pass("3m");
        assert_eq!(world.phase(DB1), Some(phase), "{}", world.records());
    }
}

#[test]
fn a_ready_member_moves_on_a_yes_unless_it_needs_a_before() {
    for (names, check, moves) in [
        (&["check", "after"][..], ProofOutcome::Passes, true),
        (&["check", "after"], ProofOutcome::Fails, false),
        (&["check", "before"], ProofOutcome::Passes, false),
        (&["after"], ProofOutcome::Passes, false),
    ] {
        let mut world = with_steps(names, json!({}));
        outcomes(&mut world).check = check;
        world.evacuate("n2", "ada");
        world.pass("30m");
        assert_eq!(world.is_healed(DB1), moves, "{names:?} {check:?} {}", world.records());
        assert_eq!(world.requests.len(), usize::from(moves));
    }
}

#[test]
fn whatever_befalls_the_daemon_the_steps_keep_their_order_and_a_no_costs_no_volume() {
    for seed in 0..150 {
        let (mut rng, mut world) = (Rng::with_seed(seed), all_steps());
        let has_copy = rng.u8(..4) > 0;
        outcomes(&mut world).check = if has_copy { ProofOutcome::Passes } else { ProofOutcome::Fails };
        let mishaps = [Mishap::None, Mishap::Fails, Mishap::ReplyLost, Mishap::CrashBefore, Mishap::CrashAfter];
        world.daemon.mishaps.extend((0..rng.u8(..40)).filter_map(|_| rng.choice(mishaps)));
        world.usual_fate = rng.choice([Fate::Succeeds, Fate::CrashesBlank]).unwrap();
        world.delete_node("n2");
        for _ in 0..90 {
            world.pass("10s");
            if rng.u8(..10) == 0 {
                world.restart();
            }
        }
        world.pass("30m");
        let story = format!("seed {seed}\n{}", world.records());
        let expected = if has_copy { vec![Check, Before, After] } else { vec![Check] };
        assert_eq!((taken(&world), world.is_healed(DB1)), (expected, has_copy), "{story}");
        assert_eq!(world.requests.len(), usize::from(has_copy), "{story}");
    }
}
