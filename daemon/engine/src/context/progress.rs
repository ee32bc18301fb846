//! Whether an attempt is getting anywhere. A restore says nothing of its progress, so a pod at work has to do.

use kbheal_model::{
    BACKUP_NAME_LABEL, Backup, Key, Node, OpsRequest, PersistentVolumeClaim, Pod, Text,
    incident::{Attempt, Incident, Stage, Task, VolumeRef},
    replica_group::ReplicaGroup,
    snapshot::Link,
    time::Time,
    trial::Trial,
};

use super::Context;

impl Context {
    /// A daemon that has just started gives each attempt its whole time again.
    pub(crate) fn note_stalls(&mut self, now: Time) {
        let attempts = self.open_incidents().filter_map(|incident| Some((incident, incident.active_attempt()?)));
        let stalled = attempts
            .filter(|(incident, attempt)| self.snapshot.stale().is_empty() && !self.is_at_work(incident, attempt));
        let requests = stalled.map(|(incident, attempt)| incident.key.sibling(&attempt.ops_request));
        self.stalls =
            requests.map(|request| (request.clone(), self.stalls.get(&request).copied().unwrap_or(now))).collect();
    }

    pub(crate) fn has_stalled(&self, request: &Key, attempt: &Attempt, now: Time) -> bool {
        #[cfg(test)]
        if crate::tests::Guard::Progress.is_off() {
            return false;
        }
        self.stalls
            .get(request)
            .is_some_and(|since| attempt.schedule_timeout.has_passed(attempt.since.max(*since), now))
    }

    /// A claim that the attempt began with, and that has been deleted since.
    pub(crate) fn replaced_claim<'a>(&self, namespace: &str, attempt: &'a Attempt) -> Option<&'a Text> {
        let is_replaced = |old: &&VolumeRef| {
            let claim = self.snapshot.get::<PersistentVolumeClaim>(namespace, &old.claim);
            claim.is_none_or(|claim| claim.uid != old.claim_uid || claim.deleting)
        };
        attempt.old_volumes.iter().find(is_replaced).map(|old| &old.claim)
    }

    /// Whether the operator has come to the point at which it deletes the instance's claims.
    pub(crate) fn is_swapping(&self, request: &Key) -> bool {
        // With no backup, newer operators stage nothing, and delete the claims as soon as the request runs.
        let deletes_at_once = |request: &OpsRequest| {
            self.snapshot.release().capabilities().rebuilds_without_old_volume
                && !request.has_backup
                && request.phase == "Running"
                && !self.snapshot.has_temporary_claims(&request.key)
        };
        self.snapshot.has_volumes_made_by(request)
            || self
                .snapshot
                .find(request)
                .is_some_and(|it: &OpsRequest| it.is_swapping || it.has_succeeded() || deletes_at_once(it))
    }

    fn is_at_work(&self, incident: &Incident, attempt: &Attempt) -> bool {
        let (snapshot, request) = (&self.snapshot, incident.key.sibling(&attempt.ops_request));
        let mut helpers = snapshot.linked::<Pod>(Link::HelperPodsIn(request.namespace.clone())).filter(|pod| {
            pod.is_running && pod.node.as_ref().and_then(|node| snapshot.get("", node)).is_some_and(Node::is_ready)
        });
        if attempt.stage == Stage::BackingUp {
            // A volume snapshot needs no pod.
            let takes_snapshot =
                |backup: &Backup| backup.method.as_ref().is_some_and(|method| method.snapshots_volumes);
            let trial = attempt
                .recovery
                .as_ref()
                .and_then(|_| Trial::find(snapshot, &Trial::key_for(&request), &incident.spec.component));
            return snapshot.find(&request).is_some_and(takes_snapshot)
                || trial.is_some_and(|trial| trial.is_at_work())
                || helpers.any(|pod| pod.labels.get(BACKUP_NAME_LABEL) == Some(&request.name));
        }
        // A task has a timeout of its own.
        if incident.tasks_of(attempt).any(Task::is_at_work) {
            return true;
        }
        if !attempt.swapped {
            let restores = |claim: &PersistentVolumeClaim| claim.temporary_for() == Some(&request.name);
            return helpers.any(|pod| {
                pod.claims.values().filter_map(|claim| snapshot.get(&request.namespace, claim)).any(restores)
            });
        }
        let group = ReplicaGroup::find(snapshot, &incident.instance().set());
        group.as_ref().and_then(|group| group.instance(&incident.spec.instance)).is_some_and(|instance| {
            // The InstanceSet may have made a claim of its own in the middle of the swap.
            let is_restored = |made_by| {
                attempt.backup.is_none()
                    || made_by == Some(&request.name)
                    || !snapshot.release().capabilities().marks_volumes
            };
            instance.is_running()
                && instance.pod.is_some_and(|pod| pod.uid != attempt.pod_uid)
                && instance
                    .disks
                    .iter()
                    .all(|disk| disk.volume.is_some_and(|volume| is_restored(volume.rebuilt_by.as_ref())))
        })
    }
}
