//! Takes the watches' updates into the snapshot, and knows whether it is whole and fresh.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_core::snapshot::Snapshot;
use kbheal_k8s::{Feed, watch::Update};

pub struct View {
    unlisted: BTreeSet<Feed>,
    stale: BTreeMap<Feed, String>,
}

impl View {
    pub fn of(feeds: &[Feed]) -> Self {
        Self { unlisted: feeds.iter().cloned().collect(), stale: BTreeMap::new() }
    }

    pub fn is_whole(&self) -> bool {
        self.unlisted.is_empty()
    }

    pub fn readiness(&self) -> Result<(), String> {
        match (self.stale.first_key_value(), self.unlisted.first()) {
            (Some((feed, cause)), _) => Err(format!("the watch of {feed} is out of contact: {cause}")),
            (None, Some(feed)) => Err(format!("the list of {feed} is not whole yet")),
            (None, None) => Ok(()),
        }
    }

    /// Returns whether the update changed anything.
    pub fn take_in(&mut self, snapshot: &mut Snapshot, update: Update) -> bool {
        match update {
            Update::Applied(object) => return snapshot.apply(object),
            Update::Deleted(kind, key) => return snapshot.remove(kind, &key),
            Update::Listed(feed, objects) => {
                snapshot.replace(feed.kind, objects, |known| feed.includes(known));
                if self.stale.remove(&feed).is_some() {
                    tracing::info!(kind = %feed, "the watch is back in contact");
                }
                if !self.stale.keys().any(|other| other.kind == feed.kind) {
                    snapshot.mark_fresh(feed.kind);
                }
                self.unlisted.remove(&feed);
            }
            Update::Stale(feed, cause) => {
                if self.stale.insert(feed.clone(), cause.clone()).is_none() {
                    tracing::warn!(kind = %feed, cause, "a watch has lost contact; no rebuild starts until it is back");
                }
                snapshot.mark_stale(feed.kind, cause);
            }
        }
        true
    }
}
