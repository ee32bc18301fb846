//! Guards against a repair that is repeated without end. Attempts count per instance, across incidents.

use kbheal_model::{
    hold::{Hold, Reason},
    incident::{Attempt, Ending, Incident, Plight, Stage, State},
    time::{Duration, Time, timestamp},
};

use crate::decide::case::Case;

fn ended<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a Attempt> + use<'a> {
    case.instance_attempts().filter(|attempt| attempt.stage == Stage::Ended)
}

/// The last attempt, and the end of the pause that it has earned by failing or by a relapse.
pub(crate) fn pause_after_failure<'a>(case: &Case<'a>) -> Option<(&'a Attempt, Time)> {
    let last = ended(case).max_by_key(|attempt| attempt.since)?;
    let has_healed = |incident: &&Incident| {
        matches!(incident.status.state, State::Healed | State::AwaitingProof) && incident.last_swap() == Some(last)
    };
    let has_earned_it = match case.history().find(has_healed) {
        Some(healed) => healed.status.policy == case.spec.name && case.plight() != Plight::Lost,
        None => last.ending != Some(Ending::CalledOff) || last.swapped,
    };
    has_earned_it.then(|| (last, case.spec.retry.backoff.after(last.since)))
}

pub(super) fn backoff(case: &Case) -> Option<Hold> {
    let (last, until) = pause_after_failure(case)?;
    (case.now < until).then(|| {
        Reason::Backoff.because(format!(
            "The next attempt after {} waits until {}. To start now, run {}.",
            last.ops_request,
            timestamp(until),
            case.override_command(Reason::Backoff)
        ))
    })
}

pub(super) fn attempts_exhausted(case: &Case) -> Option<Hold> {
    let recent = ended(case).filter(|attempt| !Duration::days(1).has_passed(attempt.started_at, case.now)).count();
    (recent >= case.spec.retry.max_attempts.get() as usize).then(|| {
        Reason::AttemptsExhausted.because(format!(
            "The instance has used its {} attempts in 24 hours. Find out why they did not help, then run {}.",
            case.spec.retry.max_attempts,
            case.override_command(Reason::AttemptsExhausted)
        ))
    })
}
