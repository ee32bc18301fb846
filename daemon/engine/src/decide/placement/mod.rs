//! Chooses the node for the new volume.
//!
//! The operator's restore pod lacks the instance's node selector and resource requests. Left to the scheduler, the
//! volume can land where the instance cannot follow, after the old one is gone.

mod fit;
mod neighbours;
mod new_node;
mod staying;
mod storage;

use std::collections::BTreeMap;

use fit::{Fit, Misfit};
use kbheal_model::{
    HOSTNAME_LABEL, Node, Pod, Text,
    effect::Query,
    hold::{Class, Hold, Reason},
    incident::Stage,
    text::shortened,
};
pub(super) use staying::is_being_emptied;

use crate::decide::{
    case::Case,
    placeholder::{self, Wish},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub node: Text,
    /// The operator compares `targetNodeName` with the host name label, not with the Node's name.
    pub hostname: Text,
}

pub(crate) struct Placement {
    pub target: Result<Target, Hold>,
    /// If there is none, and kbheal may ask for a node that would do.
    pub wish: Option<Wish>,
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
        wish: None,
        unread: needs_reading(node).then(|| reading(node.key.name.clone())),
    };

    let arrivals = |node: &Node| case.arrivals_on(&node.key.name).count();
    // The best node is nearly always among the emptiest of the old zone, or else of some zone, so the rest need no look.
    let best_in = |zone| {
        let nodes = case.snapshot.emptiest_in(zone).filter(|node| {
            matches!(drawbacks(case, &fit, node), [false, false, false, false, _, false]) && arrivals(node) == 0
        });
        nodes.filter_map(|node| Some((node, fit.check(node).ok()?))).next()
    };
    let merit = |(node, _): &(&'a Node, _)| {
        (drawbacks(case, &fit, node), arrivals(node), case.snapshot.instances_on(&node.key.name), &node.key.name)
    };
    let other_zones = || {
        let is_settled =
            case.fleet.arrivals.is_empty() && !case.snapshot.emptiest_in(old_zone(case)).any(Node::is_unneeded);
        case.snapshot.zones().filter(move |_| is_settled)
    };
    let named = || {
        let node = case.snapshot.get("", case.named_node()?)?;
        Some((node, fit.check(node).ok()?))
    };
    let likely = || best_in(old_zone(case)).or_else(|| other_zones().filter_map(best_in).min_by_key(merit));
    let quick = || named().or_else(|| if staying::are_few(case) { None } else { likely() });
    if let Some(found) = recorded.is_none().then(quick).flatten() {
        return take(found);
    }

    let mut misfits: BTreeMap<Misfit, usize> = BTreeMap::new();
    let mut full_long_ago = None;
    let mut fitting = Vec::new();
    let staying = recorded.is_none().then(|| staying::nodes(case));
    misfits.extend(staying.iter().filter(|it| it.emptied > 0).map(|it| (Misfit::BeingEmptied, it.emptied)));
    let candidates = recorded.into_iter().chain(staying.iter().flat_map(|it| &it.nodes));
    for node in candidates.filter_map(|name| case.snapshot.get::<Node>("", name)) {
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
    if let Some(found) = fitting.into_iter().min_by_key(merit) {
        return take(found);
    }
    let advice = fit.storage.advice_on_class().filter(|_| misfits.contains_key(&Misfit::NoStorage));
    let advice =
        advice.or_else(|| advice_on_own_pod(case, &fit).filter(|_| misfits.contains_key(&Misfit::AntiAffinity)));
    let spare = case.policies.limits.spare_nodes.as_ref().filter(|_| advice.is_none());
    let wish = spare.and_then(|_| new_node::wish(case, pod, &fit));
    let (class, advice) = match spare.filter(|_| wish.is_some()) {
        Some(spare) => placeholder::progress(case, spare, |name| flaw_of(case, &fit, name)),
        None => (Class::Remedy, advice.unwrap_or_else(|| "Add or free a node.".to_owned())),
    };
    let hold = Reason::NoTargetNode.because(why_none_fits(case, &fit, &misfits, &advice)).of_class(class);
    Placement { target: Err(hold), wish, unread: full_long_ago.map(reading) }
}

fn flaw_of(case: &Case, fit: &Fit, name: &str) -> Option<String> {
    let flaw =
        case.snapshot.get("", name).map_or(Some("that does not exist"), |it| fit.check(it).err().map(Misfit::wording));
    Some(format!("{}, a node {}", shortened(name, 253), flaw?))
}

fn why_none_fits(case: &Case, fit: &Fit, misfits: &BTreeMap<Misfit, usize>, advice: &str) -> String {
    let counts = Vec::from_iter(misfits.iter().map(|(misfit, count)| format!("{count} {}", misfit.wording())));
    let why = if counts.is_empty() { "no candidate exists".to_owned() } else { counts.join(", ") };
    let mut message = format!("No node can take the instance: {why}. {advice}");
    message.extend(
        case.named_node().and_then(|name| flaw_of(case, fit, name)).map(|it| format!(" The approval names {it}.")),
    );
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
fn drawbacks(case: &Case, fit: &Fit, node: &Node) -> [bool; 6] {
    let name = node.key.name.as_str();
    let tried =
        case.instance_attempts().any(|tried| tried.stage == Stage::Ended && tried.target_node.as_deref() == Some(name));
    [
        case.instance.location.name() == Some(name),
        tried,
        fit.has_other_platform(node),
        case.group.peers_of(case.instance).any(|peer| peer.location.name() == Some(name)),
        node.zone().unwrap_or_default() != old_zone(case),
        node.is_unneeded(),
    ]
}
