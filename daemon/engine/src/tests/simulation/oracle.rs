//! Watches a history and says when the daemon has done wrong.
//!
//! What a live view covers is judged always. What only watches can tell (an outage, a recovery that calls for an
//! abort, another instance's wrong volume) is judged once the daemon has had a round with a clear view of it.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    Mode,
    hold::Reason,
    incident::{Incident, Phase, ProofResult},
    time::{Duration, Time},
    *,
};
use kbheal_policy::Limits;
use serde_json::json;

use super::{
    history::NODES,
    objections::Question,
    rules::{Rules, Trigger},
    track::{Consent, Track, claim_uid, foreign_volume},
    truth::real_incidents,
};
use crate::tests::{
    Guard,
    world::{Content, Order, Replica, World},
};

const COOLDOWN: Duration = Duration::minutes(10);
const YES_LASTS: Duration = Duration::seconds(30);

pub struct Violation {
    /// The guards that should have prevented it.
    pub guards: Vec<Guard>,
    pub what: String,
}

pub fn require(holds: bool, guards: &[Guard], what: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { guards: guards.to_vec(), what: what() }) }
}

pub struct Oracle {
    pub rules: &'static Rules,
    /// `None` stands for Auto, with one rebuild for each node.
    pub max_concurrent: Option<usize>,
    pub max_per_hour: usize,
    pub max_nodes_down: usize,
    pub tracks: BTreeMap<Text, Track>,
    pub outage_seen: Option<Time>,
    /// Since when each machine has been down.
    losses: BTreeMap<String, Time>,
    pub healed: BTreeSet<Text>,
    /// By Incident, the number of its last record.
    pub judged_records: BTreeMap<Text, u32>,
    /// Each request, with the volumes on which its instance was seen to serve while it ran.
    pub served_on: BTreeSet<(Text, Text)>,
    /// Those whose object a person has deleted.
    pub deleted_volumes: BTreeSet<Text>,
    /// A way to abort that has failed by chance waits its turn behind the one that is refused.
    pub has_had_mishaps: bool,
}

impl Oracle {
    pub fn new(
        rules: &'static Rules,
        max_concurrent: Option<usize>,
        [max_per_hour, max_nodes_down]: [usize; 2],
    ) -> Self {
        let (tracks, outage_seen, losses, healed, judged_records, served_on, deleted_volumes) = Default::default();
        Self {
            rules,
            max_concurrent,
            max_per_hour,
            max_nodes_down,
            tracks,
            outage_seen,
            losses,
            healed,
            judged_records,
            served_on,
            deleted_volumes,
            has_had_mishaps: false,
        }
    }

    pub fn limits(&self) -> Limits {
        let limits = json!({
            "maxConcurrent": self.max_concurrent.map_or(json!("Auto"), |most| json!(most)),
            "autoPerNode": 1,
            "maxPerHour": self.max_per_hour,
            "maxNodesDown": self.max_nodes_down.to_string(),
            "outageCooldown": COOLDOWN,
        });
        serde_json::from_value(limits).unwrap()
    }

    pub fn ask<'a>(&'a self, world: &'a World, instance: &str, order: Option<&'a Order>) -> Question<'a> {
        Question { oracle: self, world, replica: world.replica(instance), order }
    }

    pub fn approved_overrides(&self, world: &World, instance: &str) -> Option<&[Reason]> {
        let Consent { incident, policy_hash, overrides } = self.tracks[instance].approval.as_ref()?;
        (policy_hash == self.rules.hash() && *incident == world.incident(instance)?.key.name).then_some(overrides)
    }

    /// With `counts_all`, also the nodes that the daemon may have forgotten, or seen written off.
    pub fn knows_of_outage(&self, world: &World, counts_all: bool) -> bool {
        let is_cooling = self.outage_seen.is_some_and(|seen| {
            !COOLDOWN.has_passed(seen, world.now) && world.daemon.started.is_none_or(|started| started < seen)
        });
        is_cooling || (world.has_clear_view() && self.is_outage(world, counts_all))
    }

    pub fn knows_of_mismatch(&self, world: &World, namespace: &str) -> bool {
        let mut tracks = self.tracks.iter().filter(|(name, _)| world.replica(name).namespace == namespace);
        tracks.any(|(_, track)| track.foreign_volume != track.acknowledged_volume && !track.was_rolled_back)
    }

    /// With `keeps_waits`, what has begun must last as long as it would have. Otherwise it is forgotten.
    pub fn clock_was_set(&mut self, by: chrono::TimeDelta, keeps_waits: bool) {
        let shift = |time: &mut Option<Time>| *time = time.filter(|_| keeps_waits).map(|time| time + by);
        shift(&mut self.outage_seen);
        for track in self.tracks.values_mut() {
            shift(&mut track.last_seen_healthy);
            shift(&mut track.fell_behind);
            (track.last_rebuilding, track.silent_since, track.stalled_since, track.up_since) = (None, None, None, None);
        }
    }

    pub fn note_rollback(&mut self, earlier: &Incident) {
        let track = self.tracks.get_mut(&earlier.spec.instance).unwrap();
        (track.was_rolled_back, track.approval, track.last_seen_healthy) = (true, None, None);
        track.stalled_since = None;
        self.judged_records.insert(earlier.key.name.clone(), earlier.last_seq());
        if earlier.status.phase != Phase::Healed {
            self.healed.remove(&earlier.key.name);
        }
    }

    pub fn note_refusal(&mut self, instance: &str) {
        self.tracks.get_mut(instance).unwrap().approval = None;
    }

    pub fn note_losses(&mut self, world: &World) {
        for node in NODES {
            match world.api.get::<Node>(node).is_some_and(Node::is_ready) {
                true => drop(self.losses.remove(node)),
                false => drop(self.losses.entry(node.to_owned()).or_insert(world.now)),
            }
        }
    }

    fn is_outage(&self, world: &World, counts_all: bool) -> bool {
        // Anyone can bind a pod to a made-up node.
        let is_real =
            |replica: &&Replica| world.volume_of(&replica.name).is_some() || world.pods_node(&replica.name).is_some();
        let hosts: BTreeSet<&str> =
            world.replicas().filter(is_real).filter_map(|replica| world.machine_of(&replica.name)).collect();
        // An hour less than a day, for clocks that have been set.
        let is_excused = |host: &str, since: &Time| {
            Duration::hours(23).has_passed(*since, world.now)
                || world.api.object(Kind::Directive, &format!("written-off-{host}")).is_some()
        };
        let down = self
            .losses
            .iter()
            .filter(|(host, since)| hosts.contains(host.as_str()) && (counts_all || !is_excused(host, since)));
        down.count() > self.max_nodes_down
    }

    pub fn note_approval(&mut self, world: &World, instance: &str, overrides: &[Reason]) {
        let incident @ Incident { key, status, .. } = world.incident(instance).unwrap();
        let is_sent = |name: &Text| world.requests.iter().any(|order| order.name == *name);
        let comes_too_late = incident.active_attempt().is_some_and(|attempt| is_sent(&attempt.ops_request));
        let track = self.tracks.get_mut(instance).unwrap();
        track.approval = (!comes_too_late).then(|| Consent {
            incident: key.name.clone(),
            policy_hash: status.policy_hash.clone(),
            overrides: overrides.to_vec(),
        });
        if status.phase == Phase::Unverified {
            track.foreign_volume = foreign_volume(world, world.replica(instance)).or(track.foreign_volume.take());
            track.acknowledged_volume.clone_from(&track.foreign_volume);
        }
    }

    pub fn judge_request(&mut self, world: &World, order: &Order) -> Result<(), Violation> {
        let (name, terms) = (&order.instance, &self.rules.terms);
        let (question, track) = (self.ask(world, name, Some(order)), &self.tracks[name]);
        let objections: Vec<Guard> = question.objections().into_iter().map(Guard::Hold).collect();
        require(objections.is_empty(), &objections, || format!("{name} was rebuilt despite {objections:?}"))?;

        let has_lasted = matches!(terms.trigger, Trigger::Stale | Trigger::FailingDisk)
            || track.last_seen_healthy.is_none_or(|seen| terms.sustained_for.has_passed(seen, world.now));
        let is_wanted = (question.is_triggered() && has_lasted) || question.is_unfinished();
        let facts = [
            (is_wanted && terms.mode != Mode::Observe, "though no policy called for it"),
            (order.force == question.needs_force(), "with force where none was needed, or the reverse"),
            (world.volume_of(name).unwrap().reclaim_policy == RETAIN, "without keeping its volume"),
            (world.requests.iter().filter(|other| other.name == order.name).count() == 1, "twice under one name"),
        ];
        for (holds, how) in facts {
            require(holds, &[], || format!("{name} was rebuilt {how}"))?;
        }

        // A peer that has only just come up on someone else's volume is about to be doubted.
        let had_peer =
            question.healthy_peers().any(|peer| !self.tracks[peer].is_mid_repair(world, world.replica(peer)));
        let ignores_pause = self.approved_overrides(world, name).is_some_and(|lifted| lifted.contains(&Reason::Paused));
        let is_serving = question.is_serving();
        let track = self.tracks.get_mut(name).unwrap();
        track.is_serving = is_serving;
        (track.had_peer, track.ignores_pause, track.approval) = (had_peer, ignores_pause, None);
        track.last_rebuilding = Some(world.now);
        Ok(())
    }

    pub fn judge_healings(&mut self, world: &World) -> Result<(), Violation> {
        for Incident { key, spec, status, .. } in real_incidents(world) {
            if status.phase == Phase::Healed && !self.healed.contains(&key.name) {
                self.healed.insert(key.name.clone());
                let content = world.contents(world.replica(&spec.instance)).next().unwrap();
                let what = || format!("{key} was called healed on {content:?} data");
                require(world.is_healthy(&spec.instance) && content != Content::Foreign, &[], what)?;
                let fell_behind = self.tracks.get(&spec.instance).and_then(|track| track.fell_behind);
                let is_too_new_to_know = fell_behind.is_some_and(|since| !YES_LASTS.has_passed(since, world.now));
                let is_proven = status.proof.as_ref().unwrap().result == ProofResult::Proven;
                require(content != Content::Stale || !is_proven || is_too_new_to_know, &[], what)?;
                require(content != Content::HalfRestored, &[Guard::Hold(Reason::RestoreUnfinished)], what)?;
            }
        }
        Ok(())
    }

    /// The daemon has done all that it wanted to, with a clear view and without a failed write.
    pub fn judge_clear_round(&mut self, world: &World) -> Result<(), Violation> {
        if self.is_outage(world, false) {
            self.outage_seen = Some(world.now);
        }
        for replica @ Replica { name, .. } in world.replicas() {
            let mut requests = world.api.all::<OpsRequest>();
            let is_rebuilding = requests.any(|request| !request.is_finished() && request.instances.contains(name));
            if !self.tracks.contains_key(name) {
                self.tracks.insert(name.clone(), Track::default());
            }
            let track = self.tracks.get_mut(name).unwrap();
            track.last_rebuilding = is_rebuilding.then_some(world.now).or(track.last_rebuilding);
            track.up_since = track.up_since.or(Some(world.now)).filter(|_| world.is_healthy(name));
            if track.has_recovered(world, name) {
                track.last_seen_healthy = Some(world.now);
                if !is_rebuilding && world.is_bound(replica) && !world.is_unproven(name) {
                    track.sound_claim = claim_uid(world, replica).into();
                }
            }
            if let Some(volume) = foreign_volume(world, replica).filter(|_| !is_rebuilding) {
                track.foreign_volume = Some(volume);
            }
        }
        for Incident { key, spec, .. } in real_incidents(world).filter(|incident| incident.is_open()) {
            if let Some(volume) = world.volume_name(world.replica(&spec.instance)) {
                let known = &mut self.tracks.get_mut(&spec.instance).unwrap().first_volumes;
                known.entry(key.name.clone()).or_insert_with(|| volume.clone());
            }
        }
        self.judge_shared_holds(world)?;
        self.judge_exposure(world)?;
        world.restoring().try_for_each(|order| self.judge_going_on(world, order, Guard::Abort))
    }

    /// The daemon has a clear view, and only one of its writes is refused. That must not keep it from an abort.
    pub fn judge_hindered_round(&self, world: &World) -> Result<(), Violation> {
        let has_temporary_claims =
            || world.api.all::<PersistentVolumeClaim>().any(|claim| claim.temporary_for().is_some());
        let mut restoring = world.restoring().filter(|_| has_temporary_claims());
        restoring.try_for_each(|order| self.judge_going_on(world, order, Guard::OtherMeans))
    }

    fn judge_going_on(&self, world: &World, order: &Order, guard: Guard) -> Result<(), Violation> {
        let (question, track) = (self.ask(world, &order.instance, None), &self.tracks[&order.instance]);
        let is_stopped = world.api.get::<OpsRequest>(&order.name).is_none_or(|request| request.timeout_seconds == 1);
        let is_paused = world.api.get::<Cluster>(&question.replica.cluster).unwrap().paused;
        let may_serve = question.is_redo() || track.is_serving;
        let must_stop = (track.has_recovered(world, &order.instance)
            && (!may_serve || world.is_primary(&order.instance)))
            || (track.is_serving && world.is_healthy(&order.instance) && question.is_needed())
            || (track.had_peer && question.healthy_peers().next().is_none())
            || (is_paused && !track.ignores_pause)
            || world.is_declined(&order.instance);
        require(is_stopped || !must_stop, &[guard], || format!("{} was not aborted", order.name))
    }
}
