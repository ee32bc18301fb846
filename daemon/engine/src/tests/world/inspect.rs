//! Questions about the world, answered without the engine's help.

use kbheal_model::{
    hold::Reason,
    incident::{Incident, Phase, Stage},
    record::Event,
    run::PostProvisionRun,
    time::timestamp,
    *,
};

use super::{CORRUPTION, Content, Replica, World};

impl World {
    pub fn replica(&self, name: &str) -> &Replica {
        self.find_replica(name).unwrap()
    }

    /// By `kbheal evacuate`, or by a policy for the taint `failing`.
    pub fn is_being_emptied(&self, node: &str) -> bool {
        let order = self.api.get::<directive::Directive>(&format!("evacuate-{node}"));
        let is_it = |it: &Node| order.is_some_and(|order| order.spec.undone_by.is_none() && order.node().uid == it.uid);
        self.api.get::<Node>(node).is_some_and(|it| is_it(it) || it.taints.iter().any(|taint| taint.key == "failing"))
    }

    /// A rebuild has given it a volume on which it never caught up, now or earlier.
    pub fn was_left_stale(&self, instance: &str) -> bool {
        let is_its_own =
            |volume: &&PersistentVolume| volume.claim.as_ref().is_some_and(|it| it.name.ends_with(instance));
        let earlier = self.swapped_out.iter().map(|(_, volume)| volume).filter(is_its_own).skip(1);
        earlier.chain(self.volume_of(instance)).any(|volume| self.disks[&volume.key.name].content == Content::Stale)
    }

    /// The first, if there are several.
    pub fn volume_of(&self, instance: &str) -> Option<&PersistentVolume> {
        self.volume_of_claim(self.replica(instance).claims.values().next()?)
    }

    pub fn is_bound(&self, replica: &Replica) -> bool {
        replica.claims.values().all(|name| {
            let claim = self.api.get::<PersistentVolumeClaim>(name);
            claim.is_some_and(|claim| claim.phase == "Bound" && !claim.deleting) && self.volume_of_claim(name).is_some()
        })
    }

    /// Its claim waits for a volume that a rebuild has filled and not handed over.
    pub fn is_stranded(&self, replica: &Replica) -> bool {
        self.has_pending_claim(replica) && self.volume_of(&replica.name).is_some()
    }

    /// Where its data is, or else its pod.
    pub fn machine_of(&self, instance: &str) -> Option<&str> {
        match self.volume_of(instance) {
            Some(volume) => Some(&self.disks[&volume.key.name].machine),
            None => self.api.get::<Pod>(instance)?.node.as_deref(),
        }
    }

    pub fn has_clear_view(&self) -> bool {
        self.daemon.lag.is_empty() && !self.daemon.is_behind && self.context().snapshot.stale().is_empty()
    }

    pub fn proofs_of(&self, instance: &str) -> usize {
        self.proofs_taken.get(instance).copied().unwrap_or_default()
    }

    pub fn all_proofs(&self) -> usize {
        self.proofs_taken.values().sum()
    }

    pub fn reclaim_policy(&self, volume: &str) -> Option<&str> {
        self.api.get::<PersistentVolume>(volume).map(|volume| volume.reclaim_policy.as_str())
    }

    pub fn crashes_on_corruption(&self, instance: &str) -> bool {
        self.api.get::<Pod>(instance).is_some_and(|pod| !pod.crashes.is_empty() && pod.exit_code == CORRUPTION)
    }

    /// The instance's open one, or else its latest.
    pub fn incident(&self, instance: &str) -> Option<&Incident> {
        self.api
            .all::<Incident>()
            .filter(|incident| incident.spec.instance == instance)
            .max_by_key(|one| (one.is_open(), &one.uid))
    }

    pub fn is_declined(&self, instance: &str) -> bool {
        self.incident(instance).is_some_and(|it| it.is_open() && it.spec.refusal.is_some())
    }

    pub fn phase(&self, instance: &str) -> Option<Phase> {
        self.incident(instance).map(|incident| incident.status.phase())
    }

    pub fn fence_of(&self, node: &str) -> Option<fence::Stage> {
        Some(self.api.get::<directive::Directive>(&format!("fence-{node}"))?.fence()?.1.stage)
    }

    pub fn is_healed(&self, instance: &str) -> bool {
        self.phase(instance) == Some(Phase::Healed) && self.is_healthy(instance)
    }

    /// Of the latest attempt.
    pub fn stage(&self, instance: &str) -> Option<Stage> {
        Some(self.incident(instance)?.status.attempts.last()?.stage)
    }

    pub fn holds(&self, instance: &str) -> Vec<Reason> {
        self.incident(instance).iter().flat_map(|incident| &incident.status.holds).map(|hold| hold.reason).collect()
    }

    pub fn events(&self, instance: &str) -> Vec<Event> {
        self.incident(instance).iter().flat_map(|incident| &incident.status.records).map(|one| one.event).collect()
    }

    pub fn records(&self) -> String {
        let mut lines = Vec::new();
        let incidents = self.api.all::<Incident>().map(|incident| (&incident.key, &incident.status.records));
        let accounts = self.api.all::<account::CopyAccount>().map(|account| (&account.key, &account.status.records));
        let incidents = incidents.chain(accounts);
        for (key, records) in
            incidents.chain(self.api.all::<PostProvisionRun>().map(|run| (&run.key, &run.status.records)))
        {
            for record in records {
                lines.push(format!("{} {} {:?}: {}", timestamp(record.time), key.name, record.event, record.message));
            }
        }
        lines.join("\n")
    }

    #[track_caller]
    /// The Clusters and the claims of trials.
    pub fn trial_remains(&self) -> Vec<&Key> {
        let objects = self.api.objects(Kind::Cluster).chain(self.api.objects(Kind::PersistentVolumeClaim));
        objects.map(Object::key).filter(|key| key.name.contains(TRIAL_PREFIX)).collect()
    }

    pub fn assert_held(&self, instance: &str, reasons: &[Reason]) {
        assert_eq!(self.holds(instance), reasons, "\n{}", self.records());
    }

    #[track_caller]
    pub fn assert_requests(&self, count: usize) {
        assert_eq!(self.requests.len(), count, "\n{}", self.records());
    }

    #[track_caller]
    pub fn assert_recorded(&self, text: &str) {
        assert!(self.records().contains(text), "{text:?} is not in:\n{}", self.records());
    }

    #[track_caller]
    pub fn assert_heals(&mut self, instance: &str) {
        self.pass_until(|world| world.is_healed(instance));
    }
}
