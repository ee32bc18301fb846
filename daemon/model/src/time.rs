//! Instants, and durations as users write them.

use std::{fmt, str::FromStr};

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::fixed_schema;

pub type Time = DateTime<Utc>;

pub fn timestamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Whole seconds, at most ten years, written like `90s`, `1h30m` or `7d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration(u32);

fixed_schema!(Duration, {"type": "string", "pattern": "^([0-9][0-9.]* *[a-z]+ *)+$", "x-check": "duration"});

impl Duration {
    const LONGEST: Self = Self::days(3650);

    pub const fn seconds(seconds: u32) -> Self {
        Self(seconds)
    }

    pub const fn minutes(minutes: u32) -> Self {
        Self(minutes * 60)
    }

    pub const fn hours(hours: u32) -> Self {
        Self::minutes(hours * 60)
    }

    pub const fn days(days: u32) -> Self {
        Self::hours(days * 24)
    }

    /// Nothing if `end` is the earlier.
    pub fn between(start: Time, end: Time) -> Self {
        Self((end - start).num_seconds().clamp(0, Self::LONGEST.0.into()) as u32)
    }

    pub const fn as_seconds(self) -> u32 {
        self.0
    }

    /// Saturates, because `start` may come from any object in the cluster.
    pub fn after(self, start: Time) -> Time {
        start.checked_add_signed(TimeDelta::seconds(self.0.into())).unwrap_or(Time::MAX_UTC)
    }

    /// Rounded to one unit, like "20 hours".
    pub fn in_words(self) -> String {
        let units = [(86_400, 3, "day"), (3_600, 2, "hour"), (60, 2, "minute")];
        let (size, _, unit) =
            units.into_iter().find(|(size, least, _)| self.0 >= size * least).unwrap_or((1, 0, "second"));
        let number = (self.0 + size / 2) / size;
        format!("{number} {unit}{}", if number == 1 { "" } else { "s" })
    }

    pub fn has_passed(self, start: Time, now: Time) -> bool {
        now >= self.after(start)
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("{text:?} is not a duration: write whole units, like 90s, 5m, 1h30m or 7d");
        // To humantime `5M` is five months, where the writer most likely meant minutes.
        if text.contains(|letter: char| letter.is_ascii_uppercase()) {
            return Err(invalid());
        }
        let parsed = humantime::parse_duration(text).ok().filter(|d| d.subsec_nanos() == 0).ok_or_else(invalid)?;
        u32::try_from(parsed.as_secs())
            .ok()
            .map(Self)
            .filter(|duration| *duration <= Self::LONGEST)
            .ok_or_else(|| format!("{text:?} is longer than the limit of {}", Self::LONGEST))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return out.write_str("0s");
        }
        let mut left = self.0;
        for (size, unit) in [(86_400, 'd'), (3_600, 'h'), (60, 'm'), (1, 's')] {
            if left >= size {
                write!(out, "{}{unit}", left / size)?;
                left %= size;
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_back_as_written() {
        for (text, seconds) in [("0s", 0), ("1m30s", 90), ("1h30m", 5_400), ("7d", 604_800)] {
            assert_eq!(text.parse(), Ok(Duration::seconds(seconds)));
            assert_eq!(Duration::seconds(seconds).to_string(), text);
        }
    }

    #[test]
    fn doubtful_durations_are_refused() {
        for text in ["300", "", "-5m", "5M", "500ms", "soon", "11y", "99999999999999999999d"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
