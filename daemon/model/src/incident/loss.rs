//! The rows that a rebuild gives up, because no other replica is known to have them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::{Duration, Time, timestamp};

/// The times come from several clocks.
const TOLERANCE: Duration = Duration::minutes(1);

/// The writes that no other replica is known to have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    /// The time of the source. Unset if the source has none of those rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// When the writes stopped. Unset while they go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

impl Loss {
    /// Whether it takes in writes that `accepted` does not.
    pub fn exceeds(self, accepted: Option<Self>) -> bool {
        let end = |loss: Self| loss.until.unwrap_or(Time::MAX_UTC);
        accepted.is_none_or(|accepted| self.since < accepted.since || end(self) > TOLERANCE.after(end(accepted)))
    }

    pub fn length(self) -> Option<Duration> {
        Some(Duration::between(self.since?, self.until?))
    }

    /// Worded to follow "loses".
    pub fn describe(self) -> String {
        match (self.since, self.until) {
            (None, _) => "all the data that no other replica has, since it starts without it".to_owned(),
            (Some(since), None) => format!("every write since {}", timestamp(since)),
            (Some(since), Some(until)) => format!(
                "{} of writes, from {} to {}",
                Duration::between(since, until).in_words(),
                timestamp(since),
                timestamp(until.max(since))
            ),
        }
    }
}
