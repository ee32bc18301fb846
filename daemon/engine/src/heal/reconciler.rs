//! An incident being brought up to date. If it changes, it is stored and any other effect waits for the next pass.

use kbheal_model::{
    hold::{self, Class, Hold},
    incident::{Attempt, Incident, Phase, Stage, State},
    record::{Event, Record},
    replica_group::ReplicaGroup,
    text::shortened,
    time::{Duration, Time},
};

use crate::{
    Context,
    context::{Finding, Match},
    decide::{Case, FleetState, Mandate, Subject, guards},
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

    pub fn case<'c>(&'c self, subject: Subject<'c>, mandate: &'c Mandate, attempt: Option<&'c Attempt>) -> Case<'c> {
        Case { attempt, ..Case::new(self.context, self.fleet, subject, mandate, &self.incident, self.now) }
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
            self.incident.status.refused_while = self.subject.map(|it| self.context.plight(it.group, it.instance));
            self.record(Event::Declined, format!("{refusal}{}", self.doubt_about_names()), |_| {});
        }
    }

    pub fn doubt_about_names(&self) -> &'static str {
        self.context.snapshot.doubt_about_names(self.incident.created).unwrap_or_default()
    }

    pub fn record_attempt(&mut self, event: Event, attempt: &Attempt, message: impl AsRef<str>) {
        self.record(event, message, |record| {
            record.ops_request = Some(attempt.ops_request.to_string());
            record.backup = attempt.backup.clone().map(String::from);
        });
    }

    pub fn replace_attempt(&mut self, attempt: Attempt) {
        let has_ended = !attempt.is_active();
        self.incident.status.attempts.pop();
        self.incident.status.attempts.push(attempt);
        if has_ended && self.incident.status.state == State::Attempting {
            self.enter(self.incident.status.state_at_rest());
        }
    }

    pub fn fail(&mut self, attempt: &mut Attempt, why: String) {
        self.interrupt(attempt, Stage::Ended, Event::RebuildFailed, why);
    }

    pub fn interrupt(&mut self, attempt: &mut Attempt, stage: Stage, event: Event, why: String) {
        self.record_attempt(event, attempt, &why);
        attempt.enter(stage, self.now);
        attempt.message = shortened(&why, 500);
    }

    /// Moves to a state in which nothing holds the incident.
    pub fn enter(&mut self, state: State) {
        self.incident.status.state = state;
        self.lift_holds();
    }

    pub fn lift_holds(&mut self) {
        let status = &mut self.incident.status;
        (status.would_rebuild, status.alert_at) = (false, None);
        status.holds.clear();
    }

    pub fn hold(&mut self, holds: Vec<Hold>) {
        self.hold_in(self.incident.status.state, holds);
    }

    pub fn hold_in(&mut self, state: State, holds: Vec<Hold>) {
        let status = &mut self.incident.status;
        let phase_before = status.phase();
        let holds_before = std::mem::replace(&mut status.holds, holds.clone());
        (status.state, status.would_rebuild) = (state, false);
        let phase = status.phase();
        let is_due = self.incident.status.alert_at.is_some_and(|due| due <= self.now);
        let pause = self
            .subject
            .and_then(|Subject { group, instance }| guards::ordered_pause(&self.context.snapshot, group, instance));
        // A pause has an alert of its own, for when it has outlived its time.
        let is_meant = phase == Phase::Held && (pause.is_some() || self.incident.spec.refusal.is_some());
        let is_late = is_due || self.incident.status.alert_at.is_none();
        if (is_late && is_meant) || (is_due && holds.iter().all(|hold| hold.class == Class::Queue)) {
            self.incident.status.alert_at = Some(HOLD_ALERT_AFTER.after(self.now));
        }
        let status = &mut self.incident.status;
        // Behind a hold that needs a person, a queue comes and goes with every other rebuild of the night.
        let reasons = |holds: &[Hold]| {
            let needs_a_person = !holds.iter().all(Hold::passes_by_itself);
            let telling = holds.iter().filter(|hold| !needs_a_person || !hold.passes_by_itself());
            Vec::from_iter(telling.map(|hold| hold.reason))
        };
        let is_news = phase_before != phase || reasons(&holds_before) != reasons(&holds);
        if phase_before != phase {
            status.alert_at = Some(HOLD_ALERT_AFTER.after(self.now));
        }
        let is_overdue = status.alert_at.take_if(|due| *due <= self.now).is_some();
        if is_news {
            self.record(Event::Held, hold::summary(&holds), |record| record.holds.clone_from(&holds));
        }
        if is_overdue {
            let message = format!("Held for {HOLD_ALERT_AFTER}. {}", hold::summary(&holds));
            self.record(Event::HeldTooLong, message, |record| record.holds.clone_from(&holds));
        }
    }

    pub fn close(&mut self, state: State) {
        self.enter(state);
        self.incident.status.closed_at = Some(self.now);
        self.incident.status.timers.clear();
    }

    pub fn close_without_healing(&mut self, why: &str) {
        let is_healthy = self.subject.is_some_and(|subject| subject.instance.is_healthy());
        let (state, event) = match is_healthy && self.incident.last_swap().is_none() {
            true => (State::Recovered, Event::Recovered),
            false => (State::Closed, Event::Closed),
        };
        self.record(event, why, |_| {});
        self.close(state);
    }
}
