//! Keeps one instance, run or namespace from taking all of the daemon's time, or the API server's.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use kbheal_model::{
    Key, Text,
    time::{Duration, Time},
};

use crate::{Owner, step::Failure};

const BURST: Duration = Duration::seconds(10);
pub(crate) const LONGEST_PAUSE: Duration = Duration::seconds(16);

const FORGET_AFTER: Duration = Duration::minutes(1);

#[derive(Debug)]
pub(crate) struct Pacing {
    most_steps: u32,
    paces: BTreeMap<Key, Pace>,
    /// How much of the daemon's time each namespace has had since there last was nothing to do.
    spent: BTreeMap<Text, TimeDelta>,
}

#[derive(Debug, Default)]
struct Pace {
    burst_began: Time,
    steps: u32,
    failures: u32,
    paused_until: Time,
}

impl Pacing {
    pub fn new(most_steps: u32) -> Self {
        Self { most_steps, paces: BTreeMap::new(), spent: BTreeMap::new() }
    }

    pub fn spent_on(&self, owner: &Owner) -> TimeDelta {
        self.spent.get(&owner.key().namespace).copied().unwrap_or_default()
    }

    pub fn spend(&mut self, owner: &Owner, time: TimeDelta) {
        *self.spent.entry(owner.key().namespace).or_default() += time.max(TimeDelta::milliseconds(1));
    }

    pub fn rest(&mut self) {
        self.spent.clear();
    }

    pub fn paused_until(&self, owner: &Owner, now: Time) -> Option<Time> {
        Some(self.paces.get(&owner.key())?.paused_until).filter(|until| *until > now)
    }

    pub fn is_free(&self, owner: &Owner, now: Time) -> bool {
        self.paused_until(owner, now).is_none()
    }

    pub fn has_steps_left(&self, owner: &Owner) -> bool {
        self.paces.get(&owner.key()).is_none_or(|pace| pace.steps < self.most_steps)
    }

    pub fn after_step(&mut self, owner: &Owner, failure: Option<&Failure>, now: Time) {
        self.paces.retain(|_, pace| pace.paused_until > now || !FORGET_AFTER.has_passed(pace.burst_began, now));
        let pace = self.paces.entry(owner.key()).or_default();
        if BURST.has_passed(pace.burst_began, now) {
            (pace.burst_began, pace.steps) = (now, 0);
        }
        pace.steps += 1;
        let Some(failure) = failure else {
            pace.failures = 0;
            if pace.steps >= self.most_steps {
                pace.paused_until = BURST.after(pace.burst_began);
            }
            return;
        };
        let pause = Duration::seconds(2u32.saturating_pow(pace.failures)).min(LONGEST_PAUSE);
        pace.failures += 1;
        pace.paused_until = pause.max(failure.retry_after).after(now);
    }
}

#[test]
fn a_failed_step_waits_as_long_as_the_api_server_asks() {
    let owner = Owner::Action { record: Key::default(), cluster: "db".into(), component: "mysql".into() };
    for (asked, pause) in [(0, 1), (30, 30)] {
        let (mut pacing, now) = (Pacing::new(30), Time::UNIX_EPOCH);
        pacing.after_step(&owner, Some(&Failure { retry_after: Duration::seconds(asked), ..Failure::default() }), now);
        assert_eq!(pacing.paused_until(&owner, now), Some(Duration::seconds(pause).after(now)));
    }
}
