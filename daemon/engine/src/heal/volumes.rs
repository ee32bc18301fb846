//! Keeps whatever volume may hold the instance's data while a request could have it deleted.

use kbheal_model::{
    Kept, PersistentVolume, RETAIN,
    effect::Write,
    incident::{Attempt, Incident, VolumeRef},
    replica_group::Disk,
    snapshot::Snapshot,
};

use super::reconciler::IncidentReconciler;
use crate::{Effect, decide::Subject};

/// An Incident can name any volume, so it gets only one that says that it is of the Incident's namespace.
pub(super) fn own_volume<'a>(
    snapshot: &'a Snapshot,
    incident: &Incident,
    known: &VolumeRef,
) -> Option<&'a PersistentVolume> {
    let volume = snapshot.get::<PersistentVolume>("", &known.volume).filter(|volume| volume.uid == known.volume_uid);
    #[cfg(test)]
    if crate::tests::Guard::Distrust.is_off() {
        return volume;
    }
    volume.filter(|volume| volume.belongs_to(&incident.key.namespace))
}

/// What kbheal has noted on a volume that it keeps for this incident.
pub(super) fn note_on<'a>(snapshot: &'a Snapshot, incident: &Incident, known: &VolumeRef) -> Option<&'a Kept> {
    own_volume(snapshot, incident, known)?.kept.as_ref().filter(|kept| kept.incident == incident.key.name)
}

impl IncidentReconciler<'_> {
    pub fn volumes_of(&self, subject: Subject) -> Vec<VolumeRef> {
        subject.instance.disks.iter().map(|disk| self.with_original_policy(disk)).collect()
    }

    fn with_original_policy(&self, disk: &Disk) -> VolumeRef {
        // The volume of a failed swap has inherited the Retain that this incident set. So has that of an earlier
        // rebuild, until it gets its own policy.
        let is_pending = |earlier: &&Incident| {
            earlier.status.new_volumes.iter().any(|new| Some(&new.volume) == disk.volume.map(|it| &it.key.name))
        };
        let earlier = self.context.snapshot.incidents_of(&self.incident.instance()).filter(is_pending);
        let inherited = [&self.incident].into_iter().chain(earlier).find_map(|incident| {
            let mut of_claim = incident.status.kept_volumes.iter().filter(|kept| kept.claim == disk.claim_name);
            of_claim.find_map(|kept| note_on(&self.context.snapshot, incident, kept))
        });
        let reference = disk.reference();
        match disk
            .own_volume()
            .filter(|volume| volume.reclaim_policy == RETAIN)
            .and_then(|volume| volume.kept.as_ref().or(inherited))
        {
            Some(note) => VolumeRef { reclaim_policy: note.original_policy.clone(), ..reference },
            None => reference,
        }
    }

    pub fn note_as_kept(&mut self, volume: &VolumeRef) {
        let kept = &mut self.incident.status.kept_volumes;
        kept.extend((!kept.contains(volume)).then(|| volume.clone()));
    }

    /// The write that keeps the volume, unless it is kept.
    pub fn keep(&self, volume: &VolumeRef) -> Option<Effect> {
        let snapshot = &self.context.snapshot;
        let is_retained = own_volume(snapshot, &self.incident, volume)?.reclaim_policy == RETAIN;
        (!is_retained || note_on(snapshot, &self.incident, volume).is_none()).then(|| {
            Effect::Write(Write::KeepVolume {
                volume: volume.volume.clone(),
                uid: volume.volume_uid.clone(),
                incident: self.incident.key.name.clone(),
                original_policy: volume.reclaim_policy.clone(),
            })
        })
    }

    /// The operator deletes whichever claim it finds. In the middle of its swap, a claim can be bound to an empty
    /// volume for a moment, which matters only if the instance comes up on it.
    pub fn keep_present_volumes(&mut self, attempt: &Attempt) -> Option<Effect> {
        #[cfg(test)]
        if crate::tests::Guard::Keep.is_off() {
            return None;
        }
        let instance = self.subject?.instance;
        let is_exposed = |disk: &&Disk| disk.own_volume().is_some_and(|volume| volume.reclaim_policy != RETAIN);
        let mut exposed = instance.disks.iter().filter(is_exposed).filter(|disk| self.is_other(disk, attempt));
        let volume = exposed.next().filter(|_| !attempt.swapped || instance.is_up())?.reference();
        self.note_as_kept(&volume);
        self.keep(&volume)
    }
}
