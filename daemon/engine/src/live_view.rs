//! Which objects are read again before a step that cannot be undone, and in what order.
//!
//! The operator changes claims, then the pod, then the request. Read the other way round, a later effect is never seen
//! without its cause. What each layer reads follows from those before it.

use std::collections::BTreeSet;

use kbheal_model::{
    InstanceId, Key, Kind, PersistentVolume, Text,
    effect::{Read, Write},
    hold::Reason,
    incident::Incident,
    operators_job_name,
    rebuild_record::RebuildRecord,
    replica_group::{Disk, Instance, ReplicaGroup},
    run::PostProvisionRun,
};

use crate::{Context, Effect, Owner, Step};

/// `None` once the view is whole.
pub(crate) fn layer(context: &Context, step: &Step, index: usize) -> Option<Vec<Read>> {
    #[cfg(test)]
    if crate::tests::Guard::LiveView.is_off() {
        return None;
    }
    let set = step.owner.set();
    let reads = match &step.owner {
        Owner::Instance(id) => match index {
            // A pause that has just been ordered must count.
            0 if matches!(step.effect, Effect::Write(Write::CreateRequest(_) | Write::StartFence(_))) => {
                [Read::EveryRequest, Read::EveryDirective, Read::One(Kind::TeamPause, set.sibling(&id.cluster))].into()
            }
            0 if matches!(&step.effect, Effect::StoreIncident(it) if it.is_held_by(Reason::NotDelegated)) => {
                [Read::EveryRequest, Read::EveryDirective].into()
            }
            0 => [Read::EveryRequest].into(),
            1 => owners(&set, &id.cluster).chain(incident_and_backup(context, id)).collect(),
            2 => members(Kind::Pod, set.sibling(&id.cluster), &id.component),
            3 => members(Kind::PersistentVolumeClaim, set.sibling(&id.cluster), &id.component),
            4 => volumes(context, id).into_iter().chain(staged_volumes(context, id)).collect(),
            5 => nodes(context, id),
            _ => return None,
        },
        Owner::Account { .. } => match (index, &step.effect) {
            (0, Effect::Write(Write::ReturnVolume { volume, .. })) => {
                [Read::One(Kind::PersistentVolume, Key::global(volume))].into()
            }
            _ => return None,
        },
        Owner::Fleet(record) => match (index, context.snapshot.find::<RebuildRecord>(record)) {
            (0, Some(record)) => [
                Read::One(Kind::Incident, record.incident()),
                Read::One(Kind::OpsRequest, record.request()),
                Read::StagedVolumes,
            ]
            .into(),
            (1, Some(RebuildRecord { spec, .. })) => {
                members(Kind::PersistentVolumeClaim, Key::new(&spec.namespace, &spec.cluster), &spec.component)
            }
            _ => return None,
        },
        Owner::Action { record, cluster, component } => match index {
            0 => owners(&set, cluster).collect(),
            1 => members(Kind::Pod, set.sibling(cluster), component),
            2 if context.snapshot.version.capabilities().runs_actions_as_jobs => jobs(context, record, &set),
            2 if matches!(step.effect, Effect::StoreAndCall(..)) => pods_nodes(context, &set).collect(),
            _ => return None,
        },
    };
    Some(BTreeSet::into_iter(reads).collect())
}

fn owners(set: &Key, cluster: &Text) -> impl Iterator<Item = Read> {
    let named =
        [(Kind::Cluster, set.sibling(cluster)), (Kind::Component, set.clone()), (Kind::InstanceSet, set.clone())];
    named.into_iter().map(|(kind, key)| Read::One(kind, key))
}

fn incident_and_backup(context: &Context, id: &InstanceId) -> impl Iterator<Item = Read> {
    let incident = context.open_incident(id);
    let backup = incident.and_then(|incident| Some(incident.key.sibling(incident.active_attempt()?.backup.as_ref()?)));
    let named = [(Kind::Incident, incident.map(|incident| incident.key.clone())), (Kind::Backup, backup)];
    named.into_iter().filter_map(|(kind, key)| Some(Read::One(kind, key?)))
}

fn members(kind: Kind, cluster: Key, component: &Text) -> BTreeSet<Read> {
    [Read::Members { kind, cluster, component: component.clone() }].into()
}

fn jobs(context: &Context, run: &Key, set: &Key) -> BTreeSet<Read> {
    let own = context.snapshot.find::<PostProvisionRun>(run).and_then(|run| run.attempt_in_flight()?.job.clone());
    let names = own.map(Text::from).into_iter().chain([operators_job_name(set)]);
    names.map(|name| Read::One(Kind::Job, set.sibling(&name))).collect()
}

fn pods_nodes(context: &Context, set: &Key) -> impl Iterator<Item = Read> {
    let names = instances(context, set).into_iter().filter_map(|instance| instance.pod?.node.as_ref());
    names.map(|name| Read::One(Kind::Node, Key::global(name)))
}

fn volumes(context: &Context, id: &InstanceId) -> BTreeSet<Read> {
    let snapshot = &context.snapshot;
    let is_kept = |name: &&Text| snapshot.get::<PersistentVolume>("", name).is_some_and(|volume| volume.kept.is_some());
    let kept =
        context.snapshot.incidents_of(id).flat_map(|incident| &incident.status.kept_volumes).map(|old| &old.volume);
    let instances = instances(context, &id.set());
    let disks = instances.iter().filter(|instance| is_in_question(instance, id)).flat_map(|instance| &instance.disks);
    let names = kept.filter(is_kept).chain(disks.filter_map(|disk| disk.claim?.volume.as_ref()));
    names.map(|name| Read::One(Kind::PersistentVolume, Key::global(name))).collect()
}

/// The operator marks the new volume before it deletes the claim. So a claim that is gone with no such mark in sight is
/// taken for someone else's doing only after a search.
fn staged_volumes(context: &Context, id: &InstanceId) -> Option<Read> {
    let attempt = context.open_incident(id)?.active_attempt().filter(|attempt| !attempt.swapped)?;
    let is_marked = context.snapshot.has_volumes_made_by(&Key::new(&id.namespace, &attempt.ops_request));
    (!is_marked && context.replaced_claim(&id.namespace, attempt).is_some()).then_some(Read::StagedVolumes)
}

fn nodes(context: &Context, id: &InstanceId) -> BTreeSet<Read> {
    let named = |name: &str| Read::One(Kind::Node, Key::global(name));
    let attempt = context.open_incident(id).and_then(Incident::active_attempt);
    let mut reads = BTreeSet::from_iter(attempt.and_then(|attempt| attempt.target_node.as_deref()).map(named));
    reads.extend(pods_nodes(context, &id.set()));
    for instance in instances(context, &id.set()) {
        if is_in_question(&instance, id) {
            reads.extend(instance.location.name().map(named));
            let pin = instance.local_volume().and_then(PersistentVolume::pin);
            reads.extend(
                pin.and_then(|pin| Some(Read::NodesLabelled { label: pin.label?.into(), value: pin.machine.clone() })),
            );
        }
    }
    reads
}

fn instances<'a>(context: &'a Context, set: &Key) -> Vec<Instance<'a>> {
    ReplicaGroup::find(&context.snapshot, set).map(|group| group.instances).unwrap_or_default()
}

/// A healthy peer is vouched for by its pod and its node. Should that node turn out to be down, a volume that the
/// watch has yet to deliver must not pass for a lost one.
fn is_in_question(instance: &Instance, id: &InstanceId) -> bool {
    *instance.name == id.name || !instance.is_healthy() || instance.disks.iter().any(Disk::is_lost)
}
