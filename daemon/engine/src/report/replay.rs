//! Decides again from the facts in an audit record.
//!
//! The facts settle which policy decides, and the record's time whether its window is open. Other holds came from
//! objects that are not recorded.

use kbheal_model::{Mode, Source, facts::Facts, time::Time};
use kbheal_policy::{LogTest, Policy, PolicySet, Undecided};
use serde::Serialize;

use crate::context::{Doubt, LogEvidence, Match, matches};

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
        let spec = &policy.spec;
        Self {
            policy: spec.name.clone(),
            policy_hash: spec.hash.clone(),
            mode: spec.mode,
            from: spec.rebuild.from.clone(),
            window_open: spec.is_in_window(time),
            doubt: None,
        }
    }

    /// Whether it comes to the same, whatever else in the policy has changed.
    pub fn is_like(&self, other: &Self) -> bool {
        *self == Self { policy_hash: self.policy_hash.clone(), ..other.clone() }
    }
}

/// `confirmed` is the test that the log is known to have met: the log itself is never kept.
pub fn replay(policies: &PolicySet, facts: &Facts, confirmed: Option<&LogTest>, time: Time) -> Option<Ruling> {
    let log = |test: &LogTest| match facts.pod.crash_looping
        || (facts.pod.phase == "Running" && !facts.pod.ready && facts.node.ready)
    {
        _ if confirmed == Some(test) => LogEvidence::Match,
        false => LogEvidence::NoMatch,
        true => {
            LogEvidence::Unread { why: "the log was not kept, so logMatches cannot be tried".to_owned(), query: None }
        }
    };
    let Match { policy, doubt } = {
        let all = Vec::from_iter(matches(policies.candidates(facts), log));
        let is_idle = all.iter().all(Match::lacks_a_signal);
        all.into_iter().next().filter(|_| !is_idle)?
    };
    let doubt = doubt.map(|doubt| match doubt {
        Doubt::When(Undecided::Failed(cause)) => format!("`when` fails: {cause}"),
        Doubt::When(Undecided::Unknown(signal)) => format!("{signal} was unknown"),
        Doubt::LogUnread { why, .. } => why,
    });
    Some(Ruling { doubt, ..Ruling::by(policy, time) })
}
