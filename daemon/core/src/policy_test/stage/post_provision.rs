//! Carries out the planner's postProvision steps. An action ends as soon as it starts.

use super::{Stage, objects::set_key};
use crate::{
    model::{Component, Job, JobState, Key, Kind},
    policy_test::format::ActionOutcome,
    post_provision::{Action, Answer, Outcome, PostProvisionRun, Step},
};

impl Stage<'_> {
    pub(super) fn carry_out_post_provision(&mut self, step: Step) {
        let (set, Step { subject, action, .. }) = (step.set(), step);
        self.last_change = self.now;
        match action {
            Action::Store(run) => self.store_run(*run),
            Action::StoreIncident(incident) => self.store(*incident),
            Action::Delete { .. } => drop(self.planner.snapshot.remove(Kind::PostProvisionRun, &subject)),
            Action::Mark { component, value, .. } => {
                self.edit(&component, |component: &mut Component| {
                    (component.post_provision_mark, component.post_provision_failed) = (value.map(Into::into), false);
                });
                self.run_workloads();
            }
            Action::StoreAndCall(run, call) => {
                self.store_run(*run);
                self.planner.call_began(&subject, call.started_at);
                let answer = match self.next_outcome(&set) {
                    ActionOutcome::Succeeded => Answer::new(Outcome::Succeeded, ""),
                    ActionOutcome::Failed => Answer::new(Outcome::Failed, "the test says so"),
                    ActionOutcome::Unknown => Answer::new(Outcome::Unknown, "the test says so"),
                };
                self.planner.call_ended(&subject, call.started_at, answer);
            }
            // The operator's own calls have all failed.
            Action::ReadAgentLog { pod, .. } => self.planner.agent_log_read(&subject, &pod.name, Some("")),
            Action::ReadJobPods { uid, .. } => self.planner.job_pods_read(&subject, uid, &[], self.now),
            Action::CreateJob(order) => {
                let state = match self.next_outcome(&set) {
                    ActionOutcome::Succeeded => JobState::Succeeded,
                    ActionOutcome::Failed => JobState::Failed { exit_code: Some(1) },
                    ActionOutcome::Unknown => JobState::Failed { exit_code: None },
                };
                self.add_job(order.job, &set, state);
            }
            Action::SuspendJob { job, .. } => self.edit(&job, |job: &mut Job| job.suspended = true),
            Action::DeleteJob { job, .. } => drop(self.planner.snapshot.remove(Kind::Job, &job)),
        }
    }

    fn store_run(&mut self, run: PostProvisionRun) {
        let resource_version = Some(self.new_uid().into());
        self.planner.snapshot.apply(PostProvisionRun { resource_version, ..run });
    }

    fn next_outcome(&mut self, set: &Key) -> ActionOutcome {
        let starts = self.action_starts.entry(set.clone()).or_default();
        let database = self.world.clusters.iter().find(|database| set_key(database) == *set);
        let outcome = database.and_then(|database| database.post_provision_outcomes.get(*starts));
        *starts += 1;
        outcome.copied().unwrap_or(ActionOutcome::Succeeded)
    }
}
