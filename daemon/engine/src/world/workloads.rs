//! Kubelets, the scheduler, the volume controllers, failover and KubeBlocks' phases.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    time::{Duration, Time},
    *,
};

use super::{Content, Replica, Symptom, World};

/// The exit code of a database whose data is corrupt.
pub const CORRUPTION: i64 = 134;
const POD_EVICTED_AFTER: Duration = Duration::minutes(5);

impl World {
    pub fn run_workloads(&mut self) {
        for replicas in self.components.clone() {
            for replica in replicas.iter() {
                replica.claims.values().for_each(|claim| self.tend_claim(replica, claim));
                self.tend_pod(replica);
            }
            self.elect_primary(&replicas);
            self.update_component(&replicas);
        }
        self.update_clusters();
        self.reclaim_volumes();
        let pods: BTreeSet<&Text> = self.api.all::<Pod>().map(|pod| &pod.uid).collect();
        self.stranded_since.retain(|uid, _| pods.contains(uid));
    }

    pub(super) fn eviction_deadlines(&self) -> impl Iterator<Item = Time> {
        self.stranded_since
            .values()
            .flat_map(|since| [self.timing.pod_collection, POD_EVICTED_AFTER].map(|wait| wait.after(*since)))
    }

    /// `None` if the database starts.
    pub fn symptom_of(&self, replica: &Replica) -> Option<Symptom> {
        let has = |wanted| self.contents(replica).any(|content| content == wanted);
        if let Some(stated) = self.first_disk(replica).and_then(|disk| disk.symptom.clone()) {
            return Some(stated);
        }
        if has(Content::Corrupt) {
            let log = "InnoDB: Database page corruption on disk".to_owned();
            return Some(Symptom { exit_code: CORRUPTION, log, ..Symptom::default() });
        }
        let fails = has(Content::Blank) || self.troubles.misconfigured.contains(&replica.name);
        fails.then(|| Symptom { log: "Aborting".to_owned(), ..Symptom::default() })
    }

    fn tend_claim(&mut self, replica: &Replica, name: &str) {
        let Some(claim) = self.api.get::<PersistentVolumeClaim>(name) else {
            let is_offline =
                self.api.get::<InstanceSet>(&replica.set).is_some_and(|it| it.offline.contains(&replica.name));
            if !self.is_between_claims(&replica.name) && !is_offline {
                self.create_claim(replica, name, None, None);
            }
            return;
        };
        if claim.deleting && self.api.get::<Pod>(&replica.name).is_none() {
            return self.api.delete(Kind::PersistentVolumeClaim, name);
        }
        let Some(volume) = &claim.volume else {
            let node = self.api.all::<Node>().find(|node| node.is_ready() && !self.troubles.no_new_volumes);
            if let Some(node) = node.map(|node| node.key.name.clone()) {
                let content = self.troubles.fresh_content.unwrap_or(Content::Blank);
                let volume = Some(self.provision(replica, name, &node, content));
                self.api.edit(name, |claim: &mut PersistentVolumeClaim| {
                    (claim.volume, claim.phase) = (volume, "Bound".into());
                });
            }
            return;
        };
        let phase = if self.api.object(Kind::PersistentVolume, volume).is_some() { "Bound" } else { "Lost" };
        // One that names a volume and is still pending waits for a volume that belongs to another claim.
        if claim.phase != phase && claim.phase != "Pending" {
            self.api.edit(name, |claim: &mut PersistentVolumeClaim| claim.phase = phase.into());
        }
    }

    fn tend_pod(&mut self, replica: &Replica) {
        let name = &replica.name;
        if !self.is_meant_to_run(replica) {
            return self.api.delete(Kind::Pod, name);
        }
        let Some(pod) = self.api.get::<Pod>(name) else {
            let is_claimed = |name: &Text| self.api.get::<PersistentVolumeClaim>(name).is_some_and(|c| !c.deleting);
            if !self.troubles.no_new_pods && replica.claims.values().all(is_claimed) {
                self.create_pod(replica, None);
            }
            return;
        };
        let node = pod.node.as_ref().map(|node| self.api.get::<Node>(node));
        match node {
            Some(node) if !node.is_some_and(Node::is_ready) => self.strand(name),
            _ if pod.terminating => self.api.delete(Kind::Pod, name),
            Some(_) => {
                self.stranded_since.remove(&pod.uid);
                self.run_database(replica);
            }
            None => self.schedule(replica),
        }
    }

    fn strand(&mut self, name: &str) {
        let Some(pod) = self.api.get::<Pod>(name) else { return };
        let since = *self.stranded_since.entry(pod.uid.clone()).or_insert(self.now);
        let terminating = pod.terminating || POD_EVICTED_AFTER.has_passed(since, self.now);
        match self.pods_node(name) {
            None if self.timing.pod_collection.has_passed(since, self.now) => self.api.delete(Kind::Pod, name),
            Some(node) if node.is_out_of_service() => self.api.delete(Kind::Pod, name),
            Some(_) if pod.ready || pod.terminating != terminating => self.api.edit(name, |pod: &mut Pod| {
                (pod.ready, pod.ready_since, pod.terminating) = (false, None, terminating);
            }),
            _ => {}
        }
    }

    fn schedule(&mut self, replica: &Replica) {
        let volumes: Option<Vec<_>> = replica.claims.values().map(|claim| self.volume_of_claim(claim)).collect();
        let Some(volumes) = volumes.filter(|_| !self.has_pending_claim(replica)) else { return };
        let fits = |node: &&Node| {
            volumes.iter().all(|volume| admits(&volume.affinity, node))
                && node.is_ready()
                && replica.needs.node_selector.iter().all(|(label, value)| node.labels.get(label) == Some(value))
        };
        let own = self.first_disk(replica).and_then(|disk| self.api.get::<Node>(&disk.machine)).filter(fits);
        let node = own.or_else(|| {
            let fitting: Vec<&Node> = self.api.all::<Node>().filter(fits).collect();
            let disks = self.replicas().filter(|_| fitting.len() > 1).filter_map(|other| self.first_disk(other));
            let taken: BTreeSet<&Text> = disks.map(|disk| &disk.machine).collect();
            fitting.into_iter().max_by_key(|node| !taken.contains(&node.key.name))
        });
        let Some(node) = node.map(|node| node.key.name.clone()) else { return };
        if let Some(disk) = self.disk_mut(&replica.name).filter(|_| replica.is_mobile) {
            disk.machine = node.clone();
        }
        self.api.edit(&replica.name, |pod: &mut Pod| {
            *pod = Pod { created: pod.created, ..replica.pod(pod.uid.clone(), Some(node)) };
        });
    }

    fn run_database(&mut self, replica: &Replica) {
        if self.first_disk(replica).is_some_and(|disk| disk.filled_at > Some(self.now)) {
            return;
        }
        let symptom = self.symptom_of(replica);
        if symptom.is_none() && self.api.get::<Pod>(&replica.name).is_some_and(|pod| pod.ready) {
            return;
        }
        let (now, gets_role) = (self.now, !self.troubles.no_roles);
        self.api.edit(&replica.name, |pod: &mut Pod| {
            pod.ready_until = symptom.as_ref().and(pod.ready.then_some(now).or(pod.ready_until));
            (pod.ready, pod.ready_since) = (symptom.is_none(), symptom.is_none().then_some(now));
            pod.labels.remove(ROLE_LABEL);
            let Some(Symptom { restarts, exit_code, message, log, keeps_running, oom_killed }) = symptom else {
                (pod.crashes, pod.waiting_reason) = Default::default();
                return pod.labels.extend(gets_role.then_some((ROLE_LABEL, "secondary")));
            };
            // kbheal reads the log of each run once, so another log has to come from another run.
            let run =
                if keeps_running { 0 } else { i64::from_str_radix(&text::digest(&log, 8), 16).unwrap_or_default() };
            pod.crashes = vec![Crash {
                container: replica.component.clone(),
                run,
                previous: !keeps_running,
                still_runs: keeps_running,
            }];
            if keeps_running {
                return;
            }
            pod.oom_killed = oom_killed;
            (pod.restarts, pod.exit_code, pod.message) = (restarts, exit_code, message);
            pod.waiting_reason = "CrashLoopBackOff".into();
        });
    }

    pub fn set_role(&mut self, instance: &str, role: &str) {
        self.api.edit(instance, |pod: &mut Pod| pod.labels.extend([(ROLE_LABEL, role)]));
    }

    fn elect_primary(&mut self, replicas: &[Replica]) {
        let healthy = || replicas.iter().map(|replica| &replica.name).filter(|name| self.is_healthy(name));
        if self.troubles.no_failover || healthy().any(|name| self.is_primary(name)) {
            return;
        }
        if let Some(name) = healthy().min_by_key(|name| self.troubles.favourite.as_ref() != Some(*name)) {
            self.set_role(name, "primary");
        }
    }

    fn update_component(&mut self, replicas: &[Replica]) {
        let Some(Replica { set, has_action, .. }) = replicas.first() else { return };
        let wanted = || replicas.iter().filter(|replica| self.is_meant_to_run(replica));
        let pods = || wanted().map(|replica| self.api.get::<Pod>(&replica.name));
        let all_ready = wanted().next().is_some() && pods().all(|pod| pod.is_some_and(|pod| pod.ready));
        let Some(component) = self.api.get::<Component>(set) else { return };
        let phase = match () {
            () if component.stopped => "Stopped",
            () if all_ready => "Running",
            () if pods().flatten().any(|pod| pod.is_crash_looping()) => "Failed",
            () => "Updating",
        };
        // Until its postProvision action is done or taken over, the operator never gets as far as the status.
        let is_frozen = self.troubles.frozen_phases || (*has_action && component.post_provision_mark.is_none());
        if component.phase != phase && !is_frozen {
            self.api.edit(set, |component: &mut Component| component.phase = phase.into());
        }
        if self.api.get::<InstanceSet>(set).is_some_and(|set| set.all_ready != all_ready) {
            self.api.edit(set, |set: &mut InstanceSet| set.all_ready = all_ready);
        }
    }

    /// A cluster has the phase of its first component that is not Running.
    fn update_clusters(&mut self) {
        let mut phases = BTreeMap::<Text, Text>::new();
        for Replica { cluster, set, .. } in self.components.iter().filter_map(|replicas| replicas.first()) {
            let phase = phases.entry(cluster.clone()).or_insert_with(|| "Running".into());
            if let Some(component) = self.api.get::<Component>(set).filter(|_| *phase == "Running") {
                phase.clone_from(&component.phase);
            }
        }
        for (name, phase) in phases.into_iter().filter(|_| !self.troubles.frozen_phases) {
            if self.api.get::<Cluster>(&name).is_some_and(|cluster| cluster.phase != phase) {
                self.api.edit(&name, |cluster: &mut Cluster| cluster.phase = phase);
            }
        }
    }

    fn reclaim_volumes(&mut self) {
        let is_released = |volume: &&PersistentVolume| {
            let claim = volume.claim.as_ref().map(|claim| self.api.get::<PersistentVolumeClaim>(&claim.name));
            claim.is_some_and(|claim| claim.is_none_or(|claim| claim.volume.as_ref() != Some(&volume.key.name)))
        };
        let doomed = self.api.all::<PersistentVolume>().filter(|volume| volume.reclaim_policy != RETAIN);
        for name in doomed.filter(is_released).map(|volume| volume.key.name.clone()).collect::<Vec<_>>() {
            self.api.delete(Kind::PersistentVolume, &name);
        }
    }
}
