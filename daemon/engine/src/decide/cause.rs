//! Why a rebuild is wanted: a person has asked for it, a swap was left unfinished, or a policy matches.

use std::borrow::Cow;

use kbheal_model::{
    Mode,
    effect::Query,
    hold::Hold,
    incident::{Attempt, Incident},
    rebuild_record::RebuildRecord,
    time::{Duration, Time},
};
use kbheal_policy::RebuildSpec;

use crate::{Context, context::Match};

pub(crate) enum Cause {
    /// A person has run `kbheal rebuild`.
    Request,
    /// An attempt has replaced the volumes, and has not healed the instance.
    UnfinishedSwap,
    /// A policy matches, and has to for this long. An evacuation is a built-in policy.
    Match { sustained_for: Duration },
    /// A policy may match. The query would settle the doubt.
    DoubtfulMatch { doubt: Hold, query: Option<Query> },
}

/// A cause, with what it permits.
pub(crate) struct Mandate<'a> {
    pub cause: Cause,
    pub spec: Cow<'a, RebuildSpec>,
    pub matched_since: Time,
}

impl Cause {
    pub fn is_request(&self) -> bool {
        matches!(self, Self::Request)
    }

    pub fn doubt(&self) -> Option<&Hold> {
        let Self::DoubtfulMatch { doubt, .. } = self else { return None };
        Some(doubt)
    }

    pub fn query(&self) -> Option<Query> {
        let Self::DoubtfulMatch { query, .. } = self else { return None };
        query.clone()
    }
}

impl<'a> Mandate<'a> {
    /// A person's request, and then the policy of an unfinished swap, count whatever any `when` says.
    pub fn find(context: &'a Context, incident: &Incident, deciding: Option<&Match<'a>>, now: Time) -> Option<Self> {
        // Without the admission policy, a team with every right in its namespace could write a swap into its Incident.
        let is_believed = |swap: &&Attempt| {
            let key = RebuildRecord::key_for(&incident.key.sibling(&swap.ops_request));
            context.snapshot.find(&key).is_some_and(|it: &RebuildRecord| {
                it.spec.instance == incident.spec.instance
                    && (it.spec.policy.is_empty() || it.spec.policy == incident.status.policy)
            })
        };
        let unfinished =
            incident.last_swap().filter(is_believed).and_then(|_| context.policies.named(&incident.status.policy));
        let mandate = match (&incident.spec.request, unfinished) {
            (Some(request), _) => Self::of(context, Cause::Request, Cow::Owned(RebuildSpec::by_hand(request))),
            (None, Some(policy)) => Self::of(context, Cause::UnfinishedSwap, Cow::Borrowed(&policy.spec)),
            (None, None) => Self::of_match(context, deciding?),
        };
        let matched_since = incident.matched_since(&mandate.spec.hash).or(incident.status.detected_at).unwrap_or(now);
        Some(Self { matched_since, ..mandate })
    }

    /// As if it had always matched.
    pub fn of_match(context: &Context, found: &Match<'a>) -> Self {
        let cause = match found.hold() {
            Some(doubt) => Cause::DoubtfulMatch { doubt, query: found.query() },
            None => Cause::Match { sustained_for: found.policy.sustained_for },
        };
        Self::of(context, cause, Cow::Borrowed(&found.policy.spec))
    }

    pub fn of(context: &Context, cause: Cause, mut spec: Cow<'a, RebuildSpec>) -> Self {
        if context.is_observing_only() {
            spec.to_mut().mode = Mode::Observe;
        }
        Self { cause, spec, matched_since: Time::UNIX_EPOCH }
    }
}
