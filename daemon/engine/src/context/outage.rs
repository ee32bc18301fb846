//! Counts the nodes that hold instances, to tell an outage from the loss of a machine.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use foldhash::fast::FixedState;
use kbheal_model::{
    Node, Text,
    directive::{Action, Directive},
    facts::Facts,
    snapshot::Snapshot,
    time::{Duration, Time, timestamp},
};
use kbheal_policy::Limits;

/// Nodes were lost together if each went down within this long of the one before.
const TOGETHER: Duration = Duration::hours(1);
const FORGOTTEN_AFTER: Duration = Duration::days(1);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Host {
    name: Text,
    zone: Text,
    down: bool,
}

impl Host {
    /// Anyone can bind a pod to a made-up node, so one that does not exist counts only if it holds a volume.
    pub fn of(Facts { node, volume, .. }: &Facts) -> Option<Self> {
        (!node.name.is_empty() && (node.exists || volume.local)).then(|| Self {
            name: node.name.clone(),
            zone: node.zone.clone(),
            down: !node.ready,
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct OutageDetector {
    /// Each with the number of its instances.
    hosts: HashMap<Text, (Host, usize), FixedState>,
    counts: HostCounts,
    /// Since when each has been down. That is filled in by [`Self::settle`].
    losses: BTreeMap<Text, Option<Time>>,
    /// These two count neither as down nor as hosts.
    written_off: BTreeSet<Text>,
    forgotten: BTreeSet<Text>,
    state: State,
    /// People have been told of the present outage.
    pub is_told: bool,
}

#[derive(Clone, Debug, Default)]
struct HostCounts {
    fleet: Count,
    zones: BTreeMap<Text, Count>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Count {
    hosts: usize,
    down: usize,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Unknown,
    Calm,
    Outage(String),
    Ended(Time),
}

impl OutageDetector {
    /// One instance was on `old`, and is on `new`.
    pub fn replace(&mut self, old: Option<&Host>, new: Option<&Host>) {
        if old != new || new.is_some_and(|new| self.hosts.get(&new.name).is_none_or(|(known, _)| known != new)) {
            self.remove(old);
            self.add(new);
        }
    }

    fn add(&mut self, host: Option<&Host>) {
        let Some(host) = host else { return };
        let (known, instances) = self.hosts.remove(&host.name).unzip();
        known.iter().for_each(|known| self.counts.change(known, -1));
        self.counts.change(host, 1);
        self.hosts.insert(host.name.clone(), (host.clone(), instances.unwrap_or(0) + 1));
        if host.down {
            self.losses.entry(host.name.clone()).or_default();
        }
    }

    fn remove(&mut self, host: Option<&Host>) {
        let Some((known, instances)) = host.and_then(|host| self.hosts.get_mut(&host.name)) else { return };
        *instances -= 1;
        if *instances == 0 {
            self.counts.change(known, -1);
            let name = known.name.clone();
            self.hosts.remove(&name);
        }
    }

    pub fn shift(&mut self, by: chrono::TimeDelta) {
        if let State::Ended(end) = &mut self.state {
            *end += by;
        }
        self.losses.values_mut().flatten().for_each(|since| *since = since.checked_add_signed(by).unwrap_or(*since));
    }

    /// `has_just_ended` is asked at start-up, and begins the cooldown afresh.
    pub fn settle(&mut self, snapshot: &Snapshot, limits: &Limits, has_just_ended: impl FnOnce() -> bool, now: Time) {
        let has_just_ended = matches!(self.state, State::Unknown) && has_just_ended();
        self.date_losses(snapshot, now);
        let is_written_off = |name: &&Text| {
            directive_about(snapshot, Action::WriteOff, name).is_some_and(|it| snapshot.lapse_of(it).is_none())
        };
        let written_off: BTreeSet<Text> = self.losses.keys().filter(is_written_off).cloned().collect();
        let has_new_write_off = !written_off.is_subset(&self.written_off);
        self.written_off = written_off;
        self.forgotten = self.lost_long_ago(limits, now);

        self.state = match (self.counts_that_matter().evidence(limits), &self.state) {
            (Some(evidence), _) => State::Outage(evidence),
            (None, State::Outage(_)) if !has_new_write_off => State::Ended(now),
            (None, State::Unknown) if has_just_ended => State::Ended(now),
            (None, State::Ended(end)) if !limits.outage_cooldown.has_passed(*end, now) => State::Ended(*end),
            (None, _) => State::Calm,
        };
        self.is_told &= !matches!(self.state, State::Calm);
    }

    /// A kubelet's clock could make a loss look old, and so could a tenant's Incident. Neither is believed.
    fn date_losses(&mut self, snapshot: &Snapshot, now: Time) {
        self.losses.retain(|name, _| self.hosts.get(name).is_some_and(|(host, _)| host.down));
        for (name, since) in &mut self.losses {
            let stated = match snapshot.get::<Node>("", name) {
                Some(node) => node.down_since.filter(|_| node.is_silent()),
                None => directive_about(snapshot, Action::KeepLoss, name).map(|kept| kept.spec.at),
            };
            *since = stated.or(*since).or(Some(now));
        }
    }

    /// Those whose loss was no outage, alone or with the nodes that went down at about the same time.
    fn lost_long_ago(&self, limits: &Limits, now: Time) -> BTreeSet<Text> {
        let is_old = |(.., since): &&(&Text, &Text, Time)| FORGOTTEN_AFTER.has_passed(*since, now);
        let mut losses = Vec::from_iter(self.down().filter(|(name, ..)| !self.written_off.contains(*name)));
        losses.sort_by_key(|(.., since)| *since);
        let is_harmless = |together: &&[(&Text, &Text, Time)]| {
            let mut counts = self.counts.all_up();
            together.iter().for_each(|(_, zone, _)| counts.change_down(zone, 1));
            counts.evidence(limits).is_none()
        };
        let groups = losses.chunk_by(|(.., one), (.., next)| !TOGETHER.has_passed(*one, *next));
        let old = groups.take_while(|group| group.first().filter(is_old).is_some()).filter(is_harmless).flatten();
        old.filter(is_old).map(|(name, ..)| (*name).clone()).collect()
    }

    fn counts_that_matter(&self) -> HostCounts {
        let mut counts = self.counts.clone();
        let excused = self.written_off.iter().chain(&self.forgotten).filter_map(|name| self.hosts.get(name));
        excused.for_each(|(host, _)| counts.change(host, -1));
        counts
    }

    /// The hosts that are down: the name, the zone, and since when.
    pub fn down(&self) -> impl Iterator<Item = (&Text, &Text, Time)> {
        self.losses.iter().filter_map(|(name, since)| Some((name, &self.hosts.get(name)?.0.zone, (*since)?)))
    }

    /// `None` unless the node holds instances and is down.
    pub fn down_since(&self, host: &str) -> Option<Time> {
        self.losses.get(host).copied().flatten()
    }

    pub fn most_nodes_down(&self, limits: &Limits) -> usize {
        limits.max_nodes_down.of(self.counts.fleet.hosts)
    }

    /// The evidence of an outage that is on, or that ended too recently.
    pub fn evidence(&self, limits: &Limits) -> Option<String> {
        match &self.state {
            State::Unknown | State::Calm => None,
            State::Outage(evidence) => Some(evidence.clone()),
            State::Ended(end) => Some(format!(
                "Many nodes were down; the cooldown lasts until {}.",
                timestamp(limits.outage_cooldown.after(*end))
            )),
        }
    }

    /// As [`Self::evidence`], were these nodes down too.
    pub fn evidence_without(&self, lost: &BTreeSet<&str>, limits: &Limits) -> Option<String> {
        let mut counts = self.counts_that_matter();
        let still_up = lost.iter().filter_map(|name| self.hosts.get(*name)).filter(|(host, _)| !host.down);
        still_up.for_each(|(host, _)| counts.change_down(&host.zone, 1));
        counts.evidence(limits).or_else(|| self.evidence(limits))
    }
}

/// After a restart, a deleted node is known only by the name that its volumes have for it.
pub(crate) fn directive_about<'a>(snapshot: &'a Snapshot, action: Action, host: &Text) -> Option<&'a Directive> {
    let names_it = |it: &&Directive| it.spec.nodes.iter().any(|node| node.names().any(|name| name == host));
    let by_name = snapshot.find(&Directive::key_for(action, host)).filter(|it: &&Directive| it.action() == action);
    by_name.filter(names_it).or_else(|| snapshot.directives(action).find(names_it))
}

impl HostCounts {
    fn change(&mut self, host: &Host, by: isize) {
        for count in [&mut self.fleet, self.zones.entry(host.zone.clone()).or_default()] {
            count.hosts = count.hosts.saturating_add_signed(by);
        }
        self.change_down(&host.zone, if host.down { by } else { 0 });
    }

    fn change_down(&mut self, zone: &Text, by: isize) {
        for count in [&mut self.fleet].into_iter().chain(self.zones.get_mut(zone)) {
            count.down = count.down.saturating_add_signed(by);
        }
    }

    fn all_up(&self) -> Self {
        let mut counts = self.clone();
        counts.zones.values_mut().chain([&mut counts.fleet]).for_each(|count| count.down = 0);
        counts
    }

    fn evidence(&self, limits: &Limits) -> Option<String> {
        let (Count { hosts, down }, limit) = (self.fleet, limits.max_nodes_down);
        if down > limit.of(hosts) {
            return Some(format!("{down} of the {hosts} nodes that hold instances are down; maxNodesDown is {limit}."));
        }
        let mut zones = self.zones.iter().filter(|(zone, _)| !zone.is_empty());
        let (zone, count) = zones.find(|(_, count)| count.hosts >= 2 && count.down == count.hosts)?;
        Some(format!("All {} nodes that hold instances in zone {zone} are down.", count.hosts))
    }
}
