//! What kbheal cannot get done. It may be unable to write anything at all, so this is kept in memory, and shown by
//! a metric, an Event and a notification.

use std::collections::BTreeMap;

use kbheal_model::{
    Key,
    time::{Duration, Time},
};

use crate::{Effect, Failure, Operation, Owner, Step, Warning};

/// A failure that is no refusal gets this long to pass.
pub(crate) const PATIENCE: Duration = Duration::minutes(1);

#[derive(Debug, Default)]
pub(crate) struct Obstacles(BTreeMap<(Key, Operation), Obstacle>);

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub owner: Owner,
    pub message: String,
    /// When it becomes an alert.
    due: Time,
    last_met: Time,
    is_told: bool,
}

impl Obstacles {
    pub fn meet(&mut self, owner: &Owner, operation: Operation, cause: &str, patience: Duration, now: Time) {
        let message = format!("kbheal cannot {operation} for {}: {}.", owner.key(), cause.trim_end_matches('.'));
        let new = Obstacle { owner: owner.clone(), message, due: patience.after(now), last_met: now, is_told: false };
        let known = self.0.entry((owner.key(), operation)).or_insert_with(|| new.clone());
        *known = Obstacle { due: known.due.min(new.due), is_told: known.is_told, ..new };
    }

    pub fn after_step(&mut self, Step { owner, effect, .. }: &Step, failure: Option<&Failure>, now: Time) {
        match (effect, failure) {
            (Effect::Warn(Warning::Stuck, message), _) => {
                self.0.values_mut().filter(|it| it.message == *message).for_each(|it| it.is_told = true)
            }
            (_, None) => drop(self.0.remove(&(owner.key(), effect.operation()))),
            (_, Some(Failure { cause, refusal, .. })) => self.meet(
                owner,
                effect.operation(),
                cause,
                if refusal.is_some() { Duration::default() } else { PATIENCE },
                now,
            ),
        }
    }

    /// After a turn with no step, what has not been met again is no longer in the way, unless its owner is resting.
    pub fn forget_all_before(&mut self, turn_began: Time, is_resting: impl Fn(&Owner) -> bool) {
        self.0.retain(|_, obstacle| obstacle.last_met >= turn_began || is_resting(&obstacle.owner));
    }

    pub fn last_failure(&self, owner: &Key, effect: &Effect) -> Option<Time> {
        Some(self.0.get(&(owner.clone(), effect.operation()))?.last_met)
    }

    /// For any owner.
    pub fn is_met(&self, operation: Operation) -> bool {
        self.0.keys().any(|(_, failed)| *failed == operation)
    }

    pub fn of(&self, owner: &Key) -> impl Iterator<Item = &Obstacle> {
        self.0
            .range((owner.clone(), Operation::FIRST)..)
            .take_while(move |((key, _), _)| key == owner)
            .map(|(_, obstacle)| obstacle)
    }

    pub fn overdue(&self, now: Time) -> impl Iterator<Item = &Obstacle> {
        #[cfg(test)]
        let now = if crate::tests::Guard::Alert.is_off() { Time::MIN_UTC } else { now };
        self.0.values().filter(move |obstacle| obstacle.due <= now)
    }

    pub fn warnings(&self, now: Time) -> impl Iterator<Item = Step> {
        self.overdue(now).filter(|obstacle| !obstacle.is_told).map(|obstacle| {
            Step::new(obstacle.owner.clone(), Effect::Warn(Warning::Stuck, obstacle.message.clone())).despite_a_pause()
        })
    }
}
