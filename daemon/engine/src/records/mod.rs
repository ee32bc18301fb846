//! Looks after RebuildRecords once they are written: ends them, and deletes them when they have been kept long enough.

mod endings;
mod orphans;

pub(crate) use endings::{bounded, conclude};
use kbheal_model::{
    rebuild_record::RebuildRecord,
    snapshot::Link,
    time::{Duration, Time},
};

use crate::{Context, Effect, Owner, Step, controller::Controller, pacing::Pacing, stop};

const SWEEP_EVERY: Duration = Duration::hours(1);

#[derive(Debug, Default)]
pub(crate) struct Records {
    /// When no record was left to delete.
    swept: Option<Time>,
}

impl Controller for Records {
    fn plan(&mut self, context: &mut Context, _: &Pacing, now: Time) -> Vec<Step> {
        let step = |record: &RebuildRecord, effect| Step::new(Owner::Fleet(record.key.clone()), effect);
        let mut steps = Vec::new();
        for record in context.snapshot.linked::<RebuildRecord>(Link::OpenRebuilds) {
            steps.extend(orphans::wind_up(context, record, now).map(|it| step(record, it).on_a_live_view_if(true)));
        }
        for (request, _) in orphans::switchovers(context).filter(|(_, end)| *end <= now) {
            steps.push(Step::new(Owner::Fleet(request.key.clone()), stop::purge(request)));
        }
        if self.swept.is_some_and(|swept| swept <= now && !SWEEP_EVERY.has_passed(swept, now)) {
            return steps;
        }
        let is_expired = |record: &&RebuildRecord| {
            context.looks_after(&record.spec.namespace)
                && record.status.ended_at.is_some_and(|ended| context.options.record_retention.has_passed(ended, now))
        };
        let expired = Vec::from_iter(context.snapshot.unordered().filter(is_expired));
        self.swept = expired.is_empty().then_some(now);
        steps.extend(expired.into_iter().map(|record| step(record, Effect::delete(record)).at_leisure()));
        steps
    }

    fn next_look(&self, context: &Context, now: Time) -> Option<Time> {
        orphans::switchovers(context).map(|(_, end)| end).filter(|end| *end > now).min()
    }
}
