//! Judges a rebuilt instance by its data: it must stay Ready, have a role, and pass its recipe's proof.

use kbheal_model::{
    incident::{Attempt, Incident, ProofAttempt, ProofResult, ProofStatus, State},
    record::Event,
    text::shortened,
    time::{Duration, Time},
};
use kbheal_policy::recipe::{Proof, ProofAnswer, ProofCall};

use super::reconciler::IncidentReconciler;
use crate::{
    Effect,
    decide::Subject,
    proofs::{self, ProofProgress},
};

/// How long a pod may be Ready without a role, where no proof gives it another time.
const ROLE_WITHIN: Duration = Duration::minutes(30);

pub(super) enum Judgement {
    /// It has not been Ready for long enough.
    Unsettled,
    Pending,
    /// A proof of replication means nothing until a primary is up.
    NoPrimary,
    Passed(ProofResult, String),
    /// Too long ago to call it healed, which is no reason to rebuild it again.
    PassedEarlier,
    Stale(String),
}

impl<'a> IncidentReconciler<'a> {
    pub fn progress(&self) -> Option<&'a ProofProgress> {
        self.context.proofs.get(&self.incident.instance())
    }

    /// What the routine proof of a Ready instance says.
    pub fn passes_proof(&self) -> Option<bool> {
        self.context.proofs.passes(&self.incident.instance(), self.now)
    }

    /// Judges the instance's new volumes, and notes in `so_far` what has to outlive this daemon. Also returns the
    /// question to put, if one is due.
    pub fn judge(&self, subject: Subject, so_far: &mut ProofAttempt) -> (Judgement, Option<Effect>) {
        let (Subject { group, instance }, settle) = (subject, self.context.options.settle);
        let Some(progress) = self.progress().filter(|_| instance.is_up()) else { return (Judgement::Unsettled, None) };
        let ready_at = *so_far.ready_at.get_or_insert(self.now);
        if !progress.is_settled(settle, self.now) {
            return (Judgement::Unsettled, None);
        }
        let recipe = self.context.policies.recipe_for(&group.component.definition);
        let proof = recipe.and_then(|recipe| recipe.spec.proof.as_ref());
        let within = proof.map_or(ROLE_WITHIN, |proof| proof.within);
        let deadline = within.after(ready_at);
        let has_nothing_to_follow =
            !so_far.had_healthy_peer && (group.is_primary(instance) || !group.has_healthy_peer(instance));
        let needs_primary = group.set.primary_role.is_some() && !recipe.is_some_and(|it| it.spec.several_primaries);
        let unproven = |why: &str| Judgement::Passed(ProofResult::NoProof, format!("It is unproven: {why}."));
        let judgement = match proof {
            _ if group.set.has_roles && instance.role().is_none() => {
                match self.now >= deadline && progress.is_steady(settle, self.now) {
                    true => Judgement::Stale(format!("The rebuilt pod is Ready, but has no role after {within}.")),
                    false => Judgement::Pending,
                }
            }
            None => unproven("no recipe declares a proof for this engine"),
            Some(proof) if proof.of_replication && has_nothing_to_follow => {
                unproven("it was the last copy, so there is nothing to compare it with")
            }
            Some(proof) if proof.of_replication && needs_primary && group.is_primary(instance) => {
                let verdict = ProofAnswer::Impossible("the replica has become the primary".to_owned());
                weigh(proof, &verdict, self.now >= deadline || so_far.objection.is_some(), so_far)
            }
            Some(proof) if proof.of_replication && needs_primary && group.primary().is_none() => Judgement::NoPrimary,
            Some(proof) if progress.is_steady(settle, self.now) => {
                let last = progress.answer().filter(|last| last.is_confirmed || last.verdict != ProofAnswer::Yes);
                let judgement = match last {
                    None => Judgement::Pending,
                    Some(_) if progress.has_old_yes(self.now) => Judgement::PassedEarlier,
                    Some(last) => weigh(proof, &last.verdict, last.is_final(deadline), so_far),
                };
                return (judgement, self.question(subject, proof, progress, deadline));
            }
            Some(_) => Judgement::Pending,
        };
        (judgement, None)
    }

    fn question(&self, subject: Subject, proof: &Proof, progress: &ProofProgress, deadline: Time) -> Option<Effect> {
        let probe =
            proof.probe().filter(|probe| progress.is_due(probe, deadline, self.context.options.settle, self.now))?;
        let call = proofs::call_for(self.context.inputs(), subject.group, subject.instance, probe, self.now)?;
        Some(Effect::Prove(Box::new(ProofCall { incident: self.incident.key.name.clone(), ..call })))
    }

    /// A stale replica is still judged while it is rebuilt again. Returns why that must stop, or the question to put.
    pub fn reconsider_redo(&self, subject: Subject) -> Result<Option<Effect>, String> {
        let Some(stale) = self.incident.stale_attempt().filter(|_| subject.instance.is_up()) else { return Ok(None) };
        if self.has_other_volumes(subject, stale) {
            return Err("The replica runs on other volumes than the stale ones.".to_owned());
        }
        match self.judge(subject, &mut stale.proof.clone()) {
            (Judgement::Passed(..) | Judgement::PassedEarlier, _) => {
                Err("The replica has caught up after all.".to_owned())
            }
            (_, question) => Ok(question),
        }
    }

    /// For an incident that was Healed although its proof could not be taken.
    pub fn await_proof(&mut self) -> Option<Effect> {
        let is_later = |other: &&Incident| other.status.detected_at > self.incident.status.detected_at;
        let mut later = self.context.snapshot.incidents_of(&self.incident.instance()).filter(is_later);
        let is_superseded = later.any(|later| later.doubted_since().is_some());
        let mut attempt = self.incident.last_swap()?.clone();
        if self.subject.is_none() && !is_superseded && self.is_only_stopped() {
            return None;
        }
        let Some(subject) =
            self.subject.filter(|subject| !is_superseded && !self.has_other_volumes(*subject, &attempt))
        else {
            let message = "The instance or its volumes are gone, unproven. The old volumes stay on Retain.";
            self.record(Event::Closed, message, |_| {});
            self.conclude_proof(ProofResult::Superseded, message.to_owned(), &attempt);
            return None;
        };
        if self.incident.is_vouched_for() {
            self.take_in_approval(None);
            self.conclude_proof(ProofResult::Approved, "It is unproven, but was approved.".to_owned(), &attempt);
            return None;
        }
        // A later incident has the instance in hand.
        if self.context.open_incident(&self.incident.instance()).is_some() {
            return None;
        }
        let (judgement, question) = self.judge(subject, &mut attempt.proof);
        match (judgement, &attempt.proof.objection) {
            (_, Some(objection)) => self.reopen(objection),
            (Judgement::Passed(result @ ProofResult::Proven, message), None) => {
                self.record_attempt(Event::Proven, &attempt, &message);
                self.conclude_proof(result, message, &attempt);
            }
            _ => {}
        }
        question
    }

    /// The first no takes `Healed` back. The replica then has its whole time again, since it may only be behind.
    fn reopen(&mut self, objection: &str) {
        self.record(Event::Detected, format!("The instance is not healed after all. {objection}"), |_| {});
        self.enter(self.incident.status.state_at_rest());
        let status = &mut self.incident.status;
        (status.closed_at, status.release_at, status.proof) = (None, None, None);
        if let Some(attempt) = status.attempts.iter_mut().rfind(|attempt| attempt.swapped) {
            (attempt.proof.ready_at, attempt.proof.objection) = (Some(self.now), Some(objection.to_owned()));
        }
    }

    /// The time for which the old volumes are kept runs from here.
    pub fn conclude_proof(&mut self, result: ProofResult, message: String, attempt: &Attempt) {
        let status = &mut self.incident.status;
        status.state = if result == ProofResult::NotTaken { State::AwaitingProof } else { State::Healed };
        status.proof = Some(ProofStatus { result, message, at: self.now });
        status.release_at = (!status.kept_volumes.is_empty()).then(|| attempt.keep_old_volume.after(self.now));
    }
}

/// A no stands until there is a yes: silence after it clears nothing.
fn weigh(proof: &Proof, verdict: &ProofAnswer, is_final: bool, so_far: &mut ProofAttempt) -> Judgement {
    let name = proof.probe().map(|probe| shortened(&probe.to_string(), 200)).unwrap_or_default();
    if let ProofAnswer::No(why) | ProofAnswer::Never(why) = verdict {
        so_far.objection = Some(format!("Its proof, {name}, says no: {why}."));
    }
    let not_taken = |why: &str| {
        let message = format!("It is unproven: its proof, {name}, cannot be taken: {}.", shortened(why, 300));
        Judgement::Passed(ProofResult::NotTaken, message)
    };
    match (verdict, &so_far.objection) {
        (ProofAnswer::Yes, _) => Judgement::Passed(ProofResult::Proven, format!("It has passed its proof, {name}.")),
        (_, Some(objection)) if is_final => Judgement::Stale(format!("The rebuilt replica is stale. {objection}")),
        (ProofAnswer::Impossible(why), None) => not_taken(why),
        (ProofAnswer::Untaken(why), None) if is_final => not_taken(why),
        _ => Judgement::Pending,
    }
}
