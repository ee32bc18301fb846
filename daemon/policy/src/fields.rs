//! Policy fields that are checked as they are read, so that an error carries its line.
//!
//! A key with nothing after it, or an empty list, is what a failed template leaves behind. Read as "not set", it
//! would widen the policy, so it is an error.

use kbheal_model::{fixed_schema, time::Duration};
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

pub(crate) const NO_VALUE: &str = "this key has no value: give it one, or leave the key out";
pub(crate) const EMPTY_LIST: &str = "this list is empty: it needs at least one item";

pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    match Option::deserialize(input)? {
        None => Err(D::Error::custom(NO_VALUE)),
        value => Ok(value),
    }
}

pub(crate) fn non_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    let items = Vec::deserialize(input)?;
    if items.is_empty() {
        return Err(D::Error::custom(EMPTY_LIST));
    }
    Ok(items)
}

pub(crate) fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    above_zero(Duration::deserialize(input)?).map_err(D::Error::custom)
}

pub(crate) fn above_zero(duration: Duration) -> Result<Duration, String> {
    (duration.as_seconds() > 0).then_some(duration).ok_or_else(|| "this duration must be longer than 0s".to_owned())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct LogPattern(pub Regex);

fixed_schema!(LogPattern, {"type": "string", "minLength": 1, "x-check": "log-pattern"});

impl TryFrom<String> for LogPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let regex = Regex::new(&pattern)
            .map_err(|error| format!("logMatches is not a regular expression: {}", regex_fault(&error)))?;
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

/// The name of a document, or of a Kubernetes object.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Name(pub String);

fixed_schema!(Name, {"type": "string", "pattern": "^[a-z0-9.-]{1,63}$", "x-check": "name"});

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_allowed = |letter| matches!(letter, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
        match (1..=63).contains(&name.len()) && name.bytes().all(is_allowed) {
            true => Ok(Self(name)),
            false => Err(format!("{name:?} is not a name: use up to 63 lower-case letters, digits, `-` and `.`")),
        }
    }
}

/// The last line of the library's message, which first repeats the pattern and draws a caret under it.
pub(crate) fn regex_fault(error: &regex::Error) -> String {
    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
}
