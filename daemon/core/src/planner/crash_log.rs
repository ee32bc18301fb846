//! Completes a policy's match with `logMatches`.

use std::collections::BTreeMap;

use regex::Regex;

use super::{Action, survey::Finding};
use crate::{
    hold::{Hold, Reason},
    model::{Crash, Name, Pod},
    policy::{Policy, PolicySet},
    time::{Duration, Time},
};

const RETRY_AFTER: Duration = Duration::minutes(1);

/// The latest reading for each container.
#[derive(Debug, Default)]
pub(super) struct Logs(BTreeMap<Name, Reading>);

#[derive(Debug)]
struct Reading {
    pod_uid: String,
    run: i64,
    at: Time,
    /// Whether each pattern matched, or why the log could not be read.
    verdicts: Result<BTreeMap<String, bool>, String>,
}

/// A policy that matches, or that might.
pub(super) struct Match<'a> {
    pub policy: &'a Policy,
    /// Why it is not certain.
    pub doubt: Option<Hold>,
    /// The read that would settle it.
    pub pending: Option<Action>,
}

impl Logs {
    pub fn note(&mut self, policies: &PolicySet, pod_uid: &str, crash: &Crash, log: Result<&str, String>, now: Time) {
        let patterns = policies.policies.iter().filter_map(|policy| policy.log_pattern.as_ref());
        let verdicts = log.map(|log| patterns.map(|pattern| (pattern.to_string(), pattern.is_match(log))).collect());
        self.0.insert(
            crash.container.clone(),
            Reading { pod_uid: pod_uid.to_owned(), run: crash.run, at: now, verdicts },
        );
    }

    fn confirm<'a>(&self, policy: &'a Policy, pattern: &Regex, pod: &Pod, now: Time) -> Option<Match<'a>> {
        let mut unsettled = None;
        for crash in &pod.crashes {
            let reading = self.0.get(&crash.container).filter(|read| read.pod_uid == pod.uid && read.run == crash.run);
            let (cause, is_due) = match reading.map(|reading| (reading.verdicts.as_ref(), reading.at)) {
                Some((Err(cause), at)) => (cause.as_str(), RETRY_AFTER.has_passed(at, now)),
                Some((Ok(verdicts), _)) if verdicts.get(pattern.as_str()) == Some(&true) => {
                    return Some(Match { policy, doubt: None, pending: None });
                }
                Some((Ok(verdicts), _)) if verdicts.contains_key(pattern.as_str()) => continue,
                _ => ("it has not been read", true),
            };
            if is_due || unsettled.is_none() {
                let doubt = Reason::LogUnreadable.because(format!(
                    "logMatches needs the log of container {}: {cause}. It takes a live cluster, a reachable \
                     kubelet and the right to get pods/log.",
                    crash.container
                ));
                let read = || Action::ReadLog { pod: pod.key.clone(), pod_uid: pod.uid.clone(), crash: crash.clone() };
                unsettled = Some(Match { policy, doubt: Some(doubt), pending: is_due.then(read) });
            }
        }
        unsettled
    }
}

pub(super) fn policy_error(cause: &str) -> Hold {
    Reason::PolicyError.because(format!("`when` failed: {cause}. Correct the policy."))
}

impl Finding {
    /// In deciding order. A policy in doubt keeps its place, so that no lower one takes over.
    pub fn matches(&self, pod: Option<&Pod>, now: Time) -> Vec<Match<'_>> {
        let mut matches = Vec::new();
        for candidate in &self.candidates {
            let policy = &*candidate.policy;
            matches.extend(match (&candidate.error, &policy.log_pattern) {
                (None, Some(pattern)) => pod.and_then(|pod| self.logs.confirm(policy, pattern, pod, now)),
                (error, _) => Some(Match { policy, doubt: error.as_deref().map(policy_error), pending: None }),
            });
        }
        matches
    }
}
