//! What people ask for with `kbheal post-provision retry` and `release`.

use super::{Phase, Stage, draft::Draft, fence::Mark};
use crate::{incident::Event, instance::Group};

impl Draft<'_> {
    /// Acts on `retry` and `release`. One that no longer makes sense is dropped, not kept for later.
    pub fn take_in_wishes(&mut self, group: &Group) {
        let (spec, status) = (self.run.spec.clone(), &mut self.run.status);
        let release = spec.release.filter(|wish| status.release_seen.replace(wish.at) != Some(wish.at));
        let retry = spec.retry.filter(|wish| status.retry_seen.replace(wish.at) != Some(wish.at));
        if let Some(wish) = release.filter(|_| self.run.obstacle_to_release().is_none()) {
            self.enter(Stage::Releasing);
            let message = format!("{} has handed the action back to the operator.", wish.by);
            self.announce(Event::PostProvisionReleased, Phase::Waiting, "Released", message);
        } else if let Some(wish) = retry.filter(|_| self.run.obstacle_to_retry().is_none()) {
            let asked = format!("{} has asked kbheal to run the action", wish.by);
            if self.planner.is_observing_only() {
                return self.record(Event::PostProvisionSkipped, format!("{asked}, but this daemon only observes."));
            }
            let status = &mut self.run.status;
            (status.by_hand, status.round_start) = (true, status.attempts.len());
            if status.stage == Stage::Finished && Mark::of(group) != Mark::Missing {
                self.enter(Stage::Attempting);
            }
            self.record(Event::Approved, format!("{asked}."));
        }
    }

    pub fn retry_command(&self) -> String {
        format!("kbheal post-provision retry -n {} {}", self.run.key.namespace, self.run.key.name)
    }
}
