//! The run that follows a rebuild, and its reflection in the incident.

use kbheal_model::{
    Text, Trigger,
    incident::Incident,
    replica_group::ReplicaGroup,
    run::{PostProvisionRef, PostProvisionRun, RunPhase, RunStage},
    set_name,
    time::Time,
};

use super::{memory::RunMemory, reconciler::RunReconciler};
use crate::{Context, Effect};

/// Creates the incident's run, or copies its state into the incident.
pub(super) fn follow(context: &Context, incident: &Incident, now: Time) -> Option<Effect> {
    let wanted = incident.status.post_provision.as_ref()?;
    let is_open = matches!(wanted.phase, RunPhase::Waiting | RunPhase::Running);
    let shown = |run: Option<&Text>, phase, message: &str| PostProvisionRef {
        run: run.cloned(),
        phase,
        message: message.to_owned(),
        ..wanted.clone()
    };
    let of_run = |run: &PostProvisionRun| shown(Some(&run.key.name), run.status.phase, &run.status.message);
    let current = match &wanted.run {
        Some(name) => match context.snapshot.get(&incident.key.namespace, name) {
            Some(run) => of_run(run),
            None => is_open.then(|| shown(Some(name), RunPhase::Unknown, "The PostProvisionRun has been deleted."))?,
        },
        None if !is_open => return None,
        None => {
            let set = incident.key.sibling(set_name(&incident.spec.cluster, &wanted.component));
            match ReplicaGroup::find(&context.snapshot, &set)
                .filter(|group| group.cluster.uid == incident.spec.cluster_uid)
            {
                None => shown(None, RunPhase::Failed, &format!("The cluster has no component {}.", wanted.component)),
                Some(group) => {
                    let run = PostProvisionRun::new(
                        group.cluster,
                        &wanted.component,
                        &group.component.uid,
                        &wanted.ops_request,
                    );
                    match context.snapshot.find::<PostProvisionRun>(&run.key) {
                        Some(stored) if stored.status.opened_at.is_some() => of_run(stored),
                        blank => {
                            let run = open_run(context, blank.cloned().unwrap_or(run), incident, wanted, now);
                            return Some(Effect::StoreRun(Box::new(run)));
                        }
                    }
                }
            }
        }
    };
    (current != *wanted).then(|| {
        let mut incident = incident.clone();
        incident.status.post_provision = Some(current);
        Effect::StoreIncident(Box::new(incident))
    })
}

fn open_run(
    context: &Context,
    run: PostProvisionRun,
    incident: &Incident,
    wanted: &PostProvisionRef,
    now: Time,
) -> PostProvisionRun {
    let memory = RunMemory::default();
    let mut reconciler = RunReconciler::new(context, &memory, run, now);
    reconciler.run.spec.incident = Some(incident.key.name.clone());
    reconciler.run.status.policy.clone_from(&wanted.policy);
    reconciler.run.status.policy_hash = reconciler.policy().map(|policy| policy.hash.clone()).unwrap_or_default();
    reconciler.run.status.trigger = Some(Trigger::Rebuild);
    reconciler.enter(RunStage::Attempting);
    match &wanted.policy_error {
        Some(error) => {
            let message = format!(
                "The `when` of policy {} failed: {error}. To run the action, run `{}`.",
                wanted.policy,
                reconciler.retry_command()
            );
            reconciler.conclude(RunPhase::Failed, "PolicyError", message);
        }
        None => reconciler.show(
            RunPhase::Waiting,
            "Rebuilt",
            format!("{} has been rebuilt, so the action is due again.", incident.spec.instance),
        ),
    }
    reconciler.run
}
