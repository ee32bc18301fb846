//! Takes the watches' updates into the snapshot, and knows whether it is whole and fresh.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_k8s::{Feed, watch::Update};
use kbheal_model::{
    Kind,
    snapshot::{Listing, Snapshot},
};

pub struct View {
    unlisted: BTreeSet<Feed>,
    stale: BTreeMap<Feed, String>,
    arriving: BTreeMap<Feed, Listing>,
}

impl View {
    pub fn of(feeds: &[Feed]) -> Self {
        Self { unlisted: feeds.iter().cloned().collect(), stale: BTreeMap::new(), arriving: BTreeMap::new() }
    }

    /// At the start, those that are watched.
    pub fn kinds(&self) -> Vec<Kind> {
        BTreeSet::from_iter(self.unlisted.iter().map(|feed| feed.kind)).into_iter().collect()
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
            Update::Page(feed, objects) => {
                let listing = self.arriving.entry(feed).or_default();
                objects.into_iter().for_each(|object| listing.add(object, snapshot));
                return false;
            }
            Update::Listed(feed) => {
                self.arriving.remove(&feed).unwrap_or_default().finish(
                    feed.kind,
                    |known| feed.includes(known),
                    snapshot,
                );
                if self.stale.remove(&feed).is_some() {
                    tracing::info!(kind = %feed, "the watch is back in contact");
                }
                if !self.stale.keys().any(|other| other.kind == feed.kind) {
                    snapshot.mark_fresh(feed.kind);
                }
                self.unlisted.remove(&feed);
            }
            Update::Stale(feed, cause) => {
                self.arriving.remove(&feed);
                if self.stale.insert(feed.clone(), cause.clone()).is_none() {
                    tracing::warn!(kind = %feed, cause, "a watch has lost contact; no rebuild starts until it is back");
                }
                snapshot.mark_stale(feed.kind, cause);
            }
        }
        true
    }
}

#[test]
fn a_relist_counts_only_once_it_is_whole() {
    use kbheal_model::{Key, Node};

    let feed = Feed { kind: Kind::Node, namespace: String::new() };
    let page = |names: &[&str]| {
        let node = |name: &&str| Node { key: Key::global(*name), ..Node::default() }.into();
        Update::Page(feed.clone(), names.iter().map(node).collect())
    };
    let (listed, lost) = (|| Update::Listed(feed.clone()), || Update::Stale(feed.clone(), String::new()));
    let (mut view, mut snapshot) = (View::of(std::slice::from_ref(&feed)), Snapshot::default());
    for (updates, known) in [
        (vec![page(&["a", "b"]), page(&["c"]), listed()], "abc"),
        (vec![lost(), page(&["a", "d"])], "abc"),
        (vec![lost(), page(&["b"]), page(&["e"]), listed()], "be"),
    ] {
        updates.into_iter().for_each(|update| _ = view.take_in(&mut snapshot, update));
        assert_eq!(snapshot.all::<Node>().map(|node| node.key.name.as_str()).collect::<String>(), known);
    }
}
