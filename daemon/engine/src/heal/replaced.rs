//! An instance that a person or a storage driver has given other volumes. That it runs on them is no recovery.

use kbheal_model::{
    hold::Reason,
    incident::{ProofAttempt, ProofResult, ProofStatus, Replacement, State},
    record::Event,
};
use kbheal_policy::recipe::Peers;

use super::{prove::Judgement, reconciler::IncidentReconciler};
use crate::{Effect, decide::Subject};

impl IncidentReconciler<'_> {
    pub fn notice_replacement(&mut self) {
        let is_untouched = self.incident.is_open() && self.incident.doubted_since().is_none();
        let Some(subject) = self.subject.filter(|_| is_untouched && self.incident.active_attempt().is_none()) else {
            return;
        };
        if self.finding.is_some_and(|finding| finding.former_volume.is_some()) {
            self.detect(subject);
        }
        let Some(disk) = subject.instance.disks.iter().find(|disk| disk.replaces(&self.incident.status.volumes)) else {
            return;
        };
        if self.incident.status.records.is_empty() {
            self.record(
                Event::Detected,
                format!("Claim {} is on another volume than before.", disk.claim_name),
                |_| {},
            );
        }
        self.incident.status.replacement = Some(Replacement { since: self.now, proof: ProofAttempt::default() });
        self.incident.status.state = State::Replaced;
    }

    /// While it does not run, it is the policies' to heal like any other.
    pub fn judge_replacement(&mut self) -> Option<Effect> {
        let Some(subject) = self.subject.filter(|subject| subject.instance.is_up()) else { return self.wait() };
        let mut proof = self.incident.status.replacement.as_ref()?.proof.clone();
        if proof.ready_at.is_none() {
            let recipe = self.context.policies.recipe_for(&subject.group.component.definition);
            let peers_are_copies = recipe.is_none_or(|recipe| recipe.spec.peers == Peers::Copies);
            proof.had_healthy_peer = peers_are_copies && subject.group.has_healthy_peer(subject.instance);
        }
        let (judgement, question) = self.judge(subject, &mut proof);
        let is_restored =
            subject.instance.disks.iter().all(|disk| disk.volume.is_some_and(|volume| volume.rebuilt_by.is_some()));
        match judgement {
            _ if !proof.had_healthy_peer && !is_restored => {
                self.suspect("No healthy peer had its data, so it may be empty.")
            }
            Judgement::Passed(ProofResult::NotTaken, why) | Judgement::Stale(why) => self.suspect(&why),
            Judgement::Passed(result, message) => self.accept(subject, result, message),
            Judgement::NoPrimary if proof.objection.is_none() => {
                self.suspect("It cannot be proven while no primary is up.")
            }
            _ if self.incident.is_held_by(Reason::VolumeReplaced) => self.hold(self.incident.status.holds.clone()),
            _ => self.lift_holds(),
        }
        self.incident.status.replacement.as_mut()?.proof = proof;
        question
    }

    fn suspect(&mut self, evidence: &str) {
        // An approval given for something else must not pass for a check of the data.
        self.take_in_approval(None);
        let command = self.incident.approve_command();
        let message = format!(
            "The instance runs on a volume that kbheal did not make. {evidence} Check the data, then run `{command}`."
        );
        self.hold(vec![Reason::VolumeReplaced.because(message)]);
    }

    fn accept(&mut self, subject: Subject, result: ProofResult, message: String) {
        let (state, event) = match result {
            ProofResult::Proven => (State::Recovered, Event::Recovered),
            _ => (State::Closed, Event::Closed),
        };
        let node = subject.instance.location.name().unwrap_or_default();
        self.record(
            event,
            format!("The instance is Ready on node {node}, on a volume that kbheal did not make. {message}"),
            |_| {},
        );
        self.close(state);
        self.incident.status.proof = Some(ProofStatus { result, message, at: self.now });
    }
}
