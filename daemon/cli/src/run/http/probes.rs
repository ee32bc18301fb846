//! `/healthz` and `/readyz`

use std::time::{Duration, Instant};

use axum::{Router, extract::State, http::StatusCode, routing::get};
use tokio::sync::watch;

/// Every call to the API server has a deadline, but a write to a hung disk or a full pipe has none. The Lease is
/// renewed on the side, so only a restart makes way for a standby.
const STUCK_AFTER: Duration = Duration::from_secs(300);

/// What the loop says of itself on each turn.
pub struct Pulse {
    at: Instant,
    /// The error says what the daemon is waiting for. A standby is ready too.
    pub readiness: Result<(), String>,
}

impl Pulse {
    pub fn now(readiness: Result<(), String>) -> Self {
        Self { at: Instant::now(), readiness }
    }

    fn health(&self, now: Instant) -> Result<(), String> {
        match now.saturating_duration_since(self.at) {
            still if still < STUCK_AFTER => Ok(()),
            still => Err(format!("stuck for {} s; check the audit log's disk and who reads stdout", still.as_secs())),
        }
    }
}

pub(super) fn routes(pulse: watch::Receiver<Pulse>) -> Router {
    Router::new().route("/healthz", get(healthy)).route("/readyz", get(ready)).with_state(pulse)
}

async fn healthy(State(pulse): State<watch::Receiver<Pulse>>) -> (StatusCode, String) {
    answer(&pulse.borrow().health(Instant::now()))
}

async fn ready(State(pulse): State<watch::Receiver<Pulse>>) -> (StatusCode, String) {
    let pulse = pulse.borrow();
    answer(&pulse.health(Instant::now()).and(pulse.readiness.clone()))
}

fn answer(verdict: &Result<(), String>) -> (StatusCode, String) {
    match verdict {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_that_waits_is_healthy_and_one_that_stands_still_is_not() {
        let pulse = Pulse::now(Err("the watch is out of contact".to_owned()));
        assert_eq!(answer(&pulse.health(pulse.at + STUCK_AFTER / 2)).0, StatusCode::OK);
        assert_eq!(answer(&pulse.health(pulse.at + STUCK_AFTER)).0, StatusCode::SERVICE_UNAVAILABLE);
    }
}
