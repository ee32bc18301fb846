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

pub(crate) struct Cause<'a> {
    pub spec: Cow<'a, RebuildSpec>,
    pub matched_since: Time,
    /// How long the match has to last. Only a match that is certain has a timer.
    pub sustained_for: Option<Duration>,
    pub doubt: Option<Hold>,
    /// The read that would settle the doubt.
    pub query: Option<Query>,
}

impl<'a> Cause<'a> {
    /// A person's request, and then the policy of an unfinished swap, count whatever any `when` says.
    pub fn find(context: &'a Context, incident: &Incident, deciding: Option<&Match<'a>>, now: Time) -> Option<Self> {
        // A team could write a swap into its Incident, to get at what a stronger policy permits.
        let is_believed = |swap: &&Attempt| {
            let record = context
                .snapshot
                .find::<RebuildRecord>(&RebuildRecord::key_for(&incident.key.sibling(&swap.ops_request)));
            context.policies.grant_for(&incident.key.namespace, &context.snapshot).is_none()
                || record.is_some_and(|it| {
                    it.spec.instance == incident.spec.instance
                        && (it.spec.policy.is_empty() || it.spec.policy == incident.status.policy)
                })
        };
        let unfinished =
            incident.last_swap().filter(is_believed).and_then(|_| context.policies.named(&incident.status.policy));
        let cause = match (&incident.spec.request, unfinished) {
            (Some(request), _) => Self::of(context, Cow::Owned(RebuildSpec::by_hand(request))),
            (None, Some(policy)) => Self::of(context, Cow::Borrowed(&policy.spec)),
            (None, None) => Self::of_match(context, deciding?),
        };
        let matched_since = incident.matched_since(&cause.spec.hash).or(incident.status.detected_at).unwrap_or(now);
        Some(Self { matched_since, ..cause })
    }

    /// As if it had always matched.
    pub fn of_match(context: &Context, found: &Match<'a>) -> Self {
        let sustained_for = found.doubt.is_none().then_some(found.policy.sustained_for);
        Self {
            sustained_for,
            doubt: found.hold(),
            query: found.query(),
            ..Self::of(context, Cow::Borrowed(&found.policy.spec))
        }
    }

    pub fn of(context: &Context, mut spec: Cow<'a, RebuildSpec>) -> Self {
        if context.is_observing_only() {
            spec.to_mut().mode = Mode::Observe;
        }
        Self { spec, matched_since: Time::UNIX_EPOCH, sustained_for: None, doubt: None, query: None }
    }
}
