//! Keeps a RebuildRecord for each attempt that the guards have let through.

use std::collections::BTreeSet;

use kbheal_model::{
    incident::{Attempt, Incident, Stage},
    rebuild_record::{Outcome, RebuildRecord, Spec, Status},
    time::Duration,
};

use super::{prepare::Interruption, reconciler::IncidentReconciler};
use crate::{
    Effect,
    decide::{Charge, Mandate, Proposal, RECORD_IS_GOOD_FOR},
    records::bounded,
};

/// A tenant chooses the timeout of a rebuild by hand or by its own policy, and must not keep others waiting for as long as it likes.
const LONGEST_SLOT_BY_HAND: Duration = Duration::hours(2);

impl IncidentReconciler<'_> {
    /// The write that has to come before the attempt's Backup or request, unless it has been made.
    pub fn enter_in_ledger(
        &self,
        mandate: &Mandate,
        proposal: &Proposal,
        attempt: &Attempt,
    ) -> Result<Option<Effect>, Interruption> {
        let (Incident { key, spec, .. }, rebuild) = (&self.incident, &mandate.spec.rebuild);
        let record_key = RebuildRecord::key_for(&key.sibling(&attempt.ops_request));
        let stored = self.context.snapshot.find::<RebuildRecord>(&record_key);
        let outcome = if attempt.stage == Stage::BackingUp { Outcome::BackingUp } else { Outcome::Rebuilding };
        let by_hand = rebuild.timeout.filter(|_| mandate.cause.is_request() || mandate.spec.is_a_teams);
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
        let node = self.subject.and_then(|it| it.instance.location.node()).filter(|_| mandate.spec.rebuild.evacuate);
        let evacuation = node.and_then(|node| self.context.snapshot.evacuation_of(node));
        let symptoms = self.finding.map(|it| self.context.symptoms(&self.incident.instance(), &it.facts));
        let why = symptoms.unwrap_or_else(|| "the pod reports Ready".to_owned());
        let (snapshot, approval) = (&self.context.snapshot, self.incident.valid_approval(&mandate.spec.hash));
        let is_signed = approval.is_some() || spec.request.is_some();
        let signed = [is_signed.then_some(self.incident.created), evacuation.map(|order| order.created)];
        let charge = self
            .subject
            .map(|it| Charge::of(self.context, &self.fleet.emptying, it, Some(&mandate.spec)))
            .unwrap_or_default();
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
                why: bounded(&why).to_string(),
                policy: mandate.spec.name.as_str().into(),
                policy_hash: mandate.spec.hash.as_str().into(),
                revision: self.context.policies.revision.clone().unwrap_or_default().into(),
                source: Some(proposal.source),
                backup: proposal.data.backup_name(&attempt.ops_request).unwrap_or_default().into(),
                requested_by: bounded(
                    spec.request.as_ref().map(|it| &it.by).or(evacuation.map(|it| &it.spec.by)).map_or("", |by| by),
                ),
                approved_by: bounded(approval.map_or("", |approval| &approval.by)),
                reason: bounded(approval.map_or("", |approval| &approval.reason)).to_string(),
                names_verified: signed
                    .into_iter()
                    .flatten()
                    .all(|created| snapshot.doubt_about_names(created).is_none()),
                lost_at: self.incident.status.began_at.filter(|_| !attempt.was_ready()),
                writes_lost: self.incident.status.loss.map(Box::new),
                is_move: charge.is_move,
                cause: charge.cause.clone(),
                last_copy: !attempt.proof.had_healthy_peer,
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
