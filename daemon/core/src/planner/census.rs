//! Counts the nodes that hold instances, to tell an outage from the loss of a machine.

use std::collections::BTreeMap;

use crate::{
    facts::NodeFacts,
    policy::Limits,
    time::{Time, timestamp},
};

#[derive(Clone, Debug)]
pub(super) struct Host {
    name: String,
    zone: String,
    down: bool,
}

impl Host {
    pub fn of(node: &NodeFacts) -> Option<Self> {
        (!node.name.is_empty()).then(|| Self { name: node.name.clone(), zone: node.zone.clone(), down: !node.ready })
    }
}

#[derive(Debug, Default)]
pub(super) struct Census {
    /// Each with the number of its instances.
    hosts: BTreeMap<String, (Host, usize)>,
    hosts_down: usize,
    state: State,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Unknown,
    Calm,
    Outage(String),
    Ended(Time),
}

impl Census {
    pub fn add(&mut self, host: Option<&Host>) {
        let Some(host) = host else { return };
        let (was_down, instances) =
            self.hosts.get(&host.name).map_or((false, 0), |(known, count)| (known.down, *count));
        self.hosts_down = self.hosts_down + usize::from(host.down) - usize::from(was_down);
        self.hosts.insert(host.name.clone(), (host.clone(), instances + 1));
    }

    pub fn remove(&mut self, host: Option<&Host>) {
        let Some((known, instances)) = host.and_then(|host| self.hosts.get_mut(&host.name)) else { return };
        *instances -= 1;
        if *instances == 0 {
            self.hosts_down -= usize::from(known.down);
            let name = known.name.clone();
            self.hosts.remove(&name);
        }
    }

    /// `was_noted` says that an open incident has noted an outage. At start-up that begins the cooldown afresh,
    /// because nobody knows when the outage ended.
    pub fn settle(&mut self, limits: &Limits, was_noted: bool, now: Time) {
        self.state = match (self.outage_now(limits), &self.state) {
            (Some(evidence), _) => State::Outage(evidence),
            (None, State::Outage(_)) => State::Ended(now),
            (None, State::Unknown) if was_noted => State::Ended(now),
            (None, State::Ended(end)) if !limits.outage_cooldown.has_passed(*end, now) => State::Ended(*end),
            (None, _) => State::Calm,
        };
    }

    /// The evidence of an outage that is on, or that ended too recently.
    pub fn outage(&self, limits: &Limits) -> Option<String> {
        match &self.state {
            State::Unknown | State::Calm => None,
            State::Outage(evidence) => Some(evidence.clone()),
            State::Ended(end) => Some(format!(
                "Many nodes were down; the cooldown lasts until {}.",
                timestamp(limits.outage_cooldown.after(*end))
            )),
        }
    }

    fn outage_now(&self, limits: &Limits) -> Option<String> {
        let (down, total) = (self.hosts_down, self.hosts.len());
        if down < 2 {
            return None;
        }
        if down > limits.max_nodes_down.of(total) {
            let limit = limits.max_nodes_down;
            return Some(format!("{down} of the {total} nodes that hold instances are down; maxNodesDown is {limit}."));
        }
        let mut zones: BTreeMap<&str, (usize, bool)> = BTreeMap::new();
        for (host, _) in self.hosts.values().filter(|(host, _)| !host.zone.is_empty()) {
            let (count, any_up) = zones.entry(&host.zone).or_default();
            *count += 1;
            *any_up |= !host.down;
        }
        let (zone, (count, _)) = zones.into_iter().find(|(_, (count, any_up))| *count >= 2 && !any_up)?;
        Some(format!("All {count} nodes that hold instances in zone {zone} are down."))
    }
}
