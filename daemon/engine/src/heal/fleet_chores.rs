//! Looks after the cluster-scoped objects: Directives, and the RebuildRecords that no Incident speaks for.

use kbheal_model::{
    Custom, Key, Kind, Node, OpsRequest, Stored, Text,
    directive::{Action, Directive, Spec},
    incident::Incident,
    rebuild_record::{Outcome, RebuildRecord, Status},
    record::Event,
    snapshot::{Link, Snapshot},
    text::shortened,
    time::{Duration, Time, timestamp},
};

use super::{fence, ledger, stop};
use crate::{Context, Effect, Owner, Step, Warning, context::directive_about};

/// `kbheal approve` writes the Directive first, and the approval after it.
const APPROVAL_FOLLOWS_WITHIN: Duration = Duration::minutes(5);

/// Most deleted nodes have lost their last instance by then, and need no record.
const LOSS_IS_KEPT_AFTER: Duration = Duration::hours(1);

pub(super) fn steps(context: &Context, now: Time) -> Vec<Step> {
    let snapshot = &context.snapshot;
    let step = |key: &Key, effect, needs_live_view| Step { owner: Owner::Fleet(key.clone()), effect, needs_live_view };
    let pauses = snapshot.unrecorded_pauses().map(|node| Directive::about(Action::KeepPause, node, "kbheal", now));
    let is_unrecorded = |(name, _, since): &(&Text, &Text, Time)| {
        LOSS_IS_KEPT_AFTER.has_passed(*since, now)
            && snapshot.object(Kind::Node, &Key::global(*name)).is_none()
            && directive_about(snapshot, Action::KeepLoss, name).is_none()
    };
    let losses = context.outage.down().filter(is_unrecorded);
    let losses =
        losses.map(|(name, _, since)| Directive::about(Action::KeepLoss, snapshot.node_ref(name), "kbheal", since));
    let mut steps: Vec<Step> =
        pauses.chain(losses).map(|new| step(&new.key.clone(), Effect::StoreDirective(Box::new(new)), false)).collect();
    if let Some(evidence) = context.outage().filter(|_| !context.outage.is_told) {
        steps.push(step(&Key::default(), Effect::Warn(Warning::MassOutage, evidence), false));
    }
    for directive in snapshot.all::<Directive>() {
        steps.extend(tend(context, directive, now).map(|effect| step(&directive.key, effect, false)));
    }
    for record in snapshot.linked::<RebuildRecord>(Link::OpenRebuilds) {
        steps.extend(wind_up_if_orphaned(context, record, now).map(|effect| step(&record.key, effect, true)));
    }
    steps
}

pub(super) fn expired_records(context: &Context, now: Time) -> impl Iterator<Item = Step> {
    let is_expired = move |record: &&RebuildRecord| {
        context.looks_after(&record.spec.namespace)
            && record.status.ended_at.is_some_and(|ended| context.options.record_retention.has_passed(ended, now))
    };
    let expired = context.snapshot.unordered().filter(is_expired);
    expired.map(|record| Step {
        owner: Owner::Fleet(record.key.clone()),
        effect: delete(record),
        needs_live_view: false,
    })
}

pub(super) fn delete<Spec, Status>(object: &Custom<Spec, Status>) -> Effect
where
    Custom<Spec, Status>: Stored,
{
    Effect::DeleteRecord { kind: <Custom<Spec, Status>>::KIND, key: object.key.clone(), uid: object.uid.clone() }
}

fn tend(context: &Context, directive: &Directive, now: Time) -> Option<Effect> {
    let (snapshot, spec) = (&context.snapshot, &directive.spec);
    let is_spent = match spec.action {
        Action::Fence => return fence::step(context, directive, now),
        Action::Evacuate => return tend_evacuation(context, directive, now),
        Action::Pause => return tend_pause(directive, now),
        Action::WriteOff => return tend_write_off(snapshot, directive, now),
        Action::Override => spec.attempt.as_ref().is_none_or(|attempt| {
            let incident = snapshot.get::<Incident>(&attempt.namespace, &attempt.incident);
            let is_wanted =
                incident.is_some_and(|incident| incident.is_open() && incident.attempt_number() == attempt.number);
            context.looks_after(&attempt.namespace) && !is_wanted && APPROVAL_FOLLOWS_WITHIN.has_passed(spec.at, now)
        }),
        Action::KeepPause => spec.nodes.iter().all(|kept| match snapshot.get::<Node>("", &kept.name) {
            // A successor that is paused itself gets a Directive of its own.
            Some(node) => (node.uid == kept.uid) != node.paused,
            None => snapshot.has_no_trace_of(kept),
        }),
        Action::KeepLoss => {
            spec.nodes.iter().all(|lost| snapshot.has_no_trace_of(lost) || snapshot.nodes_named(lost).next().is_some())
        }
    };
    is_spent.then(|| delete(directive))
}

fn tend_write_off(snapshot: &Snapshot, directive: &Directive, now: Time) -> Option<Effect> {
    let (mut recorded, Spec { by, nodes, .. }, node) = (directive.clone(), &directive.spec, &directive.node().name);
    let is_moot = nodes.iter().all(|node| snapshot.has_no_trace_of(node));
    let end = directive.lapse(snapshot).or(is_moot.then(|| "nothing is left of the node".to_owned()));
    match directive.status.records.last().map(|record| record.event) {
        None => recorded.record(Event::WrittenOff, format!("{by} wrote off node {node}."), now),
        Some(Event::WriteOffEnded) => return Some(delete(directive)),
        Some(_) => {
            recorded.record(Event::WriteOffEnded, format!("The write-off of node {node} is over: {}.", end?), now)
        }
    }
    Some(Effect::StoreDirective(Box::new(recorded)))
}

/// It never ends by itself: whoever is still at work on a database would find it being rebuilt.
fn tend_pause(directive: &Directive, now: Time) -> Option<Effect> {
    let (mut recorded, Spec { at, undone_by, pause, .. }) = (directive.clone(), &directive.spec);
    let (quiet_until, last) = (pause.as_ref()?.quiet_until, directive.status.records.last());
    let told = directive
        .status
        .records
        .iter()
        .rfind(|record| record.event == Event::Paused)
        .map(|record| record.message.as_str());
    let paused = directive.describe_pause_until(quiet_until);
    match (last.map(|record| record.event), undone_by) {
        (Some(Event::Resumed), Some(_)) => return Some(delete(directive)),
        (last, _) if told != Some(&shortened(&paused, 2000)) || last == Some(Event::Resumed) => {
            recorded.record(Event::Paused, paused, now)
        }
        (_, Some(by)) => {
            recorded.record(Event::Resumed, format!("{by} has resumed {}.", directive.paused_subject()), now)
        }
        (Some(Event::Paused), None) if now >= quiet_until => recorded.record(
            Event::PauseOverdue,
            format!("The pause of {} has outlived its time. {}", timestamp(*at), directive.describe_pause()),
            now,
        ),
        _ => return None,
    }
    Some(Effect::StoreDirective(Box::new(recorded)))
}

/// It stands even when the node is empty, so that nothing is placed there, until it is cancelled or the Node is gone.
fn tend_evacuation(context: &Context, directive: &Directive, now: Time) -> Option<Effect> {
    let (mut recorded, Spec { by, undone_by, .. }, name) = (directive.clone(), &directive.spec, &directive.node().name);
    let node = context.snapshot.get::<Node>("", name).filter(|node| node.uid == directive.node().uid);
    let end = undone_by
        .as_ref()
        .map(|by| format!("{by} has cancelled it"))
        .or(node.is_none().then(|| "the Node is gone".to_owned()));
    let sees_all = context.namespaces.is_empty() && context.snapshot.stale().is_empty();
    let is_empty = || node.is_some_and(|node| sees_all && context.left_on(node).is_empty());
    match (directive.status.records.last().map(|record| record.event), end) {
        (None, _) => recorded.record(Event::EvacuationRequested, format!("{by} asked to empty node {name}."), now),
        (Some(Event::EvacuationEnded), _) => return Some(delete(directive)),
        (_, Some(end)) => {
            recorded.record(Event::EvacuationEnded, format!("The evacuation of node {name} is over: {end}."), now)
        }
        (Some(Event::EvacuationRequested), None) if is_empty() => {
            recorded.record(Event::Evacuated, format!("No instance has its data on node {name} any more."), now)
        }
        _ => return None,
    }
    Some(Effect::StoreDirective(Box::new(recorded)))
}

/// With its Incident deleted or rolled back, nothing would stop the request if the instance recovered.
fn wind_up_if_orphaned(context: &Context, record: &RebuildRecord, now: Time) -> Option<Effect> {
    let (snapshot, key) = (&context.snapshot, record.request());
    let is_followed = match snapshot.object(Kind::Incident, &record.incident()) {
        Some(object) => {
            Incident::from_object(object).is_none_or(|incident| incident.attempt_named(&key.name).is_some())
        }
        None => !context.looks_after(&key.namespace),
    };
    match snapshot.find::<OpsRequest>(&key).filter(|request| !request.is_finished()) {
        _ if is_followed => None,
        // To stop a swap would leave the instance with no volume.
        Some(_) if context.is_swapping(&key) && now < record.status.deadline => None,
        Some(request) => {
            // The operator's time to stop runs from when it is told to.
            let renewal =
                (!request.is_expired() && stop::TELL_WITHIN.has_passed(record.status.since, now)).then(|| {
                    let status = Status { since: now, ..record.status.clone() };
                    Effect::StoreRebuild(Box::new(RebuildRecord { status, ..record.clone() }))
                });
            let means = stop::means(context, &record.key, request, record.status.since, now);
            stop::most_promising(context, &record.key, renewal.into_iter().chain(means))
        }
        None => stop::discard_restore(context, &key, true).or_else(|| Some(ledger::end(record, Outcome::Unknown, now))),
    }
}
