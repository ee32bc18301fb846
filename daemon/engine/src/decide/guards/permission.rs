//! Guards for what people have allowed.

use std::borrow::Cow;

use kbheal_model::{
    directive::Directive,
    hold::{Hold, Reason},
    incident::Incident,
    replica_group::{Instance, ReplicaGroup},
    snapshot::{Link, Snapshot},
    time::timestamp,
};

use crate::decide::case::Case;

pub(crate) fn paused(snapshot: &Snapshot, group: &ReplicaGroup, instance: &Instance) -> Option<Hold> {
    if let Some(pause) = ordered_pause(snapshot, group, instance) {
        return Some(Reason::Paused.because(pause.describe_pause()));
    }
    let node = instance.location.node().filter(|node| node.paused).map(|node| format!("Node {}", node.key));
    let annotated = group.cluster.paused.then(|| format!("Cluster {}", group.cluster.key)).or(node);
    let inherited = || {
        let (name, directive) =
            instance.location.name().and_then(|name| Some((name, snapshot.inherited_pause(name)?)))?;
        Some(format!(
            "Node {name} was paused when it was deleted. To resume, run `kubectl delete directives.kbheal.io {directive}`."
        ))
    };
    let message = annotated.map(|object| format!("{object} has the annotation kbheal.io/paused. Remove it to resume."));
    Some(Reason::Paused.because(message.or_else(inherited)?))
}

/// Unlike an annotation it has an author and an end of its own, so no approval lifts it.
pub(crate) fn ordered_pause<'a>(
    snapshot: &'a Snapshot,
    group: &ReplicaGroup,
    instance: &Instance,
) -> Option<Cow<'a, Directive>> {
    // After a restart, a deleted node is known only by the name that its volumes have for it, and to its Incidents.
    let of_set = snapshot.linked::<Incident>(Link::IncidentsOf(group.set.key.clone()));
    let began_on = of_set
        .filter(|it| it.is_open() && it.spec.instance == *instance.name && instance.location.node().is_none())
        .map(|it| it.status.node.as_str());
    [instance.location.name()]
        .into_iter()
        .chain(began_on.map(Some))
        .find_map(|node| snapshot.pause_of(&group.cluster.key, node))
}

pub(super) fn declined(case: &Case) -> Option<Hold> {
    // By the time that a rehearsed loss is acted on, it has ended the refusal of a lesser trouble.
    let is_outlived = case.is_rehearsal && case.incident.status.refused_while.is_some_and(|then| case.plight() > then);
    let refusal = case.incident.spec.refusal.as_ref().filter(|_| !is_outlived)?;
    Some(
        Reason::Declined.because(format!("{refusal} To rebuild after all, run `{}`.", case.incident.approve_command())),
    )
}

pub(super) fn outside_window(case: &Case) -> Option<Hold> {
    if case.spec.is_in_window(case.now) {
        return None;
    }
    let next = case.spec.windows.iter().filter_map(|window| window.next_opening(case.now)).min();
    Some(Reason::OutsideWindow.because(format!(
        "None of the policy's windows is open{}. Wait, or run {}.",
        next.map(|next| format!(" until {}", timestamp(next))).unwrap_or_default(),
        case.override_command(Reason::OutsideWindow)
    )))
}
