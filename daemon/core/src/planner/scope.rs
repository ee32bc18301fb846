//! Which objects a live view of an instance has to read, beyond its component's own.

use std::collections::BTreeSet;

use super::Planner;
use crate::{
    instance::{Disk, Group, InstanceId},
    model::{Name, PersistentVolume},
};

/// Each part follows from objects read before it, so ask again after reading claims, and after reading volumes.
#[derive(Debug, Default)]
pub struct Scope {
    pub incident: Option<Name>,
    pub backup: Option<Name>,
    pub volumes: BTreeSet<Name>,
    pub nodes: BTreeSet<NodeLookup>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeLookup {
    Named(Name),
    Labelled { label: Name, value: Name },
}

impl Planner {
    pub fn scope(&self, id: &InstanceId) -> Scope {
        let mut scope = Scope::default();
        if let Some(incident) = self.open_incident(id) {
            scope.incident = Some(incident.key.name.clone());
            if let Some(attempt) = incident.active_attempt() {
                scope.backup.clone_from(&attempt.backup);
                scope.nodes.extend(attempt.target_node.clone().map(NodeLookup::Named));
            }
        }
        for incident in self.incidents_of(id) {
            let kept = incident.status.kept_volumes.iter().map(|kept| &kept.volume);
            let is_pending = |name: &&Name| {
                self.snapshot.get::<PersistentVolume>("", name).is_some_and(|volume| volume.kept.is_some())
            };
            scope.volumes.extend(kept.filter(is_pending).cloned());
        }
        for instance in Group::find(&self.snapshot, &id.set()).iter().flat_map(|group| &group.instances) {
            scope.nodes.extend(instance.pod.and_then(|pod| pod.node.clone()).map(NodeLookup::Named));
            // A healthy peer is vouched for by its pod and its node. Should that node turn out to be down, a volume
            // that the watch has yet to deliver must not pass for a lost one.
            if *instance.name != id.name && instance.is_healthy() && !instance.disks.iter().any(Disk::is_lost) {
                continue;
            }
            scope.volumes.extend(instance.disks.iter().filter_map(|disk| disk.claim?.volume.clone()));
            scope.nodes.extend(instance.site.name().map(|name| NodeLookup::Named(name.into())));
            let pin = instance.local_volume().and_then(|volume| volume.pin());
            let by_label = pin
                .and_then(|pin| Some(NodeLookup::Labelled { label: pin.label?.into(), value: pin.machine.to_owned() }));
            scope.nodes.extend(by_label);
        }
        scope
    }
}
