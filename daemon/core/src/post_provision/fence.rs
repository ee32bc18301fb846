//! Sets, settles and gives up the mark that keeps the operator from running the action.

use super::{
    Action, Phase, Stage,
    declaration::{Declared, sidecar_address},
    draft::{Draft, Mark},
    run::FENCE_PREFIX,
};
use crate::{incident::Event, instance::Group, time::timestamp};

impl Draft<'_> {
    pub fn fence(&mut self, declared: Declared) -> Option<Action> {
        let group = declared.group;
        self.needs_live_view = true;
        match Mark::of(group) {
            Mark::Missing if self.reason_not_to_fence(declared).is_none() && self.is_permitted() => {
                return self.mark(group, Some(format!("{FENCE_PREFIX}{}", self.run.key.name)));
            }
            // The operator's mark came first, or the grounds for a take-over are gone.
            Mark::Missing | Mark::Done => self.enter(Stage::Tracking),
            Mark::Fence => {
                self.enter(Stage::Draining);
                let drain = self.run.status.drain.as_mut()?;
                drain.component_status = group.component.status_digest();
                let callable = group.instances.iter().filter(|instance| sidecar_address(instance).is_some());
                drain.pods = callable
                    .filter_map(|instance| Some((instance.name.to_owned(), instance.pod?.uid.clone())))
                    .collect();
                drain.agent_restarts = (group.instances.iter())
                    .filter_map(|instance| Some((instance.name.to_owned(), instance.pod?.agent?.restarts)))
                    .filter(|(_, restarts)| *restarts > 0)
                    .collect();
            }
        }
        None
    }

    /// The mark stays after a failure too: without it the operator's endless retry and the frozen phase come back.
    pub fn settle(&mut self, group: &Group) -> Option<Action> {
        let failed = format!("{FENCE_PREFIX}failed:{}", self.run.key.name);
        let is_done = self.run.status.phase == Phase::Done;
        if Mark::of(group) != Mark::Fence
            || (!is_done && group.component.post_provision_mark.as_deref() == Some(&failed))
        {
            self.enter(Stage::Finished);
            return None;
        }
        self.mark(group, Some(if is_done { timestamp(self.now) } else { failed }))
    }

    pub fn release(&mut self, group: &Group) -> Option<Action> {
        if Mark::of(group) == Mark::Fence {
            return self.mark(group, None);
        }
        self.return_to_tracking();
        None
    }

    pub fn hand_back(&mut self, why: &str) {
        self.return_to_tracking();
        self.announce(Event::PostProvisionReleased, Phase::Waiting, "Released", why.to_owned());
    }

    fn return_to_tracking(&mut self) {
        self.needs_live_view = true;
        self.enter(Stage::Tracking);
        let status = &mut self.run.status;
        (status.handed_back, status.by_hand, status.due_since, status.drain) = (true, false, None, None);
    }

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
            let status = &mut self.run.status;
            (status.by_hand, status.round_start) = (true, status.attempts.len());
            if status.stage == Stage::Finished && Mark::of(group) != Mark::Missing {
                self.enter(Stage::Attempting);
            }
            self.record(Event::Approved, format!("{} has asked kbheal to run the action.", wish.by));
        }
    }

    pub fn retry_command(&self) -> String {
        format!("kbheal post-provision retry -n {} {}", self.run.key.namespace, self.run.key.name)
    }

    fn mark(&self, group: &Group, value: Option<String>) -> Option<Action> {
        let component = group.component;
        Some(Action::Mark {
            component: component.key.clone(),
            resource_version: component.resource_version.clone(),
            value,
        })
    }
}
