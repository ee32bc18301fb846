//! Incidents grouped by their cause, for `kbheal status`, the status page and notifications.

use std::collections::BTreeMap;

use kbheal_model::{
    InstanceId, Key,
    hold::{Class, Hold, Reason},
    incident::{Incident, Motive, Phase, SharedCause, Stage},
    snapshot::Snapshot,
    text::natural,
    time::{Duration, Time},
};
use serde::Serialize;

use super::{Detail, estimate, plan};
use crate::Context;

/// In the order in which a group lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Healed,
    Proving,
    Restoring,
    Queued,
    Waiting,
    Observed,
    Paused,
    Declined,
    NeedsApproval,
    NeedsCheck,
    Held,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub cause: SharedCause,
    pub counts: BTreeMap<State, usize>,
    pub incidents: Vec<Member>,
    /// What to run next.
    pub command: Option<String>,
    /// What approves those that have another copy, if `command` is about a graver one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command_for_others: Option<String>,
    pub done_about: Option<Time>,
}

#[derive(Debug, Serialize)]
pub struct Member {
    pub namespace: String,
    pub incident: String,
    #[serde(skip)]
    pub instance: InstanceId,
    pub state: State,
    pub holds: Vec<Hold>,
}

impl State {
    pub fn of(incident: &Incident) -> Self {
        if incident.waits_for_a_check() {
            return Self::NeedsCheck;
        }
        match (incident.status.phase(), incident.active_attempt()) {
            (Phase::Healed, _) => Self::Healed,
            (_, Some(attempt)) if attempt.stage == Stage::Verifying => Self::Proving,
            (_, Some(_)) => Self::Restoring,
            (Phase::WouldRebuild, _) => Self::Observed,
            (Phase::Held, _) => Self::of_held(incident),
            _ => Self::Waiting,
        }
    }

    fn of_held(incident: &Incident) -> Self {
        let holds = &incident.status.holds;
        if incident.is_held_by(Reason::Declined) {
            Self::Declined
        } else if incident.is_held_by(Reason::Paused) {
            Self::Paused
        } else if holds.iter().any(|hold| hold.class == Class::Approval) {
            Self::NeedsApproval
        } else if holds.iter().all(Hold::passes_by_itself) {
            Self::Queued
        } else {
            Self::Held
        }
    }

    /// It gets on with no person's help.
    pub fn is_moving(self) -> bool {
        (Self::Proving..=Self::Waiting).contains(&self)
    }

    pub fn wording(self) -> &'static str {
        match self {
            Self::Healed => "healed",
            Self::Proving => "being proven",
            Self::Restoring => "restoring",
            Self::Queued => "queued",
            Self::Waiting => "waiting",
            Self::Observed => "only observed",
            Self::Paused => "paused",
            Self::Declined => "declined",
            Self::NeedsApproval => "awaiting approval",
            Self::NeedsCheck => "awaiting a check",
            Self::Held => "held",
        }
    }
}

impl Group {
    /// Those of one cause: the open ones, and those that were healed while any of them was in trouble.
    pub fn of(cause: SharedCause, incidents: &[&Incident], snapshot: &Snapshot) -> Self {
        let latest = incidents.iter().filter_map(|it| it.status.detected_at).max();
        let began =
            incidents.iter().filter(|it| it.is_unsettled()).filter_map(|it| it.status.detected_at).min().or(latest);
        let belongs =
            |it: &&&Incident| it.is_unsettled() || (it.status.phase() == Phase::Healed && it.status.closed_at >= began);
        let mut members = Vec::from_iter(incidents.iter().filter(belongs).map(|it| (State::of(it), *it)));
        members.sort_by_cached_key(|(state, it)| (*state, it.status.loss.is_some(), natural(&it.key.to_string())));
        let mut counts = BTreeMap::new();
        members.iter().for_each(|(state, _)| *counts.entry(*state).or_default() += 1);
        let member = |(state, it): &(State, &Incident)| Member {
            namespace: it.key.namespace.to_string(),
            incident: it.key.name.to_string(),
            instance: it.instance(),
            state: *state,
            holds: it.status.holds.clone(),
        };
        let command = members.iter().rev().find_map(|(state, it)| next_command(*state, it, &members, snapshot));
        let has_a_copy = |(state, it): &&(State, &Incident)| *state == State::NeedsApproval && it.status.loss.is_none();
        let for_others =
            members.iter().rfind(has_a_copy).and_then(|(state, it)| next_command(*state, it, &members, snapshot));
        let command_for_others = for_others.filter(|other| Some(other) != command.as_ref());
        let incidents = members.iter().map(member).collect();
        Self { incidents, cause, counts, command, command_for_others, done_about: None }
    }

    pub fn tally(&self) -> String {
        let counts = self.counts.iter().map(|(state, count)| format!("{count} {}", state.wording()));
        let end = self.done_about.map(|time| format!("done about {}", time.format("%H:%M UTC")));
        Vec::from_iter(counts.chain(end)).join(", ")
    }
}

fn next_command(
    state: State,
    incident: &Incident,
    members: &[(State, &Incident)],
    snapshot: &Snapshot,
) -> Option<String> {
    let (Key { namespace, .. }, node) = (&incident.key, &incident.status.node);
    let is_of_node = incident.cause().node().is_some();
    let resume = || {
        let ordered = snapshot.pause_of(&incident.key.sibling(&incident.spec.cluster), Some(node));
        let inherited = || Some(format!("kubectl delete directives.kbheal.io {}", snapshot.inherited_pause(node)?));
        ordered.map(|pause| format!("kbheal resume {}", pause.pause_flags())).or_else(inherited)
    };
    let describe = format!("kbheal explain {namespace}/{}", incident.spec.instance);
    let alike = Vec::from_iter(members.iter().filter(|(other, _)| *other == state));
    // A team may list Incidents only in its own namespace.
    let scope = alike.iter().all(|(_, it)| it.key.namespace == *namespace).then(|| format!(" -n {namespace}"));
    Some(match state {
        State::NeedsApproval if alike.len() > 1 && is_of_node && incident.status.loss.is_none() => {
            format!("kbheal approve --node {node}{}", scope.unwrap_or_default())
        }
        State::NeedsApproval | State::NeedsCheck | State::Declined => incident.approve_command(),
        State::Paused => resume().unwrap_or(describe),
        State::Held
            if incident.is_held_by(Reason::MassOutage)
                && is_of_node
                && incident.status.motive != Some(Motive::Move) =>
        {
            format!("kbheal write-off --node {node}")
        }
        State::Held => describe,
        State::Observed => format!("kbheal rebuild -n {namespace} {} --from Recommended", incident.spec.instance),
        State::Healed => return None,
        _ => "kbheal status --watch".to_owned(),
    })
}

/// The causes that have an open incident in a namespace that `is_shown`, those that need a person first.
pub fn groups(snapshot: &Snapshot, is_shown: impl Fn(&str) -> bool) -> Vec<Group> {
    let shown = || snapshot.unordered::<Incident>().filter(|it| is_shown(&it.key.namespace) && !it.is_blank());
    let open = shown().filter(|it| it.is_unsettled());
    let began = open.filter_map(|it| it.status.detected_at).min();
    let mut by_cause = BTreeMap::<SharedCause, Vec<&Incident>>::new();
    for incident in shown().filter(|it| it.is_unsettled() || (began.is_some() && it.status.closed_at >= began)) {
        by_cause.entry(incident.cause()).or_default().push(incident);
    }
    let mut groups =
        Vec::from_iter(by_cause.into_iter().map(|(cause, incidents)| Group::of(cause, &incidents, snapshot)));
    groups.retain(|group| group.counts.keys().any(|state| *state != State::Healed));
    groups.sort_by_cached_key(|group| {
        (group.counts.keys().all(|state| *state < State::NeedsApproval), natural(&group.cause.to_string()))
    });
    groups
}

/// By cause, the minute in which the last rebuild that waits only for its turn would end.
pub fn done_about(context: &Context, now: Time) -> BTreeMap<String, Time> {
    let decisions =
        context.open_incidents().next().map(|_| plan(context, Detail::Verdict, now).decisions).unwrap_or_default();
    let coming =
        decisions.iter().enumerate().filter(|(_, it)| it.turn.is_some() && it.mode != kbheal_model::Mode::Observe);
    let mut last_turns =
        BTreeMap::from_iter(coming.filter_map(|(turn, it)| Some((context.open_incident(&it.instance)?.cause(), turn))));
    // Nobody knows when one ends that is queued behind something else, such as a window.
    let untimed = decisions.iter().filter(|it| it.turn.is_none()).filter_map(|it| context.open_incident(&it.instance));
    untimed.filter(|it| State::of(it) == State::Queued).for_each(|it| _ = last_turns.remove(&it.cause()));
    let end = |(cause, turn): (SharedCause, usize)| {
        let seconds = estimate(context, decisions[..=turn].iter())?
            .last_back_in_seconds
            .min(Duration::days(30).as_seconds().into());
        Some((cause.to_string(), Time::from_timestamp((now.timestamp() + seconds as i64) / 60 * 60 + 60, 0)?))
    };
    last_turns.into_iter().filter_map(end).collect()
}
