//! What a recipe's check says of an instance, and when it has to be taken again.

use kbheal_model::{
    hold::{Class, Hold, Reason},
    incident::{Check, TaskKind},
    replica_group::Instance,
    time::Duration,
};

use super::case::Case;

/// An attempt begins only on a yes that is this young.
pub(crate) const YES_LASTS: Duration = Duration::minutes(1);
/// A no can pass by itself, as when the peers catch up.
const NO_LASTS: Duration = Duration::minutes(5);

fn applies(case: &Case) -> bool {
    case.recipe.is_some_and(|recipe| recipe.spec.check.is_some()) && case.has_healthy_peer()
}

/// The step `before` destroys the evidence.
fn can_be_taken(case: &Case) -> bool {
    applies(case) && case.incident.task(TaskKind::Before).is_none()
}

/// The last result, unless it is a yes that counted on a peer which is no longer healthy.
pub(crate) fn result<'a>(case: &Case<'a>) -> Option<&'a Check> {
    let is_healthy = |peer: &str| case.group.instance(peer).is_some_and(Instance::is_healthy);
    let stands = |check: &&Check| !check.passed || check.peers.iter().all(|peer| is_healthy(peer));
    case.incident.status.check.as_ref().filter(|_| applies(case)).filter(stands)
}

pub(crate) fn has_passed(case: &Case) -> bool {
    result(case).is_some_and(|check| check.passed)
}

/// It has yet to be taken, so nobody is asked meanwhile, and a rehearsal goes by a yes.
pub(crate) fn is_to_come(case: &Case) -> bool {
    can_be_taken(case) && result(case).is_none() && case.attempt.is_none()
}

/// Why a person has to be asked.
pub(super) fn doubt(case: &Case) -> Option<String> {
    match result(case) {
        Some(check) => {
            (!check.passed).then(|| format!("{} So some of its data may have no other copy.", check.message))
        }
        None => (applies(case) && !is_to_come(case)).then(|| "A peer that the check counted on is down.".to_owned()),
    }
}

/// The wait for a first result, or for a fresh yes once nothing else holds.
pub(super) fn hold(case: &Case, others: &[Hold]) -> Option<Hold> {
    let is_due = match result(case) {
        None => !is_left_alone(others),
        Some(_) => others.is_empty() && has_old_yes(case),
    };
    let hold = || Reason::UnsafeForEngine.because("The recipe's check is being taken. Wait.").of_class(Class::Wait);
    (is_due && can_be_taken(case) && case.attempt.is_none() && !case.is_rehearsal).then(hold)
}

pub(crate) fn is_wanted(case: &Case, holds: &[Hold]) -> bool {
    let is_awaited = |hold: &Hold| hold.reason == Reason::UnsafeForEngine && hold.class == Class::Wait;
    let has_old_no = result(case).is_some_and(|check| !check.passed && NO_LASTS.has_passed(check.at, case.now));
    can_be_taken(case) && (holds.iter().any(is_awaited) || (has_old_no && !is_left_alone(holds)))
}

/// One that an earlier attempt has used is old too.
pub(crate) fn has_old_yes(case: &Case) -> bool {
    let earlier = case.incident.status.attempts.last().filter(|_| case.attempt.is_none());
    let is_used = |check: &Check| earlier.is_some_and(|attempt| attempt.since > check.at);
    let is_old = |check: &Check| check.passed && (YES_LASTS.has_passed(check.at, case.now) || is_used(check));
    can_be_taken(case) && result(case).is_some_and(is_old)
}

fn is_left_alone(holds: &[Hold]) -> bool {
    holds.iter().any(|hold| matches!(hold.reason, Reason::Paused | Reason::Declined | Reason::MassOutage))
}
