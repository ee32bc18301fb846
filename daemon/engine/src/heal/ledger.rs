//! Keeps a RebuildRecord for each attempt that the guards have let through.

use std::collections::BTreeSet;

use kbheal_model::{
    Text,
    hold::Reason,
    incident::{Attempt, Incident, Phase, Stage},
    rebuild_record::{Outcome, RebuildRecord, Spec, Status},
    text::shortened,
    time::{Duration, Time},
};

use super::{prepare::Interruption, reconciler::IncidentReconciler};
use crate::{
    Context, Effect,
    decide::{Cause, Proposal, RECORD_IS_GOOD_FOR},
};

/// A tenant chooses the timeout of a rebuild by hand or by its own policy, and must not keep others waiting for as long as it likes.
const LONGEST_SLOT_BY_HAND: Duration = Duration::hours(2);
/// A record is kept for a year, and tenants write some of its words.
const LONGEST_TEXT: usize = 250;

impl IncidentReconciler<'_> {
    /// The write that has to come before the attempt's Backup or request, unless it has been made.
    pub fn enter_in_ledger(
        &self,
        cause: &Cause,
        proposal: &Proposal,
        attempt: &Attempt,
    ) -> Result<Option<Effect>, Interruption> {
        let (Incident { key, spec, .. }, rebuild) = (&self.incident, &cause.spec.rebuild);
        let record_key = RebuildRecord::key_for(&key.sibling(&attempt.ops_request));
        let stored = self.context.snapshot.find::<RebuildRecord>(&record_key);
        let outcome = if attempt.stage == Stage::BackingUp { Outcome::BackingUp } else { Outcome::Rebuilding };
        let by_hand = rebuild.timeout.filter(|_| spec.request.is_some() || cause.spec.is_a_teams());
        let timeout = by_hand.map_or(proposal.timeout, |timeout| timeout.min(LONGEST_SLOT_BY_HAND));
        let deadline = match stored.map(|record| &record.status) {
            None => timeout.after(self.now),
            Some(status) if (status.outcome, outcome) == (Outcome::BackingUp, Outcome::Rebuilding) => {
                timeout.after(self.now)
            }
            Some(status) if status.outcome != outcome || self.now >= status.deadline => {
                return Err(Interruption::Withdraw("Its RebuildRecord says that it is over.".to_owned()));
            }
            Some(status) if !RECORD_IS_GOOD_FOR.has_passed(status.since, self.now) => return Ok(None),
            Some(status) => status.deadline,
        };
        let node = self.subject.and_then(|it| it.instance.location.node()).filter(|_| cause.spec.rebuild.evacuate);
        let evacuation = node.and_then(|node| self.context.snapshot.evacuation_of(node));
        let new = || RebuildRecord {
            key: record_key.clone(),
            spec: Spec {
                namespace: key.namespace.clone(),
                cluster: spec.cluster.clone(),
                component: spec.component.clone(),
                instance: spec.instance.clone(),
                incident: key.name.clone(),
                ops_request: attempt.ops_request.clone(),
                started_at: self.now,
                why: shortened(
                    &self
                        .finding
                        .map(|it| self.context.symptoms(&self.incident.instance(), &it.facts))
                        .unwrap_or("the pod reports Ready".to_owned()),
                    LONGEST_TEXT,
                ),
                policy: cause.spec.name.as_str().into(),
                policy_hash: cause.spec.hash.as_str().into(),
                revision: self.context.policies.revision.clone().unwrap_or_default().into(),
                source: Some(proposal.source),
                backup: proposal.data.backup_name(&attempt.ops_request).unwrap_or_default().into(),
                requested_by: bounded(
                    spec.request.as_ref().map(|it| &it.by).or(evacuation.map(|it| &it.spec.by)).map_or("", |by| by),
                ),
                approved_by: bounded(
                    self.incident.valid_approval(&cause.spec.hash).map_or("", |approval| &approval.by),
                ),
                last_copy: !attempt.trial.had_healthy_peer,
                overrides: BTreeSet::from_iter(proposal.overrides.iter().copied()).into_iter().collect(),
            },
            ..RebuildRecord::default()
        };
        let status = Status {
            outcome,
            since: self.now,
            deadline,
            schedule_timeout: rebuild.schedule_timeout,
            ended_at: None,
            target_node: proposal.target.as_ref().map(|target| target.node.clone()),
            bytes: proposal.bytes,
            ..Status::default()
        };
        Ok(Some(Effect::StoreRebuild(Box::new(RebuildRecord { status, ..stored.cloned().unwrap_or_else(new) }))))
    }
}

/// The write that says how an attempt has ended. One that has failed can still turn out to have healed.
pub(super) fn conclude(context: &Context, incident: &Incident, attempt: &Attempt, now: Time) -> Option<Effect> {
    let record: &RebuildRecord =
        context.snapshot.find(&RebuildRecord::key_for(&incident.key.sibling(&attempt.ops_request)))?;
    let is_last_swap = incident.last_swap().is_some_and(|last| last.ops_request == attempt.ops_request);
    let outcome = match incident.status.phase {
        _ if attempt.stage == Stage::Withdrawn => Outcome::Withdrawn,
        Phase::Healed if is_last_swap => Outcome::Healed,
        Phase::Unverified if is_last_swap && !incident.is_held_by(Reason::ProofFailed) => Outcome::Unverified,
        _ if attempt.aborting && !attempt.swapped => Outcome::Aborted,
        _ => Outcome::Failed,
    };
    let is_news = match (record.status.outcome, outcome) {
        (Outcome::Failed, Outcome::Healed | Outcome::Unverified) => true,
        // The proof has taken Healed back.
        (Outcome::Healed, Outcome::Failed) => attempt.stale,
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

fn bounded(text: &str) -> Text {
    shortened(text, LONGEST_TEXT).into()
}
