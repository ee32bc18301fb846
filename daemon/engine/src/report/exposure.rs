//! What each database would lose if all its disks died now, and what it has lost so far.

use kbheal_model::{
    Key, Text,
    incident::{Incident, Motive},
    replica_group::ReplicaGroup,
    restoration::TestOutcome,
    snapshot::Link,
    time::{Duration, Time, timestamp},
};
use serde::{Deserialize, Serialize};

use crate::{
    Context,
    decide::{Case, source},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exposure {
    pub namespace: Text,
    pub cluster: Text,
    pub component: Text,
    pub replicas: usize,
    /// The time up to which kbheal could bring the writes back. Unset if it has nothing to restore.
    pub restorable_until: Option<Time>,
    /// The archive, or else the backup.
    pub restorable_from: Option<Text>,
    pub last_test: Option<LastTest>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastTest {
    pub outcome: TestOutcome,
    pub at: Time,
    pub seconds: u32,
}

/// The time for which one instance was down, or known to be broken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Absence {
    pub incident: Text,
    pub instance: Text,
    pub since: Time,
    pub until: Option<Time>,
}

/// `None` for a component with no volumes.
pub fn exposure(context: &Context, set: &Key, now: Time) -> Option<Exposure> {
    let group = ReplicaGroup::find(&context.snapshot, set)?;
    let best = |case: &Case| source::choose(case).ok().filter(|choice| choice.harm.is_none())?.data.restoration(case);
    let tests = group.account.tests.as_deref();
    let is_sound = |of: &_| tests.is_none_or(|tests| !tests.has_failed(of));
    let best = source::as_last_copy(context, &group, None, now, best)?.filter(is_sound);
    let last = tests.and_then(|tests| tests.results.last());
    Some(Exposure {
        namespace: set.namespace.clone(),
        cluster: group.set.cluster.clone(),
        component: group.set.component.clone(),
        replicas: group.instances.len(),
        restorable_until: best.as_ref().map(|of| of.until),
        restorable_from: best.map(|of| of.archive.unwrap_or(of.backup)),
        last_test: last.map(|it| LastTest { outcome: it.outcome, at: it.ended_at, seconds: it.took().as_seconds() }),
    })
}

/// A move is no loss.
pub fn absences(context: &Context, set: &Key) -> Vec<Absence> {
    let incidents = context.snapshot.linked::<Incident>(Link::IncidentsOf(set.clone()));
    let absence = |Incident { key, spec, status, .. }: &Incident| {
        let since = status.began_at.or(status.detected_at).filter(|_| status.motive != Some(Motive::Move))?;
        Some(Absence { incident: key.name.clone(), instance: spec.instance.clone(), since, until: status.closed_at })
    };
    incidents.filter_map(absence).collect()
}

impl Exposure {
    pub fn name(&self) -> String {
        format!("{}/{} ({})", self.namespace, self.cluster, self.component)
    }

    pub fn length(&self, now: Time) -> Option<Duration> {
        self.restorable_until.map(|until| Duration::between(until, now))
    }

    pub fn would_lose(&self, now: Time) -> String {
        self.length(now).map_or("everything".to_owned(), Duration::in_words)
    }

    pub fn tested(&self) -> String {
        let words = |test: LastTest| format!("{:?} at {}", test.outcome, timestamp(test.at));
        self.last_test.map_or("never".to_owned(), words)
    }
}
