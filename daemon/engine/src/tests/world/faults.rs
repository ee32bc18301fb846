//! What can happen to machines, volumes and objects.

use kbheal_model::*;

use super::{Content, World, key, labels};

impl World {
    pub fn delete_node(&mut self, name: &str) {
        self.api.delete(Kind::Node, name);
    }

    pub fn set_ready(&mut self, name: &str, status: &str) {
        let now = self.now;
        self.api.edit(name, |node: &mut Node| {
            node.ready_since = (status == "True").then(|| node.ready_since.unwrap_or(now));
            let has_changed = node.conditions.get("Ready").is_none_or(|before| before != status);
            node.down_since = if has_changed { Some(now) } else { node.down_since }.filter(|_| status != "True");
            node.conditions = labels(&[("Ready", status)]);
            node.taints.retain(|taint| taint.key != OUT_OF_SERVICE_TAINT);
        });
    }

    /// NodeHealthCheck takes the node's Lease for an hour, and may create a remediation.
    pub fn let_others_fence(&mut self, node: &str, remediator: Option<fence::Remediator>) {
        let lease = fence::NodeLease {
            holder: "NodeHealthCheck-workers".into(),
            expires: time::Duration::hours(1).after(self.now),
        };
        self.medik8s.leases.entry(node.into()).or_insert(lease);
        remediator
            .into_iter()
            .for_each(|remediator| self.medik8s.create(&node.into(), remediator, "theirs".into(), self.now));
    }

    /// The operator is of a release whose rebuilds can run side by side.
    pub fn end_swap_race(&mut self) {
        self.api.put(Deployment::labelled(Key::new("kb-system", "kubeblocks"), "1.0.3-beta.7"));
    }

    pub fn cut_off(&mut self, name: &str) {
        self.set_ready(name, "Unknown");
    }

    pub fn taint(&mut self, name: &str, key: &str, effect: &str) {
        let taint = Taint { key: key.into(), value: Text::default(), effect: effect.into() };
        self.api.edit(name, |node: &mut Node| node.taints.push(taint));
    }

    pub fn take_out_of_service(&mut self, name: &str) {
        self.cut_off(name);
        self.taint(name, OUT_OF_SERVICE_TAINT, "NoExecute");
    }

    /// The same machine is back, with its disks.
    pub fn bring_back(&mut self, name: &str) {
        self.medik8s.stopped.remove(name);
        match self.api.get::<Node>(name) {
            Some(_) => self.set_ready(name, "True"),
            None => self.add_node(name),
        }
    }

    pub fn wipe_disks(&mut self, machine: &str) {
        self.disks.values_mut().filter(|disk| disk.machine == machine).for_each(|disk| disk.content = Content::Blank);
    }

    pub fn replace_node(&mut self, name: &str) {
        self.delete_node(name);
        self.wipe_disks(name);
        self.bring_back(name);
    }

    pub fn set_content(&mut self, instance: &str, content: Content) {
        if let Some(volume) = self.volume_of(instance).map(|volume| volume.key.name.clone()) {
            self.disks.get_mut(&volume).unwrap().content = content;
        }
    }

    pub fn delete_volume(&mut self, instance: &str) -> Option<PersistentVolume> {
        let volume = self.volume_of(instance)?.clone();
        self.api.delete(Kind::PersistentVolume, &volume.key.name);
        self.safety.given_up.insert(volume.key.name.clone());
        Some(volume)
    }

    /// Someone deletes the instance's claims and pod, and the database makes this of its new volumes.
    pub fn discard_claims(&mut self, instance: &str, content: Content) {
        self.troubles.fresh_content = Some(content);
        for claim in self.replica(instance).claims.clone().values() {
            self.api.delete(Kind::PersistentVolumeClaim, claim);
        }
        self.api.delete(Kind::Pod, instance);
    }

    pub fn stop(&mut self, cluster: &str, stopped: bool) {
        self.api.edit(&set_name(cluster, "mysql"), |component: &mut Component| component.stopped = stopped);
    }

    /// Its claims stay. A stopped cluster has all its instances taken away like this.
    pub fn take_offline(&mut self, instance: &str) {
        self.api.edit(&self.replica(instance).set.clone(), |set: &mut InstanceSet| set.offline.push(instance.into()));
    }

    pub fn bring_online(&mut self, cluster: &str) {
        self.api.edit(&set_name(cluster, "mysql"), |set: &mut InstanceSet| set.offline.clear());
    }

    /// The claims of `db` request 10Gi of the class `local`.
    pub fn set_template(&mut self, cluster: &str, gibibytes: u64, class: &str) {
        let template = ClaimTemplate { storage_class: class.into(), bytes: gibibytes << 30, .."data".into() };
        self.api
            .edit(&set_name(cluster, "mysql"), |component: &mut Component| component.volume_templates = vec![template]);
    }

    pub fn restart_pod(&mut self, instance: &str) {
        self.api.delete(Kind::Pod, instance);
    }

    /// As a switchover by hand does.
    pub fn promote(&mut self, instance: &str) {
        let set = self.replica(instance).set.clone();
        let primaries = self.replicas().filter(|it| it.set == set && self.is_primary(&it.name));
        Vec::from_iter(primaries.map(|it| it.name.clone())).iter().for_each(|old| self.set_role(old, "secondary"));
        self.set_role(instance, "primary");
    }

    /// As a KubeBlocks 0.9 that runs beside 1.0 marks its own.
    pub fn disown(&mut self, cluster: &str, is_disowned: bool) {
        let owner = is_disowned.then_some(("kubeblocks.io/crd-api-version", "apps.kubeblocks.io/v0"));
        self.api.edit(cluster, |cluster: &mut Cluster| cluster.annotations = owner.into_iter().collect());
    }

    /// An admission policy refuses one [task](crate::Effect::task) in a namespace.
    pub fn forbid(&mut self, namespace: &str, task: &'static str) {
        self.troubles.blocked.push((namespace.into(), task, Some(403)));
    }

    pub fn set_clock(&mut self, by: chrono::TimeDelta) {
        self.now += by;
        self.daemon.last_failure = None;
        self.daemon.started = self.daemon.started.map(|started| started + by);
        // A clock that is set forward does shorten the wait for a reboot.
        self.medik8s.stopped.values_mut().for_each(|(at, _)| *at += by.min(chrono::TimeDelta::zero()));
        self.daemon.driver.clock_was_set(by);
    }

    /// The watch fails and the daemon knows it.
    pub fn disconnect(&mut self, kind: Kind) {
        self.context_mut().snapshot.mark_stale(kind, "no answer".into());
    }

    pub fn pause(&mut self, cluster: &str, paused: bool) {
        self.api.edit(cluster, |cluster: &mut Cluster| cluster.paused = paused);
    }

    /// Someone else's request, named `theirs`, which runs until it is deleted.
    pub fn start_other_request(&mut self, cluster: &str, is_rebuild: bool) {
        let key =
            self.api.get::<Cluster>(cluster).map_or_else(|| key("theirs"), |cluster| cluster.key.sibling("theirs"));
        let (cluster, phase) = (cluster.into(), "Running".into());
        self.api.delete(Kind::OpsRequest, "theirs");
        self.api.put(OpsRequest { key, cluster, is_rebuild, phase, ..OpsRequest::default() });
    }

    /// Stops the controllers, which share the daemon's decoder. Returns the object as it was, to be put back.
    pub fn garble(&mut self, kind: Kind, name: &str) -> Object {
        let sound = self.api.object(kind, name).unwrap().clone();
        self.troubles.no_controllers = true;
        let key = sound.key().clone();
        let labels = labels(&[(CLUSTER_LABEL, "db"), (COMPONENT_LABEL, "mysql")]);
        let garbled = Unreadable { key, kind, labels, cause: "invalid type".into() };
        self.api.put(Object::Unreadable(Box::new(garbled)));
        sound
    }
}
