//! The events of a timeline.

use kbheal_model::{
    hold::Reason,
    incident::Incident,
    run::{PostProvisionRun, UserRequest},
    *,
};
use kbheal_policy::policy_test::{self, Event, Step};

use super::Simulator;
use crate::world::{Content, Symptom};

const WHO: &str = "The test";

impl Simulator<'_> {
    /// Lets the step's event happen, and kbheal react to it.
    pub fn take(&mut self, step: &Step) -> Result<(), String> {
        for (_, event) in step.events() {
            self.happen(event, &step.overrides)?;
            self.silence_stranded_pods();
            self.run_controllers();
        }
        self.settle()
    }

    fn happen(&mut self, event: Event, overrides: &[Reason]) -> Result<(), String> {
        match event {
            Event::DeleteNode(name) => self.delete_node(name),
            Event::CutOffNode(name) => self.edit_node(name, Node::fall_silent)?,
            Event::OutOfService(name) => self.edit_node(name, |node| {
                node.fall_silent();
                node.taints.push(taint(OUT_OF_SERVICE_TAINT, "nodeshutdown", "NoExecute"));
            })?,
            Event::ReplaceNode(name) => self.replace_node(name),
            Event::RestoreNode(name) => self.restore_node(name),
            Event::DeleteZone(zone) => self.nodes_in(zone).iter().for_each(|name| self.delete_node(name)),
            Event::CutOffZone(zone) => {
                self.nodes_in(zone).iter().for_each(|name| self.world.api.edit(name, Node::fall_silent))
            }
            Event::RestoreZone(zone) => self.nodes_in(zone).iter().for_each(|name| self.restore_node(name)),
            Event::TaintNode(new) => self.edit_node(&new.node, |node| {
                node.taints.push(taint(&new.key, &new.value, new.effect.as_deref().unwrap_or("NoSchedule")));
            })?,
            Event::SetCondition(new) => self.edit_node(&new.node, |node| {
                node.conditions.insert(new.r#type.as_str().into(), new.status.as_deref().unwrap_or("True").into());
            })?,
            Event::LoseVolume(name) => self.lose_volume(name),
            Event::Crash(crash) => self.crash(crash),
            Event::Recover(name) => self.recover(name)?,
            Event::WriteOff(name) => self
                .world
                .write_off(name, WHO)
                .then_some(())
                .ok_or_else(|| format!("node {name} is not down, or holds no instance"))?,
            Event::StopReplicating(name) => self
                .world
                .disk_mut(name)
                .into_iter()
                .for_each(|disk| (disk.content, disk.proof) = (Content::Stale, None)),
            Event::LoseRole(name) => self.world.api.edit(name, |pod: &mut Pod| pod.labels.remove(ROLE_LABEL)),
            Event::AnnotatePod(new) => {
                self.world.api.edit(&new.instance, |pod: &mut Pod| pod.annotations = new.annotations.clone())
            }
            Event::Alerts(alerts) => self.world.alerts = (!alerts.unknown).then(|| self.firing(alerts)),
            Event::Evacuate(name) => self.world.evacuate(name, WHO),
            Event::CancelEvacuation(name) => self.world.cancel_evacuation(name, WHO),
            Event::Pause(name) => self.pause(name, true)?,
            Event::Resume(name) => self.pause(name, false)?,
            Event::Approve(name) => self.approve(name, overrides)?,
            Event::FailRebuild(name) => self.fail_rebuild(name)?,
            Event::RetryPostProvision(set) => {
                let run = self.run_of(set).ok_or_else(|| format!("{set} has no PostProvisionRun"))?;
                if let Some(obstacle) = run.obstacle_to_retry() {
                    return Err(format!("the action of {set} cannot be retried: {obstacle}"));
                }
                let (name, request) = (run.key.name.clone(), UserRequest { by: WHO.into(), at: self.world.now });
                self.world.api.edit(&name, |run: &mut PostProvisionRun| run.spec.retry = Some(request));
            }
        }
        Ok(())
    }

    fn firing(&self, alerts: &policy_test::Alerts) -> crate::Alerts {
        let pods =
            alerts.instances.iter().filter_map(|(name, it)| Some((self.world.find_replica(name)?.key_of(name), it)));
        let all = pods.chain(alerts.nodes.iter().map(|(name, it)| (Key::global(name), it)));
        all.map(|(key, names)| (key, names.iter().map(Text::from).collect())).collect()
    }

    fn nodes_in(&self, zone: &str) -> Vec<String> {
        self.machines.iter().filter(|(_, node)| node.zone() == Some(zone)).map(|(name, _)| name.clone()).collect()
    }

    fn edit_node(&mut self, name: &str, change: impl FnOnce(&mut Node)) -> Result<(), String> {
        self.world.api.get::<Node>(name).ok_or_else(|| format!("node {name} has been deleted"))?;
        self.world.api.edit(name, change);
        Ok(())
    }

    fn delete_node(&mut self, name: &str) {
        self.world.api.delete(Kind::Node, name);
    }

    fn restore_node(&mut self, name: &str) {
        let paused = self.world.api.get::<Node>(name).is_some_and(|node| node.paused);
        if let Some(node) = self.machines.get(name) {
            self.world.api.put(Node { paused, ..node.clone() });
        }
    }

    fn replace_node(&mut self, name: &str) {
        let zone = self.machines.get(name).and_then(Node::zone).unwrap_or_default().to_owned();
        self.add_machine(name, &zone);
        let local = self.world.replicas().filter(|replica| !replica.is_mobile);
        for instance in local.map(|replica| replica.name.clone()).collect::<Vec<_>>() {
            if let Some(disk) = self.world.disk_mut(&instance).filter(|disk| disk.machine == name) {
                disk.content = Content::Blank;
            }
        }
    }

    fn lose_volume(&mut self, instance: &str) {
        if let Some(volume) =
            self.world.find_replica(instance).and_then(|replica| self.world.volume_name(replica)).cloned()
        {
            self.world.api.delete(Kind::PersistentVolume, &volume);
            self.world.api.delete(Kind::Pod, instance);
        }
    }

    fn crash(&mut self, crash: &policy_test::Crash) {
        let usual = Symptom::default();
        if let Some(disk) = self.world.disk_mut(&crash.instance) {
            disk.symptom = Some(Symptom {
                restarts: crash.restarts.map_or(usual.restarts, Into::into),
                exit_code: crash.exit_code.map_or(usual.exit_code, Into::into),
                message: crash.message.as_str().into(),
                log: crash.log.clone(),
                keeps_running: crash.keeps_running,
                oom_killed: crash.oom_killed,
            });
        }
    }

    fn recover(&mut self, name: &str) -> Result<(), String> {
        let disk = self
            .world
            .disk_mut(name)
            .filter(|disk| disk.symptom.is_some() || matches!(disk.content, Content::Blank | Content::Stale));
        let disk = disk.ok_or_else(|| format!("{name} is not crashing; to bring a node back, use `restoreNode`"))?;
        let was_up = disk.symptom.take().is_none() && disk.content == Content::Stale;
        disk.content = Content::Good;
        if !was_up {
            self.forget_status(name);
        }
        Ok(())
    }

    /// In a PolicyTest, a pod whose node does not answer has no role and no crash.
    fn silence_stranded_pods(&mut self) {
        let is_stranded = |name: &Text| self.world.pods_node(name).is_some_and(|node| !node.is_ready());
        for name in self.world.replicas().map(|replica| replica.name.clone()).filter(is_stranded).collect::<Vec<_>>() {
            self.forget_status(&name);
        }
    }

    fn forget_status(&mut self, instance: &str) {
        let Some(replica) = self.world.find_replica(instance).cloned() else { return };
        self.world.api.edit(instance, |pod: &mut Pod| {
            *pod = Pod { terminating: pod.terminating, ..replica.pod(pod.uid.clone(), pod.node.clone()) };
        });
    }

    fn fail_rebuild(&mut self, instance: &str) -> Result<(), String> {
        let is_running =
            |request: &&OpsRequest| !request.is_finished() && request.instances.iter().any(|one| one == instance);
        let request = self.world.api.all().find(is_running).map(|request| request.key.name.clone());
        let request = request.ok_or_else(|| format!("no rebuild of {instance} is under way"))?;
        self.world.api.edit(&request, |request: &mut OpsRequest| request.phase = "Failed".into());
        Ok(())
    }

    fn pause(&mut self, name: &str, paused: bool) -> Result<(), String> {
        if self.world.api.get::<Cluster>(name).is_none() {
            let kept = self.world.context().snapshot.inherited_pause(name).filter(|_| !paused);
            kept.iter().for_each(|directive| self.world.api.delete(Kind::Directive, &directive.name));
            return self.edit_node(name, |node| node.paused = paused).or_else(|error| kept.map(drop).ok_or(error));
        }
        self.world.api.edit(name, |cluster: &mut Cluster| {
            cluster.paused = paused;
            cluster.annotations.remove(PAUSED_ANNOTATION);
            cluster.annotations.extend(paused.then_some((PAUSED_ANNOTATION, "true")));
        });
        Ok(())
    }

    fn approve(&mut self, instance: &str, overrides: &[Reason]) -> Result<(), String> {
        let incident = self
            .incident_of(instance)
            .filter(|incident| incident.is_unsettled() && incident.active_attempt().is_none());
        let incident = incident.ok_or_else(|| format!("{instance} has no incident that is waiting for an approval"))?;
        let (name, now) = (incident.key.name.clone(), self.world.now);
        // A test may be there to show that the approval has no effect, so a refusal does not end it.
        match incident.obstacle_to_approval() {
            Some(obstacle) => drop(self.refused_approvals.insert(instance.to_owned(), obstacle)),
            None => {
                self.world.api.edit(&name, |incident: &mut Incident| _ = incident.approve(WHO, now, overrides));
                self.world.back_approval(&name);
            }
        }
        Ok(())
    }
}

fn taint(key: &str, value: &str, effect: &str) -> Taint {
    Taint { key: key.into(), value: value.into(), effect: effect.into() }
}
