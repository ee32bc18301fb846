//! An instance together with its component.

use kbheal_model::replica_group::{Instance, ReplicaGroup};

#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub group: &'a ReplicaGroup<'a>,
    pub instance: &'a Instance<'a>,
}

impl<'a> Subject<'a> {
    pub fn named(group: &'a ReplicaGroup<'a>, instance: &str) -> Option<Self> {
        Some(Self { group, instance: group.instance(instance)? })
    }
}
