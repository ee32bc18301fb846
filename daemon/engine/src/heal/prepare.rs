//! From a decision to a recorded attempt, and from there to its request.

use kbheal_model::{
    Mode, Text,
    effect::Write,
    hold::{self, Hold, Reason},
    incident::{Attempt, ProofAttempt, Stage, Start, State},
    record::Event,
};

use super::{
    reconciler::IncidentReconciler,
    tasks::{self, BEFORE_AN_ATTEMPT, BEFORE_THE_REQUEST},
};
use crate::{
    Effect,
    decide::{self, Mandate, Order, Proposal, Subject, check, manifest},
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
        if assessment.outcome.is_ok() && self.void_approval_of_a_lesser_loss(mandate) {
            return None;
        }
        match assessment.outcome {
            Err(holds) if holds.iter().any(|hold| hold.reason == Reason::ProofFailed) => self.hold(holds),
            Err(holds) => {
                let task = tasks::next(BEFORE_AN_ATTEMPT, &self.case(subject, mandate, None), Err(&holds));
                self.hold(holds);
                return match task {
                    _ if mandate.spec.mode == Mode::Observe => None,
                    Some(task) => self.take(task),
                    None => assessment.placeholder.map(|pod| Effect::Write(Write::CreatePlaceholder(pod))),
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

    /// Returns whether the loss has grown since the approval.
    fn void_approval_of_a_lesser_loss(&mut self, mandate: &Mandate) -> bool {
        let grown = self.incident.status.loss.filter(|loss| loss.exceeds(self.incident.status.approved_loss));
        let Some((approval, loss)) = self.incident.valid_approval(&mandate.spec.hash).cloned().zip(grown) else {
            return false;
        };
        self.incident.status.approval_voided = Some(approval.at);
        let message = format!("The approval by {} is void: a rebuild now loses {}.", approval.by, loss.describe());
        self.record(Event::ApprovalVoided, message, |_| {});
        true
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
            stage: if proposal.data.is_to_be_taken() { Stage::BackingUp } else { Stage::Recorded },
            started_at: self.now,
            since: self.now,
            deadline: proposal.timeout.after(self.now),
            schedule_timeout: rebuild.schedule_timeout,
            keep_old_volume: rebuild.keep_old_volume,
            source: proposal.source,
            backup: proposal.data.backup_name(&request).map(Text::from),
            recovery: proposal.data.recovery().cloned().map(Box::new),
            post_ready: proposal.data.has_post_ready(),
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
            is_covered: check::has_passed(&self.case(subject, mandate, None)),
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

    /// The next write for a recorded attempt.
    pub fn send(&mut self, subject: Subject, attempt: &Attempt) -> Result<Option<Effect>, Interruption> {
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
        let grounds = |of: &Attempt| (of.proof.had_healthy_peer, of.is_covered, of.overrides.clone());
        if grounds(&fresh) != grounds(attempt) {
            return Err(Interruption::Withdraw("The instance's peers or its approval have changed.".to_owned()));
        }
        if let Some(entry) = self.enter_in_ledger(&mandate, &proposal, attempt)? {
            return Ok(Some(entry));
        }
        if let Some(keep) = attempt.volumes_to_keep().find_map(|old| self.keep(old)) {
            return Ok(Some(keep));
        }
        let case = self.case(subject, &mandate, Some(attempt));
        if let Some(task) = tasks::next(BEFORE_THE_REQUEST, &case, Ok(&proposal)) {
            return Ok(self.take(task));
        }
        let request = Order::of(&case, &attempt.ops_request).ops_request(case.snapshot.version, &proposal);
        Ok(Some(Effect::Write(Write::CreateRequest(request))))
    }

    /// Once its new backup is there, the attempt is prepared afresh, with that as its source.
    pub fn get_new_backup(&mut self, subject: Subject, attempt: &mut Attempt) -> Result<Option<Effect>, Interruption> {
        let (mandate, proposal) = self.reconsider(subject, attempt)?;
        // The Incident's motive, by which an abort is judged, dates from the start of the attempt.
        if subject.instance.is_healthy() != attempt.was_ready() {
            return Err(Interruption::Withdraw("The instance's health has changed since it was decided.".to_owned()));
        }
        if !proposal.data.is_to_be_taken() {
            let fresh = self.prepare(subject, &mandate, &proposal, attempt.ops_request.to_string());
            *attempt = Attempt { started_at: attempt.started_at, ..fresh };
            self.announce(attempt, &proposal);
            return Ok(None);
        }
        if let Some(entry) = self.enter_in_ledger(&mandate, &proposal, attempt)? {
            return Ok(Some(entry));
        }
        let task = tasks::next(BEFORE_THE_REQUEST, &self.case(subject, &mandate, Some(attempt)), Ok(&proposal));
        Ok(self.take(task.ok_or_else(|| Interruption::Withdraw("Its new backup is gone.".to_owned()))?))
    }
}
