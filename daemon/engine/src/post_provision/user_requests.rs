//! What people ask for with `kbheal post-provision retry` and `release`.

use kbheal_model::{
    record::Event,
    replica_group::ReplicaGroup,
    run::{RunPhase, RunStage},
};

use super::{marker::Mark, reconciler::RunReconciler};

impl RunReconciler<'_> {
    /// Acts on `retry` and `release`. One that no longer makes sense is dropped, not kept for later.
    pub fn take_in_user_requests(&mut self, group: &ReplicaGroup) {
        let doubt = self.context.snapshot.doubt_about_names(self.run.created).unwrap_or_default();
        let (spec, status) = (self.run.spec.clone(), &mut self.run.status);
        let release = spec.release.filter(|request| status.release_seen.replace(request.at) != Some(request.at));
        let retry = spec.retry.filter(|request| status.retry_seen.replace(request.at) != Some(request.at));
        if let Some(request) = release.filter(|_| self.run.obstacle_to_release().is_none()) {
            self.enter(RunStage::Releasing);
            let message = format!("{} has handed the action back to the operator.{doubt}", request.by);
            self.announce(Event::PostProvisionReleased, RunPhase::Waiting, "Released", message);
        } else if let Some(request) = retry.filter(|_| self.run.obstacle_to_retry().is_none()) {
            let asked = format!("{} has asked kbheal to run the action", request.by);
            if self.context.is_observing_only() {
                return self
                    .record(Event::PostProvisionSkipped, format!("{asked}, but this daemon only observes.{doubt}"));
            }
            let status = &mut self.run.status;
            (status.by_hand, status.round_start) = (true, status.attempts.len());
            if status.stage == RunStage::Finished && Mark::of(group) != Mark::Missing {
                self.enter(RunStage::Attempting);
            }
            self.record(Event::Approved, format!("{asked}.{doubt}"));
        }
    }

    pub fn retry_command(&self) -> String {
        format!("kbheal post-provision retry -n {} {}", self.run.key.namespace, self.run.key.name)
    }
}
