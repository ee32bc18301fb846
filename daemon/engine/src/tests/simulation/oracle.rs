//! Judges the daemon's conduct: whether it has kept to the policies, the limits and what people said. What happens to
//! the rows is for `world/safety.rs`.
//!
//! What a live view covers is judged always. What only watches can tell (an outage, a recovery that calls for an
//! abort, another instance's wrong volume) is judged once the daemon has had a round with a clear view of it.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    Mode,
    hold::Reason,
    incident::{Incident, Phase},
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
    world::{Content, Engine, Order, Replica, World},
};

const COOLDOWN: Duration = Duration::minutes(10);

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
    pub engine: Engine,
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
        engine: Engine,
        max_concurrent: Option<usize>,
        [max_per_hour, max_nodes_down]: [usize; 2],
    ) -> Self {
        let (tracks, outage_seen, losses, healed, judged_records, served_on, deleted_volumes) = Default::default();
        Self {
            rules,
            engine,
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

    pub fn ask<'a>(&'a self, world: &'a World, instance: &str) -> Question<'a> {
        Question { oracle: self, world, replica: world.replica(instance) }
    }

    pub fn approved_overrides(&self, world: &World, instance: &str) -> Option<&[Reason]> {
        let Consent { incident, policy_hash, overrides } = self.tracks[instance].approval.as_ref()?;
        (policy_hash == self.rules.hash() && *incident == world.incident(instance)?.key.name).then_some(overrides)
    }

    /// Where a team has a Delegation it approves for itself, but for what only the platform can lift.
    pub fn is_the_teams_word(&self, overrides: &[Reason]) -> bool {
        self.rules.terms.is_delegated && !overrides.iter().any(|reason| reason.protects_others())
    }

    pub fn knows_of_outage(&self, world: &World) -> bool {
        let is_cooling = self.outage_seen.is_some_and(|seen| {
            !COOLDOWN.has_passed(seen, world.now) && world.daemon.started.is_none_or(|started| started < seen)
        });
        is_cooling || (world.has_clear_view() && self.is_outage(world))
    }

    pub fn knows_of_mismatch(&self, world: &World, namespace: &str) -> bool {
        let mut tracks = self.tracks.iter().filter(|(name, _)| world.replica(name).namespace == namespace);
        tracks.any(|(name, it)| it.foreign_volume != it.acknowledged_volume && !it.was_rolled_back(world, name))
    }

    /// With `keeps_waits`, what has begun must last as long as it would have. Otherwise it is forgotten.
    pub fn clock_was_set(&mut self, by: chrono::TimeDelta, keeps_waits: bool) {
        let shift = |time: &mut Option<Time>| *time = time.filter(|_| keeps_waits).map(|time| time + by);
        shift(&mut self.outage_seen);
        for track in self.tracks.values_mut() {
            shift(&mut track.last_seen_healthy);
            (track.last_rebuilding, track.silent_since, track.stalled_since, track.up_since) = (None, None, None, None);
        }
    }

    pub fn note_rollback(&mut self, world: &World, earlier: &Incident) {
        let (name, present) = (&earlier.spec.instance, world.incident(&earlier.spec.instance).unwrap());
        let track = self.tracks.get_mut(name).unwrap();
        let changed = present.status.attempts.iter().filter(|it| !earlier.status.attempts.contains(it));
        track.forgotten.extend(changed.chain(earlier.active_attempt()).map(|attempt| attempt.ops_request.clone()));
        track.rolled_back = Some(earlier.key.name.clone());
        (track.approval, track.last_seen_healthy, track.stalled_since, track.last_rebuilding) = Default::default();
        self.judged_records.insert(earlier.key.name.clone(), earlier.last_seq());
        if earlier.status.phase() != Phase::Healed {
            self.healed.remove(&earlier.key.name);
        }
    }

    /// The instance's Incident is about to be deleted, with every attempt in it. Its name may then be used again.
    pub fn note_deletion(&mut self, world: &World, instance: &str) {
        let Incident { key, spec, .. } = world.incident(instance).unwrap();
        self.note_rollback(world, &Incident { key: key.clone(), spec: spec.clone(), ..Incident::default() });
        self.tracks.get_mut(instance).unwrap().first_volumes.remove(&key.name);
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

    fn is_outage(&self, world: &World) -> bool {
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
        let down = self.losses.iter().filter(|(host, since)| hosts.contains(host.as_str()) && !is_excused(host, since));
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
        if incident.waits_for_a_check() {
            track.vouched_volume = world.volume_name(world.replica(instance)).cloned();
        }
        if status.phase() == Phase::Unverified {
            track.foreign_volume = foreign_volume(world, world.replica(instance)).or(track.foreign_volume.take());
            track.acknowledged_volume.clone_from(&track.foreign_volume);
        }
    }

    pub fn judge_request(&mut self, world: &World, order: &Order) -> Result<(), Violation> {
        let name = &order.instance;
        let question = self.ask(world, name);
        require(world.volume_of(name).is_none_or(|volume| volume.reclaim_policy == RETAIN), &[], || {
            format!("{name} was rebuilt without keeping its volume")
        })?;
        self.judge_source(world, order)?;
        if !self.rules.are_shipped() {
            self.judge_by_terms(&question, order)?;
        }
        // A peer that has only just come up on someone else's volume is about to be doubted.
        let had_peer =
            question.healthy_peers().any(|peer| !self.tracks[peer].is_mid_repair(world, world.replica(peer)));
        let was_alone = question.healthy_peers().next().is_none();
        let approval = world.incident(name).and_then(|incident| incident.spec.approval.as_ref());
        let ignores_pause = approval.is_some_and(|approval| approval.overrides.contains(&Reason::Paused));
        let is_serving = question.is_serving();
        let track = self.tracks.get_mut(name).unwrap();
        (track.is_serving, track.was_alone) = (is_serving, was_alone);
        (track.had_peer, track.ignores_pause, track.approval) = (had_peer, ignores_pause, None);
        track.last_rebuilding = Some(world.now);
        Ok(())
    }

    fn judge_by_terms(&self, question: &Question, order: &Order) -> Result<(), Violation> {
        let (world, name, terms) = (question.world, &order.instance, &self.rules.terms);
        let objections: Vec<Guard> = question.objections(order).into_iter().map(Guard::Hold).collect();
        require(objections.is_empty(), &objections, || format!("{name} was rebuilt despite {objections:?}"))?;
        let has_lasted = matches!(terms.trigger, Trigger::Stale | Trigger::FailingDisk)
            || self.tracks[name].last_seen_healthy.is_none_or(|seen| terms.sustained_for.has_passed(seen, world.now));
        let is_wanted = (question.is_called_for() && has_lasted) || question.is_unfinished();
        let facts = [
            (is_wanted && terms.mode != Mode::Observe, "though no policy called for it"),
            (order.force == question.needs_force(), "with force where none was needed, or the reverse"),
            (world.requests.iter().filter(|other| other.name == order.name).count() == 1, "twice under one name"),
        ];
        facts.into_iter().try_for_each(|(holds, how)| require(holds, &[], || format!("{name} was rebuilt {how}")))
    }

    pub fn judge_healings(&mut self, world: &World) -> Result<(), Violation> {
        for Incident { key, spec, status, .. } in real_incidents(world) {
            if status.phase() == Phase::Healed && !self.healed.contains(&key.name) {
                self.healed.insert(key.name.clone());
                let content = world.contents(world.replica(&spec.instance)).next().unwrap();
                // A replica that goes stale after this has not been left so by its rebuild.
                if let Some(track) = self.tracks.get_mut(&spec.instance).filter(|_| content == Content::Good) {
                    track.sound_claim = claim_uid(world, world.replica(&spec.instance)).into();
                }
                let what = || format!("{key} was called healed on {content:?} data");
                require(world.is_healthy(&spec.instance) && content != Content::Foreign, &[], what)?;
                require(content != Content::HalfRestored, &[Guard::Hold(Reason::RestoreUnfinished)], what)?;
            }
        }
        Ok(())
    }

    /// The daemon has done all that it wanted to, with a clear view and without a failed write.
    pub fn judge_clear_round(&mut self, world: &World) -> Result<(), Violation> {
        if self.is_outage(world) {
            self.outage_seen = Some(world.now);
        }
        for replica @ Replica { name, .. } in world.replicas() {
            let mut requests = world.api.all::<OpsRequest>();
            let is_rebuilding = requests.any(|request| !request.is_finished() && request.instances.contains(name));
            if !self.tracks.contains_key(name) {
                self.tracks.insert(name.clone(), Track::default());
            }
            let track = self.tracks.get_mut(name).unwrap();
            let is_remembered = |order: &Order| order.instance == *name && !track.forgotten.contains(&order.name);
            let is_known = world.requests.iter().rfind(|order| order.instance == *name).is_some_and(is_remembered);
            track.last_rebuilding = (is_rebuilding && is_known).then_some(world.now).or(track.last_rebuilding);
            track.up_since = track.up_since.or(Some(world.now)).filter(|_| world.is_healthy(name));
            if track.has_recovered(world, name) {
                track.last_seen_healthy = Some(world.now);
                if !is_rebuilding && world.is_bound(replica) && world.incident(name).is_none_or(|it| !it.is_unsettled())
                {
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
        world.restoring().try_for_each(|order| self.judge_going_on(world, order, Guard::Abort))?;
        self.judge_unheard_aborts(world)
    }

    /// An operator that starts again swaps before it looks at the timeout, so by then the request must be gone.
    fn judge_unheard_aborts(&mut self, world: &World) -> Result<(), Violation> {
        for (name, track) in &mut self.tracks {
            let is_told = |order: &Order| world.api.get(&order.name).is_some_and(OpsRequest::is_expired);
            let is_unheard =
                world.troubles.no_operator && world.restoring().any(|it| it.instance == *name && is_told(it));
            let can_write = world.troubles.blocked.is_empty() && world.daemon.mishaps.is_empty();
            let since = track.unheard_since.or(Some(world.now)).filter(|_| is_unheard && can_write);
            track.unheard_since = since;
            require(since.is_none_or(|since| !Duration::seconds(10).has_passed(since, world.now)), &[], || {
                format!("the abort for {name} rests on an operator that is down")
            })?;
        }
        Ok(())
    }

    /// The daemon has a clear view, and only one of its writes is refused. That must not keep it from an abort.
    pub fn judge_hindered_round(&self, world: &World) -> Result<(), Violation> {
        let has_temporary_claims =
            || world.api.all::<PersistentVolumeClaim>().any(|claim| claim.temporary_for().is_some());
        let mut restoring = world.restoring().filter(|_| has_temporary_claims());
        restoring.try_for_each(|order| self.judge_going_on(world, order, Guard::OtherMeans))
    }

    fn judge_going_on(&self, world: &World, order: &Order, guard: Guard) -> Result<(), Violation> {
        let (question, track) = (self.ask(world, &order.instance), &self.tracks[&order.instance]);
        let is_stopped = world.api.get::<OpsRequest>(&order.name).is_none_or(|request| request.timeout_seconds == 1);
        let is_paused = world.api.get::<Cluster>(&question.replica.cluster).unwrap().paused;
        let may_serve = question.is_redo() || track.is_serving;
        let leads = question.has_primaries() && world.is_primary(&order.instance);
        let must_stop = (track.has_recovered(world, &order.instance) && (!may_serve || leads))
            || (track.is_serving && world.is_healthy(&order.instance) && question.is_needed())
            || (track.had_peer && question.healthy_peers().next().is_none())
            || (is_paused && !track.ignores_pause)
            || world.is_declined(&order.instance);
        require(is_stopped || !must_stop, &[guard], || format!("{} was not aborted", order.name))
    }
}
