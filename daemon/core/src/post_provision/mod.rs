//! Sees that each component's postProvision action is applied.
//!
//! An action is started only while the operator is fenced off by the Component's mark, only after the attempt has been
//! stored, and never again once it has succeeded for its occasion.

mod agent;
mod attempt;
mod declaration;
mod draft;
mod drain;
mod fence;
mod follow;
mod lists;
mod report;
mod run;
mod sequel;
mod status;
mod step;
mod takeover;
mod terms;
mod track;
mod visit;
mod wishes;

use std::collections::{BTreeMap, BTreeSet};

pub use agent::Answer;
use agent::OperatorsCalls;
pub use report::Standing;
pub use run::{PostProvisionRun, Spec, Wish};
pub(crate) use sequel::sequel_of;
pub use status::{Attempt, Outcome, Phase, Sequel, Stage, Status};
pub use step::{Action, Call, JobOrder, Step};

use crate::{
    Planner,
    model::{Key, Name, Object},
    time::Time,
};

/// What the planner remembers about runs between passes. Losing it can make an outcome unknown, and nothing worse.
#[derive(Debug, Default)]
pub(crate) struct Tracker {
    /// Components to look at, now or at the given time.
    pub due: BTreeSet<Key>,
    later: BTreeSet<(Time, Key)>,
    /// This process's own attempts, by run: when each was started, and its answer once there is one.
    calls: BTreeMap<Key, (Time, Option<Answer>)>,
    /// What sidecars' logs say of the operator's calls, by run and pod.
    logs: BTreeMap<Key, BTreeMap<Name, OperatorsCalls>>,
    /// The last look at the pods of the operator's Job, by run.
    job_pods: BTreeMap<Key, JobPods>,
    /// Why the API server will not let the operator's Job be stopped, by run.
    refusals: BTreeMap<Key, String>,
    deferred: BTreeMap<Key, Time>,
}

#[derive(Debug)]
struct JobPods {
    job_uid: Name,
    read_at: Time,
    /// Each has failed or has never started.
    are_idle: bool,
}

impl Tracker {
    pub fn next_look(&self) -> Option<Time> {
        self.later.first().map(|(time, _)| *time)
    }

    fn calls_in_flight(&self) -> usize {
        self.calls.values().filter(|(_, answer)| answer.is_none()).count()
    }
}

impl Planner {
    pub fn call_began(&mut self, run: &Key, started_at: Time) {
        self.tracker.calls.insert(run.clone(), (started_at, None));
    }

    pub fn call_ended(&mut self, run: &Key, started_at: Time, answer: Answer) {
        self.tracker.calls.insert(run.clone(), (started_at, Some(answer)));
        self.tracker.due.extend(self.snapshot.find::<PostProvisionRun>(run).map(PostProvisionRun::set));
    }

    /// The API server will not take a write to a Job that the run needs.
    pub fn job_refused(&mut self, run: &Key, cause: String) {
        match self.snapshot.find::<PostProvisionRun>(run).and_then(PostProvisionRun::attempt_in_flight) {
            Some(attempt) => self.call_ended(run, attempt.started_at, Answer::new(Outcome::Refused, cause)),
            None => drop(self.tracker.refusals.insert(run.clone(), cause)),
        }
    }

    /// Keeps only how the calls ended, never the log. `None` if it could not be read in full.
    pub fn agent_log_read(&mut self, run: &Key, pod: &str, log: Option<&str>) {
        self.tracker.logs.entry(run.clone()).or_default().insert(pod.into(), OperatorsCalls::read(log));
    }

    pub fn job_pods_read(&mut self, run: &Key, job_uid: Name, pods: &[Object], read_at: Time) {
        let is_idle = |pod: &Object| matches!(pod, Object::Pod(pod) if pod.never_started || pod.phase == "Failed");
        self.tracker.job_pods.insert(run.clone(), JobPods { job_uid, read_at, are_idle: pods.iter().all(is_idle) });
    }

    /// Leaves a step's subject out for a while.
    pub fn defer_run(&mut self, subject: Key, until: Time) {
        self.tracker.deferred.insert(subject, until);
    }
}
