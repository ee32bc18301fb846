//! The daemon's state at one moment, copied out so that a slow reader never holds up the loop.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use chrono::Utc;
use kbheal_engine::{
    Context, report,
    report::{Card, Counts, Database, Group, State},
};
use kbheal_model::{
    Component, InstanceId, Key, Kind, KubeBlocks, Node, Text,
    hold::Hold,
    incident::{Attempt, Incident, Phase, ProofResult, Stage},
    record::{Event, Record},
    run::{PostProvisionRun, RunPhase},
    time::{Time, timestamp},
};
use kbheal_policy::PolicySet;

use super::drill_cache::DrillCache;
use crate::run::journal::Journal;

const HISTORY: usize = 30;
/// Each takes a decision, and the page is made twice a second.
const MOST_CARDS: usize = 20;
const TIMELINE: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Starting,
    Leader,
    Standby,
    DryRun,
}

#[cfg_attr(test, derive(Default))]
pub struct Overview {
    pub at: Time,
    pub role: Role,
    pub observes_only: bool,
    pub kubeblocks: KubeBlocks,
    pub counts: Counts,
    pub policies: PolicySet,
    pub rejection: Option<String>,
    pub rejected_revision: Option<String>,
    pub databases: Vec<Database>,
    pub files_hash: String,
    pub missing_alerts: Option<String>,
    pub causes: Vec<Group>,
    /// Each in words.
    pub pauses: Vec<String>,
    pub overdue_pauses: usize,
    pub copies: report::CopyCounts,
    /// Deleted nodes that still hold volumes, each with its zone.
    pub lost_nodes: Vec<(Text, Text)>,
    pub audit_error: Option<String>,
    pub stale: Vec<Kind>,
    /// What keeps kbheal from its work, and the objects that it cannot decode.
    pub stuck: Vec<String>,
    pub unreadable: usize,
    pub outage: Option<String>,
    /// Of every Incident, and of every PostProvisionRun.
    pub phases: Vec<Phase>,
    pub run_phases: Vec<RunPhase>,
    /// Of every Healed incident.
    pub proofs: Vec<ProofResult>,
    /// The most pressing first, with those that are Healed but await their proof.
    pub open: Vec<OpenIncident>,
    /// Newest first.
    pub history: Vec<(Key, Moment)>,
    pub drill_cache: Arc<DrillCache>,
}

pub struct OpenIncident {
    pub name: String,
    pub instance: InstanceId,
    pub phase: Phase,
    pub policy: String,
    pub node: String,
    pub since: Option<Time>,
    pub holds: Vec<Hold>,
    pub card: Option<Card>,
    awaits_approval: bool,
    loses_data: bool,
    pub command: String,
    pub is_overdue: bool,
    /// Of its latest attempt, in words.
    pub stage: Option<String>,
    pub proof: Option<String>,
    /// Beside its holds.
    pub waits_for: Option<String>,
    pub timeline: Vec<Moment>,
}

pub struct Moment {
    pub time: Time,
    pub event: Event,
    pub message: String,
}

impl Overview {
    pub(super) fn gather(
        context: &Context,
        journal: &Journal,
        role: Role,
        drill_cache: Arc<DrillCache>,
        done_about: &BTreeMap<String, Time>,
    ) -> Self {
        let (snapshot, at) = (&context.snapshot, Utc::now());
        let mut open: Vec<OpenIncident> = context
            .open_incidents()
            .chain(context.incidents_awaiting_proof())
            .map(|one| OpenIncident::new(context, one))
            .collect();
        open.sort_by_key(|one| {
            (
                one.phase != Phase::Unverified,
                !one.awaits_approval,
                !one.loses_data,
                one.phase != Phase::Rebuilding,
                !one.is_overdue,
                one.since,
            )
        });
        for one in open.iter_mut().filter(|one| one.awaits_approval).take(MOST_CARDS) {
            one.card = report::card(context, &one.instance, at);
        }
        let incidents = snapshot.unordered::<Incident>().map(|one| (&one.key, &one.status.records[..]));
        let runs = snapshot.unordered::<PostProvisionRun>().map(|one| (&one.key, &one.status.records[..]));
        let mut causes = report::groups(snapshot, |_| true);
        for group in causes.iter_mut().filter(|group| group.counts.keys().any(|state| state.is_moving())) {
            group.done_about = done_about.get(&group.cause.to_string()).copied();
        }
        let pauses = Vec::from_iter(snapshot.pauses());
        let lost_nodes = context.nodes_down().filter(|(name, _)| snapshot.get::<Node>("", name).is_none());
        Self {
            databases: report::databases(context, at),
            causes,
            copies: report::copy_counts(context),
            pauses: pauses.iter().map(|it| it.describe_pause()).collect(),
            overdue_pauses: pauses.iter().filter_map(|it| it.pause()).filter(|order| order.quiet_until <= at).count(),
            lost_nodes: lost_nodes.map(|(name, zone)| (name.clone(), zone.clone())).collect(),
            rejected_revision: journal.rejected_revision.clone(),
            files_hash: journal.files_hash.clone(),
            missing_alerts: context.missing_alerts().map(str::to_owned),
            at,
            role,
            observes_only: context.is_observing_only(),
            kubeblocks: snapshot.release().line,
            counts: report::counts(context, at),
            policies: context.policies().clone(),
            rejection: journal.rejection().map(str::to_owned),
            audit_error: journal.file_error().map(str::to_owned),
            stuck: context
                .stuck(at)
                .filter(|_| role != Role::Standby)
                .map(|obstacle| obstacle.message.clone())
                .collect(),
            unreadable: snapshot.unreadable().count(),
            outage: context.outage(),
            stale: snapshot.stale().keys().copied().collect(),
            phases: snapshot.unordered::<Incident>().map(|one| one.status.phase()).collect(),
            proofs: snapshot.unordered::<Incident>().filter_map(Incident::proof_result).collect(),
            run_phases: snapshot.unordered::<PostProvisionRun>().map(|one| one.status.phase).collect(),
            open,
            history: latest_records(incidents.chain(runs).collect()),
            drill_cache,
        }
    }
}

fn latest_records(mut ledgers: Vec<(&Key, &[Record])>) -> Vec<(Key, Moment)> {
    if ledgers.len() > HISTORY {
        ledgers.select_nth_unstable_by_key(HISTORY, |(_, records)| Reverse(records.last().map(|record| record.time)));
        ledgers.truncate(HISTORY);
    }
    let mut records: Vec<_> =
        ledgers.iter().flat_map(|(key, records)| records.iter().map(move |one| (*key, one))).collect();
    records.sort_by_key(|(key, record)| Reverse((record.time, *key, record.seq)));
    records.into_iter().take(HISTORY).map(|(key, record)| (key.clone(), Moment::of(record))).collect()
}

impl Moment {
    fn of(record: &Record) -> Self {
        // The holds' own messages are long, and shown where they still apply.
        let reasons: Vec<String> = record.holds.iter().map(|hold| hold.reason.to_string()).collect();
        let message = if reasons.is_empty() { record.message.clone() } else { reasons.join(", ") };
        Self { time: record.time, event: record.event, message }
    }
}

impl OpenIncident {
    fn new(context: &Context, incident: &Incident) -> Self {
        let status = &incident.status;
        Self {
            name: incident.key.name.to_string(),
            instance: incident.instance(),
            phase: status.phase(),
            policy: status.policy.clone(),
            node: status.node.to_string(),
            since: status.detected_at,
            holds: status.holds.clone(),
            card: None,
            awaits_approval: State::of(incident) == State::NeedsApproval,
            loses_data: status.loss.is_some(),
            command: incident.approve_command(),
            is_overdue: !status.holds.is_empty() && status.alert_at.is_none(),
            waits_for: waits_for(context, incident),
            stage: status.attempts.last().map(|attempt| stage(incident, attempt)),
            proof: proof(context, incident),
            timeline: status.records[status.records.len().saturating_sub(TIMELINE)..].iter().map(Moment::of).collect(),
        }
    }
}

fn waits_for(context: &Context, incident: &Incident) -> Option<String> {
    if let Some(attempt) = incident.active_attempt() {
        let (request, deadline) = (&attempt.ops_request, timestamp(attempt.deadline));
        return Some(match attempt.stage {
            Stage::BackingUp => format!("Backup {request} to complete, by {deadline}."),
            Stage::Recorded => "The last live check before the request is sent.".to_owned(),
            Stage::Stopping => format!("OpsRequest {request} to stop."),
            Stage::Verifying => proving(attempt),
            _ => format!("OpsRequest {request} to succeed, by {deadline}."),
        });
    }
    match incident.status.phase() {
        Phase::WouldRebuild => Some("Nothing: its policy only observes.".to_owned()),
        Phase::Healed => Some(format!("Its proof, or an approval. {}", incident.status.proof.as_ref()?.message)),
        Phase::Waiting if incident.last_swap().is_some() => incident.last_swap().map(proving),
        Phase::Waiting => Some(match context.timer_end(incident) {
            Some(end) => format!("The policy's for to pass, at {}.", timestamp(end)),
            None => "The instance to recover, or a policy to match it.".to_owned(),
        }),
        _ => None,
    }
}

fn stage(incident: &Incident, attempt: &Attempt) -> String {
    let stage = match attempt.stage {
        Stage::BackingUp => "taking a backup",
        Stage::Recorded => "about to be sent",
        Stage::Requested if attempt.swapped => "starting on its new volumes",
        Stage::Requested => "restoring",
        Stage::Stopping => "being stopped",
        Stage::Verifying => "being proven",
        Stage::Withdrawn => "withdrawn",
        Stage::Ended if incident.status.phase() == Phase::Healed => "done",
        Stage::Ended => "over",
    };
    let source = attempt.backup.as_ref().map_or("from its peers".to_owned(), |name| format!("from backup {name}"));
    let target = attempt.target_node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
    format!("Attempt {}, {source}{target}: {stage}.", attempt.number)
}

/// What the proof has said, or else what it will be.
fn proof(context: &Context, incident: &Incident) -> Option<String> {
    let said = incident.status.attempts.last()?.proof.objection.clone();
    let declared = || {
        let component: &Component = context.snapshot.find(&incident.instance().set())?;
        Some(format!(
            "To come: {}.",
            context.policies().recipe_for(&component.definition)?.spec.proof.as_ref()?.probe()?
        ))
    };
    let known = incident.status.proof.as_ref().map(|proof| proof.message.clone()).or(said).or_else(declared);
    Some(known.unwrap_or("None is declared for this engine.".to_owned()))
}

fn proving(attempt: &Attempt) -> String {
    let objection = attempt.proof.objection.as_ref().map(|objection| format!(" {objection}")).unwrap_or_default();
    format!("The instance to stay Ready on its new volumes, and to pass its proof.{objection}")
}
