//! Tells a recovery from one more start in a crash loop.

use kbheal_model::{
    Key, Pod,
    replica_group::ReplicaGroup,
    snapshot::Link,
    time::{Duration, Time},
};

use super::Context;

const LASTING: Duration = Duration::seconds(20);

/// The state of a pod that has started again, and since when it has been in it.
pub(super) type Spell = ((bool, i64), Time);

impl Context {
    /// A primary takes writes, so its recovery counts at once.
    pub(super) fn end_probations(&mut self, now: Time) {
        let (earlier, lasting) = (std::mem::take(&mut self.probations), LASTING.min(self.options.settle));
        let mut over = Vec::<Key>::new();
        for pod in self.snapshot.linked::<Pod>(Link::PodsOnProbation) {
            let state = (pod.ready, pod.restarts);
            let since =
                earlier.get(&pod.key).filter(|(then, _)| *then == state).map_or(now, |(_, since)| now.min(*since));
            let group = pod.set.as_ref().and_then(|set| ReplicaGroup::find(&self.snapshot, &pod.key.sibling(set)));
            let is_primary =
                group.is_some_and(|group| group.instance(&pod.key.name).is_some_and(|it| group.is_primary(it)));
            match (pod.ready && is_primary) || lasting.has_passed(since, now) {
                true => over.push(pod.key.clone()),
                false => drop(self.probations.insert(pod.key.clone(), (state, since))),
            }
        }
        over.iter().for_each(|pod| self.snapshot.end_probation(pod));
    }
}
