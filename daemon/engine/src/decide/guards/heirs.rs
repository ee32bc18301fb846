//! The switchovers that the operator or the engine would refuse. Each would use up an attempt, and on KubeBlocks 0.9 it
//! would keep the Cluster's queue until kbheal's deadline.

use kbheal_model::replica_group::Instance;

use crate::decide::Case;

/// What is left of a label's 63 characters beside `kb-switchover-job-` and the dash before the generation.
const LONGEST_JOB_NAME: usize = 44;

/// Why the role cannot go to this peer.
pub(super) fn refusal_of(case: &Case, peer: &Instance) -> Option<String> {
    let (Case { group, operator, .. }, name) = (case, peer.name);
    let (template, ordinal) = name.rsplit_once('-')?;
    let is_in_line = case.instance.name.rsplit_once('-').is_some_and(|(own, _)| own == template)
        && ordinal.parse().is_ok_and(|ordinal: usize| ordinal < group.instances.len());
    if operator.runs_actions_as_jobs && !is_in_line {
        return Some(format!("KubeBlocks {} refuses {name} for its instance template or its ordinal", operator.name));
    }
    let cannot_lead = case.context.proofs.get(&group.id_of(peer))?.cannot_lead;
    cannot_lead.then(|| format!("the recipe's canLead is not true for {name}"))
}

/// Why the role can go to no peer at all.
pub(super) fn refusal_of_all(case: &Case) -> Option<String> {
    let Case { group, operator, .. } = case;
    // The operator may write the Cluster's spec once more as it takes the request.
    let generation = group.cluster.generation.saturating_add(1).to_string();
    if operator.runs_actions_as_jobs && group.set.key.name.len() + generation.len() > LONGEST_JOB_NAME {
        return Some(format!("its name is too long for the switchover Job of KubeBlocks {}", operator.name));
    }
    let refusals: Option<Vec<_>> = group.peers_of(case.instance).map(|peer| refusal_of(case, peer)).collect();
    Some(refusals?.join(", and "))
}

/// Why the operator would refuse just now. Another component can keep the Cluster Updating.
pub(super) fn wrong_phase(case: &Case) -> Option<String> {
    let phase = &case.group.cluster.phase;
    (!matches!(phase.as_str(), "Running" | "Abnormal" | "Failed")).then(|| {
        format!("It is the primary, and the operator refuses a switchover while the cluster's phase is {phase:?}")
    })
}
