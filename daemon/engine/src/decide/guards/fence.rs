//! Guards for a node that is down but may still be running: its fence, and what has to come before that.

use kbheal_model::{
    Node,
    directive::{Action, Directive},
    fence::{Progress, REBOOT_TAKES, Stage},
    hold::{Hold, Reason},
    replica_group::{Instance, ReplicaGroup},
    time::timestamp,
};

use crate::decide::case::Case;

const EXCLUDED_LABEL: &str = "remediation.medik8s.io/exclude-from-remediation";
const CONTROL_PLANE_LABELS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

/// The node, and its fence if it has one. `None` too if a person has said that the machine is off.
fn situation<'a>(case: &Case<'a>) -> Option<(&'a Node, Option<&'a Progress>)> {
    let node = case.instance.node_in_doubt().filter(|_| !case.overrides().contains(&Reason::Fencing))?;
    let fence = case.snapshot.find::<Directive>(&Directive::key_for(Action::Fence, &node.key.name));
    Some((node, fence.filter(|fence| fence.node().uid == node.uid).and_then(|fence| Some(fence.fence()?.1))))
}

/// The node, if this policy wants it fenced and no remediation is known.
fn unfenced<'a>(case: &Case<'a>) -> Option<&'a Node> {
    let (node, fence) = case.spec.fencing.as_ref().and_then(|_| situation(case))?;
    fence.is_none_or(|fence| fence.stage == Stage::Wanted).then_some(node)
}

pub(super) fn fencing(case: &Case) -> Option<Hold> {
    let (node, fence) = situation(case).filter(|_| !case.cause.is_request())?;
    let name = &node.key.name;
    // A remediator may taint a node that it has only rebooted, so these two hold any policy.
    let message = match fence {
        Some(fence) if fence.stage == Stage::Working => format!("Node {name} is being fenced. Wait"),
        Some(fence)
            if fence.stage == Stage::Fenced && !fence.stays_off && !REBOOT_TAKES.has_passed(fence.since, case.now) =>
        {
            format!(
                "Node {name} was rebooted, and has until {} to come back. Wait",
                timestamp(REBOOT_TAKES.after(fence.since))
            )
        }
        _ if case.spec.fencing.is_none() => return None,
        Some(fence) if fence.stage == Stage::Failed => return None,
        Some(fence) if fence.stage == Stage::Fenced && fence.down_since == node.down_since => return None,
        None if case.fleet.fences_left == 0 => {
            format!("Node {name} has to be fenced, but as many nodes are under a fence as maxNodesDown allows. Wait")
        }
        _ => format!("Node {name} is fenced first, once nothing else holds the rebuild. Wait"),
    };
    let command = case.override_command(Reason::Fencing);
    Some(Reason::Fencing.because(format!("{message}, or switch the machine off yourself and run {command}.")))
}

/// A fence stops every database on the node, whoever it belongs to.
pub(super) fn risky_fence(case: &Case) -> Option<Hold> {
    #[cfg(test)]
    if crate::tests::Guard::Hold(Reason::RiskyFence).is_off() {
        return None;
    }
    let node = unfenced(case)?;
    let to_databases = if case.sees_only_some {
        Some("kbheal does not see every namespace, so the node may hold an only copy".to_owned())
    } else if case.overrides().contains(&Reason::OutsideWindow) && !case.spec.is_in_window(case.now) {
        Some("No window is open".to_owned())
    } else {
        let groups = case.snapshot.sets_on(node).into_iter().filter_map(|set| ReplicaGroup::find(case.snapshot, &set));
        groups.filter_map(|group| risk_to(case, &group, node)).min()
    };
    // NodeHealthCheck heeds these labels, and the remediators do not.
    let is_excluded = node.labels.get(EXCLUDED_LABEL).is_some_and(|value| value == "true");
    let is_control_plane = CONTROL_PLANE_LABELS.iter().any(|label| node.labels.contains_key(label));
    let risks = [
        is_excluded.then(|| format!("The node has the label {EXCLUDED_LABEL}")),
        is_control_plane.then(|| "The node is part of the control plane".to_owned()),
        to_databases,
    ];
    let risks: String = risks.into_iter().flatten().map(|risk| risk + ". ").collect();
    (!risks.is_empty()).then(|| {
        let name = &node.key.name;
        Reason::RiskyFence
            .because(format!("{risks}To fence node {name} all the same takes an approval with cluster-wide rights."))
    })
}

fn risk_to(case: &Case, group: &ReplicaGroup, node: &Node) -> Option<String> {
    let is_down = |one: &Instance| {
        one.location.name().is_some_and(|name| node.key.name == name || case.lost_nodes.contains(name))
    };
    let has_copy = !group.account.are_unlike
        && group.account.stale_primary.is_none()
        && group.instances.iter().any(|peer| peer.is_a_copy() && !is_down(peer));
    group.instances.iter().filter(|one| one.location.name() == Some(&node.key.name)).find_map(|instance| {
        let what = match super::paused(case.snapshot, group, instance) {
            Some(_) => "is paused",
            None if instance.local_volume().is_some() && !has_copy => "has the only copy of its data",
            None => return None,
        };
        Some(format!("{}/{} {what}", group.set.key.namespace, instance.name))
    })
}

/// Why a person has to decide, even if the attempt has an approval.
pub(super) fn doubt(case: &Case, holds: &[Hold]) -> Option<String> {
    if holds.iter().any(|hold| hold.reason == Reason::RiskyFence) && !case.overrides().contains(&Reason::RiskyFence) {
        return Some("The fence needs an approval.".to_owned());
    }
    let (node, fence) = case.spec.fencing.as_ref().and_then(|_| situation(case))?;
    let failed = fence.filter(|fence| fence.stage == Stage::Failed)?;
    let is_approved = case.incident.status.fence_failed == Some(failed.since)
        && case.incident.valid_approval(&case.spec.hash).is_some();
    (!is_approved).then(|| {
        format!("The fence of node {} failed: {} Make sure that the machine is off.", node.key.name, failed.message)
    })
}

/// A machine is switched off only for a rebuild that could follow. Some holds are for the fence itself to end.
pub(crate) fn fence_to_begin<'a>(case: &Case<'a>, holds: &[Hold]) -> Option<&'a Node> {
    use Reason::*;
    let node = unfenced(case).filter(|_| !case.fleet.is_switched_off)?;
    let is_within_limit = case.fleet.fences_left > 0 || situation(case)?.1.is_some();
    let is_clear = holds
        .iter()
        .all(|hold| matches!(hold.reason, Fencing | NoPrimary | NoHealthyPeer | WaitingForOperator | Budget));
    (is_within_limit && is_clear).then_some(node)
}
