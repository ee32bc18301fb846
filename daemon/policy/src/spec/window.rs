//! Maintenance windows: a crontab line in a time zone, and a length.

use chrono_tz::{TZ_VARIANTS, Tz};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use kbheal_model::{
    fixed_schema,
    time::{Duration, Time},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{fields::positive, suggest::nearest};

/// A maintenance window.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Window {
    /// When the window opens, as the five fields of a crontab. Sunday is 0 or 7. A time in the hour that summer time
    /// skips opens the window at the end of that gap. A time in the hour that occurs twice opens it only the first
    /// time.
    cron: Schedule,
    /// How long the window stays open.
    #[schemars(extend("x-check" = "positive-duration"))]
    #[serde(deserialize_with = "positive")]
    duration: Duration,
    /// An IANA name, like Europe/Berlin.
    #[serde(default)]
    time_zone: Zone,
}

impl Window {
    pub fn is_open(&self, now: Time) -> bool {
        let opened = self.cron.0.find_previous_occurrence(&now.with_timezone(&self.time_zone.0), true);
        opened.is_ok_and(|opened| !self.duration.has_passed(opened.to_utc(), now))
    }

    pub fn next_opening(&self, now: Time) -> Option<Time> {
        self.cron.next_after(now, &self.time_zone)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Schedule(Cron);

impl Schedule {
    pub fn next_after(&self, time: Time, zone: &Zone) -> Option<Time> {
        self.0.find_next_occurrence(&time.with_timezone(&zone.0), false).ok().map(|next| next.to_utc())
    }
}

fixed_schema!(Schedule, {"type": "string", "x-check": "cron"});

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(line: String) -> Result<Self, String> {
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let cron = parser
            .parse(&line)
            .map_err(|error| format!("{line:?} is not a crontab line (minute, hour, day, month, weekday): {error}"))?;
        match cron.find_next_occurrence(&Time::UNIX_EPOCH, true) {
            Ok(_) => Ok(Self(cron)),
            Err(_) => Err(format!("{line:?} names a day that never comes")),
        }
    }
}

impl From<Schedule> for String {
    fn from(schedule: Schedule) -> Self {
        schedule.0.as_str().to_owned()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Zone(Tz);

fixed_schema!(Zone, {"type": "string", "x-check": "time-zone"});

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map(Self).map_err(|_| {
            // A short name is an abbreviation, and the nearest abbreviation is another zone altogether.
            let places: Vec<&str> =
                TZ_VARIANTS.iter().map(|zone| zone.name()).filter(|zone| zone.contains('/')).collect();
            match nearest(&name, &places) {
                Some(meant) => format!("{name:?} is not an IANA time zone: did you mean `{meant}`?"),
                None => format!("{name:?} is not an IANA time zone, like Europe/Berlin or UTC"),
            }
        })
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.0.name().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open_at(cron: &str, duration: &str, times: &[&str]) -> Vec<bool> {
        let window = serde_json::json!({"cron": cron, "duration": duration, "timeZone": "Europe/Berlin"});
        let window: Window = serde_json::from_value(window).unwrap();
        times.iter().map(|time| window.is_open(time.parse().unwrap())).collect()
    }

    #[test]
    fn weekdays_count_from_monday_and_a_window_runs_past_midnight() {
        let sunday_monday_and_saturday_morning =
            ["2026-06-07T20:30:00Z", "2026-06-08T20:00:00.5Z", "2026-06-13T01:59:59Z", "2026-06-13T02:00:00Z"];
        assert_eq!(open_at("0 22 * * 1-5", "6h", &sunday_monday_and_saturday_morning), [false, true, true, false]);
    }

    #[test]
    fn a_skipped_hour_opens_the_window_when_the_clocks_have_moved() {
        let times = ["2026-03-29T00:59:00Z", "2026-03-29T01:00:00Z", "2026-03-29T01:59:00Z", "2026-03-29T02:00:00Z"];
        assert_eq!(open_at("0 2 * * *", "1h", &times), [false, true, true, false]);
    }

    #[test]
    fn a_doubled_hour_opens_the_window_once() {
        let times = ["2026-10-24T23:59:00Z", "2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"];
        assert_eq!(open_at("0 2 * * *", "1h", &times), [false, true, false]);
    }
}
