//! The Prometheus alerts that fire, for as long as that is fresh.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    Key, Kind, Text,
    time::{Duration, Time},
};

use super::Context;

const GOOD_FOR: Duration = Duration::minutes(2);

/// The names of the alerts that fire, by pod, and by node under a key with no namespace.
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
            }
            _ => self.snapshot.touch_every_set(),
        }
    }

    pub(super) fn forget_stale_alerts(&mut self, now: Time) {
        if self.alerts.as_ref().is_some_and(|(_, read)| GOOD_FOR.has_passed(*read, now)) {
            self.take_in_alerts(None);
        }
    }

    pub(crate) fn alerts_for(&self, subject: impl FnOnce() -> Key) -> Option<Vec<Text>> {
        Some(self.alerts.as_ref()?.0.get(&subject()).into_iter().flatten().cloned().collect())
    }
}
