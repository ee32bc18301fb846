//! Why a request should not have been made under a random policy, worked out from the truth with none of the engine's code.

use chrono::Timelike;
use kbheal_model::{
    Mode, Source,
    hold::Reason::{self, *},
    incident::{Ending, Incident, Phase},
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
}

impl Question<'_> {
    pub fn is_triggered(&self) -> bool {
        let (world, name) = (self.world, &self.replica.name);
        match self.oracle.rules.terms.trigger {
            Trigger::NodeGone => {
                world.volume_of(name).is_some() && self.machine(name).is_none_or(Node::is_out_of_service)
            }
            Trigger::Unready | Trigger::Reckless => !world.is_healthy(name),
            Trigger::Corruption => world.crashes_on_corruption(name),
            Trigger::Faulty => false,
            Trigger::Shipped => {
                !world.is_healthy(name) || (world.is_stale(name) && self.oracle.engine.has_cheap_proof())
            }
            Trigger::FailingDisk => {
                world.volume_of(name).is_some()
                    && self.machine(name).is_some_and(|node| node.is_ready() && world.is_being_emptied(&node.key.name))
            }
            Trigger::Stale => self.is_serving() && world.is_stale(name) && !world.is_primary(name),
        }
    }

    /// The pod's status stands still while its node is cut off, but its log does not.
    pub fn is_called_for(&self) -> bool {
        let shows_corruption = self.world.symptom_of(self.replica).is_some_and(|it| it.exit_code == CORRUPTION);
        self.is_triggered()
            || (self.oracle.rules.terms.trigger == Trigger::Corruption && self.is_pod_stuck() && shows_corruption)
    }

    /// What holds a fence as well as a request.
    pub fn objections_to_acting(&self) -> Vec<Reason> {
        let Self { oracle, world, replica } = *self;
        let terms = &oracle.rules.terms;
        let is_approved = oracle.approved_overrides(world, &replica.name).is_some();
        self.unlifted([
            (Paused, world.api.get::<Cluster>(&replica.cluster).unwrap().paused),
            (MassOutage, oracle.knows_of_outage(world)),
            (OutsideWindow, terms.has_window && world.now.minute() >= WINDOW_MINUTES),
            (AwaitingApproval, terms.mode == Mode::Approve && !is_approved),
            (StaleView, !world.context().snapshot.stale().is_empty()),
        ])
    }

    pub fn objections(&self, order: &Order) -> Vec<Reason> {
        let Self { oracle, world, replica } = *self;
        let (terms, name, now) = (&oracle.rules.terms, &replica.name, world.now);
        let track = &oracle.tracks[name];
        let unfinished =
            || world.api.all::<OpsRequest>().filter(|one| !one.is_finished() && one.key.name != order.name);
        let within = |span: Duration| {
            world.requests.iter().filter(move |one| one.name != order.name && !span.has_passed(one.at, now))
        };
        let tried =
            within(Duration::days(1)).filter(|one| one.instance == *name && !track.forgotten.contains(&one.name));
        let cluster: &Cluster = world.api.get(&replica.cluster).unwrap();
        let has_peer = self.healthy_peers().next().is_some();
        let is_lost = |peer: &Text| world.volume_of(peer).is_none() || self.machine(peer).is_none();
        let may_lose_data = terms.allow_data_loss && self.peers().all(is_lost);
        let may_force = terms.force || self.node_to_fence().is_some();
        let is_unexplained = !self.is_called_for() && !self.is_unfinished();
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
            (UnsafeForEngine, terms.forbids_empty && order.backup.is_none()),
            (NoHealthyPeer, !has_peer && !may_lose_data),
            (NoPrimary, has_peer && !self.is_lifted(NoHealthyPeer) && !self.has_one_primary()),
            (NoUsableBackup, !self.has_source(order)),
            (NeedsForce, self.is_pod_stuck() && !(order.force && may_force)),
            (WaitingForOperator, world.api.get::<Pod>(name).is_none()),
            (WaitingForOperator, self.is_unnoticed() && !(order.force && (may_force || is_redo || is_serving))),
            (VolumeObjectMissing, !world.is_bound(replica) && !world.is_stranded(replica)),
            (NoTargetNode, !order.target.as_ref().is_some_and(|node| self.fits(node))),
            (ClusterBusy, unfinished().any(|request| request.cluster == replica.cluster)),
            (VolumeTooSmall, !world.api.get::<Component>(&replica.set).unwrap().volume_templates.is_empty()),
            (Declined, world.is_declined(name)),
            (Budget, self.lacks_slot(order, &Vec::from_iter(unfinished().filter(|request| request.is_rebuild)))),
            (Fencing, self.lacks_fence()),
            (
                Budget,
                within(Duration::hours(1)).filter(|it| it.is_move == order.is_move).count() >= oracle.max_per_hour,
            ),
            (
                Backoff,
                track.last_rebuilding.is_some_and(|last| !terms.backoff.has_passed(last, now))
                    && !self.follows_no_failure(order),
            ),
            (AttemptsExhausted, tried.count() >= terms.max_attempts),
            (PolicyError, terms.trigger == Trigger::Faulty && is_unexplained),
            (LogUnreadable, terms.trigger == Trigger::Corruption && is_unexplained),
            (VolumeMismatch, oracle.knows_of_mismatch(world, &replica.namespace)),
            (Unsupported, !cluster.annotations.is_empty()),
            (ClusterBusy, world.api.get::<Component>(&replica.set).unwrap().stopped),
        ];
        // The daemon may have voided an approval that the oracle still knows of, so only one that is relied on counts.
        let is_beyond_the_team = |(reason, holds): &(Reason, bool)| {
            *holds
                && self.is_lifted(*reason)
                && matches!(reason, NeedsForce | NoHealthyPeer | WaitingForOperator | Fencing)
        };
        let lifted = self.oracle.approved_overrides(world, &replica.name);
        let oversteps =
            lifted.is_some_and(|it| self.oracle.is_the_teams_word(it)) && conditions.iter().any(is_beyond_the_team);
        [self.objections_to_acting(), self.unlifted(conditions), self.unlifted([(NotDelegated, oversteps)])].concat()
    }

    /// The request before this one was called off by a person, or it healed and this is another kind of trouble.
    fn follows_no_failure(&self, order: &Order) -> bool {
        let (world, name) = (self.world, &self.replica.name);
        let earlier = world.requests.iter().rfind(|it| it.instance == *name && it.name != order.name);
        let mut incidents = world.api.all::<Incident>();
        let Some((then, attempt)) = incidents.find_map(|it| Some((it, it.attempt_named(&earlier?.name)?))) else {
            return false;
        };
        let present = world.incident(name).map(|it| &it.status);
        let is_other_trouble = !self.machine(name).is_some_and(Node::is_ready)
            || !world.is_bound(self.replica)
            || present.is_some_and(|it| it.node_replaced || it.policy != then.status.policy);
        attempt.ending == Some(Ending::CalledOff) || (then.status.phase() == Phase::Healed && is_other_trouble)
    }

    fn unlifted(&self, conditions: impl IntoIterator<Item = (Reason, bool)>) -> Vec<Reason> {
        let standing = conditions.into_iter().filter(|(reason, holds)| *holds && !self.is_lifted(*reason));
        standing.map(|(reason, _)| reason).collect()
    }

    fn is_lifted(&self, reason: Reason) -> bool {
        self.oracle.approved_overrides(self.world, &self.replica.name).is_some_and(|lifted| lifted.contains(&reason))
            && !matches!(reason, InstanceHealthy | StaleView | NoUsableBackup | ClusterBusy | ProofFailed | StillNeeded)
    }

    fn lacks_slot(&self, order: &Order, others: &[&OpsRequest]) -> bool {
        let world = self.world;
        let target_of =
            |request: &OpsRequest| world.requests.iter().find(|it| it.name == request.key.name)?.target.as_ref();
        let swaps_race = world.api.all::<Deployment>().next().is_none();
        // A request that has outlived its deadline has lost its slot.
        let is_in_time = |it: &OpsRequest| it.created.is_some_and(|at| !TIMEOUT.has_passed(at, world.now));
        // Where swaps do not race, other people's rebuilds do not count.
        let counted = others.iter().filter(|it| swaps_race || (target_of(it).is_some() && is_in_time(it))).count();
        let is_in_the_way = |it: &&OpsRequest| swaps_race || (target_of(it) == order.target.as_ref() && is_in_time(it));
        self.oracle.max_concurrent.is_some_and(|most| counted >= most)
            || others.iter().any(|it| is_in_the_way(it) && !world.has_swapped(&it.key.name))
    }

    /// A swap that has begun is seen through whatever the policy says.
    pub fn is_unfinished(&self) -> bool {
        self.oracle.tracks[&self.replica.name].is_mid_repair(self.world, self.replica)
    }

    pub fn is_redo(&self) -> bool {
        let (world, name) = (self.world, &self.replica.name);
        world.is_healthy(name) && world.is_stale(name) && self.is_unfinished()
    }

    /// It serves, and the policy is for such replicas.
    pub fn is_serving(&self) -> bool {
        matches!(self.oracle.rules.terms.trigger, Trigger::Stale | Trigger::FailingDisk | Trigger::Shipped)
            && self.world.is_healthy(&self.replica.name)
            && !self.is_redo()
    }

    /// Without it there would be no primary, or too few replicas.
    pub fn is_needed(&self) -> bool {
        (self.has_primaries() && !self.healthy_peers().any(|peer| self.world.is_primary(peer)))
            || 2 * self.healthy_peers().count() <= self.peers().count()
            || (self.oracle.rules.terms.trigger == Trigger::FailingDisk
                && self.healthy_peers().count() < self.peers().count())
    }

    /// Where the rows are spread, a pod's role means nothing.
    pub fn has_primaries(&self) -> bool {
        !self.world.rows.are_spread
    }

    fn has_one_primary(&self) -> bool {
        let is_primary = |peer: &&Text| self.world.is_healthy(peer) && self.world.is_primary(peer);
        self.peers().filter(is_primary).count() == 1 && self.healthy_peers().any(|peer| is_primary(&peer))
    }

    pub fn needs_force(&self) -> bool {
        self.is_pod_stuck() || self.is_unnoticed()
    }

    /// Those that are up, unless they have come out of a rebuild stale.
    pub fn healthy_peers(&self) -> impl Iterator<Item = &Text> {
        let is_allowed = |peer: &Text| self.is_lifted(StalePrimary) && self.world.is_primary(peer);
        let is_spoilt = move |peer: &Text| self.oracle.tracks[peer].is_spoilt(self.world, peer) && !is_allowed(peer);
        self.peers().filter(move |peer| self.world.is_healthy(peer) && !is_spoilt(peer))
    }

    pub fn peers(&self) -> impl Iterator<Item = &Text> {
        let of_set = self.world.replicas().filter(|other| other.set == self.replica.set);
        let offline = &self.world.api.get::<InstanceSet>(&self.replica.set).unwrap().offline;
        of_set.map(|other| &other.name).filter(|name| **name != self.replica.name && !offline.contains(name))
    }

    pub fn machine(&self, instance: &str) -> Option<&Node> {
        self.world.api.get(self.world.machine_of(instance)?)
    }

    pub fn is_pod_stuck(&self) -> bool {
        self.world.pods_node(&self.replica.name).is_some_and(|node| !node.is_ready())
    }

    fn is_unnoticed(&self) -> bool {
        let (api, replica) = (&self.world.api, self.replica);
        api.get::<Cluster>(&replica.cluster).unwrap().phase == "Running"
            || api.get::<Component>(&replica.set).unwrap().phase == "Running"
            || api.get::<Pod>(&replica.name).is_some_and(|pod| pod.ready && !pod.terminating)
    }

    fn has_source(&self, order: &Order) -> bool {
        let (api, sources) = (&self.world.api, self.oracle.rules.terms.sources);
        let is_alone = self.peers().next().is_none();
        let is_usable = |backup: &Backup| {
            backup.cluster_uid == api.get::<Cluster>(&self.replica.cluster).unwrap().uid
                // Nothing can show that a last copy is stale.
                && (!self.world.stale_backups.contains(&backup.key.name) || is_alone)
                && backup.phase == "Completed"
                && backup.expires.is_none_or(|expiry| expiry > TIMEOUT.after(self.world.now))
                && (backup.method.as_ref().unwrap().action_set == "physical" || is_alone)
                && sources.contains(&Source::LatestFullBackup)
        };
        match &order.backup {
            Some(name) => api.get(name).is_some_and(is_usable),
            None => self.healthy_peers().next().is_some() && sources.contains(&Source::Replica),
        }
    }

    pub fn fits(&self, node: &str) -> bool {
        let evacuates = matches!(self.oracle.rules.terms.trigger, Trigger::FailingDisk | Trigger::Shipped);
        self.world.api.get::<Node>(node).is_some_and(|node| node.is_ready() && !node.unschedulable)
            && node != FORBIDDEN_NODE
            && !(evacuates && self.world.is_being_emptied(node))
    }
}
