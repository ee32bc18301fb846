//! The metrics that add up over the life of the process.

use kbheal_model::{
    incident::{Incident, ProofResult},
    record::{Event, Record},
};
use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

const MINUTES_TO_HEAL: [f64; 11] = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 240.0, 480.0, 1440.0];

/// Clones count together.
#[derive(Clone)]
pub struct Counters {
    rebuilds: Labelled,
    heals: Labelled,
    reloads: Labelled,
    notifications: Labelled,
    audit_failures: Counter,
    time_to_heal: Histogram,
}

#[derive(Clone)]
struct Labelled {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Labelled {
    /// Each value is there from the start, or `increase` would miss its first step.
    fn new(label: &'static str, values: &[&'static str]) -> Self {
        let family = Family::<_, Counter>::default();
        values.iter().for_each(|value| drop(family.get_or_create(&[(label, *value)])));
        Self { label, family }
    }

    fn add(&self, value: &'static str) {
        self.family.get_or_create(&[(self.label, value)]).inc();
    }
}

impl Counters {
    pub fn new() -> Self {
        Self {
            rebuilds: Labelled::new("outcome", &["requested", "healed", "failed", "aborted"]),
            heals: Labelled::new("proof", &["proven", "unproven"]),
            reloads: Labelled::new("result", &["loaded", "rejected"]),
            notifications: Labelled::new("result", &["sent", "failed", "dropped"]),
            audit_failures: Counter::default(),
            time_to_heal: Histogram::new(MINUTES_TO_HEAL.map(|minutes| minutes * 60.0)),
        }
    }

    pub fn recorded(&self, incident: &Incident, record: &Record) {
        match record.event {
            Event::RebuildRequested => self.rebuilds.add("requested"),
            Event::RebuildFailed | Event::AbortFailed => self.rebuilds.add("failed"),
            Event::RebuildAborted => self.rebuilds.add("aborted"),
            Event::Healed => {
                self.rebuilds.add("healed");
                let is_proven = incident.proof_result() == Some(ProofResult::Proven);
                self.heals.add(if is_proven { "proven" } else { "unproven" });
                self.time_to_heal
                    .observe((record.time - incident.status.detected_at.unwrap_or(record.time)).as_seconds_f64());
            }
            _ => {}
        }
    }

    pub fn reloaded(&self, result: &'static str) {
        self.reloads.add(result);
    }

    pub fn notified(&self, result: &'static str) {
        self.notifications.add(result);
    }

    pub fn audit_failed(&self) {
        self.audit_failures.inc();
    }

    pub(super) fn register(self, registry: &mut Registry) {
        let help = "Attempts that were requested, healed, failed or aborted while this replica was the leader";
        registry.register("rebuilds", help, self.rebuilds.family);
        registry.register("heals", "Incidents that became Healed, proven or unproven", self.heals.family);
        registry.register("policy_reloads", "Times the policy files were loaded or rejected", self.reloads.family);
        registry.register(
            "notifications",
            "Webhook posts that were sent, failed or dropped",
            self.notifications.family,
        );
        registry.register("audit_failures", "Failed writes to the audit file", self.audit_failures);
        registry.register("time_to_heal_seconds", "The time from Detected to Healed", self.time_to_heal);
    }
}
