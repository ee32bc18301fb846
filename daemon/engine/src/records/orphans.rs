//! Winds up a request that no Incident speaks for. Otherwise nothing would stop a rebuild if its instance recovered,
//! or a switchover that hangs.

use kbheal_model::{
    Kind, OpsRequest, Stored,
    incident::Incident,
    rebuild_record::{Outcome, RebuildRecord, Status},
    snapshot::Link,
    time::{Duration, Time},
};

use super::endings::end;
use crate::{Context, Effect, decide::manifest::SWITCHOVER_DEADLINE, stop};

/// An Incident that still follows its switchover ends it first, and records why.
const HEAD_START: Duration = Duration::minutes(1);

/// kbheal's unfinished switchovers, each with the time to end it. A cancelled evacuation leaves one behind.
pub(super) fn switchovers(context: &Context) -> impl Iterator<Item = (&OpsRequest, Time)> {
    let unfinished = context.snapshot.linked::<OpsRequest>(Link::UnfinishedRequests);
    unfinished
        .filter(|it| it.is_own_switchover && context.looks_after(&it.key.namespace) && !context.options.observe_only)
        .filter_map(|request| Some((request, HEAD_START.after(SWITCHOVER_DEADLINE.after(request.created?)))))
}

/// `None` while the record's Incident follows its attempt. An Incident can be deleted, or rolled back.
pub(super) fn wind_up(context: &Context, record: &RebuildRecord, now: Time) -> Option<Effect> {
    let (snapshot, key) = (&context.snapshot, record.request());
    let is_followed = match snapshot.object(Kind::Incident, &record.incident()) {
        Some(object) => {
            Incident::from_object(object).is_none_or(|incident| incident.attempt_named(&key.name).is_some())
        }
        None => !context.looks_after(&key.namespace),
    };
    if is_followed {
        return None;
    }
    let Some(request) = snapshot.find::<OpsRequest>(&key).filter(|request| !request.is_finished()) else {
        return stop::discard_restore(context, &key, true).or_else(|| Some(end(record, Outcome::Unknown, now)));
    };
    // To stop a swap would leave the instance with no volume.
    if context.is_swapping(&key) && now < record.status.deadline {
        return None;
    }
    // The operator's time to stop runs from when it is told to.
    let renewal = (!request.is_expired() && stop::TELL_WITHIN.has_passed(record.status.since, now)).then(|| {
        let status = Status { since: now, ..record.status.clone() };
        Effect::StoreRebuild(Box::new(RebuildRecord { status, ..record.clone() }))
    });
    let means = stop::means(context, &record.key, request, record.status.since, now);
    stop::most_promising(context, &record.key, renewal.into_iter().chain(means))
}
