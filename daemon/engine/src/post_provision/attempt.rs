//! Decides whether there is another attempt, and starts it.

use kbheal_model::{
    Mode,
    effect::Call,
    record::Event,
    replica_group::Instance,
    run::{AttemptOutcome, Drain, PostProvisionRun, RunAttempt, RunPhase, RunStage},
    snapshot::Link,
    text::digest,
    time::{Duration, timestamp},
};

use super::{
    declaration::{Declared, sidecar_address},
    lists,
    marker::Mark,
    reconciler::{MARKED_BY_ANOTHER, RunReconciler},
};
use crate::Effect;

const MOST_CALLS_AT_ONCE: usize = 16;
const NEXT_TURN: Duration = Duration::seconds(1);

/// Why no attempt starts just now: a reason and a message.
type Wait = (&'static str, String);

impl<'a> RunReconciler<'a> {
    pub fn attempt(&mut self, declared: Declared<'a>) -> Option<Effect> {
        if let Some(attempt) = self.run.attempt_in_flight().cloned() {
            return self.follow(declared, &attempt);
        }
        if self.run.is_initial() && self.operators_job().is_some() {
            self.run.status.drain.get_or_insert_with(|| Drain::new(self.now));
            self.enter(RunStage::Draining);
            return None;
        }
        if self.is_over(declared) {
            return None;
        }
        match self.next_target(declared) {
            Err((reason, message)) => self.show(RunPhase::Waiting, reason, message),
            Ok(_) if self.memory.calls_in_flight() >= MOST_CALLS_AT_ONCE => {
                self.has_passed(NEXT_TURN, self.now);
            }
            Ok(target) => return self.start(declared, target),
        }
        None
    }

    /// Concludes the run if there is nothing left to try.
    pub fn is_over(&mut self, declared: Declared) -> bool {
        let group = declared.group;
        let failures = self.failures_this_round().count();
        let last = self.failures_this_round().last().cloned();
        if self.is_complete(declared) {
            self.conclude(RunPhase::Done, "Succeeded", "kbheal has run the action.");
        } else if self.run.is_initial() && Mark::of(group) == Mark::Done {
            self.conclude(RunPhase::Done, "Marked", MARKED_BY_ANOTHER);
        } else if !self.run.is_initial() && Mark::of(group) != Mark::Done {
            self.needs_live_view = true;
            self.conclude(
                RunPhase::Skipped,
                "FirstRunPending",
                "The action has not yet succeeded a first time, so that run covers the rebuild.",
            );
        } else if let Some(why) = declared
            .impediment()
            .or(last.clone().filter(|last| last.outcome == AttemptOutcome::Refused).map(|last| last.cause))
        {
            self.conclude(RunPhase::Failed, "Unsupported", format!("kbheal cannot run the action: {why}."));
        } else if let Some(last) = last.clone().filter(|last| {
            last.outcome == AttemptOutcome::Unknown
                && (!self.is_repeatable() || failures >= self.most_attempts(declared))
        }) {
            self.give_up_as_unknown(&format!("The attempt on {} has no outcome: {}.", last.pod, last.cause));
        } else if let Some(last) = last.filter(|_| failures >= self.most_attempts(declared)) {
            let message = format!(
                "Giving up after {failures} failed attempts, the last on {}: {}. Fix the cause, then run `{}`.",
                last.pod,
                last.cause,
                self.retry_command()
            );
            self.conclude(RunPhase::Failed, "AttemptsExhausted", message);
        } else if !self.run.is_initial()
            && !self.is_asked_for()
            && self.policy().is_none_or(|policy| self.mode_of(policy.spec.mode) == Mode::Observe)
        {
            self.conclude(
                RunPhase::Skipped,
                "NotEnforced",
                format!(
                    "Policy {} would run the action, but only observes or is no longer loaded.",
                    self.run.status.policy
                ),
            );
        }
        self.run.status.stage != RunStage::Attempting
    }

    fn next_target(&mut self, declared: Declared<'a>) -> Result<&'a Instance<'a>, Wait> {
        if !self.is_permitted() {
            let message =
                format!("No policy in Enforce mode covers this run. To go on, run `{}`.", self.retry_command());
            return Err(("AwaitingApproval", message));
        }
        if let Some(ended) = self.failures_this_round().last().and_then(|last| last.ended_at) {
            let backoff = self.backoff(declared);
            if !self.has_passed(backoff, ended) {
                return Err(("Backoff", format!("The next attempt waits until {}.", timestamp(backoff.after(ended)))));
            }
        }
        let mut runs = self.context.snapshot.linked::<PostProvisionRun>(Link::RunsOf(self.run.set()));
        let is_under_way = |other: &&PostProvisionRun| {
            other.key != self.run.key
                && other.spec.component_uid == self.run.spec.component_uid
                && other.attempt_in_flight().is_some()
        };
        if let Some(other) = runs.find(is_under_way) {
            return Err(("AnotherRun", format!("Run {} is at the same action.", other.key.name)));
        }
        self.available_target(declared)
    }

    pub fn available_target(&mut self, declared: Declared<'a>) -> Result<&'a Instance<'a>, Wait> {
        let group = declared.group;
        if let Some(why) = declared.pause() {
            return Err(("Stopped", why.to_owned()));
        }
        if group.is_paused {
            let ordered = self.context.snapshot.pause_of(&group.cluster.key, None).map(|it| it.describe_pause());
            return Err(("Paused", ordered.unwrap_or("The Cluster has the annotation kbheal.io/paused.".to_owned())));
        }
        if !self.context.snapshot.stale().is_empty() {
            self.has_passed(NEXT_TURN, self.now);
            return Err(("StaleView", "A watch is out of contact.".to_owned()));
        }
        if let Some(request) = group.cluster.queue.first() {
            return Err(("ClusterBusy", format!("OpsRequest {request} has not finished.")));
        }
        if let Some(precondition) = declared.unmet_precondition(!self.run.is_initial()) {
            return Err(("Precondition", format!("The precondition {precondition} does not hold yet.")));
        }
        let target =
            self.targets_left(declared).into_iter().next().filter(|target| declared.usable_pod(target).is_some());
        target.ok_or_else(|| {
            (
                "NoTargetPod",
                "The pod that targetPodSelector asks for is not there, or its kb-agent is not running.".to_owned(),
            )
        })
    }

    fn start(&mut self, declared: Declared, target: &Instance) -> Option<Effect> {
        let pod = target.pod?;
        let job = format!("kbheal-pp-{}", digest(&format!("{} {}", self.run.id(), self.run.status.attempts.len()), 16));
        let job = declared.runs_as_job().then_some(job);
        let place = job.as_ref().map_or_else(|| format!("on {}", target.name), |job| format!("as Job {job}"));
        let number = self.failures_this_round().count() + 1;
        self.run.status.attempts.push(RunAttempt {
            pod: target.name.to_owned(),
            pod_uid: pod.uid.clone(),
            job,
            job_seen: false,
            started_at: self.now,
            ended_at: None,
            outcome: AttemptOutcome::Started,
            cause: String::new(),
        });
        self.announce(
            Event::PostProvisionStarted,
            RunPhase::Running,
            "Attempt",
            format!("kbheal runs the action {place}, attempt {number}."),
        );
        if declared.runs_as_job() {
            return None;
        }
        self.needs_live_view = true;
        let component = &declared.group.component.key;
        let call = Call {
            started_at: self.now,
            address: sidecar_address(target)?,
            deadline: declared.answer_deadline(),
            variables: component.sibling(format!("{}-env", component.name)),
            lists: lists::of(&self.context.snapshot, declared.group).into_iter().collect(),
        };
        Some(Effect::StoreAndCall(Box::new(self.run.clone()), call))
    }
}
