//! Decides again from the facts in an audit record.
//!
//! The facts settle which policy decides, and the record's time whether its window is open. Other holds came from
//! objects that are not recorded.

use serde::Serialize;

use crate::{
    facts::Facts,
    policy::{Mode, Policy, PolicySet, Source},
    time::Time,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ruling {
    pub policy: String,
    pub policy_hash: String,
    pub mode: Mode,
    pub from: Vec<Source>,
    pub window_open: bool,
    /// Why the match is not certain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

impl Ruling {
    pub fn by(policy: &Policy, time: Time) -> Self {
        let remedy = &policy.remedy;
        Self {
            policy: remedy.name.clone(),
            policy_hash: remedy.hash.clone(),
            mode: remedy.mode,
            from: remedy.rebuild.from.clone(),
            window_open: remedy.is_in_window(time),
            doubt: None,
        }
    }

    /// Whether it comes to the same, whatever else in the policy has changed.
    pub fn is_like(&self, other: &Self) -> bool {
        *self == Self { policy_hash: self.policy_hash.clone(), ..other.clone() }
    }
}

/// `confirmed` is the `logMatches` pattern that the log is known to have matched: the log itself is never kept.
pub fn decide(policies: &PolicySet, facts: &Facts, confirmed: Option<&str>, time: Time) -> Option<Ruling> {
    policies.candidates(facts).find_map(|(policy, error)| {
        let doubt = match (error, &policy.log_pattern) {
            (Some(cause), _) => Some(format!("`when` fails: {cause}")),
            (None, Some(_)) if !facts.pod.crash_looping => return None,
            (None, Some(pattern)) if confirmed != Some(pattern.as_str()) => {
                Some("the log was not kept, so logMatches cannot be tried".to_owned())
            }
            (None, _) => None,
        };
        Some(Ruling { doubt, ..Ruling::by(policy, time) })
    })
}
