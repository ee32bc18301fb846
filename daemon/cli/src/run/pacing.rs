//! Keeps one instance or run from taking all of the daemon's time, or the API server's.

use std::collections::HashMap;

use kbheal_core::{
    model::Key,
    time::{Duration, Time},
};

/// A whole rebuild takes about ten steps. More than this in a burst means that they are getting nowhere.
const MOST_STEPS: u32 = 30;
const BURST: Duration = Duration::seconds(10);
const LONGEST_PAUSE: Duration = Duration::seconds(16);
const FORGET_AFTER: Duration = Duration::minutes(1);

#[derive(Default)]
pub struct Pacing(HashMap<Key, Pace>);

struct Pace {
    burst_began: Time,
    steps: u32,
    failures: u32,
}

impl Pacing {
    /// Returns until when the subject should be left alone, if at all.
    pub fn after_step(&mut self, subject: &Key, outcome: &kbheal_k8s::Result<()>, now: Time) -> Option<Time> {
        self.0.retain(|_, pace| !FORGET_AFTER.has_passed(pace.burst_began, now));
        let pace = self.0.entry(subject.clone()).or_insert(Pace { burst_began: now, steps: 0, failures: 0 });
        if BURST.has_passed(pace.burst_began, now) {
            (pace.burst_began, pace.steps) = (now, 0);
        }
        pace.steps += 1;
        let Err(error) = outcome else {
            pace.failures = 0;
            return (pace.steps >= MOST_STEPS).then(|| BURST.after(pace.burst_began));
        };
        let pause = Duration::seconds(2u32.saturating_pow(pace.failures)).min(LONGEST_PAUSE);
        pace.failures += 1;
        Some(pause.max(Duration::seconds(error.retry_after_seconds())).after(now))
    }
}

#[test]
fn a_failed_step_waits_as_long_as_the_api_server_asks_within_reason() {
    for (retry_after_seconds, pause) in [(0, 1), (30, 30), (86_400, 60)] {
        let busy = Err(kbheal_k8s::Error::Status { code: 429, message: String::new(), retry_after_seconds });
        let until = Pacing::default().after_step(&Key::default(), &busy, Time::UNIX_EPOCH);
        assert_eq!(until, Some(Duration::seconds(pause).after(Time::UNIX_EPOCH)));
    }
}
