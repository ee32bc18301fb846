//! From a decision to a recorded attempt, and from there to its request.

use kbheal_model::{
    Mode, Text,
    effect::Write,
    hold::{self, Hold, Reason},
    incident::{Attempt, Phase, Stage, Trial},
    record::Event,
};

use super::reconciler::IncidentReconciler;
use crate::{
    Effect,
    decide::{self, Cause, Data, Order, Proposal, Subject, manifest},
};

/// With [`Attempt`]s of a kilobyte, this keeps an Incident that is retried for months small.
const MOST_ATTEMPTS: usize = 100;

/// Why a recorded attempt does not go on just now.
pub(super) enum Interruption {
    Wait(Option<Effect>),
    /// A watch that is out of contact is no reason to give the attempt up.
    Stale(Vec<Hold>),
    Withdraw(String),
    /// The window has closed, which costs neither an attempt nor an approval.
    Postpone(String),
}

impl<'a> IncidentReconciler<'a> {
    pub fn decide(&mut self, subject: Subject, cause: &Cause) -> Option<Effect> {
        self.notice_failed_fence(subject, cause);
        let assessment = decide::assess(&self.case(subject, cause, None));
        let is_rehearsed = cause.spec.mode == Mode::Observe
            && self.incident.status.phase == Phase::WouldRebuild
            && assessment.outcome.is_ok();
        if let Some(query) = assessment.unread_node.filter(|_| !is_rehearsed) {
            return Some(Effect::Ask(query));
        }
        match assessment.outcome {
            Err(holds) if holds.iter().any(|hold| hold.reason == Reason::ProofFailed) => {
                self.hold(Phase::Unverified, holds)
            }
            Err(holds) => {
                self.hold(Phase::Held, holds);
                return match assessment.heir {
                    _ if cause.spec.mode == Mode::Observe => None,
                    Some(heir) => self.hand_over(subject, cause, heir),
                    None => self.begin_fence(&assessment.fence?, cause),
                };
            }
            Ok(_) if is_rehearsed => {}
            Ok(proposal) if cause.spec.mode == Mode::Observe => {
                self.enter(Phase::WouldRebuild);
                let backup = assessment.backup;
                self.record(Event::WouldRebuild, format!("Would rebuild {}.", proposal.describe()), |record| {
                    record.backup = backup
                });
            }
            Ok(proposal) => {
                let attempt = self.prepare(
                    subject,
                    cause,
                    &proposal,
                    manifest::request_name(&self.context.snapshot, &self.incident),
                );
                let attempts = &mut self.incident.status.attempts;
                if attempts.len() >= MOST_ATTEMPTS {
                    attempts.remove(attempts.iter().position(|old| !old.counts()).unwrap_or(0));
                }
                self.announce(&attempt, &proposal);
                self.incident.status.attempts.push(attempt);
            }
        }
        None
    }

    pub fn prepare(&self, subject: Subject, cause: &Cause, proposal: &Proposal, request: String) -> Attempt {
        let rebuild = &cause.spec.rebuild;
        Attempt {
            number: self.incident.attempt_number(),
            stage: if matches!(proposal.data, Data::New(_)) { Stage::BackingUp } else { Stage::Recorded },
            started_at: self.now,
            since: self.now,
            deadline: proposal.timeout.after(self.now),
            schedule_timeout: rebuild.schedule_timeout,
            keep_old_volume: rebuild.keep_old_volume,
            source: proposal.source,
            backup: proposal.data.backup_name(&request).map(Text::from),
            post_ready: matches!(proposal.data, Data::Backup { post_ready: true, .. }),
            target_node: proposal.target.as_ref().map(|target| target.node.clone()),
            force: proposal.force,
            overrides: proposal.overrides.clone(),
            trial: Trial { had_healthy_peer: subject.group.has_healthy_peer(subject.instance), ..Trial::default() },
            pod_uid: subject.instance.pod.map(|pod| pod.uid.clone()).unwrap_or_default(),
            old_volumes: self.volumes_of(subject),
            swapped: false,
            succeeded: false,
            backup_failed: false,
            aborting: false,
            had_recovered: false,
            was_ready: subject.instance.is_healthy(),
            was_failing: self.passes_proof() == Some(false),
            stale: false,
            message: String::new(),
            ops_request: request.into(),
        }
    }

    pub fn announce(&mut self, attempt: &Attempt, proposal: &Proposal) {
        self.enter(Phase::Rebuilding);
        let message = format!("Attempt {}: rebuild {}.", attempt.number, proposal.describe());
        if attempt.stage == Stage::BackingUp {
            return self.record_attempt(Event::BackupRequested, attempt, message);
        }
        self.record_attempt(Event::RebuildRequested, attempt, message);
        attempt.volumes_to_keep().for_each(|old| self.note_as_kept(old));
    }

    /// Runs the policy and every guard again for an attempt that has not been sent yet.
    pub fn reconsider(&self, subject: Subject, attempt: &Attempt) -> Result<(Cause<'a>, Proposal), Interruption> {
        self.reconsider_redo(subject).map_err(Interruption::Withdraw)?;
        let cause = Cause::find(self.context, &self.incident, self.matches(subject).first(), self.now);
        if let Some(query) = cause.as_ref().and_then(|cause| cause.query.clone()) {
            return Err(Interruption::Wait(Some(Effect::Ask(query))));
        }
        let cause = cause
            .filter(|cause| cause.spec.hash == self.incident.status.policy_hash && cause.spec.mode != Mode::Observe)
            .ok_or_else(|| Interruption::Withdraw("The policy has changed or no longer decides.".to_owned()))?;
        let assessment = decide::assess(&self.case(subject, &cause, Some(attempt)));
        if let Some(query) = assessment.unread_node {
            return Err(Interruption::Wait(Some(Effect::Ask(query))));
        }
        match assessment.outcome {
            Ok(proposal) => Ok((cause, proposal)),
            Err(holds) if holds.iter().all(|hold| hold.reason == Reason::StaleView) => Err(Interruption::Stale(holds)),
            Err(holds) if holds.iter().any(|hold| hold.reason == Reason::OutsideWindow) => {
                Err(Interruption::Postpone(hold::summary(&holds)))
            }
            Err(holds) => Err(Interruption::Withdraw(hold::summary(&holds))),
        }
    }

    /// The next write for a recorded attempt: it is entered in the ledger, the old volumes are kept, and the request comes last.
    pub fn send(&self, subject: Subject, attempt: &Attempt) -> Result<Effect, Interruption> {
        let (cause, proposal) = self.reconsider(subject, attempt)?;
        if self.context.awaits_word_on_pause(subject.group, attempt.since, self.now) {
            return Err(Interruption::Wait(None));
        }
        let fresh = self.prepare(subject, &cause, &proposal, attempt.ops_request.to_string());
        let essentials =
            |of: &Attempt| (of.old_volumes.clone(), of.pod_uid.clone(), of.force, of.was_ready, of.target_node.clone());
        if essentials(&fresh) != essentials(attempt) {
            return Err(Interruption::Withdraw("The instance's pod, volumes or node have changed.".to_owned()));
        }
        // An abort is judged by these, so they must be what the request was sent on.
        if (fresh.trial.had_healthy_peer, &fresh.overrides) != (attempt.trial.had_healthy_peer, &attempt.overrides) {
            return Err(Interruption::Withdraw("The instance's peers or its approval have changed.".to_owned()));
        }
        let first = self
            .enter_in_ledger(&cause, &proposal, attempt)?
            .or_else(|| attempt.volumes_to_keep().find_map(|old| self.keep(old)));
        Ok(first.unwrap_or_else(|| {
            let order = self.order(subject, &cause, &attempt.ops_request);
            Effect::Write(Write::CreateRequest(order.ops_request(self.context.snapshot.version, &proposal)))
        }))
    }

    pub fn order<'o>(&'o self, subject: Subject<'o>, cause: &'o Cause, name: &'o str) -> Order<'o> {
        let Subject { group, instance } = subject;
        Order { name, incident: &self.incident.key.name, group, instance, rebuild: &cause.spec.rebuild }
    }
}
