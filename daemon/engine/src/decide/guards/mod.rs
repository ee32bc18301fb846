//! The reasons to hold a rebuild. Each guard is one function that may raise one hold.

mod copies;
mod delegation;
mod engine;
mod fence;
mod fleet;
mod heirs;
mod operator;
mod permission;
mod release;
mod retries;
mod serving;
mod view;

pub(crate) use copies::stale_source;
pub(crate) use engine::{no_source, reasons_to_ask};
pub(crate) use fence::fence_to_begin;
use kbheal_model::{
    Text,
    hold::{Class, Hold, Reason},
    incident::Incident,
};
pub(super) use operator::only_force_works;
pub(crate) use permission::{ordered_pause, paused};
pub(super) use release::cannot_take_a_target;
pub(crate) use retries::pause_after_failure;
pub(crate) use serving::{candidate, objection_to_going_on};
pub(crate) use view::unreadable_incident;

use super::{case::Case, check, placement::Placement, source::Choice};

const GUARDS: &[fn(&Case) -> Option<Hold>] = &[
    copies::instance_healthy,
    copies::no_healthy_peer,
    copies::no_primary,
    copies::stale_primary,
    operator::needs_force,
    operator::waiting_for_operator,
    operator::cluster_busy,
    operator::volume_too_small,
    release::unsupported,
    |case| paused(case.snapshot, case.group, case.instance),
    |case| fleet::mass_outage(case).or_else(|| serving::common_cause(case)),
    serving::still_needed,
    fleet::volume_mismatch,
    permission::outside_window,
    permission::declined,
    delegation::not_delegated,
    retries::backoff,
    retries::attempts_exhausted,
    view::stale_view,
    fence::fencing,
    fence::risky_fence,
];

/// Whether a peer that is not well will get better with no person's help, as far as can be told.
fn is_being_mended(case: &Case, peer: &Text) -> bool {
    let id = case.group.id_named(peer);
    let since = case.context.findings.get(&id).and_then(|finding| finding.unhealthy_since);
    // Two replicas that each need the other would otherwise take their class from each other, without end.
    let passes = |hold: &Hold| hold.passes_by_itself() && hold.reason != Reason::StillNeeded;
    let is_in_hand = |Incident { status, .. }: &Incident| {
        !status.would_rebuild && status.unmatched_since.is_none() && status.holds.iter().all(passes)
    };
    since.is_some_and(|since| !serving::RESTART_TAKES.has_passed(since, case.now))
        || case.context.open_incident(&id).is_some_and(is_in_hand)
}

/// Whether a node would let the rebuild take its turn. A fence and a switchover wait for one too.
pub(super) fn only_lacks_a_node(case: &Case, holds: &[Hold]) -> bool {
    let is_other = |hold: &&Hold| hold.reason != Reason::NoTargetNode && hold.class != Class::Queue;
    let others = Vec::from_iter(holds.iter().filter(is_other).cloned());
    let is_next = others.is_empty()
        || fence_to_begin(case, &others).is_some()
        || (Hold::only_await_a_switchover(&others) && serving::is_ready_to_hand_over(case));
    is_next && Hold::leave_use_for_a_node(holds) && fleet::hourly_limit(case).is_none()
}

/// Every hold that no approval lifts, the most telling first.
pub(super) fn holds(case: &Case, chosen: &Result<Choice, String>, placement: Option<&Placement>) -> Vec<Hold> {
    let mut holds: Vec<Hold> =
        GUARDS.iter().filter_map(|guard| guard(case)).chain(case.cause.doubt().cloned()).collect();
    holds.extend(operator::volume_object_missing(case, chosen.as_ref().ok().map(|choice| &choice.data)));
    holds.extend(chosen.as_ref().ok().and_then(|choice| engine::unsafe_for_engine(case, choice)));
    holds.extend(engine::awaiting_approval(case, chosen.as_ref().ok(), &holds));
    holds.extend(fleet::budget(case, placement.and_then(|it| Some(it.target.as_ref().ok()?.node.as_str()))));
    holds.extend(placement.and_then(|placement| placement.target.as_ref().err()).cloned());

    let overrides = case.overrides();
    let pause = ordered_pause(case.snapshot, case.group, case.instance);
    // With no pod the operator has nothing to work on, whatever anyone approves.
    let is_lifted = |reason: Reason| match reason {
        Reason::WaitingForOperator if case.instance.pod.is_none() => false,
        Reason::Paused if pause.is_some() => false,
        // Its override works by naming a node, which the placement has already weighed.
        Reason::NoTargetNode => false,
        _ => overrides.contains(&reason),
    };
    holds.retain(|hold| !is_lifted(hold.reason));
    // To stop now would leave the instance cut off from its peers.
    if case.attempt.is_some() && case.incident.is_committed() {
        holds.retain(|hold| !matches!(hold.reason, Reason::Paused | Reason::Declined | Reason::OutsideWindow));
    }
    // No approval makes up for a source that is not there.
    holds.extend(chosen.as_ref().err().map(|why| engine::no_source(case, why)));
    let given_up = engine::proof_failed(case, &mut holds);
    holds.extend(given_up);
    let wait = check::hold(case, &holds);
    holds.extend(wait.filter(|_| chosen.is_ok()));
    // Nobody is asked who has just said no, or to wait, nor before the check has shown what is at stake.
    let is_hushed = (check::is_to_come(case) && !case.is_rehearsal && chosen.is_ok())
        || holds
            .iter()
            .any(|hold| hold.reason == Reason::Declined || (hold.reason == Reason::Paused && pause.is_some()));
    holds.retain(|hold| !(is_hushed && hold.reason == Reason::AwaitingApproval));
    // Nor is anyone told how to restore over a disk that only waits for an uncordon.
    if holds.iter().any(|hold| hold.reason == Reason::NoHealthyPeer) && case.drained_node().is_some() {
        use Reason::*;
        holds.retain(|it| {
            !matches!(it.reason, AwaitingApproval | NoUsableBackup | UnsafeForEngine | NoTargetNode | VolumeTooSmall)
        });
    }
    // The loss of a whole component is one decision, which is made for the replica that comes first.
    if holds.iter().any(|hold| hold.reason == Reason::NoHealthyPeer) && copies::restored_first(case).is_some() {
        holds.retain(|it| matches!(it.reason, Reason::NoHealthyPeer | Reason::MassOutage | Reason::Paused));
    }
    holds.sort_by_key(|hold| (hold.reason != Reason::ProofFailed, hold.reason));
    engine::add_advice(case, &mut holds);
    #[cfg(test)]
    holds.retain(|hold| !crate::tests::Guard::Hold(hold.reason).is_off());
    holds
}
