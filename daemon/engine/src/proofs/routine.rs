//! Which replicas are asked although they have not been rebuilt: for the account of copies, for a policy that reads the
//! answer, before a switchover, and to learn of a pause.

use kbheal_model::{
    facts::Facts,
    hold::Hold,
    incident::{Incident, Motive},
    replica_group::{Instance, ReplicaGroup},
    snapshot::Link,
};

use super::pace::{Pace, Routine};
use crate::inputs::Inputs;

/// A lost replica cannot say that its engine is paused, so its peers are asked, the primary too.
pub(super) fn to_see_a_pause(inputs: Inputs, group: &ReplicaGroup, instance: &Instance) -> Option<Routine> {
    let incidents = inputs.snapshot.linked::<Incident>(Link::IncidentsOf(group.set.key.clone()));
    let is_under_way = incidents.filter(|it| it.is_open()).map(|it| it.active_attempt().is_some()).max()?;
    let probe = inputs.recipe_for(group)?.proof.as_ref()?.probe()?;
    let pace = if is_under_way { Pace::Watched } else { Pace::AtRest };
    (instance.is_healthy() && probe.shows_a_pause()).then_some(Routine { probe, pace, judges: false })
}

/// `None` if nothing turns on the instance's proof, or if that would mean nothing now. `has_turn` says whether it is the
/// component's turn for a costly proof.
pub(super) fn to_judge(
    inputs: Inputs,
    group: &ReplicaGroup,
    instance: &Instance,
    facts: &Facts,
    has_turn: bool,
) -> Option<Routine> {
    let recipe = inputs.recipe_for(group)?;
    let proof = recipe.proof.as_ref()?;
    let needs_primary = proof.of_replication && group.set.primary_role.is_some() && !recipe.several_primaries;
    let means_something = !needs_primary || (group.primary().is_some() && !group.is_primary(instance));
    if !instance.is_healthy() || !means_something || (!proof.is_cheap() && inputs.options.observe_only) {
        return None;
    }
    let incident_of = |instance| inputs.snapshot.open_incident(&group.id_of(instance));
    let is_leaving =
        |it: &&Incident| it.status.motive == Some(Motive::Move) && Hold::only_await_a_switchover(&it.status.holds);
    let is_being_repaired = |it: &Incident| it.status.motive == Some(Motive::Repair) && it.active_attempt().is_some();
    let pace = if let Some(since) =
        group.primary().and_then(incident_of).filter(is_leaving).and_then(|it| it.status.detected_at)
    {
        Pace::Candidate(since)
    } else if !proof.is_cheap() {
        costly_pace(inputs, group, instance, has_turn)?
    } else if incident_of(instance).is_some_and(is_being_repaired) {
        Pace::Watched
    } else {
        (has_successors(group) || inputs.policies.reads("pod.passesProof", facts)).then_some(Pace::AtRest)?
    };
    Some(Routine { probe: proof.probe()?, pace, judges: true })
}

fn costly_pace(inputs: Inputs, group: &ReplicaGroup, instance: &Instance, has_turn: bool) -> Option<Pace> {
    if !has_successors(group) || !inputs.may_write_volumes() {
        return None;
    }
    let copy = group.account.copy_of(instance.name)?;
    if copy.is_in_doubt() {
        let led_since = group.account.leader().and_then(|leader| leader.leads_since);
        return Some(Pace::Owed(copy.since.max(led_since.unwrap_or_default())));
    }
    has_turn.then_some(Pace::Sampled)
}

pub(super) fn has_costly_proof(inputs: Inputs, group: &ReplicaGroup) -> bool {
    let proof = inputs.recipe_for(group).and_then(|recipe| recipe.proof.as_ref());
    has_successors(group) && proof.is_some_and(|proof| !proof.is_cheap())
}

/// Whether one replica may come to take another's place.
fn has_successors(group: &ReplicaGroup) -> bool {
    group.instances.len() > 1 && !group.account.are_unlike
}
