//! An incident being brought up to date. If it changes, it is stored and any other effect waits for the next pass.

use kbheal_model::{
    hold::{self, Hold},
    incident::{Attempt, Incident, Phase, Stage},
    record::{Event, Record},
    replica_group::ReplicaGroup,
    text::shortened,
    time::{Duration, Time},
};

use crate::{
    Context,
    context::{Finding, Match},
    decide::{Case, Cause, FleetState, Subject, guards},
};

const HOLD_ALERT_AFTER: Duration = Duration::minutes(30);

pub(super) struct IncidentReconciler<'a> {
    pub context: &'a Context,
    pub fleet: &'a FleetState,
    /// `None` once the instance or its cluster is gone.
    pub subject: Option<Subject<'a>>,
    pub finding: Option<&'a Finding>,
    /// Why the API server refused a write that the attempt needs.
    pub refusal: Option<&'a String>,
    pub incident: Incident,
    pub now: Time,
}

impl<'a> IncidentReconciler<'a> {
    pub fn new(
        context: &'a Context,
        fleet: &'a FleetState,
        group: Option<&'a ReplicaGroup<'a>>,
        incident: Incident,
        now: Time,
    ) -> Self {
        let group = group.filter(|group| group.cluster.uid == incident.spec.cluster_uid);
        let subject = group.and_then(|group| Subject::named(group, &incident.spec.instance));
        let finding = subject.and_then(|_| context.findings.get(&incident.instance()));
        Self { context, fleet, subject, finding, refusal: None, incident, now }
    }

    pub fn case<'c>(&'c self, subject: Subject<'c>, cause: &'c Cause, attempt: Option<&'c Attempt>) -> Case<'c> {
        Case { attempt, ..Case::new(self.context, self.fleet, subject, cause, &self.incident, self.now) }
    }

    /// The policies that match the instance, in deciding order.
    pub fn matches(&self, subject: Subject) -> Vec<Match<'a>> {
        self.finding.map(|finding| finding.matches(subject.instance.pod, self.now)).unwrap_or_default()
    }

    pub fn record(&mut self, event: Event, message: impl AsRef<str>, complete: impl FnOnce(&mut Record)) {
        let mut record = Record::new(self.now, event, message);
        record.revision.clone_from(&self.context.policies.revision);
        if matches!(event, Event::Detected | Event::WouldRebuild | Event::BackupRequested | Event::RebuildRequested) {
            record.facts = self.finding.map(|finding| Box::new(finding.facts.for_the_record()));
            let status = &self.incident.status;
            let policy = self.context.policies.named(&status.policy).filter(|it| it.spec.hash == status.policy_hash);
            record.policy_document = policy.map(|policy| policy.document().to_owned());
        }
        complete(&mut record);
        self.incident.record(record);
    }

    pub fn notice_refusal(&mut self) {
        if let Some(refusal) = self.incident.spec.refusal.clone().filter(|_| self.incident.is_open())
            && self.incident.status.refusal_seen.replace(refusal.at) != Some(refusal.at)
        {
            self.record(Event::Declined, refusal.to_string(), |_| {});
        }
    }

    pub fn record_attempt(&mut self, event: Event, attempt: &Attempt, message: impl AsRef<str>) {
        self.record(event, message, |record| {
            record.ops_request = Some(attempt.ops_request.to_string());
            record.backup = attempt.backup.clone().map(String::from);
        });
    }

    pub fn replace_attempt(&mut self, attempt: Attempt) {
        if !attempt.is_active() && matches!(self.incident.status.phase, Phase::Rebuilding | Phase::Held) {
            self.enter(Phase::Waiting);
        }
        self.incident.status.attempts.pop();
        self.incident.status.attempts.push(attempt);
    }

    pub fn fail(&mut self, attempt: &mut Attempt, why: String) {
        self.interrupt(attempt, Stage::Ended, Event::RebuildFailed, why);
    }

    pub fn interrupt(&mut self, attempt: &mut Attempt, stage: Stage, event: Event, why: String) {
        self.record_attempt(event, attempt, &why);
        attempt.enter(stage, self.now);
        attempt.message = shortened(&why, 500);
    }

    /// Moves to a phase in which nothing holds the incident.
    pub fn enter(&mut self, phase: Phase) {
        let status = &mut self.incident.status;
        (status.phase, status.alert_at) = (phase, None);
        status.holds.clear();
    }

    pub fn hold(&mut self, phase: Phase, holds: Vec<Hold>) {
        let is_due = self.incident.status.alert_at.is_some_and(|due| due <= self.now);
        let is_in_queue = |hold| self.fleet.is_a_moving_queue(hold, &self.context.snapshot, &self.incident);
        let pause = self
            .subject
            .and_then(|Subject { group, instance }| guards::ordered_pause(&self.context.snapshot, group, instance));
        // A pause has an alert of its own, for when it has outlived its time.
        let is_meant = phase == Phase::Held && (pause.is_some() || self.incident.spec.refusal.is_some());
        let is_late = is_due || self.incident.status.alert_at.is_none();
        if (is_late && is_meant) || (is_due && holds.iter().all(is_in_queue)) {
            self.incident.status.alert_at = Some(HOLD_ALERT_AFTER.after(self.now));
        }
        let status = &mut self.incident.status;
        let reasons = |holds: &[Hold]| holds.iter().map(|hold| hold.reason).collect::<Vec<_>>();
        let is_news = status.phase != phase || reasons(&status.holds) != reasons(&holds);
        if status.phase != phase {
            (status.phase, status.alert_at) = (phase, Some(HOLD_ALERT_AFTER.after(self.now)));
        }
        let is_overdue = status.alert_at.take_if(|due| *due <= self.now).is_some();
        if is_news {
            self.record(Event::Held, hold::summary(&holds), |record| record.holds.clone_from(&holds));
        }
        if is_overdue {
            let message = format!("Held for {HOLD_ALERT_AFTER}. {}", hold::summary(&holds));
            self.record(Event::HeldTooLong, message, |record| record.holds.clone_from(&holds));
        }
        self.incident.status.holds = holds;
    }

    pub fn close(&mut self, phase: Phase) {
        self.enter(phase);
        self.incident.status.closed_at = Some(self.now);
        self.incident.status.timers.clear();
    }

    pub fn close_without_healing(&mut self, why: &str) {
        let is_healthy = self.subject.is_some_and(|subject| subject.instance.is_healthy());
        let (phase, event) = match is_healthy && self.incident.last_swap().is_none() {
            true => (Phase::Recovered, Event::Recovered),
            false => (Phase::Closed, Event::Closed),
        };
        self.record(event, why, |_| {});
        self.close(phase);
    }
}
