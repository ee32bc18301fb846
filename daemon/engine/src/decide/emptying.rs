//! The nodes that are ordered to be emptied, and what a pass has found out about those that policies empty.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kbheal_model::{
    Node, Text,
    directive::Action,
    snapshot::Snapshot,
    time::{Duration, Time},
};

/// The first order of a pool speaks for the rest while they are being written.
const POOL_IS_ORDERED_WITHIN: Duration = Duration::minutes(5);

#[derive(Clone, Debug, Default)]
pub(crate) struct Emptying {
    /// By `kbheal evacuate`.
    pub ordered: BTreeSet<Text>,
    /// Where few nodes stay, they are found once for all the instances that the policies cannot tell apart.
    few: Arc<Mutex<BTreeMap<String, Arc<Staying>>>>,
}

#[derive(Debug)]
pub(crate) struct Staying {
    pub nodes: Vec<Text>,
    pub emptied: usize,
}

impl Emptying {
    pub fn gather(snapshot: &Snapshot, now: Time) -> Self {
        let orders = snapshot.directives(Action::Evacuate).filter(|order| order.spec.undone_by.is_none());
        let named = orders.flat_map(|order| {
            let is_new = !POOL_IS_ORDERED_WITHIN.has_passed(order.created.unwrap_or(order.spec.at), now);
            order.spec.nodes.iter().take(if is_new { usize::MAX } else { 1 })
        });
        let present = named.filter(|it| snapshot.get("", &it.name).is_some_and(|node: &Node| node.uid == it.uid));
        Self { ordered: present.map(|node| node.name.clone()).collect(), ..Self::default() }
    }

    pub fn few(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Staying>>> {
        self.few.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
