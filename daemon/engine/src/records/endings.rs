//! How a RebuildRecord comes to say that its attempt is over.

use kbheal_model::{
    Text,
    incident::{Attempt, Incident, Stage, State},
    rebuild_record::{Outcome, RebuildRecord, Status},
    text::shortened,
    time::Time,
};

use crate::{Context, Effect};

/// A record is kept for a year, and tenants write some of its words.
const LONGEST_TEXT: usize = 250;

/// The write that says how an attempt has ended. One that has failed can still turn out to have healed.
pub(crate) fn conclude(context: &Context, incident: &Incident, attempt: &Attempt, now: Time) -> Option<Effect> {
    let record: &RebuildRecord =
        context.snapshot.find(&RebuildRecord::key_for(&incident.key.sibling(&attempt.ops_request)))?;
    let is_last_swap = incident.last_swap().is_some_and(|last| last.ops_request == attempt.ops_request);
    let outcome = match incident.status.state {
        _ if attempt.stage == Stage::Withdrawn => Outcome::Withdrawn,
        State::Healed | State::AwaitingProof if is_last_swap => Outcome::Healed,
        State::Unverified if is_last_swap => Outcome::Unverified,
        _ if attempt.is_aborted() && !attempt.swapped => Outcome::Aborted,
        _ => Outcome::Failed,
    };
    let is_news = match (record.status.outcome, outcome) {
        (Outcome::Failed, Outcome::Healed | Outcome::Unverified) => true,
        // The proof has taken Healed back.
        (Outcome::Healed, Outcome::Failed) => attempt.is_stale(),
        _ => record.is_open(),
    };
    let mut record = record.clone();
    let proof =
        incident.proof_result().filter(|_| outcome == Outcome::Healed && (is_news || record.status.outcome == outcome));
    let is_proven_late = std::mem::replace(&mut record.status.proof, proof) != proof && proof.is_some();
    record.status.message = bounded(if outcome == Outcome::Healed { "" } else { &attempt.message });
    let ended_at = record.status.ended_at.filter(|_| !is_news).unwrap_or(now);
    (is_news || is_proven_late).then(|| end(&record, outcome, ended_at))
}

pub(super) fn end(record: &RebuildRecord, outcome: Outcome, now: Time) -> Effect {
    let status = Status { outcome, ended_at: Some(now), ..record.status.clone() };
    Effect::StoreRebuild(Box::new(RebuildRecord { status, ..record.clone() }))
}

pub(crate) fn bounded(text: &str) -> Text {
    shortened(text, LONGEST_TEXT).into()
}
