//! The reverse indexes of a snapshot.

use super::Snapshot;
use crate::{
    CLUSTER_LABEL, COMPONENT_LABEL, Key, Kind, Object, PersistentVolumeClaim, Pod, Text, Unreadable,
    account::{CopyAccount, Place},
    aliases,
    directive::Action,
    incident::Incident,
    set_name,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    NodesCalled(Text),
    NodesAt(Text),
    VolumesPinnedTo(Text),
    UnclaimedVolumes,
    CapacitiesOf(Text),
    ClaimsOfVolume(Text),
    /// By their InstanceSet.
    ClaimsOf(Key),
    /// Those that kbheal has on `Retain`, by the namespace of their last claim.
    VolumesKeptIn(Text),
    /// By a volume of theirs that has no claim any more.
    AccountsOfVolume(Text),
    TemporaryClaimsOf(Key),
    TrialClusters,
    TrialClaims,
    PodsOn(Text),
    PodsOf(Key),
    /// By one of [`Pod::kin`].
    PodsLabelled(Key),
    /// Their anti-affinity reaches beyond their own cluster.
    WidelyRepellingPods,
    /// Backup and restore pods, by namespace.
    HelperPodsIn(Text),
    PodsOnProbation,
    PausedNodes,
    Directives(Action),
    /// By the UID of the Node.
    EvacuationsOf(Text),
    /// By the request that has begun to swap them in, with no namespace while a volume has no claim.
    VolumesMadeBy(Key),
    OpenRebuilds,
    RebuildsOf(Key),
    SetsOf(Key),
    BackupsOf(Key),
    BackupPoliciesOf(Key),
    UnfinishedRequests,
    IncidentsOf(Key),
    RunsOf(Key),
    OpenIncidents,
    IncidentsAwaitingProof,
    Unreadable(Kind),
}

pub(super) fn of(object: &Object) -> Vec<Link> {
    let key = object.key();
    let optional = match object {
        Object::Node(node) => {
            let by_alias = node.aliases().map(|alias| Link::NodesCalled(alias.to_owned()));
            let by_address = node.addresses.iter().cloned().map(Link::NodesAt);
            return by_alias.chain(by_address).chain(node.paused.then_some(Link::PausedNodes)).collect();
        }
        Object::CopyAccount(account) => {
            let left = account.status.copies.iter().filter(|copy| copy.place == Place::Left);
            return left.flat_map(|copy| &copy.volumes).map(|it| Link::AccountsOfVolume(it.name.clone())).collect();
        }
        Object::RebuildRecord(record) => {
            vec![record.is_open().then_some(Link::OpenRebuilds), Some(Link::RebuildsOf(record.set()))]
        }
        Object::PersistentVolume(volume) => vec![
            volume.pin().map(|pin| Link::VolumesPinnedTo(pin.machine.to_owned())),
            volume.claim.is_none().then_some(Link::UnclaimedVolumes),
            volume.kept.as_ref().and(volume.claim.as_ref()).map(|claim| Link::VolumesKeptIn(claim.namespace.clone())),
            volume.rebuilt_by.as_ref().map(|by| {
                Link::VolumesMadeBy(volume.claim.as_ref().map_or(Key::global(by), |claim| claim.sibling(by)))
            }),
        ],
        Object::PersistentVolumeClaim(claim) => vec![
            claim.volume.clone().map(Link::ClaimsOfVolume),
            set_of_claim(claim).map(Link::ClaimsOf),
            claim.temporary_for().map(|request| Link::TemporaryClaimsOf(key.sibling(request))),
            claim.trial().map(|_| Link::TrialClaims),
        ],
        Object::Directive(it) => vec![
            Some(Link::Directives(it.action())),
            (it.action() == Action::Evacuate).then(|| Link::EvacuationsOf(it.node().uid.clone())),
        ],
        Object::Cluster(cluster) => vec![cluster.is_trial.then_some(Link::TrialClusters)],
        Object::CSIStorageCapacity(capacity) => vec![Some(Link::CapacitiesOf(capacity.storage_class.clone()))],
        Object::Pod(pod) => vec![
            pod.set.as_ref().map(|set| Link::PodsOf(key.sibling(set))),
            pod.instance_on().map(|node| Link::PodsOn(node.clone())),
            pod.set.is_none().then(|| Link::HelperPodsIn(key.namespace.clone())),
            pod.repels_beyond_kin().then_some(Link::WidelyRepellingPods),
            pod.is_on_probation.then_some(Link::PodsOnProbation),
        ]
        .into_iter()
        .chain(pod.kin().map(|kin| Some(Link::PodsLabelled(kin))))
        .collect(),
        Object::InstanceSet(set) => vec![Some(Link::SetsOf(key.sibling(&set.cluster)))],
        Object::Backup(backup) => vec![Some(Link::BackupsOf(key.sibling(&backup.coverage.cluster)))],
        Object::BackupPolicy(policy) => vec![Some(Link::BackupPoliciesOf(key.sibling(&policy.coverage.cluster)))],
        Object::OpsRequest(request) => {
            vec![(!request.is_finished() && !request.is_proof).then_some(Link::UnfinishedRequests)]
        }
        Object::Incident(incident) => vec![
            Some(Link::IncidentsOf(incident.instance().set())),
            incident.is_open().then_some(Link::OpenIncidents),
            incident.awaits_proof().then_some(Link::IncidentsAwaitingProof),
        ],
        Object::PostProvisionRun(run) => vec![Some(Link::RunsOf(run.set()))],
        Object::Unreadable(unreadable) => vec![Some(Link::Unreadable(unreadable.kind))],
        _ => Vec::new(),
    };
    optional.into_iter().flatten().collect()
}

/// The InstanceSets whose instances may have other facts, or other clean-up to do, because of this object.
///
/// Backups and the like concern none, unless they may need a pin: only instances in trouble read them, and those are always planned afresh.
pub(super) fn concerned_sets(snapshot: &Snapshot, object: &Object) -> Vec<Key> {
    let key = object.key();
    match object {
        Object::Node(node) => sets_on_node(snapshot, key, node.aliases()),
        Object::PersistentVolumeClaim(claim) => set_of_claim(claim).into_iter().collect(),
        Object::Pod(pod) => set_of_pod(pod).into_iter().collect(),
        Object::Cluster(cluster) => {
            // A sharding's run has no InstanceSet to speak for it once the Cluster is gone.
            let shardings = cluster.sharding_actions.keys().map(|name| key.sibling(set_name(&key.name, name)));
            sets_of_cluster(snapshot, key.clone()).into_iter().chain(shardings).collect()
        }
        Object::OpsRequest(request) => sets_of_cluster(snapshot, key.sibling(&request.cluster)),
        Object::Incident(incident) => vec![incident.instance().set()],
        Object::RebuildRecord(record) => vec![record.set()],
        Object::CopyAccount(account) => vec![account.set()],
        Object::Backup(backup) if backup.is_pinned || (backup.is_archive() && backup.expires.is_some()) => {
            let cluster = key.sibling(&backup.coverage.cluster);
            let own = key.sibling(set_name(&cluster.name, &backup.coverage.component));
            let is_gone = snapshot.object(Kind::InstanceSet, &own).is_none() && snapshot.stored_account(&own).is_some();
            sets_of_cluster(snapshot, cluster).into_iter().chain(is_gone.then_some(own)).collect()
        }
        Object::Directive(directive) if directive.action() == Action::Evacuate => {
            snapshot.get("", &directive.node().name).map(|node| snapshot.sets_on(node)).unwrap_or_default()
        }
        Object::TeamPause(_) => sets_of_cluster(snapshot, key.clone()),
        Object::Namespace(_) => {
            let sets = snapshot.objects_of(Kind::InstanceSet).map(Object::key);
            sets.filter(|set| set.namespace == key.name).cloned().collect()
        }
        Object::Job(job) => job.set.iter().map(|set| key.sibling(set)).collect(),
        Object::PostProvisionRun(run) => {
            let incident = run.spec.incident.as_ref().and_then(|name| snapshot.get::<Incident>(&key.namespace, name));
            incident.map(|incident| incident.instance().set()).into_iter().chain([run.set()]).collect()
        }
        _ => match (object.kind(), object) {
            (Kind::PersistentVolume, _) => sets_using_volume(snapshot, &key.name).collect(),
            (Kind::Cluster, _) => sets_of_cluster(snapshot, key.clone()),
            (Kind::Component | Kind::InstanceSet, _) => vec![key.clone()],
            (Kind::Node, Object::Unreadable(node)) => sets_on_node(snapshot, key, aliases(key, &node.labels)),
            (_, Object::Unreadable(other)) => set_by_labels(other).into_iter().collect(),
            _ => Vec::new(),
        },
    }
}

pub(super) fn sets_on_node<'a>(snapshot: &Snapshot, node: &Key, aliases: impl Iterator<Item = &'a Text>) -> Vec<Key> {
    let by_volume = aliases
        .flat_map(|alias| snapshot.linked_keys(&Link::VolumesPinnedTo(alias.to_owned())))
        .flat_map(|volume| sets_using_volume(snapshot, &volume.name));
    by_volume.chain(snapshot.linked(Link::PodsOn(node.name.clone())).filter_map(set_of_pod)).collect()
}

fn sets_using_volume<'a>(snapshot: &'a Snapshot, volume: &Text) -> impl Iterator<Item = Key> + use<'a> {
    let keepers = snapshot.linked(Link::AccountsOfVolume(volume.to_owned())).map(CopyAccount::set);
    snapshot.linked(Link::ClaimsOfVolume(volume.to_owned())).filter_map(set_of_claim).chain(keepers)
}

fn sets_of_cluster(snapshot: &Snapshot, cluster: Key) -> Vec<Key> {
    snapshot.linked_keys(&Link::SetsOf(cluster)).cloned().collect()
}

fn set_of_claim(claim: &PersistentVolumeClaim) -> Option<Key> {
    Some(claim.key.sibling(claim.set.as_ref()?))
}

fn set_of_pod(pod: &Pod) -> Option<Key> {
    Some(pod.key.sibling(pod.set.as_ref()?))
}

fn set_by_labels(object: &Unreadable) -> Option<Key> {
    Some(object.key.sibling(set_name(object.labels.get(CLUSTER_LABEL)?, object.labels.get(COMPONENT_LABEL)?)))
}
