//! Which runs a component has.

use kbheal_model::{
    InstanceSet, Job, Key, operators_job_name,
    replica_group::ReplicaGroup,
    run::PostProvisionRun,
    snapshot::{Link, Snapshot},
};

use super::marker::Mark;

/// The stored runs of a component, and those that it should have.
pub(super) fn runs_of(snapshot: &Snapshot, set: &Key, group: Option<&ReplicaGroup>) -> Vec<PostProvisionRun> {
    // An object and its status are two writes, and the run after a rebuild gets its status from its incident.
    let is_whole = |run: &&PostProvisionRun| run.status.opened_at.is_some() || run.spec.incident.is_none();
    let mut runs: Vec<PostProvisionRun> =
        snapshot.linked(Link::RunsOf(set.clone())).filter(is_whole).cloned().collect();
    let Some(group) = group else { return runs };
    let has_old_action = || {
        snapshot.version.capabilities().runs_actions_as_jobs
            && group.component.definition.is_empty()
            && (Mark::of(group) != Mark::Missing
                || snapshot.get::<Job>(&set.namespace, &operators_job_name(set)).is_some())
    };
    if group.action.is_some() || has_old_action() {
        let initial = PostProvisionRun::initial(group.cluster, &group.set.component, &group.component.uid);
        runs.extend((!runs.iter().any(|run| run.key == initial.key)).then_some(initial));
    }
    // A sharding has no Component of its own, so its first shard speaks for it.
    if let Some(sharding) =
        group.component.sharding.as_ref().filter(|name| group.cluster.sharding_actions.contains_key(name))
    {
        let mut sets = snapshot.linked::<InstanceSet>(Link::SetsOf(group.cluster.key.clone()));
        let is_shard = |other: &&InstanceSet| {
            ReplicaGroup::find(snapshot, &other.key)
                .is_some_and(|other| other.component.sharding.as_ref() == Some(sharding))
        };
        if sets.find(is_shard).is_some_and(|first| first.key == *set) {
            let new = PostProvisionRun::of_sharding(group.cluster, sharding);
            runs.push(snapshot.find(&new.key).cloned().unwrap_or(new));
        }
    }
    runs
}
