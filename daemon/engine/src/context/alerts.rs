//! The Prometheus alerts that fire, for as long as that is fresh.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    Key, Kind, Node, Text,
    snapshot::Link,
    time::{Duration, Time},
};

use super::Context;

const GOOD_FOR: Duration = Duration::minutes(2);

/// The names of the alerts that fire, by pod, and by a node's name or address under a key with no namespace.
pub type Alerts = BTreeMap<Key, BTreeSet<Text>>;

impl Context {
    /// With the time at which they were read. `None` makes them unknown.
    pub fn take_in_alerts(&mut self, read: Option<(Alerts, Time)>) {
        let earlier = std::mem::replace(&mut self.alerts, read);
        match (&earlier, &self.alerts) {
            (None, None) => {}
            (Some((old, _)), Some((new, _))) => {
                for key in old.keys().chain(new.keys()).filter(|key| old.get(key) != new.get(key)) {
                    self.snapshot.touch_sets_of(if key.namespace.is_empty() { Kind::Node } else { Kind::Pod }, key);
                }
                // Even if its alerts are the same, an address may have come to be shared, or ceased to be.
                let addresses = old.keys().chain(new.keys()).filter(|key| key.namespace.is_empty());
                let nodes = addresses.flat_map(|key| self.snapshot.linked_keys(&Link::NodesAt(key.name.clone())));
                for node in BTreeSet::from_iter(nodes.cloned()) {
                    self.snapshot.touch_sets_of(Kind::Node, &node);
                }
            }
            _ => self.snapshot.touch_every_set(),
        }
    }

    pub(super) fn forget_stale_alerts(&mut self, now: Time) {
        if self.alerts.as_ref().is_some_and(|(_, read)| GOOD_FOR.has_passed(*read, now)) {
            self.take_in_alerts(None);
        }
    }

    /// Why alerts are unknown, while a policy reads them.
    pub fn missing_alerts(&self) -> Option<&str> {
        self.prometheus_failure.as_deref().filter(|_| self.alerts.is_none() && self.policies.reads_alerts())
    }

    pub(crate) fn alerts_for(&self, subject: impl FnOnce() -> Key) -> Option<Vec<Text>> {
        let ((alerts, _), subject) = (self.alerts.as_ref()?, subject());
        let addresses = self.snapshot.find::<Node>(&subject).into_iter().flat_map(|node| &node.addresses);
        let keys = addresses.filter(|address| self.names_one_node(address)).map(Key::global).chain([subject]);
        let names = BTreeSet::from_iter(keys.filter_map(|key| alerts.get(&key)).flatten());
        Some(names.into_iter().cloned().collect())
    }

    /// Nodes behind one gateway share an address, and one Node's host name can be another's name.
    fn names_one_node(&self, address: &Text) -> bool {
        self.snapshot.linked_keys(&Link::NodesAt(address.clone())).len() == 1
            && self.snapshot.object(Kind::Node, &Key::global(address)).is_none()
    }
}
