//! Follows the operator's own run of the action, and decides whether to take it over.

use super::{
    Action, Phase, Stage,
    declaration::Declared,
    draft::{Draft, Mark},
    status::Drain,
};
use crate::{
    facts::PostProvisionFacts,
    incident::Event,
    instance::Group,
    model::{Cluster, JobState},
    policy::{DEFAULT_STALLED_AFTER, Mode, Trigger},
};

const FIRST_RUN: &[Trigger] = &[Trigger::OperatorFailure, Trigger::Provision];

impl<'a> Draft<'a> {
    /// With nothing `declared`, the action is a `postStartSpec` of KubeBlocks 0.9, known only by its Job and its mark.
    pub fn track(&mut self, group: &Group, declared: Option<Declared>) -> Option<Action> {
        match Mark::of(group) {
            Mark::Missing => {}
            Mark::Done => {
                self.enter(Stage::Finished);
                self.show(Phase::Done, "Marked", "The Component is marked: the operator has run the action.");
                return None;
            }
            // A dry run does not watch stored runs, so it cannot miss one.
            Mark::Fence if self.planner.is_observing_only() => {
                self.show(Phase::Waiting, "Fenced", "Another kbheal has taken the action over.");
                return None;
            }
            Mark::Fence => {
                self.needs_live_view = true;
                self.conclude(
                    Phase::Unknown,
                    "RecordLost",
                    "The Component has kbheal's mark, and the run that set it has been deleted.",
                );
                return None;
            }
        }
        let facts = PostProvisionFacts::gather(group);
        let (phase, reason, mut message) = self.operators_progress(group, declared, &facts);
        let triggers = if matches!(phase, Phase::Failed | Phase::Stalled) { FIRST_RUN } else { &[Trigger::Provision] };
        match self.reason_not_to_take_over(declared, triggers, &facts) {
            Some(remark) => {
                message.extend((!remark.is_empty()).then(|| format!(" {remark}")));
                self.show(phase, reason, message);
            }
            None if self.is_preview => self.show(phase, reason, format!("{message} kbheal would take it over.")),
            None => {
                if matches!(phase, Phase::Failed | Phase::Stalled) {
                    self.show(phase, reason, message);
                }
                self.take_over();
            }
        }
        None
    }

    fn operators_progress(
        &mut self,
        group: &Group,
        declared: Option<Declared>,
        facts: &PostProvisionFacts,
    ) -> (Phase, &'static str, String) {
        let job = self.operators_job();
        if group.component.post_provision_failed || job.is_some_and(|job| matches!(job.state, JobState::Failed { .. }))
        {
            let message =
                "The operator's run has failed. Until the action is done, the component's phase does not move.";
            return (Phase::Failed, "OperatorFailed", message.to_owned());
        }
        let obstacle = declared.filter(|_| job.is_none()).and_then(|declared| {
            let unmet = || {
                Some((
                    "Precondition",
                    format!("The precondition {} does not hold yet.", declared.unmet_precondition(false)?),
                ))
            };
            declared.pause().map(|why| ("Stopped", why.to_owned())).or_else(unmet)
        });
        if let Some((reason, message)) = obstacle {
            self.run.status.due_since = None;
            return (Phase::Waiting, reason, message);
        }
        let policy = self.planner.policies().post_provision_for(FIRST_RUN, facts);
        let stalled_after = policy.map_or(DEFAULT_STALLED_AFTER, |(policy, _)| policy.spec.stalled_after);
        let since = *self.run.status.due_since.get_or_insert(self.now);
        if self.has_passed(stalled_after, since) {
            let message = format!(
                "The action has been due for {stalled_after} and is not done. Meanwhile the component's phase does not move."
            );
            return (Phase::Stalled, "OperatorStalled", message);
        }
        (Phase::Running, "OperatorRunning", "The operator is running the action.".to_owned())
    }

    /// `None` to go ahead; otherwise a remark for the status, which is empty if nobody wants a take-over.
    fn reason_not_to_take_over(
        &mut self,
        declared: Option<Declared>,
        triggers: &[Trigger],
        facts: &PostProvisionFacts,
    ) -> Option<String> {
        let found = self.planner.policies().post_provision_for(triggers, facts);
        let mode = found.as_ref().map(|(policy, _)| self.mode_of(policy.spec.mode));
        let status = &mut self.run.status;
        let policy = found.as_ref().map(|(policy, _)| policy);
        (status.policy, status.policy_hash) =
            policy.map(|policy| (policy.name.clone(), policy.hash.clone())).unwrap_or_default();
        status.trigger =
            policy.and_then(|policy| triggers.iter().copied().find(|one| policy.spec.triggers.contains(one)));
        if !status.by_hand && (found.is_none() || status.handed_back) {
            return Some(String::new());
        }

        let Some(declared) = declared else {
            return Some("kbheal cannot run it: it comes from a ClusterDefinition's postStartSpec.".to_owned());
        };
        if let Some(why) = declared.impediment_to_fencing() {
            return Some(format!("kbheal cannot run it: {why}."));
        }
        let (name, by_hand) = (status.policy.clone(), status.by_hand);
        match (mode, found.and_then(|(_, error)| error)) {
            _ if by_hand => {}
            (_, Some(error)) => return Some(format!("The `when` of policy {name} failed: {error}.")),
            (Some(Mode::Observe), _) => return Some(format!("Policy {name} would take it over, but only observes.")),
            (Some(Mode::Approve), _) => return Some(format!("To take it over, run `{}`.", self.retry_command())),
            _ => {}
        }
        self.reason_not_to_fence(declared).map(str::to_owned)
    }

    /// The operator holds both a restore and a stop back until the mark is there, so a fence would set them off early.
    pub fn reason_not_to_fence(&self, declared: Declared) -> Option<&'static str> {
        let is_restoring = declared.group.cluster.restoring && !declared.group.component.restore_done;
        let restoring = is_restoring.then_some("kbheal leaves it to the operator while the cluster is being restored.");
        let paused = declared.group.cluster.paused.then_some("kbheal takes nothing over while the Cluster is paused.");
        restoring.or(paused).or(declared.pause().map(|_| "kbheal takes nothing over while the component is stopped."))
    }

    fn take_over(&mut self) {
        self.enter(Stage::Fencing);
        let job_uid = self.operators_job().map(|job| job.uid.clone());
        let status = &mut self.run.status;
        status.drain = Some(Drain { job_uid, ..Drain::new(self.now) });
        status.handed_back = false;
        let message = "kbheal takes the action over: it fences the operator and waits out the operator's attempt.";
        self.announce(Event::PostProvisionFenced, Phase::Waiting, "Draining", message.to_owned());
    }

    /// KubeBlocks 1.1 reports a sharding's own action in the Cluster, and no mark fences it.
    pub fn track_sharding(&mut self) -> Option<Action> {
        let spec = &self.run.spec;
        let cluster = self.planner.snapshot.get::<Cluster>(&self.run.key.namespace, &spec.cluster);
        let reported = cluster
            .filter(|cluster| cluster.uid == spec.cluster_uid)
            .and_then(|cluster| cluster.sharding_actions.get(&spec.component));
        let Some(reported) = reported else { return self.outlive() };
        let phase = match reported.as_str() {
            "Succeeded" => Phase::Done,
            "Failed" => Phase::Failed,
            _ => Phase::Waiting,
        };
        self.show(phase, "Reported", format!("The operator reports the sharding's action as {reported}."));
        None
    }
}
