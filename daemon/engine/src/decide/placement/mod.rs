//! Chooses the node for the new volume.
//!
//! The operator's restore pod lacks the instance's node selector and resource requests. Left to the scheduler, the
//! volume can land where the instance cannot follow, after the old one is gone.

mod fit;
mod neighbours;
mod storage;

use std::collections::BTreeMap;

pub(super) use fit::is_being_emptied;
use fit::{Fit, Misfit};
use kbheal_model::{HOSTNAME_LABEL, Node, Pod, Text, effect::Query, hold::Reason, incident::Stage, text::shortened};

use crate::decide::case::Case;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub node: Text,
    /// The operator compares `targetNodeName` with the host name label, not with the Node's name.
    pub hostname: Text,
}

pub(crate) struct Placement {
    /// The error is the message of the hold.
    pub target: Result<Target, String>,
    /// A node whose load should be read before this answer is acted on.
    pub unread: Option<Query>,
}

pub(crate) fn choose<'a>(case: &'a Case<'a>, pod: &'a Pod) -> Placement {
    let fit = Fit::new(case, pod);
    let recorded = case
        .attempt
        .filter(|attempt| attempt.stage != Stage::BackingUp)
        .and_then(|attempt| attempt.target_node.as_ref());
    let namespace = neighbours::namespace_in_question(pod);
    let needs_reading = |node: &Node| !case.loads.is_fresh(&node.key.name, namespace, case.now);
    let reading = |node: Text| Query::NodeLoad { node, namespace: namespace.into() };

    let take = |(node, hostname): (&Node, &str)| Placement {
        target: Ok(Target { node: node.key.name.clone(), hostname: hostname.into() }),
        unread: needs_reading(node).then(|| reading(node.key.name.clone())),
    };

    let arrivals = |node: &Node| case.arrivals_on(&node.key.name).count();
    // The best node is nearly always among the emptiest of the old zone, or else of some zone, so the rest need no look.
    let best_in = |zone| {
        let nodes = case
            .snapshot
            .emptiest_in(zone)
            .filter(|node| matches!(drawbacks(case, node), [false, false, false, _]) && arrivals(node) == 0);
        nodes.filter_map(|node| Some((node, fit.check(node).ok()?))).next()
    };
    let merit = |(node, _): &(&'a Node, _)| {
        (drawbacks(case, node), arrivals(node), case.snapshot.instances_on(&node.key.name), &node.key.name)
    };
    let other_zones = || case.snapshot.zones().filter(|_| case.fleet.arrivals.is_empty());
    let named = || {
        let node = case.snapshot.get("", case.named_node()?)?;
        Some((node, fit.check(node).ok()?))
    };
    let quick =
        || named().or_else(|| best_in(old_zone(case))).or_else(|| other_zones().filter_map(best_in).min_by_key(merit));
    if let Some(found) = recorded.is_none().then(quick).flatten() {
        return take(found);
    }

    let mut misfits: BTreeMap<Misfit, usize> = BTreeMap::new();
    let mut full_long_ago = None;
    let mut fitting = Vec::new();
    let candidates: Vec<&Node> = match recorded {
        Some(name) => case.snapshot.get("", name).into_iter().collect(),
        None => case.snapshot.unordered().collect(),
    };
    for node in candidates {
        match fit.check(node) {
            Ok(hostname) => fitting.push((node, hostname)),
            Err(misfit) => {
                *misfits.entry(misfit).or_default() += 1;
                if misfit.turns_on_a_reading() && needs_reading(node) {
                    full_long_ago = full_long_ago.max(Some(node.key.name.clone()));
                }
            }
        }
    }
    match fitting.into_iter().min_by_key(merit) {
        Some(found) => take(found),
        None => Placement { target: Err(why_none_fits(case, &fit, &misfits)), unread: full_long_ago.map(reading) },
    }
}

fn why_none_fits(case: &Case, fit: &Fit, misfits: &BTreeMap<Misfit, usize>) -> String {
    let counts = Vec::from_iter(misfits.iter().map(|(misfit, count)| format!("{count} {}", misfit.wording())));
    let why = if counts.is_empty() { "no candidate exists".to_owned() } else { counts.join(", ") };
    let advice = fit.storage.advice_on_class().filter(|_| misfits.contains_key(&Misfit::NoStorage));
    let advice =
        advice.or_else(|| advice_on_own_pod(case, fit).filter(|_| misfits.contains_key(&Misfit::AntiAffinity)));
    let advice = advice.as_deref().unwrap_or("Add or free a node.");
    let mut message = format!("No node can take the instance: {why}. {advice}");
    if let Some(name) = case.named_node() {
        let misfit =
            case.snapshot.get("", name).map_or(Err("that does not exist"), |it| fit.check(it).map_err(Misfit::wording));
        message.extend(misfit.err().map(|it| format!(" The approval names {}, a node {it}.", shortened(name, 253))));
    }
    if misfits.keys().any(|misfit| misfit.can_be_overridden()) {
        message += &format!(" To name a node all the same, run {}.", case.override_command(Reason::NoTargetNode));
    }
    message
}

/// The restore runs while the old pod still exists, and inherits its anti-affinity.
fn advice_on_own_pod(case: &Case, fit: &Fit) -> Option<String> {
    let (label, value) = fit.neighbours.own_domain.filter(|(label, _)| *label != HOSTNAME_LABEL)?;
    let home = case.instance.pods_node?;
    let cure = match case.motive() {
        Some(_) => "Make that anti-affinity preferred, or scale out by one replica in another",
        None => {
            "Cordon its node and delete the pod, which then stays Pending and repels nothing. Or add a node in another"
        }
    };
    Some(format!(
        "The instance's own pod, on {}, keeps the restore out of {label}={value}, so a node there does not help. {cure} {label}.",
        home.key
    ))
}

fn old_zone<'a>(case: &Case<'a>) -> &'a str {
    case.instance.location.zone().unwrap_or(&case.incident.status.zone)
}

/// Compared in order; less is better.
fn drawbacks(case: &Case, node: &Node) -> [bool; 4] {
    let name = node.key.name.as_str();
    let tried =
        case.instance_attempts().any(|tried| tried.stage == Stage::Ended && tried.target_node.as_deref() == Some(name));
    [
        case.instance.location.name() == Some(name),
        tried,
        case.group.peers_of(case.instance).any(|peer| peer.location.name() == Some(name)),
        node.zone().unwrap_or_default() != old_zone(case),
    ]
}
