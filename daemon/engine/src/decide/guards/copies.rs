//! Guards for the copies of the data. The operator checks none of this.

use kbheal_model::{
    Text,
    hold::{Hold, Reason},
    replica_group::Instance,
};

use super::serving;
use crate::decide::case::Case;

pub(super) fn instance_healthy(case: &Case) -> Option<Hold> {
    if let Some(motive) = case.motive() {
        return serving::never(case, motive).map(|why| Reason::InstanceHealthy.because(why));
    }
    if case.instance.has_just_restarted() {
        return Some(Reason::InstanceHealthy.because("The pod has just started again, and may stay up this time."));
    }
    let message = match case.instance.is_unproven {
        _ if case.instance.is_astray() => {
            "The pod is Ready, but on another node than its volume is pinned to, so without its data. Delete its claims and the pod."
        }
        true => "The rebuilt pod is Ready, and has yet to be proven.",
        false => "The pod is Ready on a Ready node. If the policy should not match it, narrow its `when`.",
    };
    (case.instance.is_up() && !case.is_redo()).then(|| Reason::InstanceHealthy.because(message))
}

pub(super) fn no_healthy_peer(case: &Case) -> Option<Hold> {
    if case.group.has_healthy_peer(case.instance) || case.motive().is_some() {
        return None;
    }
    if let Some(node) = drained_node(case) {
        return Some(Reason::NoHealthyPeer.because(format!(
            "The instance's disk is whole, but its pod cannot start while node {node} is cordoned. To bring it back, \
             run `kubectl uncordon {node}`."
        )));
    }
    let may_return: Vec<&str> = case
        .group
        .peers_of(case.instance)
        .filter(|peer| !peer.has_lost_all_data())
        .map(|peer| peer.name.as_str())
        .collect();
    let message = match (may_return.is_empty(), case.spec.rebuild.allow_data_loss) {
        (true, _) if case.is_redo() => {
            "No other copy of the data is left, and this one may be newer than any backup. To replace it, run"
                .to_owned()
        }
        (true, true) => return None,
        (true, false) => "No other copy of the data is left, so a restore loses every write since the backup. \
                          To accept that, set rebuild.allowDataLoss or run"
            .to_owned(),
        (false, _) => format!(
            "No other replica is healthy, and {} may still hold newer data than any backup. Bring one back, or run",
            may_return.join(", ")
        ),
    };
    Some(Reason::NoHealthyPeer.because(format!("{message} {}.", case.override_command(Reason::NoHealthyPeer))))
}

/// The node that still has the instance's disk, if a drain is what keeps the pod away.
pub(super) fn drained_node<'a>(case: &Case<'a>) -> Option<&'a Text> {
    let Case { context, group, instance, .. } = case;
    let node = instance.location.node().filter(|node| node.is_ready() && node.unschedulable)?;
    let is_evicted = instance.pod.is_none_or(|pod| pod.node.is_none() || pod.terminating);
    let is_replaced = context.findings.get(&group.id_of(instance)).is_some_and(|finding| finding.facts.node.replaced);
    let has_disk = instance.local_volume().is_some() && instance.disks.iter().all(|disk| disk.bound().is_some());
    (is_evicted && has_disk && !is_replaced && !instance.is_unproven).then_some(&node.key.name)
}

/// Without a primary among its peers, the rebuilt replica could take the role and spread its older data.
pub(super) fn no_primary(case: &Case) -> Option<Hold> {
    let role = case.group.set.primary_role.as_deref()?;
    if case.recipe.is_some_and(|recipe| recipe.spec.several_primaries)
        || (case.motive().is_some() && serving::leads(case))
    {
        return None;
    }
    let peers = case.group.peers_of(case.instance);
    let primaries: Vec<&Instance> = peers.filter(|peer| peer.is_up() && case.group.is_primary(peer)).collect();
    let evidence = match primaries.as_slice() {
        _ if !case.group.has_healthy_peer(case.instance) => return None,
        // Even if it is Healed: its data would spread to the rebuilt replica, and pass that one's proof.
        [only] if !case.history().any(|incident| incident.distrusts_now(only.name)) => return None,
        [only] => format!("The role {role} is with {}, whose own rebuild is not proven or approved", only.name),
        others => format!("{} of the healthy peers have the role {role}, where exactly one must", others.len()),
    };
    Some(Reason::NoPrimary.because(format!("{evidence}. Wait for the failover, or promote one.")))
}
