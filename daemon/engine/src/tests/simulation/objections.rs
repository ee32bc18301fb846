//! Why an instance must not be rebuilt now, worked out from the truth with none of the engine's code.

use chrono::Timelike;
use kbheal_model::{
    Mode, Source,
    hold::Reason::{self, *},
    incident::Incident,
    time::Duration,
    *,
};

use super::{
    oracle::Oracle,
    rules::{TIMEOUT, Trigger, WINDOW_MINUTES},
};
use crate::tests::world::{CORRUPTION, Order, Replica, World};

/// The node that every pod's affinity rules out.
pub const FORBIDDEN_NODE: &str = "n7";

pub struct Question<'a> {
    pub oracle: &'a Oracle,
    pub world: &'a World,
    pub replica: &'a Replica,
    /// The request that has just been made, or `None` to ask whether any request would do.
    pub order: Option<&'a Order>,
}

impl Question<'_> {
    pub fn is_triggered(&self) -> bool {
        let (world, name) = (self.world, &self.replica.name);
        match self.oracle.rules.terms.trigger {
            Trigger::NodeGone => {
                world.volume_of(name).is_some() && self.machine(name).is_none_or(Node::is_out_of_service)
            }
            Trigger::Unready | Trigger::Reckless => !world.is_healthy(name),
            // The pod's status stands still while its node is cut off, but its log does not.
            Trigger::Corruption => {
                world.crashes_on_corruption(name)
                    || (self.order.is_some()
                        && self.is_pod_stuck()
                        && world.symptom_of(self.replica).is_some_and(|it| it.exit_code == CORRUPTION))
            }
            Trigger::Faulty => false,
            Trigger::FailingDisk => {
                world.volume_of(name).is_some()
                    && self.machine(name).is_some_and(|node| node.is_ready() && is_failing(node))
            }
            Trigger::Stale => self.is_serving() && world.is_stale(name) && !world.is_primary(name),
        }
    }

    pub fn objections(&self) -> Vec<Reason> {
        let Self { oracle, world, replica, order } = *self;
        let (terms, name, now) = (&oracle.rules.terms, &replica.name, world.now);
        let (track, overrides) = (&oracle.tracks[name], oracle.approved_overrides(world, name));
        let is_lifted = |reason| {
            overrides.is_some_and(|lifted| lifted.contains(&reason))
                && !matches!(
                    reason,
                    InstanceHealthy | StaleView | NoUsableBackup | ClusterBusy | ProofFailed | StillNeeded
                )
                || (track.was_rolled_back && order.is_some() && matches!(reason, Backoff | AttemptsExhausted))
        };
        let is_other = |other: &str| order.is_none_or(|order| order.name != other);
        let unfinished = || world.api.all::<OpsRequest>().filter(|one| !one.is_finished() && is_other(&one.key.name));
        let within = |span: Duration| {
            world.requests.iter().filter(move |one| is_other(&one.name) && !span.has_passed(one.at, now))
        };
        let cluster: &Cluster = world.api.get(&replica.cluster).unwrap();
        let has_peer = self.healthy_peers().next().is_some();
        // A peer that is only up between two crashes does not end a person's leave to rebuild without one.
        let goes_alone = order.is_some()
            && is_lifted(NoHealthyPeer)
            && !self.healthy_peers().any(|peer| oracle.tracks[peer].has_recovered(world, peer));
        // An Incident that has gone back may have forgotten the attempt that stranded the volume.
        let is_own_stranding = world.is_stranded(replica) && (order.is_some() || !oracle.tracks[name].was_rolled_back);
        // A claim that was never bound does not say that its volume is lost, so the daemon may wait for a person.
        let is_lost = |peer: &Text| match world.volume_of(peer) {
            Some(_) => self.machine(peer).is_none(),
            None => order.is_some() || !world.has_pending_claim(world.replica(peer)),
        };
        let all_peers_lost = self.peers().all(is_lost);
        let is_forced = order.is_none_or(|order| order.force);
        let may_force = terms.force || self.node_to_fence().is_some();
        let is_unexplained = !self.is_triggered() && !self.is_unfinished();

        let (is_redo, is_serving) = (self.is_redo(), self.is_serving());
        let conditions = [
            (
                InstanceHealthy,
                world.is_healthy(name)
                    && !is_redo
                    && (!is_serving || world.is_primary(name) || self.peers().next().is_none()),
            ),
            (StillNeeded, is_serving && self.is_needed()),
            (ProofFailed, is_redo && world.is_primary(name)),
            (UnsafeForEngine, terms.forbids_empty && order.is_some_and(|order| order.backup.is_none())),
            (NoHealthyPeer, !(has_peer || (terms.allow_data_loss && all_peers_lost))),
            (NoPrimary, has_peer && !goes_alone && !self.has_one_primary()),
            (NoUsableBackup, !self.has_source(has_peer)),
            (NeedsForce, self.is_pod_stuck() && !(is_forced && may_force)),
            (WaitingForOperator, world.api.get::<Pod>(name).is_none()),
            (WaitingForOperator, self.is_unnoticed() && !(is_forced && (may_force || is_redo || is_serving))),
            (VolumeObjectMissing, !world.is_bound(replica) && !is_own_stranding),
            (NoTargetNode, !self.has_target()),
            (ClusterBusy, unfinished().any(|request| request.cluster == replica.cluster)),
            (Paused, cluster.paused),
            (Declined, world.is_declined(name)),
            (NotDelegated, order.is_none() && world.holds(name).contains(&NotDelegated)),
            (MassOutage, oracle.knows_of_outage(world, order.is_none())),
            (MassOutage, order.is_none() && self.are_most_amiss()),
            (Budget, self.lacks_slot(&Vec::from_iter(unfinished().filter(|request| request.is_rebuild)))),
            (Fencing, self.lacks_fence()),
            (AwaitingApproval, order.is_none() && terms.fences && world.holds(name).contains(&AwaitingApproval)),
            (Budget, within(Duration::hours(1)).count() >= oracle.max_per_hour),
            (OutsideWindow, terms.has_window && now.minute() >= WINDOW_MINUTES),
            (Backoff, track.last_rebuilding.is_some_and(|last| !terms.backoff.has_passed(last, now))),
            (
                AttemptsExhausted,
                within(Duration::days(1)).filter(|one| one.instance == *name).count() >= terms.max_attempts,
            ),
            (AwaitingApproval, terms.mode == Mode::Approve && overrides.is_none()),
            (StaleView, !world.context().snapshot.stale().is_empty()),
            (PolicyError, terms.trigger == Trigger::Faulty && is_unexplained),
            (LogUnreadable, terms.trigger == Trigger::Corruption && is_unexplained),
            (VolumeMismatch, oracle.knows_of_mismatch(world, &replica.namespace)),
            (Unsupported, !cluster.annotations.is_empty()),
            (ClusterBusy, world.api.get::<Component>(&replica.set).unwrap().stopped),
        ];
        // The daemon may have voided an approval that the oracle still knows of, so only one that is relied on counts.
        let is_beyond_the_team = |(reason, holds): &(Reason, bool)| {
            *holds && is_lifted(*reason) && matches!(reason, NeedsForce | NoHealthyPeer | WaitingForOperator | Fencing)
        };
        let oversteps = terms.is_delegated && conditions.iter().any(is_beyond_the_team);
        conditions
            .into_iter()
            .chain([(NotDelegated, oversteps)])
            .filter(|(reason, holds)| *holds && !is_lifted(*reason))
            .map(|(reason, _)| reason)
            .collect()
    }

    fn lacks_slot(&self, others: &[&OpsRequest]) -> bool {
        let world = self.world;
        let target_of =
            |request: &OpsRequest| world.requests.iter().find(|it| it.name == request.key.name)?.target.as_ref();
        match self.oracle.max_concurrent {
            Some(most) => others.len() >= most,
            None if world.api.all::<Deployment>().next().is_none() => {
                others.iter().any(|it| !world.has_swapped(&it.key.name))
            }
            // A request that has outlived its deadline has lost its slot.
            None => self.order.is_some_and(|order| {
                let is_in_time = |it: &OpsRequest| it.created.is_some_and(|at| !TIMEOUT.has_passed(at, world.now));
                others.iter().any(|it| {
                    target_of(it) == order.target.as_ref() && is_in_time(it) && !world.has_swapped(&it.key.name)
                })
            }),
        }
    }

    /// A swap that has begun, or that has left the replica stale, is seen through whatever the policy says.
    pub fn is_unfinished(&self) -> bool {
        let (world, name) = (self.world, &self.replica.name);
        self.oracle.tracks[name].is_mid_repair(world, self.replica) || (world.is_stale(name) && world.is_unproven(name))
    }

    pub fn is_redo(&self) -> bool {
        let (world, name) = (self.world, &self.replica.name);
        world.is_healthy(name) && world.is_stale(name) && world.is_unproven(name)
    }

    /// It serves, and the policy is for such replicas.
    pub fn is_serving(&self) -> bool {
        let (world, name) = (self.world, &self.replica.name);
        matches!(self.oracle.rules.terms.trigger, Trigger::Stale | Trigger::FailingDisk)
            && world.is_healthy(name)
            && !world.is_unproven(name)
    }

    /// Without it there would be no primary, or too few replicas.
    pub fn is_needed(&self) -> bool {
        !self.healthy_peers().any(|peer| self.world.is_primary(peer))
            || 2 * self.healthy_peers().count() <= self.peers().count()
            || (self.oracle.rules.terms.trigger == Trigger::FailingDisk
                && self.healthy_peers().count() < self.peers().count())
    }

    fn are_most_amiss(&self) -> bool {
        let is_amiss = |peer: &&Text| self.world.is_stale(peer) || !self.world.is_healthy(peer);
        let stale = self.world.replicas().filter(|it| self.world.is_stale(&it.name)).count();
        let replicas = self.world.replicas().count() - self.world.api.all::<InstanceSet>().count();
        self.oracle.rules.terms.trigger == Trigger::Stale
            && self.is_serving()
            && (2 * self.peers().filter(is_amiss).count() >= self.peers().count()
                || (stale > 1 && 2 * stale > replicas))
    }

    fn has_one_primary(&self) -> bool {
        let is_primary = |peer: &&Text| self.world.is_healthy(peer) && self.world.is_primary(peer);
        let awaits_proof = |peer: &Text| {
            self.world.api.all::<Incident>().any(|incident| incident.spec.instance == *peer && incident.awaits_proof())
        };
        self.peers().filter(is_primary).count() == 1
            && self.healthy_peers().any(|peer| is_primary(&peer) && !awaits_proof(peer))
    }

    pub fn needs_force(&self) -> bool {
        self.is_pod_stuck() || self.is_unnoticed()
    }

    pub fn healthy_peers(&self) -> impl Iterator<Item = &Text> {
        self.peers().filter(|peer| self.world.is_healthy(peer) && !self.world.is_unproven(peer))
    }

    fn peers(&self) -> impl Iterator<Item = &Text> {
        let of_set = self.world.replicas().filter(|other| other.set == self.replica.set);
        of_set.map(|other| &other.name).filter(|name| **name != self.replica.name)
    }

    pub fn machine(&self, instance: &str) -> Option<&Node> {
        self.world.api.get(self.world.machine_of(instance)?)
    }

    fn is_pod_stuck(&self) -> bool {
        self.world.pods_node(&self.replica.name).is_some_and(|node| !node.is_ready())
    }

    fn is_unnoticed(&self) -> bool {
        let (api, replica) = (&self.world.api, self.replica);
        api.get::<Cluster>(&replica.cluster).unwrap().phase == "Running"
            || api.get::<Component>(&replica.set).unwrap().phase == "Running"
            || api.get::<Pod>(&replica.name).is_some_and(|pod| pod.ready && !pod.terminating)
    }

    fn has_source(&self, has_peer: bool) -> bool {
        let (api, sources) = (&self.world.api, self.oracle.rules.terms.sources);
        let is_usable = |backup: &Backup| {
            backup.cluster_uid == api.get::<Cluster>(&self.replica.cluster).unwrap().uid
                // Nothing can show that a last copy is stale.
                && (!self.world.stale_backups.contains(&backup.key.name) || (self.order.is_some() && self.peers().next().is_none()))
                && backup.phase == "Completed"
                && backup.expires.is_none_or(|expiry| expiry > TIMEOUT.after(self.world.now))
                && (backup.method.as_ref().unwrap().action_set == "physical" || self.peers().next().is_none())
                && sources.contains(&Source::LatestFullBackup)
        };
        let can_copy = has_peer
            && sources.contains(&Source::Replica)
            && (self.order.is_some() || !self.oracle.rules.terms.forbids_empty);
        match self.order.map(|order| &order.backup) {
            Some(Some(name)) => api.get(name).is_some_and(is_usable),
            Some(None) => can_copy,
            None => can_copy || api.all().any(is_usable),
        }
    }

    fn has_target(&self) -> bool {
        let is_meant = |node: &&Node| self.order.is_none_or(|order| order.target.as_ref() == Some(&node.key.name));
        let mut nodes = self.world.api.all::<Node>().filter(is_meant);
        let is_emptied = |node: &Node| self.oracle.rules.terms.trigger == Trigger::FailingDisk && is_failing(node);
        nodes.any(|node| node.is_ready() && !is_emptied(node) && !node.unschedulable && node.key.name != FORBIDDEN_NODE)
    }
}

fn is_failing(node: &Node) -> bool {
    node.taints.iter().any(|taint| taint.key == "failing")
}
