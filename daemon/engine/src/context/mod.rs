//! What kbheal knows at this moment: the snapshot, the policies, and what it has made of the one by the other.

mod alerts;
mod deciding_policy;
mod evaluate;
mod loads;
mod log_match;
mod node_identity;
mod obstacles;
mod outage;
mod placeholders;
mod probation;
mod progress;
mod symptoms;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

pub use alerts::Alerts;
use chrono::TimeDelta;
pub(crate) use deciding_policy::{Doubt, LogEvidence, Match, matches};
pub(crate) use evaluate::Finding;
use evaluate::Memory;
use foldhash::fast::FixedState;
use kbheal_model::{
    InstanceId, Key, Kind, Node, Occupancy, OptionalRights, Text,
    directive::{Directive, Order},
    effect::{Reading, Write},
    incident::{Incident, Status},
    snapshot::{Link, Snapshot},
    time::{Duration, Time},
};
use kbheal_policy::PolicySet;
pub(crate) use loads::Loads;
pub(crate) use node_identity::FIRST_REPORT;
pub use obstacles::Obstacle;
use obstacles::Obstacles;
pub(crate) use obstacles::PATIENCE;
use outage::OutageDetector;
pub(crate) use outage::directive_about;
pub(crate) use placeholders::{Placeholders, Purpose};

use crate::{
    Options,
    copies::{self, Accounts, Remnant},
    inputs::Inputs,
    proofs::Proofs,
    teams::Teams,
};

pub(crate) const UNMATCHED_ALERT_AFTER: Duration = Duration::minutes(15);

#[derive(Debug)]
pub struct Context {
    /// Must be whole before the first plan: a missing list would look like a fleet of deleted objects.
    pub snapshot: Snapshot,
    /// Without these, `Recommended` passes over `NewBackup` and `PointInTime`.
    pub rights: OptionalRights,
    /// Why Prometheus gave no answer when it was last asked.
    pub prometheus_failure: Option<String>,
    /// Those that this daemon looks after. With none it has them all.
    pub namespaces: Vec<String>,
    /// With the teams' policies that count.
    pub(crate) policies: PolicySet,
    pub(crate) teams: Teams,
    pub(crate) options: Options,
    /// Instances that are unhealthy or that a policy matches.
    pub(crate) findings: BTreeMap<InstanceId, Finding>,
    pub(crate) proofs: Proofs,
    pub(crate) accounts: Accounts,
    pub(crate) outage: OutageDetector,
    pub(crate) loads: Loads,
    pub(crate) placeholders: Placeholders,
    /// By the UID of a fence's Directive, when it was last read that nobody else is at work on its node.
    pub(crate) clear_fences: BTreeMap<Text, Time>,
    pub(crate) obstacles: Obstacles,
    /// Since when each attempt, by its request, has been seen to make no progress.
    stalls: BTreeMap<Key, Time>,
    /// For volumes that work on a machine which is newer than they are.
    pub(crate) notes: BTreeMap<InstanceId, Write>,
    /// The Incidents as they were when the clock was set, with the amount.
    shifts: BTreeMap<Key, (Status, TimeDelta)>,
    reloads: u64,
    alerts: Option<(Alerts, Time)>,
    probations: BTreeMap<Key, probation::Spell>,
    memories: HashMap<Key, Vec<(InstanceId, Memory)>, FixedState>,
}

impl Context {
    pub fn new(mut snapshot: Snapshot, policies: PolicySet, options: Options) -> Self {
        snapshot.declare_machine_labels(&policies.limits.machine_labels);
        Self {
            snapshot,
            rights: OptionalRights::ALL,
            prometheus_failure: None,
            teams: Teams::beside(policies.policies.clone()),
            policies,
            reloads: 0,
            alerts: None,
            probations: BTreeMap::new(),
            options,
            memories: HashMap::default(),
            findings: BTreeMap::new(),
            proofs: Proofs::default(),
            accounts: Accounts::default(),
            outage: OutageDetector::default(),
            loads: Loads::default(),
            placeholders: Placeholders::default(),
            clear_fences: BTreeMap::new(),
            obstacles: Obstacles::default(),
            stalls: BTreeMap::new(),
            notes: BTreeMap::new(),
            shifts: BTreeMap::new(),
            namespaces: Vec::new(),
        }
    }

    pub(crate) fn inputs(&self) -> Inputs<'_> {
        Inputs { snapshot: &self.snapshot, policies: &self.policies, options: self.options }
    }

    pub fn policies(&self) -> &PolicySet {
        &self.policies
    }

    /// Without the teams' objects.
    pub fn policy_files(&self) -> PolicySet {
        let mut set = self.policies.clone();
        set.policies.clone_from(&self.teams.platform_policies);
        set
    }

    pub fn is_observing_only(&self) -> bool {
        self.options.observe_only
    }

    pub(crate) fn retention(&self) -> Duration {
        self.options.retention.max(Duration::days(1))
    }

    pub fn set_policies(&mut self, policies: PolicySet) {
        self.snapshot.declare_machine_labels(&policies.limits.machine_labels);
        (self.teams.platform_policies, self.snapshot.teams_have_changed) = (policies.policies.clone(), true);
        self.policies = policies;
        self.reloads += 1;
        self.findings.values_mut().for_each(|finding| finding.logs = Default::default());
        self.snapshot.touch_every_set();
    }

    /// Takes in the answer to a question about this instance.
    pub fn take_in(&mut self, instance: &InstanceId, reading: Reading, now: Time) {
        match reading {
            Reading::CrashLog { pod_uid, crash, log } => {
                if let Some(finding) = self.findings.get_mut(instance) {
                    let messages = self.policies.messages_for(&finding.facts.component.definition);
                    let tests = self
                        .policies
                        .policies
                        .iter()
                        .filter(|it| it.covers(&finding.facts))
                        .filter_map(|it| it.log_test.as_ref());
                    finding.logs.note(tests, messages, &pod_uid, &crash, log, now);
                }
            }
            Reading::NodeLoad { node, namespace, occupancy } => self.loads.take_in(&node, &namespace, occupancy, now),
            // No instance asks for these.
            Reading::AgentLog { .. } | Reading::JobPods { .. } | Reading::Fence(_) | Reading::Placeholders(_) => {}
        }
    }

    /// Takes in every unfinished pod of the cluster.
    pub fn take_in_all_pods(&mut self, occupancy: Occupancy, now: Time) {
        self.loads.take_in("", "", occupancy, now);
    }

    pub fn looks_after(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|own| own == namespace)
    }

    /// Why the outage breaker holds, if it does.
    pub fn outage(&self) -> Option<String> {
        self.outage.evidence(&self.policies.limits)
    }

    /// The nodes that hold instances and are down, each with its zone.
    pub fn nodes_down(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.outage.down().map(|(name, zone, _)| (name, zone))
    }

    /// `None` unless the node holds instances and is down. Of a deleted Node whose volumes have another name for it,
    /// only Incidents may know the name.
    pub fn write_off(&self, node: &str, by: &str, now: Time) -> Option<Directive> {
        let host_of =
            |incident: &Incident| Some(&self.findings.get(&incident.instance())?.facts.node).filter(|it| !it.exists);
        let aliases = self.open_incidents().filter(|incident| incident.status.node == node).filter_map(host_of);
        let mut names = [node].into_iter().chain(aliases.map(|host| host.name.as_str()));
        let host = names.find(|name| self.outage.down_since(name).is_some())?;
        let mut known = self.snapshot.node_ref(host);
        known.aliases.extend((host != node).then(|| std::mem::replace(&mut known.name, node.into())));
        Some(Directive::about(Order::WriteOff, known, by, now))
    }

    /// What has kept kbheal from its work for long enough to alert.
    pub fn stuck(&self, now: Time) -> impl Iterator<Item = &Obstacle> {
        self.obstacles.overdue(now)
    }

    /// Whatever was seen by the old clock is watched afresh, and the waits that Incidents store are moved along.
    pub(crate) fn clock_was_set(&mut self, by: TimeDelta) {
        let shift =
            |incident: &Incident| (incident.key.clone(), (incident.status.clone(), by + self.shift_of(incident)));
        self.shifts = self.open_incidents().map(shift).collect();
        for since in self.findings.values_mut().flat_map(|finding| &mut finding.unhealthy_since) {
            *since += by;
        }
        self.outage.shift(by);
        self.alerts = None;
        self.proofs.clock_was_set();
        (self.stalls, self.loads, self.obstacles, self.clear_fences) = Default::default();
        self.snapshot.touch_every_set();
    }

    pub(crate) fn shift_of(&self, incident: &Incident) -> TimeDelta {
        self.shifts
            .get(&incident.key)
            .filter(|(then, _)| *then == incident.status)
            .map(|(_, by)| *by)
            .unwrap_or_default()
    }

    /// The instances that keep a node from being empty, each with the reason.
    pub fn left_on(&self, node: &Node) -> BTreeMap<InstanceId, Remnant> {
        copies::left_on(&self.snapshot, &self.accounts, node)
    }

    /// Each team's policy that does not count, and why.
    pub fn idle_team_policies(&self) -> impl Iterator<Item = (&Key, &String)> {
        self.teams.idle_policies()
    }

    /// Whether the component exists, or any record of it.
    pub(crate) fn knows(&self, set: &Key) -> bool {
        let has_records = |of: fn(Key) -> Link| self.snapshot.linked_keys(&of(set.clone())).len() > 0;
        self.snapshot.object(Kind::InstanceSet, set).is_some()
            || has_records(Link::IncidentsOf)
            || has_records(Link::RunsOf)
    }

    /// The instances that are unhealthy, or that a policy matches.
    pub fn troubled_count(&self) -> usize {
        self.findings.len()
    }

    pub(crate) fn instance_count(&self) -> usize {
        self.memories.values().map(Vec::len).sum()
    }

    /// Rebuilds under way come first, and moves last. Then comes the component with the fewest healthy copies, then the
    /// policy's `queuePriority`, then the longest wait.
    pub(crate) fn instances_in_trouble(&self) -> Vec<InstanceId> {
        let mut troubled: BTreeMap<InstanceId, Option<&Incident>> =
            self.findings.keys().map(|id| (id.clone(), None)).collect();
        troubled.extend(self.open_incidents().map(|incident| (incident.instance(), Some(incident))));
        let mut troubled: Vec<_> = troubled.into_iter().collect();
        troubled.sort_by_cached_key(|(id, incident)| {
            (
                incident.is_none_or(|incident| incident.active_attempt().is_none()),
                self.findings.get(id).is_some_and(|it| {
                    it.unhealthy_since.is_none()
                        && it.candidates.first().is_some_and(|it| it.policy.spec.rebuild.evacuate)
                }),
                self.findings.get(id).map(|finding| finding.facts.component.healthy_replicas),
                Reverse(
                    self.findings.get(id).and_then(|it| it.candidates.first()).map_or(0, |it| it.policy.queue_priority),
                ),
                // Nobody gets ahead by claiming to have waited for longer than their Incident has existed.
                incident
                    .and_then(|incident| incident.status.detected_at.max(incident.created))
                    .unwrap_or(Time::MAX_UTC),
            )
        });
        troubled.into_iter().map(|(id, _)| id).collect()
    }

    pub fn open_incidents(&self) -> impl Iterator<Item = &Incident> {
        self.snapshot.linked(Link::OpenIncidents)
    }

    pub fn open_incident(&self, instance: &InstanceId) -> Option<&Incident> {
        self.snapshot.open_incident(instance)
    }

    /// The instance's open incident, or the one that would be opened for it.
    pub fn incident_for(&self, instance: &InstanceId, cluster_uid: &str) -> Incident {
        let opened = || Incident::open(instance, cluster_uid, self.snapshot.incidents_of(instance));
        self.open_incident(instance).cloned().unwrap_or_else(opened)
    }

    /// Healed, though their proof could not be taken.
    pub fn incidents_awaiting_proof(&self) -> impl Iterator<Item = &Incident> {
        self.snapshot.linked(Link::IncidentsAwaitingProof)
    }

    /// When the deciding policy's `for` will have passed.
    pub fn timer_end(&self, incident: &Incident) -> Option<Time> {
        let policy = self.policies.named(&incident.status.policy)?;
        Some(policy.sustained_for.after(incident.matched_since(&policy.spec.hash)?))
    }
}
