//! When an attempt under way has to be stopped.

use kbheal_model::{
    Kind, Mode, Node, OpsRequest, PersistentVolumeClaim, Pod, Text,
    hold::Reason,
    incident::{Attempt, Ending, Start},
    snapshot::Link,
    time::timestamp,
};
use kbheal_policy::Undecided;

use super::{reconciler::IncidentReconciler, tasks::After};
use crate::decide::{Mandate, Subject, guards, placeholder};

impl IncidentReconciler<'_> {
    /// The operator checks the instance once, and would wipe it even if it had recovered since.
    pub fn reason_to_abort(&self, subject: Subject, attempt: &Attempt) -> Option<String> {
        #[cfg(test)]
        if crate::tests::Guard::Abort.is_off() {
            return None;
        }
        let Subject { group, instance } = subject;
        let applies = |reason| {
            !attempt.overrides.contains(&reason)
                || guards::ordered_pause(&self.context.snapshot, group, instance).is_some()
        };
        let can_be_called_off = !self.incident.is_committed();
        if let Some(refusal) = self.incident.spec.refusal.as_ref().filter(|_| can_be_called_off) {
            return Some(refusal.to_string());
        }
        if let Some(claim) = self.context.replaced_claim(&self.incident.key.namespace, attempt) {
            return Some(format!("Someone else has deleted claim {claim}."));
        }
        if let Some(why) = attempt.was_ready().then(|| self.reason_to_spare(subject, attempt)).flatten() {
            return Some(why);
        }
        if instance.is_up() && self.incident.stale_attempt().is_none() && !attempt.was_ready() {
            return Some("The instance is healthy again.".to_owned());
        }
        if instance.is_up() && group.is_primary(instance) && !attempt.was_ready() {
            return Some("The stale replica has become the primary.".to_owned());
        }
        if let Err(why) = self.reconsider_redo(subject) {
            return Some(why);
        }
        if let Some(hold) = guards::paused(&self.context.snapshot, group, instance)
            .filter(|_| can_be_called_off && applies(Reason::Paused))
        {
            return Some(hold.message);
        }
        if let Some(stale) = guards::stale_source(group, attempt) {
            return Some(format!("{}.", stale.describe()));
        }
        if applies(Reason::UnsafeForEngine) && self.context.proofs.witness_of_pause(group, self.now).is_some() {
            return Some("The engine has been paused, and would not start the new replica.".to_owned());
        }
        let target = attempt.target_node.as_ref().and_then(|node| self.context.snapshot.get::<Node>("", node));
        if let Some(target) = target.filter(|node| self.context.snapshot.evacuation_of(node).is_some()) {
            return Some(format!("Its target, node {}, is being emptied.", target.key));
        }
        if let Some(target) = target.filter(|node| node.is_being_removed()) {
            return Some(format!("Its target, node {}, is being removed.", target.key));
        }
        if let Some(why) = placeholder::lost_room(self.context, &self.incident, attempt, self.now) {
            return Some(why);
        }
        if attempt.proof.had_healthy_peer && !group.has_healthy_peer(instance) {
            return Some("The instance has lost its last healthy peer.".to_owned());
        }
        let mut counted_on = self.incident.status.check.iter().filter(|_| attempt.is_covered).flat_map(|it| &it.peers);
        if let Some(peer) = counted_on.find(|peer| !group.instance(peer).is_some_and(|it| it.is_healthy())) {
            return Some(format!("The check counted on {peer}, which is no longer healthy."));
        }
        if !attempt.force && instance.pods_node.is_some_and(|node| !node.is_ready()) {
            return Some("The pod's node is no longer Ready, and an unforced rebuild would hang.".to_owned());
        }
        (!self.is_still_wanted(subject, attempt)).then(|| "The policy no longer calls for this rebuild.".to_owned())
    }

    pub fn kind_of_abort(&self) -> Ending {
        let pause = self.subject.and_then(|it| guards::paused(&self.context.snapshot, it.group, it.instance));
        if self.incident.spec.refusal.is_some() || pause.is_some() { Ending::CalledOff } else { Ending::Aborted }
    }

    /// For an instance that was Ready when its attempt began.
    fn reason_to_spare(&self, subject: Subject, attempt: &Attempt) -> Option<String> {
        if attempt.start == Start::Failing && self.passes_proof() == Some(true) {
            return Some("The replica passes its proof again.".to_owned());
        }
        if subject.instance.pods_node.is_some_and(|node| !node.is_ready()) {
            return Some("The pod's node is no longer Ready, and force was permitted only for one that is.".to_owned());
        }
        let mandate = Mandate::find(self.context, &self.incident, self.matches(subject).first(), self.now)?;
        guards::objection_to_going_on(&self.case(subject, &mandate, Some(attempt)))
    }

    fn is_still_wanted(&self, subject: Subject, attempt: &Attempt) -> bool {
        if self.incident.spec.request.is_some() {
            return true;
        }
        let Some(policy) = self.context.policies.named(&self.incident.status.policy) else { return false };
        // A daemon that has just started knows no signal yet.
        let still_matches = self.finding.and_then(|finding| finding.candidate(&policy.spec.name)).is_some_and(|it| {
            !matches!(it.error, Some(Undecided::Failed(_))) || attempt.overrides.contains(&Reason::PolicyError)
        });
        // A node that was unreachable and is now deleted has only strengthened the case.
        let is_gone = subject.instance.has_lost_all_data()
            || subject.instance.local_volume().is_some() && subject.instance.location.is_gone();
        policy.spec.mode != Mode::Observe && (still_matches || is_gone || self.incident.last_swap().is_some())
    }

    /// Hangs bypass the request's own timeout.
    pub fn sign_of_a_hang(&self, attempt: &Attempt, request: &OpsRequest) -> Option<String> {
        let snapshot = &self.context.snapshot;
        if self.now >= attempt.deadline {
            return Some(format!("The request was not done by its deadline, {}.", timestamp(attempt.deadline)));
        }
        let is_up = self.subject.is_some_and(|subject| subject.instance.is_up());
        if let (After::Failed(why), false) = (self.after(attempt), is_up) {
            return Some(why);
        }
        let is_deleted = |name: &&Text| snapshot.object(Kind::Backup, &request.key.sibling(*name)).is_none();
        if let Some(backup) = attempt.backup.as_ref().filter(is_deleted) {
            return Some(format!("Backup {backup} has been deleted, and the operator would wait for it for ever."));
        }
        let is_stuck = |claim: &PersistentVolumeClaim| {
            let mut helpers = snapshot.linked::<Pod>(Link::HelperPodsIn(claim.key.namespace.clone()));
            claim.volume.is_none()
                || helpers.any(|pod| pod.unschedulable && pod.claims.values().any(|name| *name == claim.key.name))
        };
        let is_overdue = !attempt.swapped && attempt.schedule_timeout.has_passed(attempt.since, self.now);
        if is_overdue && snapshot.linked(Link::TemporaryClaimsOf(request.key.clone())).any(is_stuck) {
            return Some(format!("The restore found no node or no volume within {}.", attempt.schedule_timeout));
        }
        let what = match attempt.swapped {
            true => "The instance has not run on its new volumes",
            false => "No restore has been running",
        };
        let has_stalled = self.context.has_stalled(&request.key, attempt, self.now);
        has_stalled.then(|| {
            format!(
                "{what} for {}. Look at the Events of OpsRequest {}, and at quotas.",
                attempt.schedule_timeout, request.key.name
            )
        })
    }
}
