//! Takes turns among the components whose proof is too costly to take everywhere.

use std::collections::BTreeSet;

use kbheal_model::{
    Key,
    snapshot::Snapshot,
    time::{Duration, Time},
};

/// Long enough for a no to count, after which the replica is asked whoever's turn it is.
const TURN: Duration = Duration::minutes(5);

#[derive(Debug, Default)]
pub(crate) struct Sampling {
    waiting: BTreeSet<Key>,
    /// Those whose turn it is, and since when.
    watched: BTreeSet<Key>,
    since: Time,
    last: Key,
}

impl Sampling {
    pub fn note(&mut self, set: &Key, is_costly: bool) {
        if !is_costly {
            self.waiting.remove(set);
        } else if !self.waiting.contains(set) {
            self.waiting.insert(set.clone());
        }
    }

    pub fn has_turn(&self, set: &Key) -> bool {
        self.watched.contains(set)
    }

    /// At most `most` components have their turn at a time.
    pub fn take_turns(&mut self, snapshot: &mut Snapshot, most: usize, now: Time) {
        let Self { waiting, watched, since, last } = self;
        if watched.len() == most.min(waiting.len()) && *since <= now && !TURN.has_passed(*since, now) {
            return;
        }
        let in_turn = waiting.iter().skip_while(|set| **set <= *last).chain(waiting.iter());
        let next = Vec::from_iter(in_turn.take(most.min(waiting.len())).cloned());
        (*since, *last) = (now, next.last().cloned().unwrap_or_default());
        let before = std::mem::replace(watched, next.into_iter().collect());
        before.symmetric_difference(watched).for_each(|set| snapshot.touch_set(set.clone()));
    }
}
