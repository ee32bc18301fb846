//! What keeps a node from being empty.

use std::collections::BTreeMap;

use kbheal_model::{
    InstanceId, Key, Node, PersistentVolume, Text,
    account::Place,
    incident::Incident,
    rebuild_record::RebuildRecord,
    replica_group::ReplicaGroup,
    snapshot::{Link, Snapshot},
};

use super::{Accounts, Kept, why_kept};

/// Why an instance has not left a node. The first that applies is given.
#[derive(Clone, Debug, PartialEq)]
pub enum Remnant {
    /// Its data is there, or it has moved and is being proven.
    Replica,
    /// It has moved, but its proof cannot be taken. This command vouches for it.
    Unproven(String),
    Arriving,
    /// It is stopped or offline, and this volume of its is there.
    Offline(Text),
    OldVolume(Text, Kept),
}

pub(crate) fn left_on(snapshot: &Snapshot, accounts: &Accounts, node: &Node) -> BTreeMap<InstanceId, Remnant> {
    let name = &node.key.name;
    let mut left = Vec::new();
    let sets = snapshot.sets_on(node);
    for group in sets.iter().filter_map(|set| ReplicaGroup::find(snapshot, set)) {
        let here = group.instances.iter().filter(|it| it.local_volume().is_some() && it.location.name() == Some(name));
        left.extend(here.map(|instance| (group.id_of(instance), Remnant::Replica)));
    }
    let has_left = |it: &&Incident| it.status.node == *name && it.doubted_since().is_some();
    left.extend(snapshot.linked(Link::OpenIncidents).filter(has_left).map(|it| (it.instance(), Remnant::Replica)));
    let unproven = snapshot.linked(Link::IncidentsAwaitingProof).filter(has_left);
    left.extend(unproven.map(|it| (it.instance(), Remnant::Unproven(it.approve_command()))));
    let rebuilds = snapshot.linked::<RebuildRecord>(Link::OpenRebuilds);
    let arriving = rebuilds.filter(|record| record.status.target_node.as_ref() == Some(name));
    left.extend(arriving.map(|record| (record.instance(), Remnant::Arriving)));
    let volumes = node.aliases().flat_map(|alias| snapshot.linked(Link::VolumesPinnedTo(alias.clone())));
    // The indexes know an old volume only once its account is stored.
    let sets = || sets.iter().chain(snapshot.sets_with_drafts());
    left.extend(volumes.filter_map(|volume| sets().find_map(|set| remnant_on(snapshot, accounts, set, volume))));
    left.into_iter().rev().collect()
}

fn remnant_on(
    snapshot: &Snapshot,
    accounts: &Accounts,
    set: &Key,
    volume: &PersistentVolume,
) -> Option<(InstanceId, Remnant)> {
    let copy = snapshot.account(set).copy_on(&volume.uid).filter(|copy| !copy.is_given_up)?;
    let remnant = match copy.place {
        Place::Up | Place::Down => Remnant::Replica,
        Place::Offline => Remnant::Offline(volume.key.name.clone()),
        Place::Left => Remnant::OldVolume(volume.key.name.clone(), why_kept(snapshot, set, volume)?),
    };
    let spec = accounts.spec_of(snapshot, set)?;
    let (namespace, cluster, component) = (spec.namespace.clone(), spec.cluster.clone(), spec.component.clone());
    Some((InstanceId { namespace, cluster, component, name: copy.instance.clone() }, remnant))
}
