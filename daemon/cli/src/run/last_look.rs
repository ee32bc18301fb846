//! What the daemon found when it last looked at its surroundings.

use chrono::Utc;
use kbheal_model::{Kind, Release, time::Time};
use kbheal_policy::PolicySet;
use tokio::time::Instant;

pub(super) struct Surroundings {
    /// The kinds that are being watched.
    pub kinds: Vec<Kind>,
    /// When the rights and the CRDs were last looked up, and the operator's release then.
    pub looked: Option<(Instant, Release)>,
    /// Policies that need a right which kbheal lacks, with the time of the next try.
    pub waiting: Option<(PolicySet, Instant)>,
    pub clocks: (Instant, Time),
    /// KubeBlocks now serves other kinds, so the daemon has to start afresh.
    pub is_outdated: bool,
}

impl Surroundings {
    pub fn of(kinds: Vec<Kind>) -> Self {
        Self { kinds, looked: None, waiting: None, clocks: (Instant::now(), Utc::now()), is_outdated: false }
    }
}
