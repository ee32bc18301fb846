//! Which records are wanted.

use chrono::{NaiveDate, NaiveTime, TimeDelta, Utc};
use clap::Args;
use kbheal_model::{
    record::Event,
    time::{Duration, Time},
};

#[derive(Args)]
pub struct Filter {
    /// From this time on: 2026-03-01T09:00:00Z, a day in UTC like 2026-03-01, or an age like 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Time>,
    /// Before this time, written in the same ways
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Time>,
    /// Only this cluster; like the flags below, it can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    cluster: Vec<String>,
    /// Only this instance
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    instance: Vec<String>,
    /// Only this policy
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    policy: Vec<String>,
}

impl Filter {
    pub fn admits(&self, time: Time, [namespace, cluster, instance, policy]: [&str; 4]) -> bool {
        let allows_here =
            |names: &[String], name: &str| allows(names, name) || allows(names, &format!("{namespace}/{name}"));
        self.since.is_none_or(|since| time >= since)
            && self.until.is_none_or(|until| time < until)
            && allows_here(&self.cluster, cluster)
            && allows_here(&self.instance, instance)
            && allows(&self.policy, policy)
    }
}

pub fn allows(names: &[String], name: &str) -> bool {
    names.is_empty() || names.iter().any(|wanted| wanted == name)
}

pub fn moment(text: &str) -> Result<Time, String> {
    let day = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
    let ago = || Some(Utc::now() - TimeDelta::seconds(text.parse::<Duration>().ok()?.as_seconds().into()));
    text.parse().ok().or_else(day).or_else(ago).ok_or("write it like 2026-03-01T09:00:00Z, 2026-03-01 or 7d".to_owned())
}

/// A misspelt event would otherwise look like one that never happened.
pub fn event(text: &str) -> Result<String, String> {
    let events = <Event as strum::VariantNames>::VARIANTS;
    let known = events.iter().find(|name| name.eq_ignore_ascii_case(text));
    known.map(|name| name.to_string()).ok_or_else(|| format!("the events are {}", events.join(", ")))
}
