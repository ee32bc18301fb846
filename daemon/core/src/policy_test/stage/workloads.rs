//! Pods, roles and phases, as they follow from the state of nodes and disks.

use super::{
    Replica, Stage,
    objects::{pending_pod, set_key},
    operator::Chore,
};
use crate::{
    model::*,
    policy_test::format::{self, Database},
    time::Duration,
};

const POD_EVICTED_AFTER: Duration = Duration::minutes(5);

impl Stage<'_> {
    pub(super) fn run_workloads(&mut self) {
        self.last_change = self.now;
        for index in 0..self.replicas.len() {
            self.tend(index);
        }
        for database in &self.world.clusters {
            self.run_component(database);
        }
    }

    fn node(&self, name: &str) -> Option<&Node> {
        self.snapshot().get::<Node>("", name).filter(|node| !node.is_out_of_service())
    }

    /// Moves a pod that is free to move, and starts the clock of one that is stranded.
    fn tend(&mut self, index: usize) {
        let replica = &self.replicas[index];
        if !replica.database.volume.local && self.node(&replica.node).is_none() {
            let is_free = |node: &&Node| !self.replicas.iter().any(|other| other.node == node.key.name);
            let refuge = self.snapshot().all::<Node>().filter(|node| node.is_ready()).max_by_key(is_free);
            if let Some(name) = refuge.map(|node| node.key.name.clone()) {
                self.replicas[index].node = name.into();
            }
        }
        let is_stranded = self.node(&self.replicas[index].node).is_some_and(|node| !node.is_ready());
        let since = &mut self.replicas[index].stranded_since;
        if is_stranded && since.is_none() {
            self.chores.push((POD_EVICTED_AFTER.after(self.now), Chore::Evict));
        }
        *since = is_stranded.then(|| since.unwrap_or(self.now));
    }

    fn pod_of(&self, replica: &Replica) -> Pod {
        let pod = pending_pod(replica);
        let has_volume = self.snapshot().get::<PersistentVolume>("", &replica.volume).is_some();
        if self.node(&replica.node).is_none() || !has_volume {
            return Pod { unschedulable: true, agent: None, ..pod };
        }
        let pod = Pod { node: Some(replica.node.as_str().into()), phase: "Running".into(), ..pod };
        if let Some(since) = replica.stranded_since {
            return Pod { terminating: POD_EVICTED_AFTER.has_passed(since, self.now), ..pod };
        }
        let Some(crash) = replica.crash.clone().or(replica.has_blank_disk.then(format::Crash::default)) else {
            let since = self.snapshot().find::<Pod>(&replica.key).and_then(|before| before.ready_since);
            return Pod { ready: true, ready_since: since.or(Some(self.now)), ..pod };
        };
        let restarts = crash.restarts.unwrap_or(3).into();
        // The planner reads the log of each run once, so another log has to come from another run.
        let run = i64::from_str_radix(&crate::text::digest(&crash.log, 8), 16).unwrap_or_default();
        Pod {
            crashes: vec![Crash { container: replica.database.component.as_str().into(), run, previous: true }],
            restarts,
            exit_code: crash.exit_code.unwrap_or(1).into(),
            waiting_reason: "CrashLoopBackOff".into(),
            message: crash.message.into(),
            ..pod
        }
    }

    fn run_component(&mut self, database: &Database) {
        let set = set_key(database);
        let replicas = self.replicas.iter().filter(|replica| std::ptr::eq(replica.database, database));
        let mut pods: Vec<Pod> = replicas.map(|replica| self.pod_of(replica)).collect();
        let was_primary = |pod: &Pod| self.snapshot().find::<Pod>(&pod.key).and_then(Pod::role) == Some("primary");
        let primary =
            pods.iter().position(|pod| pod.ready && was_primary(pod)).or(pods.iter().position(|pod| pod.ready));
        for (index, pod) in pods.iter_mut().enumerate().filter(|(_, pod)| pod.ready) {
            pod.labels.insert(ROLE_LABEL.into(), if primary == Some(index) { "primary" } else { "secondary" }.into());
        }
        let all_ready = pods.iter().all(|pod| pod.ready);
        let phase = match () {
            () if all_ready => "Running",
            () if pods.iter().any(|pod| !pod.crashes.is_empty()) => "Failed",
            () => "Updating",
        };
        for pod in pods {
            self.planner.snapshot.apply(pod);
        }
        self.edit(&set, |set: &mut InstanceSet| set.all_ready = all_ready);
        self.edit(&set, |component: &mut Component| {
            // Until its postProvision action is done or fenced off, the operator never gets as far as the status.
            if database.post_provision.is_none() || component.post_provision_mark.is_some() {
                component.phase = phase.into();
            }
        });
        let siblings = self.world.clusters.iter().filter(|other| other.name == database.name);
        let mut phases =
            siblings.filter_map(|other| self.snapshot().find::<Component>(&set_key(other))).map(|one| &one.phase);
        let phase = phases.find(|phase| *phase != "Running").map_or("Running".into(), Clone::clone);
        self.edit(&set.sibling(&database.name), |cluster: &mut Cluster| cluster.phase = phase);
    }
}
