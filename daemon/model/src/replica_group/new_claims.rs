//! The claims that a rebuild would make. The operator does not look at the old ones.

use std::cmp::Reverse;

use super::{Disk, Instance, ReplicaGroup};
use crate::{ClaimTemplate, PersistentVolumeClaim, StorageClass, Text, snapshot::Snapshot};

impl<'a> ReplicaGroup<'a> {
    /// Each disk, with the size and the class of the claim that would take its place.
    pub fn new_claims<'i>(
        &self,
        snapshot: &Snapshot,
        instance: &'i Instance<'a>,
    ) -> impl Iterator<Item = (&'i Disk<'a>, ClaimTemplate)> {
        let disks = instance.disks.iter().zip(&self.set.volume_templates);
        disks.filter_map(move |(disk, of_set)| Some((disk, self.new_claim(snapshot, of_set, disk.claim)?)))
    }

    fn new_claim(
        &self,
        snapshot: &Snapshot,
        of_set: &ClaimTemplate,
        old: Option<&PersistentVolumeClaim>,
    ) -> Option<ClaimTemplate> {
        // A rebuild reads the Component. The InstanceSet's copy stays behind while the Component's reconcile fails.
        let mut new =
            self.component.volume_templates.iter().find(|it| it.name == of_set.name).unwrap_or(of_set).clone();
        if new.bytes == 0 {
            let PersistentVolumeClaim { storage_class, bytes, modes, .. } = old?;
            return Some(ClaimTemplate { storage_class: storage_class.clone(), bytes: *bytes, modes: *modes, ..new });
        }
        // On such a release the InstanceSet makes the claims if there is no backup.
        if snapshot.release().capabilities().rebuilds_without_old_volume && of_set.bytes > 0 {
            new.bytes = new.bytes.min(of_set.bytes);
        }
        // Only the InstanceSet shows the default class of the operator's own settings.
        if new.storage_class.is_empty() {
            new.storage_class = of_set.storage_class.clone();
        }
        if new.storage_class.is_empty() {
            new.storage_class = default_class(snapshot, old).unwrap_or_default();
        }
        Some(new)
    }
}

/// Of several defaults, Kubernetes takes the newest.
fn default_class(snapshot: &Snapshot, old: Option<&PersistentVolumeClaim>) -> Option<Text> {
    if !snapshot.knows_storage_classes() {
        return Some(old?.storage_class.clone());
    }
    let newest =
        snapshot.unordered::<StorageClass>().max_by_key(|class| (class.default_since, Reverse(&class.key.name)))?;
    newest.default_since.map(|_| newest.key.name.clone())
}
