//! Waits out the attempt that the operator may have begun before it saw the marker, and finds out how it ended.

use kbheal_model::{
    Job, JobState,
    effect::{Query, Write},
    replica_group::Instance,
    run::{Drain, RunPhase, RunStage},
    time::Duration,
};
use kbheal_policy::DEFAULT_STALLED_AFTER;

use super::{
    agent_log::OperatorsCalls,
    declaration::{Declared, sidecar_address},
    reconciler::RunReconciler,
};
use crate::Effect;

/// Time for the operator's cache to see the marker, or the deletion of its Job.
const CACHE_LAG: Duration = Duration::seconds(10);
const CALL_MARGIN: Duration = Duration::seconds(30);
/// A pod that waits may start at any moment, so a look at it is soon out of date.
const PODS_FRESH_FOR: Duration = Duration::seconds(5);
const OPERATOR_SUCCEEDED: &str = "The operator's last attempt succeeded as kbheal was taking over.";

impl RunReconciler<'_> {
    pub fn drain(&mut self, declared: Declared) -> Option<Effect> {
        if let Some(why) = self.memory.refusals.get(&self.run.key) {
            let message = format!("kbheal cannot take the action over: {why}. Then run `{}`.", self.retry_command());
            self.conclude(RunPhase::Failed, "Unsupported", message);
            return None;
        }
        let action = match (declared.runs_as_job(), self.operators_job()) {
            (true, Some(job)) => self.outlast(job).filter(|_| self.may_end_job(declared)),
            (true, None) => self.confirm_job_is_gone(),
            (false, _) => self.drain_calls(declared),
        };
        self.needs_live_view =
            !matches!(action, Some(Effect::Ask(Query::AgentLog { .. }) | Effect::Ask(Query::JobPods { .. })));
        action
    }

    fn may_end_job(&mut self, declared: Declared) -> bool {
        let obstacle = if declared.group.is_paused {
            Some(("Paused", "The operator's Job is left alone while the Cluster is paused."))
        } else {
            let message = "The operator's Job is left alone until a policy in Enforce mode covers this run.";
            (!self.is_permitted()).then_some(("NotEnforced", message))
        };
        obstacle.map(|(reason, message)| self.show(RunPhase::Waiting, reason, message)).is_none()
    }

    /// While its Job exists, the 0.9 operator ignores the mark.
    fn outlast(&mut self, job: &Job) -> Option<Effect> {
        let (key, uid) = (job.key.clone(), job.uid.clone());
        let drain = self.run.status.drain.as_mut()?;
        if job.state == JobState::Succeeded {
            self.conclude(RunPhase::Done, "OperatorSucceeded", OPERATOR_SUCCEEDED);
            return None;
        }
        if drain.doomed_job_uid.as_ref() == Some(&uid) {
            return (!job.deleting).then_some(Effect::Write(Write::DeleteJob { job: key, uid }));
        }
        // A Job that the operator has made since the marker is an attempt like any other, and gets its full time.
        if drain.job_uid.replace(uid.clone()).as_ref() != Some(&uid) {
            self.run.status.due_since = Some(self.now);
        }
        let due_since = self.run.status.due_since.unwrap_or(drain.began_at);
        if job.state == JobState::Unfinished && !job.suspended {
            let stalled_after = self.policy().map_or(DEFAULT_STALLED_AFTER, |policy| policy.spec.stalled_after);
            return self.has_passed(stalled_after, due_since).then(|| self.stop(job))?;
        }
        if job.live_pods == 0 && self.stage_has_lasted(CACHE_LAG) {
            let drain = self.run.status.drain.as_mut()?;
            drain.cut_short |= job.suspended && drain.idle_job_uid.as_ref() != Some(&uid);
            (drain.job_uid, drain.doomed_job_uid) = (None, Some(uid));
        }
        None
    }

    /// Suspending a Job deletes its pods, and with them the only sign of whether the action was under way.
    fn stop(&mut self, job: &Job) -> Option<Effect> {
        let (key, uid) = (job.key.clone(), job.uid.clone());
        let pods = self.memory.job_pods.get(&self.run.key);
        let Some(pods) = pods.filter(|pods| pods.job_uid == uid && !PODS_FRESH_FOR.has_passed(pods.read_at, self.now))
        else {
            return Some(Effect::Ask(Query::JobPods { job: key, uid }));
        };
        self.run.status.drain.as_mut()?.idle_job_uid = pods.are_idle.then(|| uid.clone());
        Some(Effect::Write(Write::SuspendJob { job: key, uid }))
    }

    fn confirm_job_is_gone(&mut self) -> Option<Effect> {
        let drain = self.run.status.drain.as_mut()?;
        if drain.doomed_job_uid.take().is_some() {
            self.enter(RunStage::Draining);
        } else if drain.job_uid.take().is_some() {
            // The operator deletes a Job that has succeeded, and people delete one that has failed.
            drain.cut_short = false;
            self.doubt("The operator's Job went away before kbheal saw how it ended.");
        } else if self.stage_has_lasted(CACHE_LAG) {
            match std::mem::take(&mut self.run.status.drain.as_mut()?.cut_short) {
                true => self.doubt("The operator's Job had stalled, and was stopped after its pod had started."),
                false => self.enter(RunStage::Attempting),
            }
        }
        None
    }

    fn drain_calls(&mut self, declared: Declared) -> Option<Effect> {
        let (group, drain) = (declared.group, self.run.status.drain.clone()?);
        let pods =
            if declared.has_many_targets() { u32::try_from(group.instances.len()).unwrap_or(u32::MAX) } else { 1 };
        let longest_call = Duration::seconds(
            declared.longest_call().as_seconds().saturating_mul(pods).saturating_add(CALL_MARGIN.as_seconds()),
        );
        // The operator works on one component at a time and writes its status last.
        if group.component.status_digest() == drain.component_status && !self.stage_has_lasted(longest_call) {
            return None;
        }

        let logs = self.memory.logs.get(&self.run.key);
        let mut findings = Vec::new();
        for instance in &group.instances {
            if has_lost_its_log(instance, &drain, longest_call) {
                findings.push((instance.name, OperatorsCalls::Unknown));
            }
            let was_callable = drain.pods.get(instance.name);
            let pod = instance
                .pod
                .filter(|pod| sidecar_address(instance).is_some() && was_callable.is_none_or(|uid| *uid == pod.uid));
            match (pod, logs.and_then(|logs| logs.get(instance.name))) {
                (Some(_), Some(calls)) => findings.push((instance.name, *calls)),
                (Some(pod), None) => {
                    let elapsed = u32::try_from((self.now - drain.began_at).num_seconds()).unwrap_or(0);
                    let reaching_back = Duration::seconds(elapsed.saturating_add(longest_call.as_seconds()));
                    return Some(Effect::Ask(Query::AgentLog { pod: pod.key.clone(), reaching_back }));
                }
                (None, _) => findings.extend(was_callable.map(|_| (instance.name, OperatorsCalls::Unknown))),
            }
        }

        // A stop or a scale-in takes a pod away together with its log.
        let departed = drain.pods.keys().filter(|name| group.instance(name).is_none());
        findings.extend(departed.map(|name| (name, OperatorsCalls::Unknown)));

        let pods_with = |wanted| findings.iter().filter(move |(_, calls)| *calls == wanted).map(|(pod, _)| *pod);
        for pod in pods_with(OperatorsCalls::Succeeded) {
            self.note_success(declared, pod);
        }
        match pods_with(OperatorsCalls::Unknown).next() {
            _ if self.is_complete(declared) => self.conclude(RunPhase::Done, "OperatorSucceeded", OPERATOR_SUCCEEDED),
            Some(pod) => self.doubt(&format!(
                "The operator's last call to {pod} timed out, or that pod's kb-agent has restarted or its log cannot be read."
            )),
            None => self.enter(RunStage::Attempting),
        }
        None
    }

    fn doubt(&mut self, evidence: &str) {
        if self.is_repeatable() {
            self.enter(RunStage::Attempting);
        } else {
            self.give_up_as_unknown(evidence);
        }
    }
}

/// Whether kb-agent has stopped since the operator's last call could have begun. A call that was cut off is in no log.
fn has_lost_its_log(instance: &Instance, drain: &Drain, longest_call: Duration) -> bool {
    instance.pod.and_then(|pod| pod.agent).is_some_and(|agent| {
        // The count needs no trust in the node's clock, and the time also shows a stop just before the marker.
        agent.restarts > drain.agent_restarts.get(instance.name).copied().unwrap_or(0)
            || agent.stopped_at.is_some_and(|stopped_at| !longest_call.has_passed(stopped_at, drain.began_at))
    })
}
