//! What can happen in a history.

use kbheal_model::{
    hold::Reason::{self, *},
    run::AttemptOutcome,
    time::Duration,
    *,
};

use super::{
    history::{History, NODES},
    rules::{Rules, Trigger, pick},
};
use crate::tests::world::{Content, Fate, Mishap};

/// The last four must have no effect.
const OVERRIDES: [Reason; 17] = [
    StalePrimary,
    VolumeTooSmall,
    Unsupported,
    NoHealthyPeer,
    NoPrimary,
    NeedsForce,
    Paused,
    MassOutage,
    Budget,
    OutsideWindow,
    Backoff,
    AttemptsExhausted,
    VolumeMismatch,
    InstanceHealthy,
    StaleView,
    NoUsableBackup,
    ClusterBusy,
];

const FAILURES: [Fate; 10] = [
    Fate::RestoreFails,
    Fate::FindsNoNode,
    Fate::Hangs,
    Fate::LosesTheClaim,
    Fate::StrandsTheVolume,
    Fate::TakesAnothersVolume,
    Fate::PostReadyFails,
    Fate::RestoresGarbage,
    Fate::RestoresStale,
    Fate::RestoresStale,
];

impl History {
    pub fn random_event(&mut self) {
        let is_up_but_stale = |name: &&Text| self.world.is_stale(name) && self.world.is_healthy(name);
        if let Some(stale) = self.instances.iter().find(is_up_but_stale).cloned().filter(|_| self.rng.bool()) {
            return self.promote(&stale);
        }
        match self.rng.u8(..if self.oracle.rules.are_shipped() { 40 } else { 24 }) {
            0..3 => self.random_loss(),
            3..6 => self.random_recovery(),
            6..9 => self.random_obstacle(),
            9 => self.random_backup(),
            10..13 => self.random_daemon_fault(),
            13 => self.reload(),
            14..20 => self.random_interference(),
            20 | 21 => self.random_fence_event(),
            22 | 23 => self.random_approval(),
            24..32 => self.random_command(),
            _ => self.random_database_event(),
        }
    }

    /// Left to chance, a stale replica would hardly ever be the primary with nothing else to hold its rebuild.
    fn promote(&mut self, stale: &Text) {
        self.tell(format!("{stale}: it is stale, and calls itself primary"));
        match self.rng.bool() {
            true => self.world.promote(stale),
            false => self.world.set_role(stale, "primary"),
        }
    }

    pub fn random_omens(&mut self) {
        if self.oracle.rules.terms.trigger == Trigger::Corruption && self.rng.bool() {
            self.tell("logs cannot be read".into());
            self.world.troubles.unreadable_logs = true;
        }
        for _ in 0..self.rng.u8(..3) {
            let fate = pick(&mut self.rng, &FAILURES);
            self.tell(format!("a coming rebuild: {fate:?}"));
            self.world.fates.push_back(fate);
        }
        if self.rng.u8(..3) == 0 {
            let endings =
                [AttemptOutcome::Succeeded, AttemptOutcome::Succeeded, AttemptOutcome::Failed, AttemptOutcome::Unknown];
            let outcomes: Vec<_> = (0..3).map(|_| pick(&mut self.rng, &endings)).collect();
            self.tell(format!("a postProvision action is declared, and ends for db as {outcomes:?}"));
            self.world.actions.outcomes.insert("db-mysql".into(), outcomes.into());
            self.world.declare(Some(Declaration { has_command: true, has_image: true, ..Declaration::default() }));
            // No stock policy takes over a first run, so the operator has done it.
            for replicas in self.world.components.clone().iter().filter(|_| self.oracle.rules.are_shipped()) {
                self.world
                    .api
                    .edit(&replicas[0].set, |it: &mut Component| it.post_provision_mark = Some("done".into()));
            }
        }
    }

    pub fn random_loss(&mut self) {
        let instance = self.any_instance();
        let node = self.world.machine_of(&instance).unwrap_or("n1").to_owned();
        let world = &mut self.world;
        let suits_the_policy = match self.oracle.rules.terms.trigger {
            Trigger::NodeGone => 0..4,
            Trigger::Corruption => 8..11,
            Trigger::Stale => 12..13,
            Trigger::FailingDisk => 13..14,
            _ if self.oracle.rules.terms.fences => 4..7,
            Trigger::Shipped => pick(&mut self.rng, &[&(0..4), &(0..4), &(12..13), &(13..14)]).clone(),
            _ => 0..12,
        };
        let kinds = if self.rng.bool() { suits_the_policy } else { 0..12 };
        let what = match self.rng.u8(kinds) {
            0..4 => {
                world.delete_node(&node);
                "its node is deleted"
            }
            4 | 5 => {
                world.cut_off(&node);
                "its node is cut off"
            }
            6 => {
                world.take_out_of_service(&node);
                "its node is out of service"
            }
            7 => {
                world.replace_node(&node);
                "its node is replaced"
            }
            8 | 9 => {
                world.set_content(&instance, Content::Corrupt);
                "its data is corrupt"
            }
            13 => {
                world.taint(&node, "failing", "PreferNoSchedule");
                "its disk is failing"
            }
            12 => {
                world.set_content(&instance, Content::Stale);
                "it stops replicating"
            }
            10 => {
                world.troubles.misconfigured.push(instance.clone());
                "it is misconfigured"
            }
            _ => {
                self.oracle.deleted_volumes.extend(world.delete_volume(&instance).map(|volume| volume.key.name));
                "its PersistentVolume is deleted"
            }
        };
        self.tell(format!("{instance} on {node}: {what}"));
    }

    fn random_recovery(&mut self) {
        let is_down = |name: &&str| !self.world.api.get::<Node>(name).is_some_and(Node::is_ready);
        let down: Vec<&str> = NODES.into_iter().filter(is_down).collect();
        if down.is_empty() || self.rng.u8(..3) == 0 {
            self.tell("the obstacles are cleared".into());
            return self.clear_obstacles();
        }
        let node = pick(&mut self.rng, &down);
        self.tell(format!("{node} is back"));
        self.world.bring_back(node);
        if self.rng.u8(..3) == 0 {
            self.pass_ticks(1);
            self.tell(format!("{node} flaps"));
            self.world.cut_off(node);
        }
    }

    fn random_obstacle(&mut self) {
        let instance = self.any_instance();
        let (world, rng) = (&mut self.world, &mut self.rng);
        let cluster = world.replica(&instance).cluster.clone();
        let what = match rng.u8(..13) {
            12 => {
                world.set_template(&cluster, 1, "local");
                "its claims have outgrown their template"
            }
            0 => {
                world.pause(&cluster, true);
                "its cluster is paused"
            }
            1 => {
                world.start_other_request(&cluster, false);
                "someone upgrades its cluster"
            }
            2 => {
                world.start_other_request("elsewhere", true);
                "someone rebuilds elsewhere"
            }
            3 => {
                world.set_role(&instance, "primary");
                "it calls itself primary"
            }
            4 => {
                world.troubles.no_failover = true;
                "failover stops"
            }
            5 => {
                world.troubles.frozen_phases = true;
                "phases freeze"
            }
            6 => {
                world.troubles.no_new_pods = true;
                "no pods are created"
            }
            7 => {
                world.troubles.unreadable_logs = true;
                "logs cannot be read"
            }
            8 => {
                world.troubles.failing_backups = true;
                "new backups fail"
            }
            9 => {
                world.troubles.unreachable_proofs = true;
                "proofs cannot be taken"
            }
            _ => {
                for node in NODES.into_iter().filter(|_| rng.u8(..6) > 0) {
                    world.api.edit(node, |node: &mut Node| node.unschedulable = true);
                }
                "most nodes are cordoned"
            }
        };
        self.tell(format!("{instance}: {what}"));
    }

    pub fn clear_obstacles(&mut self) {
        let world = &mut self.world;
        world.troubles = Default::default();
        world.medik8s.outcome = Default::default();
        world.api.delete(Kind::OpsRequest, "theirs");
        world.resume_everything();
        NODES.into_iter().for_each(|node| world.api.edit(node, |node: &mut Node| node.unschedulable = false));
        for cluster in &self.clusters {
            world.pause(cluster, false);
            world.stop(cluster, false);
            world.disown(cluster, false);
            world.bring_online(cluster);
            world.api.edit(&set_name(cluster, "mysql"), |it: &mut Component| it.volume_templates.clear());
        }
    }

    fn random_backup(&mut self) {
        let cluster = pick(&mut self.rng, &self.clusters);
        let name = format!("{cluster}-{}", self.world.api.new_uid());
        let soon = Duration::minutes(self.rng.u32(9..19)).after(self.world.now);
        let instance = self.any_instance();
        let world = &mut self.world;
        let what = match self.rng.u8(..9) {
            7 | 8 if world.is_healthy(&instance) => {
                world.back_up(&instance, &name);
                return self.tell(format!("backup {name} is taken from {instance}"));
            }
            0 => {
                world.add_backup(cluster, &name, |_| {});
                "is taken"
            }
            1 => {
                world.add_backup(cluster, &name, |backup| backup.expires = Some(soon));
                "expires soon"
            }
            2 => {
                world.add_backup(cluster, &name, |backup| backup.cluster_uid = "".into());
                "is another cluster's"
            }
            3 => {
                world.add_backup(cluster, &name, |backup| backup.phase = "Failed".into());
                "has failed"
            }
            4 => {
                let dump = |backup: &mut Backup| backup.method.as_mut().unwrap().action_set = "logical".into();
                world.add_backup(cluster, &name, dump);
                "is a dump"
            }
            _ => {
                let own = world.api.all::<Backup>().filter(|backup| backup.coverage.cluster == cluster);
                let names: Vec<Text> = own.map(|backup| backup.key.name.clone()).collect();
                names.iter().for_each(|name| world.api.delete(Kind::Backup, name));
                return self.tell(format!("the backups of {cluster} expire"));
            }
        };
        self.tell(format!("backup {name} {what}"));
    }

    fn random_daemon_fault(&mut self) {
        let (world, rng) = (&mut self.world, &mut self.rng);
        let kind = pick(rng, Kind::ALL);
        let what = match rng.u8(..9) {
            0 | 1 => {
                world.restart();
                "the daemon restarts".to_owned()
            }
            2 => {
                world.disconnect(kind);
                format!("the watch of {kind} fails")
            }
            3 => {
                world.daemon.lag.clear();
                Kind::ALL.iter().for_each(|kind| world.relist(*kind));
                "the watches catch up".to_owned()
            }
            4..7 => {
                let behind: Vec<Kind> = Kind::ALL.iter().copied().filter(|_| rng.bool()).collect();
                let lag = |kind| (kind, Duration::seconds(pick(rng, &[20, 60, 200])));
                world.daemon.lag = behind.into_iter().map(lag).collect();
                let lags: Vec<String> = world.daemon.lag.iter().map(|(kind, lag)| format!("{kind} {lag}")).collect();
                format!("watches lag: {}", lags.join(", "))
            }
            _ => {
                let mishaps = [
                    Mishap::None,
                    Mishap::Fails,
                    Mishap::Refused,
                    Mishap::ReplyLost,
                    Mishap::CrashBefore,
                    Mishap::CrashAfter,
                ];
                world.daemon.mishaps = (0..6).map(|_| pick(rng, &mishaps)).collect();
                format!("the next writes: {:?}", world.daemon.mishaps)
            }
        };
        self.tell(what);
    }

    pub fn reload(&mut self) {
        let are_shipped = self.oracle.rules.are_shipped();
        self.oracle.rules = if are_shipped { Rules::shipped(&mut self.rng) } else { Rules::random(&mut self.rng) };
        let mut policies = self.oracle.rules.policies.clone();
        if !are_shipped {
            policies.limits = self.oracle.limits();
        }
        self.world.context_mut().set_policies(policies);
        let names = Vec::from_iter(self.oracle.rules.policies.policies.iter().map(|policy| &policy.spec.name));
        self.tell(if are_shipped {
            format!("loaded {names:?}")
        } else {
            format!("loaded {:?}", self.oracle.rules.terms)
        });
    }

    fn random_approval(&mut self) {
        for instance in self.with_open_incidents() {
            let overrides: Vec<Reason> = OVERRIDES.into_iter().filter(|_| self.rng.u8(..4) == 0).collect();
            self.approve(&instance, &overrides);
        }
    }

    pub fn any_instance(&mut self) -> Text {
        self.instances[self.rng.usize(..self.instances.len())].clone()
    }
}
