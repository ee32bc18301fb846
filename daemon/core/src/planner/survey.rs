//! Evaluates the policies for the instances that have changed.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use super::{
    Planner,
    census::Host,
    crash_log::Logs,
    machine::{Home, Recorded},
};
use crate::{
    facts::Facts,
    incident::Phase,
    instance::{Group, Instance},
    model::Key,
    policy::{Bindings, Policy, PolicySet},
    time::Time,
};

/// What is remembered of every instance.
#[derive(Debug, Default)]
pub(super) struct Memory {
    home: Option<Home>,
    host: Option<Host>,
    /// A hash of the facts and the policies that the instance was last evaluated with.
    evaluated: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Finding {
    pub facts: Facts,
    /// The policies whose `match` holds and whose `when` is true or failed, in deciding order.
    pub candidates: Vec<Candidate>,
    pub unhealthy_since: Option<Time>,
    pub logs: Logs,
    pub warned: bool,
}

#[derive(Debug)]
pub(super) struct Candidate {
    pub policy: Arc<Policy>,
    pub error: Option<String>,
}

impl Planner {
    /// Takes in the changes since the last call. A standby calls only this, to be ready to take over.
    pub fn observe(&mut self, now: Time) {
        for set in self.snapshot.take_touched_sets() {
            self.survey(&set, now);
            self.tracker.due.insert(set.clone());
            self.untidy.insert(set);
        }
        let was_noted = self.open_incidents().any(|incident| incident.status.during_outage);
        self.census.settle(&self.policies.limits, was_noted, now);
    }

    fn survey(&mut self, set: &Key, now: Time) {
        let mut before = BTreeMap::from_iter(self.memories.remove(set).unwrap_or_default());
        let mut earlier_findings = BTreeMap::new();
        for (id, memory) in &before {
            self.census.remove(memory.host.as_ref());
            earlier_findings.extend(self.findings.remove_entry(id));
        }
        let Some(group) = Group::find(&self.snapshot, set) else { return };
        let mut memories = Vec::with_capacity(group.instances.len());
        for instance in &group.instances {
            let id = group.id_of(instance);
            let status = self.open_incident(&id).map(|incident| &incident.status);
            let Memory { mut home, evaluated, .. } = before.remove(&id).unwrap_or_default();
            let recoveries = self.incidents_of(&id).filter(|incident| incident.status.phase == Phase::Recovered);
            let recorded = Recorded {
                replaced: status.is_some_and(|status| status.node_replaced),
                recovered_at: recoveries.filter_map(|incident| incident.status.closed_at).max(),
            };
            let replaced = Home::is_replaced(&mut home, instance, recorded);
            let mut facts = Facts::gather(&group, instance, replaced);
            // After a restart, only the incident knows a deleted node's zone.
            if let Some(status) = status.filter(|status| status.node == facts.node.name && !facts.node.exists) {
                facts.node.zone.clone_from(&status.zone);
            }
            let host = Host::of(&facts.node);
            self.census.add(host.as_ref());
            // Most events change nothing that a policy can see, and CEL is the costly part.
            let mut hasher = DefaultHasher::new();
            (&facts, instance.is_healthy(), self.reloads).hash(&mut hasher);
            let finding = match earlier_findings.remove(&id) {
                earlier if evaluated == Some(hasher.finish()) => earlier,
                earlier => Finding::of(&self.policies, instance, facts, earlier, now),
            };
            self.findings.extend(finding.map(|finding| (id.clone(), finding)));
            memories.push((id, Memory { home, host, evaluated: Some(hasher.finish()) }));
        }
        self.memories.insert(set.clone(), memories);
    }
}

impl Finding {
    fn of(policies: &PolicySet, instance: &Instance, facts: Facts, earlier: Option<Self>, now: Time) -> Option<Self> {
        let mut bindings = None;
        let mut candidates = Vec::new();
        for policy in policies.policies.iter().filter(|policy| policy.covers(&facts)) {
            let answer = policy.when.evaluate(bindings.get_or_insert_with(|| Bindings::new(&facts)));
            if answer != Ok(false) {
                candidates.push(Candidate { policy: policy.clone(), error: answer.err() });
            }
        }
        if instance.is_healthy() {
            let matched = !candidates.is_empty();
            return matched.then(|| Self {
                facts,
                candidates,
                unhealthy_since: None,
                logs: Logs::default(),
                warned: false,
            });
        }
        let (since, logs, warned) = earlier.map(|was| (was.unhealthy_since, was.logs, was.warned)).unwrap_or_default();
        Some(Self { facts, candidates, unhealthy_since: since.or(Some(now)), logs, warned })
    }
}
