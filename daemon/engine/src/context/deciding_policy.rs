//! Which policy decides about an instance. The daemon, `plan`, `explain`, `drill` and `audit replay` all ask here.

use std::sync::Arc;

use kbheal_model::{
    effect::Query,
    hold::{Hold, Reason},
};
use kbheal_policy::{LogTest, Policy, Undecided};

/// A policy that matches, or that might.
pub(crate) struct Match<'a> {
    pub policy: &'a Policy,
    pub doubt: Option<Doubt>,
}

pub(crate) enum Doubt {
    When(Undecided),
    /// `query` would settle it, and is unset while a read that failed waits for its next try.
    LogUnread {
        why: String,
        query: Option<Query>,
    },
}

/// What is known of a pod's logs and one test of them.
pub(crate) enum LogEvidence {
    Match,
    NoMatch,
    Unread { why: String, query: Option<Query> },
}

/// Completes [`PolicySet::candidates`] with `logMatches`. The first match decides, and one in doubt keeps its place, so
/// that no lower policy takes over.
pub(crate) fn matches<'a>(
    candidates: impl Iterator<Item = (&'a Arc<Policy>, Option<Undecided>)>,
    log: impl Fn(&LogTest) -> LogEvidence,
) -> impl Iterator<Item = Match<'a>> {
    candidates.filter_map(move |(policy, error)| {
        let doubt = match error {
            Some(cause) => Some(Doubt::When(cause)),
            None => match policy.log_test.as_ref().map_or(LogEvidence::Match, &log) {
                LogEvidence::Match => None,
                LogEvidence::NoMatch => return None,
                LogEvidence::Unread { why, query } => Some(Doubt::LogUnread { why, query }),
            },
        };
        Some(Match { policy, doubt })
    })
}

impl Match<'_> {
    pub fn hold(&self) -> Option<Hold> {
        Some(match self.doubt.as_ref()? {
            Doubt::When(Undecided::Unknown(signal)) => Reason::PolicyError.because(format!(
                "`when` turns on {signal}, which is unknown. It takes a daemon that can reach {}.",
                if signal.ends_with("alerts") {
                    "the Prometheus of --prometheus-url"
                } else {
                    "the replica while its primary is up"
                }
            )),
            Doubt::When(Undecided::Failed(cause)) => {
                Reason::PolicyError.because(format!("`when` failed: {cause}. Correct the policy."))
            }
            Doubt::LogUnread { why, .. } => Reason::LogUnreadable.because(why),
        })
    }

    pub fn lacks_a_signal(&self) -> bool {
        matches!(self.doubt, Some(Doubt::When(Undecided::Unknown(_))))
    }

    pub fn query(&self) -> Option<Query> {
        match self.doubt.as_ref()? {
            Doubt::When(_) => None,
            Doubt::LogUnread { query, .. } => query.clone(),
        }
    }
}
