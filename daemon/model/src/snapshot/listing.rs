//! A list that arrives in pages.

use std::collections::HashSet;

use super::Snapshot;
use crate::{Key, Kind, Object};

/// Most of a relist repeats the snapshot, and of that only the keys are held.
#[derive(Default)]
pub struct Listing {
    news: Vec<Object>,
    unchanged: HashSet<Key>,
}

impl Listing {
    pub fn add(&mut self, object: Object, snapshot: &Snapshot) {
        match snapshot.object(object.kind(), object.key()) == Some(&object) {
            true => drop(self.unchanged.insert(object.key().clone())),
            false => self.news.push(object),
        }
    }

    /// The list is whole, so a known object that is `in_scope` but not listed is gone.
    pub fn finish(self, kind: Kind, in_scope: impl Fn(&Object) -> bool, snapshot: &mut Snapshot) {
        snapshot.has_every_class |= kind == Kind::StorageClass;
        snapshot.replace(kind, self.news, |known| in_scope(known) && !self.unchanged.contains(known.key()));
    }
}
