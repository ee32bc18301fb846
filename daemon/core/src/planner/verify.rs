//! Judges a rebuild by the volumes that the instance ended up on, not by the operator's word.

use super::draft::{Draft, Subject};
use crate::{
    hold::Reason,
    incident::{Attempt, Event, Phase},
    instance::Disk,
    model::{OpsRequest, PersistentVolume, RETAIN},
    post_provision::sequel_of,
};

enum Origin {
    /// Made by the attempt.
    Ours,
    /// Made by someone's own rebuild of this instance.
    ByHand,
    /// Not the attempt's. That is wrong only once the instance runs on it.
    Other,
    /// Shared with another instance's rebuild, which is wrong at once.
    Crossed(String),
}

impl Draft<'_> {
    /// Ends the incident, or hands it to a person, if its last swap can be judged. Returns whether it did.
    pub fn conclude_swap(&mut self, subject: Subject) -> bool {
        let Some(attempt) = self.incident.last_swap().cloned() else { return false };
        let instance = subject.instance;
        let origins: Vec<(&Disk, Origin)> =
            instance.disks.iter().filter_map(|disk| Some((disk, self.origin(disk, disk.volume?, &attempt)))).collect();
        let crossed =
            origins.iter().find_map(|(_, origin)| if let Origin::Crossed(how) = origin { Some(how) } else { None });
        if let Some(how) = crossed {
            self.doubt(&attempt, Reason::VolumeMismatch, how);
            return true;
        }
        let is_settled = instance.disks.iter().all(|disk| disk.bound().is_some());
        let is_old_pod = !attempt.succeeded && instance.pod.is_some_and(|pod| pod.uid == attempt.pod_uid);
        if !instance.is_healthy() || !is_settled || is_old_pod {
            return false;
        }
        let is_half_restored = attempt.post_ready && !attempt.succeeded;
        #[cfg(test)]
        let is_half_restored = is_half_restored && !crate::tests::Guard::Hold(Reason::RestoreUnfinished).is_off();
        if origins.iter().all(|(_, origin)| matches!(origin, Origin::ByHand)) {
            self.close_without_healing("Someone else's rebuild has made the instance healthy.");
        } else if let Some((disk, _)) = origins.iter().find(|(_, origin)| !matches!(origin, Origin::Ours)) {
            let how = format!("The volume of claim {} was not made by {}", disk.claim_name, attempt.ops_request);
            self.doubt(&attempt, Reason::VolumeMismatch, &how);
        } else if is_half_restored {
            self.doubt(
                &attempt,
                Reason::RestoreUnfinished,
                "The instance runs, but the restore's postReady stage did not finish",
            );
        } else {
            self.heal(subject, &attempt);
        }
        true
    }

    fn origin(&self, disk: &Disk, volume: &PersistentVolume, attempt: &Attempt) -> Origin {
        let (namespace, name) = (&self.incident.key.namespace, &volume.key.name);
        let is_temporary = |claim: &str| claim.starts_with("rebuild-");
        if let Some(holder) = volume.claim.as_ref().filter(|holder| {
            holder.namespace != *namespace || (holder.name != disk.claim_name && !is_temporary(&holder.name))
        }) {
            return Origin::Crossed(format!(
                "Volume {name}, meant for claim {}, is bound to claim {holder}",
                disk.claim_name
            ));
        }
        let attempts = &self.incident.status.attempts;
        let is_old = attempts.iter().flat_map(|tried| &tried.old_volumes).any(|old| old.volume_uid == volume.uid);
        match &volume.rebuilt_by {
            Some(request) if *request == attempt.ops_request => Origin::Ours,
            _ if is_old => Origin::Other,
            Some(request) if attempts.iter().any(|tried| tried.ops_request == *request) => Origin::Other,
            Some(request) => match self.planner.snapshot.get::<OpsRequest>(namespace, request) {
                Some(theirs) if theirs.instances.contains(&self.incident.spec.instance) => Origin::ByHand,
                _ => Origin::Crossed(format!(
                    "Claim {} is on volume {name}, which was made by {request}",
                    disk.claim_name
                )),
            },
            // With no backup, KubeBlocks 1.1 just has a new claim provisioned, and leaves no mark.
            None if attempt.backup.is_none() => Origin::Ours,
            None => Origin::Other,
        }
    }

    fn doubt(&mut self, attempt: &Attempt, reason: Reason, evidence: &str) {
        let effect = if reason == Reason::VolumeMismatch { " All rebuilds are stopped." } else { "" };
        let message = format!("{evidence}.{effect} Check the data, then run `{}`.", self.incident.approve_command());
        self.record_attempt(Event::RebuildFailed, attempt, format!("{evidence}."));
        // An approval given for something else must not pass for the acknowledgement.
        self.take_in_approval(None);
        self.hold(Phase::Unverified, vec![reason.because(message)]);
    }

    fn heal(&mut self, subject: Subject, attempt: &Attempt) {
        let node = subject.instance.site.name().unwrap_or_default();
        self.record_attempt(
            Event::Healed,
            attempt,
            format!("The instance is healthy on node {node}, on its new volumes."),
        );
        self.close(Phase::Healed);
        self.incident.status.post_provision = sequel_of(&self.planner.policies, subject.group, &self.incident, attempt);
        let mut new_volumes = self.volumes_of(subject);
        let status = &mut self.incident.status;
        new_volumes
            .retain(|new| new.reclaim_policy != RETAIN && status.kept_volumes.iter().any(|old| old.claim == new.claim));
        status.new_volumes = new_volumes;
        status.release_at = (!status.kept_volumes.is_empty()).then(|| attempt.keep_old_volume.after(self.now));
    }
}
