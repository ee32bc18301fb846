//! Bounds the rate of writes. An outage calls for thousands of records just when the API server is under strain.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const PER_SECOND: u32 = 20;
/// So that a single rebuild never waits.
const BURST: Duration = Duration::from_secs(1);

/// Holds the moment until which the allowance is spent.
pub struct Throttle(Instant);

impl Throttle {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub async fn wait_for_turn(&mut self) {
        let now = Instant::now();
        self.0 = self.0.max(now) + Duration::from_secs(1) / PER_SECOND;
        if self.0 > now + BURST {
            sleep_until(self.0 - BURST).await;
        }
    }
}
