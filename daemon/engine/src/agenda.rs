//! The components or instances that have to be looked at, now or at a given time.

use std::collections::BTreeSet;

use kbheal_model::{Key, time::Time};

#[derive(Debug)]
pub(crate) struct Agenda<K = Key> {
    pub due: BTreeSet<K>,
    later: BTreeSet<(Time, K)>,
}

impl<K> Default for Agenda<K> {
    fn default() -> Self {
        Self { due: BTreeSet::new(), later: BTreeSet::new() }
    }
}

impl<K: Ord> Agenda<K> {
    pub fn look_at(&mut self, subject: K, time: Time) {
        self.later.insert((time, subject));
    }

    /// Only a leader works an agenda off, so a standby must not keep every name that there has ever been.
    pub fn notice(&mut self, subject: K, is_known: bool) {
        if is_known {
            self.due.insert(subject);
        } else {
            self.due.remove(&subject);
        }
    }

    /// Makes due whatever was put off until now.
    pub fn catch_up(&mut self, now: Time) {
        while let Some(subject) = self.take_next(now) {
            self.due.insert(subject);
        }
    }

    /// What has waited longest, if its time has come.
    pub fn take_next(&mut self, now: Time) -> Option<K> {
        self.next_look().filter(|time| *time <= now)?;
        self.later.pop_first().map(|(_, subject)| subject)
    }

    pub fn next_look(&self) -> Option<Time> {
        self.later.first().map(|(time, _)| *time)
    }
}
