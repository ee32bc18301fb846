//! A run being brought up to date. If it changes, it is stored and any action waits for the next pass.

use super::{Action, Outcome, Phase, PostProvisionRun, Stage, declaration::Declared, fence::Mark};
use crate::{
    Planner,
    incident::{Condition, Event, Record, append_record},
    instance::Group,
    model::{Component, Job, operators_job_name},
    policy::Mode,
    time::{Duration, Time},
};

pub(super) const MARKED_BY_ANOTHER: &str = "Someone else has marked the action as done.";

pub(super) struct Draft<'a> {
    pub planner: &'a Planner,
    pub run: PostProvisionRun,
    pub now: Time,
    /// When to look again though nothing has changed.
    pub wake: Option<Time>,
    pub needs_live_view: bool,
    /// It is only shown to a person, and never stored.
    pub is_preview: bool,
}

impl<'a> Draft<'a> {
    pub fn new(planner: &'a Planner, mut run: PostProvisionRun, now: Time) -> Self {
        run.status.opened_at.get_or_insert(now);
        Self { planner, run, now, wake: None, needs_live_view: false, is_preview: false }
    }

    pub fn advance(&mut self, group: Option<&'a Group<'a>>) -> Option<Action> {
        if self.run.is_shardings() {
            return self.track_sharding();
        }
        let snapshot = &self.planner.snapshot;
        if snapshot.find::<Component>(&self.run.set()).is_none_or(|found| found.uid != self.run.spec.component_uid) {
            return self.outlive();
        }
        let group = group?;
        let declared = group.action.map(|action| Declared { group, action, version: snapshot.version });
        self.take_in_wishes(group);
        let status = &self.run.status;
        let relies_on_mark = self.run.is_initial()
            && matches!(status.stage, Stage::Draining | Stage::Attempting | Stage::Settling | Stage::Finished);
        if relies_on_mark && Mark::of(group) == Mark::Missing && self.run.attempt_in_flight().is_none() {
            self.hand_back("Someone has removed the Component's mark, so the action is the operator's again.");
            return None;
        }
        match (status.stage, declared) {
            (Stage::Tracking, _) => self.track(group, declared),
            (Stage::Settling, _) => self.settle(group),
            (Stage::Releasing, _) => self.release(group),
            (Stage::Finished, _) if self.run.holds_fence() && Mark::of(group) == Mark::Done => {
                self.show(Phase::Done, "Marked", MARKED_BY_ANOTHER);
                None
            }
            (Stage::Finished, _) => {
                self.delete_spent_job().or_else(|| (!self.run.is_initial()).then(|| self.expire())?)
            }
            (Stage::Fencing, Some(declared)) => self.fence(declared),
            (Stage::Draining, Some(declared)) => self.drain(declared),
            (Stage::Attempting, Some(declared)) => self.attempt(declared),
            (_, None) => {
                self.give_up_as_undeclared();
                None
            }
        }
    }

    fn give_up_as_undeclared(&mut self) {
        const WHY: &str = "The component's definition declares no postProvision action.";
        match self.run.status.attempts.last_mut().filter(|attempt| attempt.outcome == Outcome::Started) {
            Some(attempt) => {
                (attempt.outcome, attempt.ended_at) = (Outcome::Unknown, Some(self.now));
                self.give_up_as_unknown(&format!("{WHY} An attempt was under way."));
            }
            None => self.conclude(Phase::Failed, "Unsupported", WHY),
        }
    }

    /// The Component, or the Cluster of a sharding, is gone.
    pub fn outlive(&mut self) -> Option<Action> {
        if self.run.status.stage == Stage::Finished && !self.run.holds_fence() {
            return self.expire();
        }
        self.needs_live_view = true;
        self.enter(Stage::Finished);
        self.show(Phase::Skipped, "ComponentGone", "The component no longer exists.");
        None
    }

    fn expire(&mut self) -> Option<Action> {
        let since = self.run.status.since.unwrap_or(self.now);
        self.has_passed(self.planner.retention(), since).then(|| Action::Delete { uid: self.run.uid.clone() })
    }

    /// Whether `period` is over; if not, the run is looked at again when it is.
    pub fn has_passed(&mut self, period: Duration, since: Time) -> bool {
        let end = period.after(since);
        if self.now < end {
            self.wake = Some(self.wake.map_or(end, |wake| wake.min(end)));
        }
        self.now >= end
    }

    pub fn stage_has_lasted(&mut self, period: Duration) -> bool {
        self.has_passed(period, self.run.status.since.unwrap_or(self.now))
    }

    pub fn enter(&mut self, stage: Stage) {
        (self.run.status.stage, self.run.status.since) = (stage, Some(self.now));
    }

    pub fn mode_of(&self, mode: Mode) -> Mode {
        if self.planner.is_observing_only() { Mode::Observe } else { mode }
    }

    pub fn operators_job(&self) -> Option<&'a Job> {
        self.planner.snapshot.get(&self.run.key.namespace, &operators_job_name(&self.run.set()))
    }

    /// Ends kbheal's work on the run. A fence is settled first.
    pub fn conclude(&mut self, phase: Phase, reason: &str, message: impl Into<String>) {
        self.enter(if self.run.is_initial() { Stage::Settling } else { Stage::Finished });
        self.run.status.by_hand = false;
        self.show(phase, reason, message);
    }

    /// Sets what people see, and records it if the phase or the reason is new.
    pub fn show(&mut self, phase: Phase, reason: &str, message: impl Into<String>) {
        let status = &mut self.run.status;
        let is_news = (status.phase, status.reason.as_str()) != (phase, reason);
        (status.phase, status.reason, status.message) = (phase, reason.to_owned(), message.into());
        self.update_conditions();
        if is_news {
            let event = match phase {
                Phase::Waiting => Event::PostProvisionWaiting,
                Phase::Running => Event::PostProvisionStarted,
                Phase::Done => Event::PostProvisionSucceeded,
                Phase::Failed => Event::PostProvisionFailed,
                Phase::Stalled => Event::PostProvisionStalled,
                Phase::Unknown => Event::PostProvisionUnknown,
                Phase::Skipped => Event::PostProvisionSkipped,
            };
            self.record(event, self.run.status.message.clone());
        }
    }

    /// Like [`Self::show`], for a change that has a record of its own.
    pub fn announce(&mut self, event: Event, phase: Phase, reason: &str, message: String) {
        (self.run.status.phase, self.run.status.reason) = (phase, reason.to_owned());
        self.record(event, message.clone());
        self.show(phase, reason, message);
    }

    pub fn record(&mut self, event: Event, message: String) {
        let status = &mut self.run.status;
        let record =
            Record { revision: self.planner.policies().revision.clone(), ..Record::new(self.now, event, message) };
        append_record(&mut status.records, record, &status.policy, &status.policy_hash);
    }

    /// `Failed` is true only when nothing will try again.
    fn update_conditions(&mut self) {
        let status = &mut self.run.status;
        let is_final = matches!(status.stage, Stage::Settling | Stage::Finished);
        let holds = [("Complete", status.phase == Phase::Done), ("Failed", is_final && status.phase == Phase::Failed)];
        let condition = |(kind, holds): (&str, bool)| {
            let value = if status.phase == Phase::Unknown {
                "Unknown"
            } else if holds {
                "True"
            } else {
                "False"
            };
            Condition::following(&status.conditions, kind, value, &status.reason, &status.message, self.now)
        };
        status.conditions = holds.into_iter().map(condition).collect();
    }
}
