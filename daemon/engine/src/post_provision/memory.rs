//! What is remembered about runs between passes. Losing it can make an outcome unknown, and nothing worse.

use std::collections::BTreeMap;

use kbheal_model::{
    Key, Object, Text,
    effect::{ActionResult, Reading},
    run::{PostProvisionRun, RunStage},
    snapshot::Snapshot,
    time::Time,
};

use super::agent_log::OperatorsCalls;

#[derive(Debug, Default)]
pub(super) struct RunMemory {
    /// This process's own attempts, by run: when each was started, and its result once there is one.
    pub calls: BTreeMap<Key, (Time, Option<ActionResult>)>,
    /// What sidecars' logs say of the operator's calls, by run and pod.
    pub logs: BTreeMap<Key, BTreeMap<Text, OperatorsCalls>>,
    /// The last look at the pods of the operator's Job, by run.
    pub job_pods: BTreeMap<Key, JobPods>,
    /// Why the API server will not let the operator's Job be stopped, by run.
    pub refusals: BTreeMap<Key, String>,
}

#[derive(Debug)]
pub(super) struct JobPods {
    pub job_uid: Text,
    pub read_at: Time,
    /// Each has failed or has never started.
    pub are_idle: bool,
}

impl RunMemory {
    pub fn calls_in_flight(&self) -> usize {
        self.calls.values().filter(|(_, result)| result.is_none()).count()
    }

    /// Of a log, only how the calls ended is kept.
    pub fn take_in(&mut self, run: &Key, reading: Reading, now: Time) {
        match reading {
            Reading::AgentLog { pod, log } => {
                self.logs.entry(run.clone()).or_default().insert(pod, OperatorsCalls::read(log.as_deref()));
            }
            Reading::JobPods { job_uid, pods } => {
                let is_idle =
                    |pod: &Object| matches!(pod, Object::Pod(pod) if pod.never_started || pod.phase == "Failed");
                self.job_pods
                    .insert(run.clone(), JobPods { job_uid, read_at: now, are_idle: pods.iter().all(is_idle) });
            }
            // Only healing asks for these.
            Reading::CrashLog { .. } | Reading::NodeLoad { .. } | Reading::Fence(_) | Reading::Placeholders(_) => {}
        }
    }

    pub fn forget_what_is_spent(&mut self, snapshot: &Snapshot) {
        let run = |key: &Key| snapshot.find::<PostProvisionRun>(key);
        let is_draining = |key: &Key| run(key).is_some_and(|run| run.status.stage == RunStage::Draining);
        self.logs.retain(|key, _| is_draining(key));
        self.job_pods.retain(|key, _| is_draining(key));
        self.refusals.retain(|key, _| is_draining(key));
        // An attempt whose write went unanswered may still appear, so an answer goes only once its attempt has ended.
        self.calls.retain(|key, (started_at, answer)| {
            let has_ended = |run: &PostProvisionRun| {
                run.status.attempts.iter().any(|one| one.started_at == *started_at && one.ended_at.is_some())
            };
            answer.is_none() || run(key).is_some_and(|run| !has_ended(run))
        });
    }
}
