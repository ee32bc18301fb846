//! The stages of a write-off, a pause and an evacuation. Each change of stage leaves an audit record.

use kbheal_model::{
    Node,
    directive::{Directive, PauseOrder, Spec, Stage},
    record::Event,
    snapshot::Snapshot,
    time::{Time, timestamp},
};

use crate::{Context, Effect};

pub(super) fn follow_write_off(snapshot: &Snapshot, directive: &Directive, now: Time) -> Option<Effect> {
    let (Spec { by, nodes, .. }, node) = (&directive.spec, &directive.node().name);
    let (stage, event, message) = match directive.status.stage {
        Stage::New => (Stage::InForce, Event::WrittenOff, format!("{by} wrote off node {node}.")),
        Stage::Ended => return Some(Effect::delete(directive)),
        _ => {
            let is_moot = nodes.iter().all(|node| snapshot.has_no_trace_of(node));
            let why = snapshot.lapse_of(directive).or(is_moot.then(|| "nothing is left of the node".to_owned()))?;
            (Stage::Ended, Event::WriteOffEnded, format!("The write-off of node {node} is over: {why}."))
        }
    };
    Some(enter(snapshot, directive, stage, event, message, now))
}

/// A pause never ends by itself: whoever is still at work on a database would find it being rebuilt.
pub(super) fn follow_pause(
    snapshot: &Snapshot,
    directive: &Directive,
    pause: &PauseOrder,
    now: Time,
) -> Option<Effect> {
    let Spec { at, undone_by, .. } = &directive.spec;
    let is_renewed = directive.status.quiet_until != Some(pause.quiet_until);
    let (stage, event, message) = match (directive.status.stage, undone_by) {
        (Stage::Ended, Some(_)) => return Some(Effect::delete(directive)),
        (stage, _) if is_renewed || stage == Stage::Ended => {
            (Stage::InForce, Event::Paused, directive.describe_pause_until(pause.quiet_until))
        }
        (_, Some(by)) => (Stage::Ended, Event::Resumed, format!("{by} has resumed {}.", directive.paused_subject())),
        (Stage::InForce, None) if now >= pause.quiet_until => {
            let message =
                format!("The pause of {} has outlived its time. {}", timestamp(*at), directive.describe_pause());
            (Stage::Overdue, Event::PauseOverdue, message)
        }
        _ => return None,
    };
    Some(enter(snapshot, directive, stage, event, message, now))
}

/// An evacuation stands even when the node is empty, so that nothing is placed there.
pub(super) fn follow_evacuation(context: &Context, directive: &Directive, now: Time) -> Option<Effect> {
    let (Spec { by, undone_by, .. }, name) = (&directive.spec, &directive.node().name);
    let node = context.snapshot.get::<Node>("", name).filter(|node| node.uid == directive.node().uid);
    let ended =
        |why: &str| (Stage::Ended, Event::EvacuationEnded, format!("The evacuation of node {name} is over: {why}."));
    let sees_all = context.namespaces.is_empty() && context.snapshot.stale().is_empty();
    let (stage, event, message) = match (directive.status.stage, undone_by, node) {
        (Stage::New, ..) => (Stage::InForce, Event::EvacuationRequested, format!("{by} asked to empty node {name}.")),
        (Stage::Ended, ..) => return Some(Effect::delete(directive)),
        (_, Some(by), _) => ended(&format!("{by} has cancelled it")),
        (_, None, None) => ended("the Node is gone"),
        (Stage::InForce, None, Some(node)) if sees_all && context.left_on(node).is_empty() => {
            (Stage::Fulfilled, Event::Evacuated, format!("No instance has its data on node {name} any more."))
        }
        _ => return None,
    };
    Some(enter(&context.snapshot, directive, stage, event, message, now))
}

fn enter(
    snapshot: &Snapshot,
    directive: &Directive,
    stage: Stage,
    event: Event,
    mut message: String,
    now: Time,
) -> Effect {
    let names_someone = stage == Stage::InForce || directive.spec.undone_by.is_some();
    message.extend(snapshot.doubt_about_names(directive.created).filter(|_| names_someone));
    let mut changed = Box::new(directive.clone());
    changed.status.stage = stage;
    changed.status.quiet_until = directive.pause_order().map(|pause| pause.quiet_until);
    changed.record(event, message, now);
    Effect::StoreDirective(changed)
}
