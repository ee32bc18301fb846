//! From a decision to a recorded attempt, and from there to its request.

use kbheal_model::{
    Mode, Text,
    effect::Write,
    hold::{self, Hold, Reason},
    incident::{Attempt, ProofAttempt, Stage, Start, State},
    record::Event,
};

use super::reconciler::IncidentReconciler;
use crate::{
    Effect,
    decide::{self, Data, Mandate, Order, Proposal, Subject, manifest},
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
    pub fn decide(&mut self, subject: Subject, mandate: &Mandate) -> Option<Effect> {
        self.notice_failed_fence(subject, mandate);
        let assessment = decide::assess(&self.case(subject, mandate, None));
        let is_rehearsed =
            mandate.spec.mode == Mode::Observe && self.incident.status.would_rebuild && assessment.outcome.is_ok();
        if let Some(query) = assessment.unread_node.filter(|_| !is_rehearsed) {
            return Some(Effect::Ask(query));
        }
        match assessment.outcome {
            Err(holds) if holds.iter().any(|hold| hold.reason == Reason::ProofFailed) => self.hold(holds),
            Err(holds) => {
                self.hold(holds);
                return match assessment.heir {
                    _ if mandate.spec.mode == Mode::Observe => None,
                    Some(heir) => self.hand_over(subject, mandate, heir),
                    None => self.begin_fence(&assessment.fence?, mandate),
                };
            }
            Ok(_) if is_rehearsed => {}
            Ok(proposal) if mandate.spec.mode == Mode::Observe => {
                self.lift_holds();
                self.incident.status.would_rebuild = true;
                let backup = assessment.backup;
                self.record(Event::WouldRebuild, format!("Would rebuild {}.", proposal.describe()), |record| {
                    record.backup = backup
                });
            }
            Ok(proposal) => {
                let attempt = self.prepare(
                    subject,
                    mandate,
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

    pub fn prepare(&self, subject: Subject, mandate: &Mandate, proposal: &Proposal, request: String) -> Attempt {
        let rebuild = &mandate.spec.rebuild;
        let start = match (subject.instance.is_healthy(), self.passes_proof()) {
            (false, _) => Start::Down,
            (true, Some(false)) => Start::Failing,
            (true, _) => Start::Ready,
        };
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
            proof: ProofAttempt {
                had_healthy_peer: subject.group.has_healthy_peer(subject.instance),
                ..ProofAttempt::default()
            },
            pod_uid: subject.instance.pod.map(|pod| pod.uid.clone()).unwrap_or_default(),
            old_volumes: self.volumes_of(subject),
            swapped: false,
            succeeded: false,
            start,
            ending: None,
            had_recovered: false,
            message: String::new(),
            ops_request: request.into(),
        }
    }

    pub fn announce(&mut self, attempt: &Attempt, proposal: &Proposal) {
        self.enter(State::Attempting);
        let message = format!("Attempt {}: rebuild {}.", attempt.number, proposal.describe());
        if attempt.stage == Stage::BackingUp {
            return self.record_attempt(Event::BackupRequested, attempt, message);
        }
        self.record_attempt(Event::RebuildRequested, attempt, message);
        attempt.volumes_to_keep().for_each(|old| self.note_as_kept(old));
    }

    /// Runs the policy and every guard again for an attempt that has not been sent yet.
    pub fn reconsider(&self, subject: Subject, attempt: &Attempt) -> Result<(Mandate<'a>, Proposal), Interruption> {
        self.reconsider_redo(subject).map_err(Interruption::Withdraw)?;
        let mandate = Mandate::find(self.context, &self.incident, self.matches(subject).first(), self.now);
        if let Some(query) = mandate.as_ref().and_then(|mandate| mandate.cause.query()) {
            return Err(Interruption::Wait(Some(Effect::Ask(query))));
        }
        let mandate = mandate
            .filter(|mandate| {
                mandate.spec.hash == self.incident.status.policy_hash && mandate.spec.mode != Mode::Observe
            })
            .ok_or_else(|| Interruption::Withdraw("The policy has changed or no longer decides.".to_owned()))?;
        let assessment = decide::assess(&self.case(subject, &mandate, Some(attempt)));
        if let Some(query) = assessment.unread_node {
            return Err(Interruption::Wait(Some(Effect::Ask(query))));
        }
        match assessment.outcome {
            Ok(proposal) => Ok((mandate, proposal)),
            Err(holds) if holds.iter().all(|hold| hold.reason == Reason::StaleView) => Err(Interruption::Stale(holds)),
            Err(holds) if holds.iter().any(|hold| hold.reason == Reason::OutsideWindow) => {
                Err(Interruption::Postpone(hold::summary(&holds)))
            }
            Err(holds) => Err(Interruption::Withdraw(hold::summary(&holds))),
        }
    }

    /// The next write for a recorded attempt: it is entered in the ledger, the old volumes are kept, and the request comes last.
    pub fn send(&self, subject: Subject, attempt: &Attempt) -> Result<Effect, Interruption> {
        let (mandate, proposal) = self.reconsider(subject, attempt)?;
        if self.context.proofs.awaits_word_on_pause(subject.group, attempt.since, self.now) {
            return Err(Interruption::Wait(None));
        }
        let fresh = self.prepare(subject, &mandate, &proposal, attempt.ops_request.to_string());
        let essentials = |of: &Attempt| {
            (of.old_volumes.clone(), of.pod_uid.clone(), of.force, of.was_ready(), of.target_node.clone())
        };
        if essentials(&fresh) != essentials(attempt) {
            return Err(Interruption::Withdraw("The instance's pod, volumes or node have changed.".to_owned()));
        }
        // An abort is judged by these, so they must be what the request was sent on.
        if (fresh.proof.had_healthy_peer, &fresh.overrides) != (attempt.proof.had_healthy_peer, &attempt.overrides) {
            return Err(Interruption::Withdraw("The instance's peers or its approval have changed.".to_owned()));
        }
        let first = self
            .enter_in_ledger(&mandate, &proposal, attempt)?
            .or_else(|| attempt.volumes_to_keep().find_map(|old| self.keep(old)));
        Ok(first.unwrap_or_else(|| {
            let order = self.order(subject, &mandate, &attempt.ops_request);
            Effect::Write(Write::CreateRequest(order.ops_request(self.context.snapshot.version, &proposal)))
        }))
    }

    pub fn order<'o>(&'o self, subject: Subject<'o>, mandate: &'o Mandate, name: &'o str) -> Order<'o> {
        let Subject { group, instance } = subject;
        Order { name, incident: &self.incident.key.name, group, instance, rebuild: &mandate.spec.rebuild }
    }
}
