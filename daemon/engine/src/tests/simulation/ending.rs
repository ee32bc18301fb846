//! The calm at the end of a history, in which a person does what is asked of them, and nothing may be left lying about.

use chrono::Timelike;
use kbheal_model::{
    hold::Reason,
    incident::{Incident, ManualRequest, Phase},
    time::Duration,
    *,
};

use super::{
    actions,
    history::{History, NODES},
    oracle::{Violation, require},
    truth::real_incidents,
};

/// Longer than any back-off or cooldown, and shorter than half a window.
const LULL: Duration = Duration::minutes(11);
const MOST_TICKS: usize = 400;
const MOST_VISITS: usize = 12;

impl History {
    /// Lost nodes stay lost.
    pub fn end_in_calm(&mut self) {
        self.tell("the faults stop".into());
        self.clear_obstacles();
        let world = &mut self.world;
        world.fates.clear();
        world.actions.outcomes.clear();
        world.daemon.mishaps.clear();
        world.daemon.lag.clear();
        for kind in world.context().snapshot.stale().keys().copied().collect::<Vec<_>>() {
            world.relist(kind);
        }
        self.settle();
        self.bury_the_dead();
        // A day later no attempt counts any more, and there is a backup that no restore has failed on.
        self.world.advance(Duration::hours(27));
        let mut idle_visits = 0;
        for _ in 0..MOST_VISITS {
            let requests = self.world.requests.len();
            self.visit();
            idle_visits = if requests == self.world.requests.len() { idle_visits + 1 } else { 0 };
            if idle_visits == 3 || self.violation.is_some() {
                break;
            }
        }
        self.pass_ticks(3);
        self.violation = self.violation.take().or_else(|| self.judge_liveness().and(self.judge_leftovers()).err());
        self.pass_days();
    }

    /// On the hour, when every window opens and the hourly budget is whole again, a person looks in.
    fn visit(&mut self) {
        self.leap(Duration::minutes(120 - self.world.now.minute()));
        for cluster in &self.clusters {
            let name = format!("{cluster}-{}", self.world.api.new_uid());
            self.world.add_backup(cluster, &name, |_| {});
        }
        self.lend_a_hand();
        self.settle();
    }

    /// Runs until nothing is under way, and every timer has had its time.
    pub fn settle(&mut self) {
        let (mut idle_lulls, mut is_busy) = (0, true);
        let lulls = if self.oracle.rules.are_shipped() { 4 } else { 1 };
        for ticks in 0..MOST_TICKS {
            let was_busy = is_busy;
            // A routine proof lasts five minutes.
            let is_brief = self.world.replicas().any(|it| self.world.is_stale(&it.name)) && lulls > 1;
            match (is_busy, is_brief) {
                // A proof may be given half a day.
                (true, _) => self.tick(Duration::minutes(if ticks < 100 { 1 } else { 10 })),
                (false, true) => (0..3).for_each(|_| self.tick(Duration::minutes(4))),
                (false, false) => self.tick(LULL),
            }
            is_busy = real_incidents(&self.world)
                .any(|incident| incident.active_attempt().is_some() && !incident.is_held_by(Reason::NoPrimary))
                || NODES.iter().any(|node| {
                    matches!(self.world.fence_of(node), Some(fence::Stage::Wanted | fence::Stage::Working))
                });
            idle_lulls = if is_busy { 0 } else { idle_lulls + usize::from(!was_busy) };
            let is_all_well = self.world.replicas().all(|it| self.world.is_healthy(&it.name)) && !is_brief;
            if idle_lulls >= if is_all_well { 1 } else { lulls } || self.violation.is_some() {
                return;
            }
        }
        self.violation = Some(Violation { guards: Vec::new(), what: "The daemon never comes to rest.".into() });
    }

    /// Under the stock policies, a person sees to it that a machine is off, and deletes its Node.
    fn bury_the_dead(&mut self) {
        for node in NODES.into_iter().filter(|_| self.oracle.rules.are_shipped()) {
            if self.world.api.get::<Node>(node).is_some_and(|node| !node.is_ready()) {
                self.world.delete_node(node);
            }
        }
    }

    /// Does what only a person can: approves, acknowledges, and accepts the loss of what stays lost.
    fn lend_a_hand(&mut self) {
        self.oracle.note_acceptance(&self.world);
        self.world.accept_stale_primaries();
        let is_superseded = |it: &&Incident| it.awaits_proof() && self.world.incident(&it.spec.instance) != Some(it);
        for mut incident in Vec::from_iter(real_incidents(&self.world).filter(is_superseded).cloned()) {
            let volume = self.world.volume_name(self.world.replica(&incident.spec.instance)).cloned();
            self.oracle.tracks.entry(incident.spec.instance.clone()).or_default().vouched_volume = volume;
            incident.approve("ada", self.world.now, &[]);
            self.world.store(incident);
        }
        let unsettled = real_incidents(&self.world).filter(|incident| incident.is_unsettled());
        for instance in Vec::from_iter(unsettled.map(|incident| incident.spec.instance.clone())) {
            // A request by hand takes the place of the policies, so whoever made it has to see it through.
            let asked = self.world.incident(&instance).filter(|it| it.is_open()).and_then(|it| it.spec.request.clone());
            let whole = ManualRequest {
                from: vec![Source::Recommended],
                allow_data_loss: true,
                allow_ready: self.world.is_healthy(&instance),
                ..Default::default()
            };
            let has_lost_its_policy = self.oracle.rules.are_shipped()
                && self
                    .world
                    .incident(&instance)
                    .is_some_and(|it| it.last_swap().is_some() && it.is_held_by(Reason::PolicyError));
            if has_lost_its_policy
                || asked.is_some_and(|asked| ManualRequest { by: String::new(), at: whole.at, ..asked } != whole)
            {
                self.world.request_rebuild(&instance, whole);
            }
            let mut overrides = vec![Reason::MassOutage, Reason::NotDelegated, Reason::StalePrimary];
            let is_alone = self.oracle.ask(&self.world, &instance).peers().next().is_none();
            overrides.extend((is_alone && self.oracle.rules.are_shipped()).then_some(Reason::NoHealthyPeer));
            let is_stale = self.world.holds(&instance).contains(&Reason::ProofFailed);
            self.approve(&instance, if is_stale { &[] } else { &overrides });
        }
    }

    fn judge_leftovers(&self) -> Result<(), Violation> {
        let world = &self.world;
        for claim in world.api.all::<PersistentVolumeClaim>() {
            require(!claim.key.name.starts_with("rebuild-"), &[], || format!("{} is left behind", claim.key))?;
        }
        let tests =
            || world.api.all::<account::CopyAccount>().filter_map(|it| it.status.tests.as_ref()?.running.as_ref());
        for remains in world.trial_remains() {
            let is_in_use = tests().any(|test| remains.name.contains(test.cluster.as_str()));
            require(is_in_use, &[], || format!("{remains} is left behind"))?;
        }
        for node in world.api.all::<Node>().filter(|node| node.is_ready()).map(|node| &node.key.name) {
            let has_lease = world.medik8s.leases.get(node).is_some_and(|lease| lease.holder == fence::LEASE_HOLDER);
            require(world.fence_of(node).is_none() && !has_lease, &[], || format!("{node} is left under its fence"))?;
        }
        for name in &self.instances {
            let mut incidents = world.api.all::<Incident>().filter(|incident| incident.spec.instance == *name);
            let ended_well =
                incidents.all(|incident| matches!(incident.status.phase(), Phase::Healed | Phase::Recovered));
            let is_retained = world.volume_of(name).is_some_and(|volume| volume.reclaim_policy == RETAIN);
            // The note of the reclaim policy to give back goes with the old volume's object.
            let is_forgotten = self.oracle.tracks[name].rolled_back.is_some()
                || self.lost_an_incident
                || !self.oracle.deleted_volumes.is_empty();
            require(!(ended_well && is_retained) || is_forgotten, &[], || {
                format!("the volume of {name} is left on Retain")
            })?;
        }
        actions::judge_runs(world, !self.oracle.rules.are_shipped())
    }
}
