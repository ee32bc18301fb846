//! Decides whether to take a first run over from the operator.

use kbheal_model::{
    Mode, Trigger,
    facts::PostProvisionFacts,
    run::{Drain, RunPhase, RunStage},
};

use super::{declaration::Declared, reconciler::RunReconciler};

impl RunReconciler<'_> {
    /// `None` to go ahead; otherwise a remark for the status, which is empty if nobody wants a take-over.
    pub fn reason_not_to_take_over(
        &mut self,
        declared: Option<Declared>,
        triggers: &[Trigger],
        facts: &PostProvisionFacts,
    ) -> Option<String> {
        let found = self.context.policies().post_provision_for(triggers, facts);
        let mode = found.as_ref().map(|(policy, _)| self.mode_of(policy.spec.mode));
        let by_hand = self.is_asked_for();
        let status = &mut self.run.status;
        let policy = found.as_ref().map(|(policy, _)| policy);
        (status.policy, status.policy_hash) =
            policy.map(|policy| (policy.name.clone(), policy.hash.clone())).unwrap_or_default();
        status.trigger =
            policy.and_then(|policy| triggers.iter().copied().find(|one| policy.spec.triggers.contains(one)));
        if !by_hand && (found.is_none() || status.handed_back) {
            return Some(String::new());
        }

        let Some(declared) = declared else {
            return Some("kbheal cannot run it: it comes from a ClusterDefinition's postStartSpec.".to_owned());
        };
        if let Some(why) = declared.impediment_to_takeover() {
            return Some(format!("kbheal cannot run it: {why}."));
        }
        let name = status.policy.clone();
        match (mode, found.and_then(|(_, error)| error)) {
            _ if by_hand => {}
            (_, Some(error)) => return Some(format!("The `when` of policy {name} failed: {error}.")),
            (Some(Mode::Observe), _) => return Some(format!("Policy {name} would take it over, but only observes.")),
            (Some(Mode::Approve), _) => return Some(format!("To take it over, run `{}`.", self.retry_command())),
            _ => {}
        }
        self.reason_not_to_mark(declared).map(str::to_owned)
    }

    /// The operator holds both a restore and a stop back until the mark is there, so a marker would set them off early.
    pub fn reason_not_to_mark(&self, declared: Declared) -> Option<&'static str> {
        let is_restoring = declared.group.cluster.restoring && !declared.group.component.restore_done;
        let restoring = is_restoring.then_some("kbheal leaves it to the operator while the cluster is being restored.");
        let paused = declared.group.is_paused.then_some("kbheal takes nothing over while the Cluster is paused.");
        restoring.or(paused).or(declared.pause().map(|_| "kbheal takes nothing over while the component is stopped."))
    }

    pub fn take_over(&mut self) {
        self.enter(RunStage::Fencing);
        let job_uid = self.operators_job().map(|job| job.uid.clone());
        let status = &mut self.run.status;
        status.drain = Some(Drain { job_uid, ..Drain::new(self.now) });
        status.handed_back = false;
        self.show_unrecorded(
            RunPhase::Waiting,
            "Fencing",
            "kbheal is about to take the action over, by setting its marker.",
        );
    }
}
