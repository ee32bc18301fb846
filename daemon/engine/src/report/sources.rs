//! What there is to heal and to prove each component with, for `doctor` and `drill`.

use std::borrow::Cow;

use kbheal_model::{
    Component, InstanceSet, Key, Labels, Pod, Source,
    facts::Facts,
    hold::Hold,
    incident::{Incident, ManualRequest},
    replica_group::ReplicaGroup,
    snapshot::Link,
    time::Time,
};
use kbheal_policy::{RebuildSpec, recipe::Probe};

use crate::{
    Context,
    decide::{
        Case, Cause, FleetState, Mandate, Subject, guards,
        source::{self, Offer},
    },
};

#[derive(Debug)]
pub struct ComponentSources {
    pub component: Key,
    /// Whether any policy's `match` takes it in.
    pub is_in_scope: bool,
    /// Why no backup could be restored, whatever the policy, and a method with which the addon can take one that could.
    pub backup_lack: Option<(String, String)>,
    /// What would hold it under `Recommended`, if that leads to no source.
    pub source_lack: Option<Hold>,
    /// A policy that takes it in would come to `NewBackup` by way of `Recommended`.
    pub may_need_new_backup: bool,
}

#[derive(Debug)]
pub struct ComponentProof {
    pub component: Key,
    pub proof: Option<Probe>,
    /// Each with its name.
    pub steps: Vec<(&'static str, Probe)>,
    /// Of one of its pods.
    pub pod_labels: Labels,
}

pub fn proof_of(context: &Context, set: &Key) -> Option<ComponentProof> {
    let recipe = context.policies.recipe_for(&context.snapshot.find::<Component>(set)?.definition);
    let pod = context.snapshot.linked::<Pod>(Link::PodsOf(set.clone())).last();
    Some(ComponentProof {
        component: set.clone(),
        proof: recipe.and_then(|recipe| recipe.spec.proof.as_ref()?.probe()),
        steps: recipe
            .iter()
            .flat_map(|it| it.spec.steps())
            .filter_map(|it| Some((it.kind.step()?, it.probe)))
            .collect(),
        pod_labels: pod.map(|pod| pod.labels.clone()).unwrap_or_default(),
    })
}

/// One for each component that has volumes.
pub fn sources(context: &Context, now: Time) -> Vec<ComponentSources> {
    let spec = RebuildSpec::by_hand(&ManualRequest { from: vec![Source::Recommended], ..ManualRequest::default() });
    let mandate = Mandate::of(context, Cause::Request, Cow::Owned(spec));
    let (fleet, incident) = (FleetState::default(), Incident::default());
    let of_group = |group: ReplicaGroup| {
        let instance = group.instances.last().filter(|instance| !instance.disks.is_empty())?;
        let case = Case::new(context, &fleet, Subject { group: &group, instance }, &mandate, &incident, now);
        let facts = Facts::gather(&group, instance, false);
        let covering = || context.policies.policies.iter().filter(|policy| policy.covers(&facts));
        let any_backup = Offer::named(Source::LatestFullBackup);
        let why_no_backup = source::available(&case, &any_backup).map_or_else(Some, |choice| choice.harm);
        let method = || source::method_to_take(&case, &any_backup).map(ToString::to_string);
        Some(ComponentSources {
            component: group.set.key.clone(),
            is_in_scope: covering().next().is_some(),
            backup_lack: why_no_backup.and_then(|why| Some((why, method()?))),
            source_lack: source::choose(&case).err().map(|why| guards::no_source(&case, &why)),
            may_need_new_backup: covering().any(|policy| policy.spec.rebuild.from.contains(&Source::Recommended))
                && source::offers(&case).iter().any(|offer| offer.source == Source::NewBackup),
        })
    };
    context
        .snapshot
        .all::<InstanceSet>()
        .filter_map(|set| of_group(ReplicaGroup::find(&context.snapshot, &set.key)?))
        .collect()
}
