//! Records what people order with Directives, and deletes each one when it is spent. A fence's is for `fencing/`.

mod orders;

use kbheal_model::{
    Key, Kind, Node, Text,
    directive::{Action, AttemptRef, Directive, NodeRef, Order},
    incident::Incident,
    snapshot::Snapshot,
    team_pause::TeamPause,
    time::{Duration, Time},
};

use crate::{Context, Effect, Owner, Step, context::directive_about, controller::Controller, pacing::Pacing};

/// `kbheal approve` and `kbheal rebuild` write the Directive first, and the Incident after it.
const APPROVAL_FOLLOWS_WITHIN: Duration = Duration::minutes(5);
/// Most deleted nodes have lost their last instance by then, and need no record.
const LOSS_IS_KEPT_AFTER: Duration = Duration::hours(1);

#[derive(Debug)]
pub(crate) struct Directives;

impl Controller for Directives {
    fn plan(&mut self, context: &mut Context, _: &Pacing, now: Time) -> Vec<Step> {
        let new = notes_on_nodes(context, now).map(|note| (note.key.clone(), Effect::StoreDirective(Box::new(note))));
        let stored = context.snapshot.all::<Directive>();
        let stored =
            stored.filter_map(|directive| Some((directive.key.clone(), next_effect(context, directive, now)?)));
        let of_teams = context.snapshot.all::<TeamPause>();
        let of_teams = of_teams.filter_map(|pause| Some((pause.key.clone(), follow_team_pause(context, pause, now)?)));
        new.chain(stored).chain(of_teams).map(|(key, effect)| Step::new(Owner::Fleet(key), effect)).collect()
    }

    fn next_look(&self, context: &Context, now: Time) -> Option<Time> {
        context.snapshot.pauses().filter_map(|it| Some(it.pause()?.quiet_until)).filter(|end| *end > now).min()
    }
}

/// What has to be remembered of a Node beyond its deletion, and is not stored yet.
fn notes_on_nodes(context: &Context, now: Time) -> impl Iterator<Item = Directive> {
    let snapshot = &context.snapshot;
    let pauses = snapshot.unrecorded_pauses().map(move |node| Directive::about(Order::KeepPause, node, "kbheal", now));
    let is_unrecorded = move |(name, _, since): &(&Text, &Text, Time)| {
        LOSS_IS_KEPT_AFTER.has_passed(*since, now)
            && snapshot.object(Kind::Node, &Key::global(*name)).is_none()
            && directive_about(snapshot, Action::KeepLoss, name).is_none()
    };
    let losses = context.outage.down().filter(is_unrecorded);
    pauses.chain(
        losses.map(|(name, _, since)| Directive::about(Order::KeepLoss, snapshot.node_ref(name), "kbheal", since)),
    )
}

fn follow_team_pause(context: &Context, pause: &TeamPause, now: Time) -> Option<Effect> {
    Some(match next_effect(context, &pause.as_directive(), now)? {
        Effect::StoreDirective(next) => {
            Effect::StoreTeamPause(Box::new(TeamPause { status: next.status, ..pause.clone() }))
        }
        _ => Effect::delete(pause),
    })
}

fn next_effect(context: &Context, directive: &Directive, now: Time) -> Option<Effect> {
    let (snapshot, spec) = (&context.snapshot, &directive.spec);
    let is_spent = match &spec.order {
        Order::Fence { .. } => return None,
        Order::Evacuate => return orders::follow_evacuation(context, directive, now),
        Order::Pause { pause } => return orders::follow_pause(snapshot, directive, pause, now),
        Order::WriteOff => return orders::follow_write_off(snapshot, directive, now),
        Order::Override { attempt } => is_over(context, attempt) && APPROVAL_FOLLOWS_WITHIN.has_passed(spec.at, now),
        Order::KeepPause => spec.nodes.iter().all(|node| is_pause_over(snapshot, node)),
        Order::KeepLoss => {
            spec.nodes.iter().all(|lost| snapshot.has_no_trace_of(lost) || snapshot.nodes_named(lost).next().is_some())
        }
    };
    is_spent.then(|| Effect::delete(directive))
}

fn is_over(context: &Context, attempt: &AttemptRef) -> bool {
    let incident = context.snapshot.get::<Incident>(&attempt.namespace, &attempt.incident);
    context.looks_after(&attempt.namespace)
        && !incident
            .is_some_and(|incident| incident.is_open() && [0, incident.attempt_number()].contains(&attempt.number))
}

fn is_pause_over(snapshot: &Snapshot, paused: &NodeRef) -> bool {
    match snapshot.get::<Node>("", &paused.name) {
        // A successor that is paused itself gets a Directive of its own.
        Some(node) => (node.uid == paused.uid) != node.paused,
        None => snapshot.has_no_trace_of(paused),
    }
}
