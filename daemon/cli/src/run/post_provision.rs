//! Carries out the steps of postProvision.

use std::time::Duration;

use chrono::Utc;
use kbheal_core::{
    model::{Key, Kind},
    post_provision::{Action, Answer, Call, Outcome, PostProvisionRun, Stage, Step},
    time::Time,
};
use kbheal_k8s::{
    Result, live,
    post_provision::{agent_log, job_pods, sidecar},
    writes::Writer,
};
use tokio::time::{Instant, timeout_at};

use super::daemon::Daemon;

const LAST_ANSWERS_WITHIN: Duration = Duration::from_secs(10);

/// The run, when its attempt was started, and how that ended.
pub type Answered = (Key, Time, Answer);

impl Daemon {
    pub(super) async fn execute_post_provision(&mut self, mut step: Step) -> Result<()> {
        if step.needs_live_view && !self.is_dry_run() {
            live::refresh_component(&self.api, &mut self.planner.snapshot, &step).await?;
            let Some(confirmed) = self.planner.replan_post_provision(&step, Utc::now()) else { return Ok(()) };
            // A call needs more read than other steps do, and gets it in the next pass.
            if matches!(confirmed.action, Action::StoreAndCall(..)) && !matches!(step.action, Action::StoreAndCall(..))
            {
                return Ok(());
            }
            step = confirmed;
        }
        if let Some(run) = self.planner.snapshot.find::<PostProvisionRun>(&step.subject) {
            self.journal.mirror(run.into());
        }
        self.journal.sync();
        match step.action {
            Action::ReadAgentLog { pod, reaching_back } => {
                let log = agent_log(&self.api, &pod, reaching_back).await;
                self.planner.agent_log_read(&step.subject, &pod.name, log.as_deref());
                Ok(())
            }
            Action::ReadJobPods { job, uid } => {
                let pods = job_pods(&self.api, &job, &uid).await?;
                self.planner.job_pods_read(&step.subject, uid, &pods, Utc::now());
                Ok(())
            }
            Action::Store(run) => self.store(&*run).await.map(drop),
            Action::StoreIncident(incident) => self.store(&*incident).await.map(drop),
            Action::Delete { uid } => self.delete_own(Kind::PostProvisionRun, &step.subject, &uid).await,
            Action::StoreAndCall(run, call) => self.store_and_call(&run, call).await,
            action => match self.licence()?.bound(self.write_for_run(&action)).await {
                // The API server's own words could quote the Job, with its environment.
                Err(error)
                    if error.is_refusal()
                        && error.code() != Some(404)
                        && self.is_held_up_by(&step.subject, &action) =>
                {
                    let cause = format!(
                        "the API server refused a write to a Job with status {}; check that deploy/rbac-jobs.yaml is \
                         bound in this namespace, and its admission rules",
                        error.code().unwrap_or_default()
                    );
                    self.planner.job_refused(&step.subject, cause);
                    Ok(())
                }
                outcome => outcome,
            },
        }
    }

    /// Whether the run cannot go on without this write to a Job. Clearing one up can wait.
    fn is_held_up_by(&self, run: &Key, action: &Action) -> bool {
        let stage = self.planner.snapshot.find::<PostProvisionRun>(run).map(|run| run.status.stage);
        !matches!(action, Action::Mark { .. }) && !matches!(stage, Some(Stage::Finished | Stage::Releasing))
    }

    /// At shutdown: an answer that is not recorded becomes an unknown outcome.
    pub(super) async fn record_last_answers(&mut self) {
        let deadline = Instant::now() + LAST_ANSWERS_WITHIN;
        while let Ok(Some(Ok((run, started_at, answer)))) = timeout_at(deadline, self.calls.join_next()).await {
            self.planner.call_ended(&run, started_at, answer);
        }
        if self.licence().is_err() {
            return;
        }
        for step in self.planner.plan_post_provision(usize::MAX, Utc::now()) {
            let stored = self.planner.snapshot.find::<PostProvisionRun>(&step.subject);
            let ends_attempt =
                stored.is_some_and(|run| run.attempt_in_flight().is_some()) && matches!(step.action, Action::Store(_));
            if ends_attempt && let Err(error) = self.execute_post_provision(step).await {
                tracing::warn!(cause = error.to_string(), "the outcome of a postProvision call could not be recorded");
            }
        }
    }

    async fn write_for_run(&mut self, action: &Action) -> Result<()> {
        let mut writer = Writer { api: &self.api, snapshot: &mut self.planner.snapshot };
        match action {
            Action::Mark { component, resource_version, value } => {
                writer.mark(component, resource_version, value.as_deref()).await
            }
            Action::CreateJob(order) => writer.create_job(order).await,
            Action::SuspendJob { job, uid } => writer.suspend_job(job, uid).await,
            Action::DeleteJob { job, uid } => writer.delete(Kind::Job, job, uid).await,
            _ => Ok(()),
        }
    }

    /// The call goes on beside the loop, which has databases to heal meanwhile.
    async fn store_and_call(&mut self, run: &PostProvisionRun, call: Call) -> Result<()> {
        let parameters = match sidecar::parameters(&self.api, &call).await {
            Err(error) if !error.is_refusal() => return Err(error),
            read => read,
        };
        let (key, started_at) = (run.key.clone(), call.started_at);
        let stored = self.store(run).await;
        match (&stored, parameters) {
            (Ok(true), Ok(parameters)) => {
                self.planner.call_began(&key, started_at);
                self.calls.spawn(async move { (key, started_at, sidecar::call(&call, &parameters).await) });
            }
            (Ok(true), Err(error)) => {
                self.planner.call_ended(&key, started_at, Answer::new(Outcome::Refused, error.to_string()))
            }
            (Err(_), _) => self.planner.call_ended(
                &key,
                started_at,
                Answer::new(Outcome::NotStarted, "its record was not confirmed"),
            ),
            (Ok(false), _) => {}
        }
        stored.map(drop)
    }
}
