//! Which records are worth telling someone about.

use kbheal_engine::{
    Context, Owner, Warning,
    report::{self, Card, Database, Group, State},
};
use kbheal_model::{
    Key,
    audit_trail::{About, AuditTrail},
    hold::{Hold, Reason},
    incident::{Incident, Phase},
    record::{Event, Record},
    snapshot::Snapshot,
    text::printable,
    time::Time,
};
use serde::Serialize;

use crate::{output::count, wording};

const MOST_DATABASES_IN_TEXT: usize = 3;

#[derive(Clone, Copy, PartialEq, Serialize)]
enum Occasion {
    RebuildStarted,
    RebuildEnded,
    ApprovalNeeded,
    HeldTooLong,
    Stuck,
    NoPolicyMatches,
    MassOutage,
    FenceStarted,
    PauseOverdue,
    RowsAtStake,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification<'a> {
    r#type: Occasion,
    time: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Event>,
    #[serde(flatten)]
    about: About,
    /// With `id`, it lets a receiver drop a repeat.
    seq: Option<u32>,
    message: &'a str,
    policy: Option<&'a str>,
    revision: Option<&'a str>,
    holds: &'a [Hold],
    backup: Option<&'a str>,
    ops_request: Option<&'a str>,
    /// What to run, if the incident waits for a person.
    command: Option<String>,
    /// Where it speaks for several incidents: their cause, and where each stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<Group>,
    /// Those of its databases that are down or have lost a copy, the worst first.
    databases: Vec<Database>,
    /// What is at stake, if an approval is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    card: Option<Card>,
}

impl<'a> Notification<'a> {
    pub fn of(incident: &Incident, record: &'a Record) -> Option<Self> {
        let awaits_a_person = |record: &Record| {
            let is_unverified = incident.status.phase() == Phase::Unverified && !record.holds.is_empty();
            is_unverified
                || matches!(record.event, Event::ProofNotTaken | Event::ApprovalVoided)
                || record
                    .holds
                    .iter()
                    .any(|hold| matches!(hold.reason, Reason::AwaitingApproval | Reason::NotDelegated))
        };
        let has = |record: &Record, reason| record.holds.iter().any(|hold| hold.reason == reason);
        let has_failed_proof = |record: &Record| has(record, Reason::ProofFailed);
        let before = incident.status.records.iter().rfind(|earlier| earlier.seq < record.seq);
        let r#type = match record.event {
            Event::RebuildRequested => Occasion::RebuildStarted,
            Event::Healed | Event::RebuildFailed | Event::RebuildAborted | Event::AbortFailed => Occasion::RebuildEnded,
            // Other holds come and go meanwhile, and each change is a record.
            Event::Held if awaits_a_person(record) && !before.is_some_and(awaits_a_person) => Occasion::ApprovalNeeded,
            // A stale replica may come to this phase from a wait for an approval, which asked something else.
            Event::Held if has_failed_proof(record) && !before.is_some_and(has_failed_proof) => {
                Occasion::ApprovalNeeded
            }
            // A team has approved, and it takes someone else.
            Event::Held
                if has(record, Reason::NotDelegated) && !before.is_some_and(|it| has(it, Reason::NotDelegated)) =>
            {
                Occasion::ApprovalNeeded
            }
            Event::ProofNotTaken | Event::ApprovalVoided => Occasion::ApprovalNeeded,
            Event::HeldTooLong => Occasion::HeldTooLong,
            _ => return None,
        };
        Some(Self {
            r#type,
            time: record.time,
            event: Some(record.event),
            about: AuditTrail::from(incident).about,
            seq: record.seq,
            message: &record.message,
            policy: record.policy.as_deref(),
            revision: record.revision.as_deref(),
            holds: &record.holds,
            backup: record.backup.as_deref(),
            ops_request: record.ops_request.as_deref(),
            command: awaits_a_person(record).then(|| incident.approve_command()),
            group: None,
            databases: Vec::new(),
            card: None,
        })
    }

    /// `None` if another incident of the same cause has told it, or will. What has gone wrong is told of each.
    pub fn for_its_cause(self, incident: &Incident, snapshot: &Snapshot) -> Option<Self> {
        let cause = incident.cause();
        let is_near =
            |it: &&Incident| it.status.node == incident.status.node || it.spec.cluster == incident.spec.cluster;
        let alike = Vec::from_iter(snapshot.unordered::<Incident>().filter(is_near).filter(|it| it.cause() == cause));
        let group = Group::of(cause, &alike, snapshot);
        let is_member = |it: &&&Incident| {
            it.key != incident.key
                && group.incidents.iter().any(|member| it.key == Key::new(&member.namespace, &member.incident))
        };
        let mut others = alike.iter().filter(is_member);
        // Data that has no other copy is a decision of its own.
        let asks = |it: &Incident| {
            it.is_held_by(Reason::AwaitingApproval) && !it.waits_for_a_check() && it.status.loss.is_none()
        };
        let is_told = match (self.r#type, self.event) {
            _ if group.incidents.len() < 2 => return Some(self),
            (Occasion::RebuildStarted, _) if incident.attempt_number() == 1 => {
                others.any(|it| it.status.records.iter().any(|it| it.event == Event::RebuildRequested))
            }
            (_, Some(Event::Healed)) => others.any(|it| State::of(it).is_moving()),
            (Occasion::ApprovalNeeded, Some(Event::Held)) if asks(incident) => others.any(|it| asks(it)),
            (Occasion::HeldTooLong, _) => others.any(|it| {
                it.status.alert_at.is_none()
                    && it.status.holds.iter().map(|it| it.reason).eq(self.holds.iter().map(|it| it.reason))
            }),
            _ => return Some(self),
        };
        (!is_told).then_some(Self { group: Some(group), ..self })
    }

    pub fn about_incident(self, incident: &Incident, context: &Context) -> Self {
        let others = self.group.iter().flat_map(|group| &group.incidents).map(|member| member.instance.set());
        let databases = report::databases_among(context, others.chain([incident.instance().set()]), self.time);
        let asks = self.command.is_some() && !incident.waits_for_a_check();
        let card = asks.then(|| report::card(context, &incident.instance(), self.time)).flatten();
        Self { databases, card, ..self }
    }

    pub fn about_database(self, context: &Context, set: Key) -> Self {
        Self { databases: report::databases_among(context, [set].into_iter(), self.time), ..self }
    }

    /// It has no record, since kbheal may be unable to write one, or has no Incident to write it into.
    pub fn of_warning(warning: Warning, owner: &Owner, message: &'a str, time: Time) -> Self {
        let (key, cluster) = (owner.key(), owner.cluster().unwrap_or_default());
        let about = About {
            namespace: key.namespace.into(),
            cluster: cluster.name.into(),
            instance: Some(key.name.into()),
            ..About::default()
        };
        Self::plain(
            if warning == Warning::Stuck { Occasion::Stuck } else { Occasion::NoPolicyMatches },
            about,
            message,
            time,
        )
    }

    pub fn outage(evidence: &'a str, time: Time) -> Self {
        Self::plain(Occasion::MassOutage, About::default(), evidence, time)
    }

    /// For the records of Directives and of accounts. A fence that fails is told by the Incidents that then need an approval.
    pub fn of_trail(trail: &AuditTrail, record: &'a Record) -> Option<Self> {
        let plain = Self::plain(Occasion::FenceStarted, trail.about.clone(), &record.message, record.time);
        let (event, seq, policy) = (Some(record.event), record.seq, record.policy.as_deref());
        let r#type = match record.event {
            Event::FenceRequested => Occasion::FenceStarted,
            Event::PauseOverdue => Occasion::PauseOverdue,
            Event::StalePrimary
            | Event::VolumeKept
            | Event::VolumeBack
            | Event::ArchivePinned
            | Event::RestoreTestFailed => Occasion::RowsAtStake,
            _ => return None,
        };
        Some(Self { r#type, event, seq, policy, ..plain })
    }

    fn plain(r#type: Occasion, about: About, message: &'a str, time: Time) -> Self {
        let (event, seq, policy, revision, holds, backup, ops_request, command) = Default::default();
        Self {
            r#type,
            time,
            event,
            about,
            seq,
            message,
            policy,
            revision,
            holds,
            backup,
            ops_request,
            command,
            group: None,
            databases: Vec::new(),
            card: None,
        }
    }

    pub fn text(&self) -> String {
        let what = match (self.r#type, self.event) {
            (Occasion::RebuildStarted, _) => "is being rebuilt",
            (Occasion::Stuck, _) => "is stuck",
            (Occasion::NoPolicyMatches, _) => "is unhealthy, and no policy matches it",
            (Occasion::MassOutage, _) => "is held by an outage",
            (Occasion::FenceStarted, _) => "is being fenced",
            (Occasion::PauseOverdue, _) => "is still paused",
            (Occasion::RowsAtStake, Some(Event::StalePrimary)) => "has a stale primary",
            (Occasion::RowsAtStake, Some(Event::ArchivePinned)) => "has lost its last copy",
            (Occasion::RowsAtStake, Some(Event::RestoreTestFailed)) => "has a backup that does not restore",
            (Occasion::RowsAtStake, _) => "has an old volume that may hold newer rows",
            (_, Some(Event::AbortFailed)) => "is being rebuilt although it should not be: the abort came too late",
            (_, Some(Event::ProofNotTaken)) => "is unproven, and its data needs a check",
            _ if self.holds.iter().any(|hold| hold.reason == Reason::ProofFailed) => "is stale, and needs a person",
            (Occasion::ApprovalNeeded, _) => "needs approval",
            (Occasion::HeldTooLong, _) => "has been held too long",
            (Occasion::RebuildEnded, Some(Event::Healed)) => "is healed",
            (Occasion::RebuildEnded, Some(Event::RebuildAborted)) => "was not rebuilt: the attempt was aborted",
            (Occasion::RebuildEnded, _) => "was not healed: the attempt failed",
        };
        let subject = match (&self.about.instance, &self.about.node) {
            (Some(instance), _) => format!("{}/{instance}", self.about.namespace),
            (None, Some(node)) if !node.is_empty() => format!("node {node}"),
            _ if !self.about.cluster.is_empty() => format!("cluster {}/{}", self.about.namespace, self.about.cluster),
            _ => "all healing".to_owned(),
        };
        let policy = self.policy.map(|policy| format!(" (policy {policy})")).unwrap_or_default();
        let title = format!("kbheal: {subject} {what}{policy}");
        let tally = self.group.as_ref().map(|group| format!("kbheal: {}: {}", group.cause, group.tally()));
        let is_for_all =
            self.r#type == Occasion::ApprovalNeeded && self.card.as_ref().is_some_and(|card| card.loss.is_none());
        let node = self.group.as_ref().filter(|_| is_for_all).and_then(|group| group.cause.node());
        let for_all = node.map(|node| format!("For all that have another copy: kbheal approve --node {node}"));
        let worst = self.databases.iter().take(MOST_DATABASES_IN_TEXT).map(|it| format!("kbheal: {}", it.headline()));
        let others = self.databases.len().checked_sub(MOST_DATABASES_IN_TEXT).filter(|others| *others > 0);
        let others =
            others.map(|others| format!("And {} down or short of a copy.", count(others, "more is", "more are")));
        // The message of a hold is its holds.
        let message = (self.card.is_none() || self.holds.is_empty()).then(|| self.message.to_owned());
        let stakes = self.card.iter().flat_map(|card| wording::card_and_holds(Some(card), self.holds));
        let lines = worst.chain(others).chain(tally).chain([title]).chain(message).chain(stakes);
        Vec::from_iter(lines.chain(self.command.clone()).chain(for_all).map(|line| printable(&line))).join("\n")
    }
}
