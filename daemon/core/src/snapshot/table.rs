//! The objects of one kind, by key.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::model::Object;

/// An object has its own key, so the table stores no second copy. The hasher is fixed, so that a run can be repeated.
#[derive(Debug, Default)]
pub(super) struct Table(HashTable<Object>);

impl Table {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Object> {
        self.0.find(hash(namespace, name), is_at(namespace, name))
    }

    /// There must be none under its key yet.
    pub fn insert(&mut self, object: Object) {
        let hash_of = |object: &Object| hash(&object.key().namespace, &object.key().name);
        self.0.insert_unique(hash_of(&object), object, hash_of);
    }

    pub fn remove(&mut self, namespace: &str, name: &str) -> Option<Object> {
        Some(self.0.find_entry(hash(namespace, name), is_at(namespace, name)).ok()?.remove().0)
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.0.iter()
    }
}

fn hash(namespace: &str, name: &str) -> u64 {
    FixedState::default().hash_one((namespace, name))
}

fn is_at(namespace: &str, name: &str) -> impl Fn(&Object) -> bool {
    move |object| object.key().name == name && object.key().namespace == namespace
}
