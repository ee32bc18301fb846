//! Policy fields that are checked as they are read, so that an error carries its line.
//!
//! A key with nothing after it, or an empty list, is what a failed template leaves behind. Read as "not set", it
//! would widen the policy, so it is an error.

use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{
    model::{LabelSelector, Operator},
    time::Duration,
};

pub(super) const NO_VALUE: &str = "this key has no value: give it one, or leave the key out";

pub(super) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    match Option::deserialize(input)? {
        None => Err(D::Error::custom(NO_VALUE)),
        value => Ok(value),
    }
}

pub(super) fn non_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    let items = Vec::deserialize(input)?;
    if items.is_empty() {
        return Err(D::Error::custom("this list is empty: it needs at least one item"));
    }
    Ok(items)
}

pub(super) fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    match Duration::deserialize(input)? {
        zero if zero.as_seconds() == 0 => Err(D::Error::custom("this duration must be longer than 0s")),
        duration => Ok(duration),
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct LogPattern(pub Regex);

impl TryFrom<String> for LogPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let regex = Regex::new(&pattern).map_err(|error| {
            let cause = error.to_string();
            let last_line = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("logMatches is not a regular expression: {last_line}")
        })?;
        if regex.is_match("") {
            return Err("logMatches matches an empty log, so it would confirm every crash".to_owned());
        }
        Ok(Self(regex))
    }
}

impl From<LogPattern> for String {
    fn from(pattern: LogPattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "LabelSelector")]
pub(super) struct ClusterSelector(pub LabelSelector);

impl TryFrom<LabelSelector> for ClusterSelector {
    type Error = String;

    fn try_from(selector: LabelSelector) -> Result<Self, String> {
        for rule in &selector.match_expressions {
            let fault = match (rule.operator, rule.values.is_empty()) {
                (Operator::In | Operator::NotIn, true) => "needs values",
                (Operator::Exists | Operator::DoesNotExist, false) => "takes no values",
                (Operator::Gt | Operator::Lt, _) => "is not an operator for labels",
                _ => continue,
            };
            return Err(format!("{:?} on {:?} {fault}", rule.operator, rule.key));
        }
        Ok(Self(selector))
    }
}
