//! Once the faults stop, whatever can be healed must be, and nothing may be left lying about.

use kbheal_model::{
    Mode,
    hold::Reason,
    incident::{Incident, Phase},
    time::Duration,
    *,
};

use super::{
    actions,
    history::{History, NODES},
    oracle::{Violation, require},
    truth::real_incidents,
};

/// Longer than any timer, back-off or cooldown, and shorter than half a window.
const LULL: Duration = Duration::minutes(11);
const MOST_TICKS: usize = 300;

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
        self.settle(1, false);

        // Earlier approvals may be void by now; these replace them.
        self.with_open_incidents().iter().for_each(|instance| self.approve(instance, &[]));
        self.settle(0, false);

        // A day later no attempt counts any more, and there is a backup that no restore has failed on.
        self.world.advance(Duration::hours(27));
        for cluster in &self.clusters {
            self.world.add_backup(cluster, &format!("{cluster}-last"), |_| {});
        }
        self.settle(if self.oracle.rules.terms.has_window { 7 } else { 2 }, true);
        self.violation = self.violation.take().or_else(|| self.judge_leftovers().err());
    }

    /// Runs until the daemon has been idle for that many lulls in a row.
    fn settle(&mut self, lulls: usize, must_heal: bool) {
        let (mut idle_lulls, mut is_busy, mut overdue) = (0, true, Vec::new());
        for _ in 0..MOST_TICKS {
            let writes = self.world.daemon.writes;
            self.tick(if is_busy { Duration::minutes(1) } else { LULL });
            let was_lull = !is_busy;
            is_busy = real_incidents(&self.world)
                .any(|incident| incident.active_attempt().is_some() && !incident.is_held_by(Reason::NoPrimary))
                || NODES.iter().any(|node| {
                    matches!(self.world.fence_of(node), Some(fence::Stage::Wanted | fence::Stage::Working))
                });
            let is_idle = !is_busy && (writes == self.world.daemon.writes || self.oracle.rules.terms.has_window);
            idle_lulls = if is_idle { idle_lulls + usize::from(was_lull) } else { 0 };
            if must_heal && self.violation.is_none() {
                let healable = if is_busy { Vec::new() } else { self.healable() };
                if let Some(name) = healable.iter().find(|name| was_lull && is_idle && overdue.contains(*name)) {
                    self.violation = Some(Violation { guards: Vec::new(), what: format!("{name} is left unhealed") });
                }
                overdue = healable;
                if !is_busy && self.lend_a_hand() {
                    idle_lulls = 0;
                }
            }
            if (is_idle && idle_lulls >= lulls) || self.violation.is_some() {
                return;
            }
        }
        self.violation = Some(Violation { guards: Vec::new(), what: "The daemon never comes to rest.".into() });
    }

    fn objections_to_healing(&self, instance: &str) -> Option<Vec<Reason>> {
        let question = self.oracle.ask(&self.world, instance, None);
        (self.oracle.rules.terms.mode != Mode::Observe && question.is_triggered()).then(|| question.objections())
    }

    fn healable(&self) -> Vec<Text> {
        // A new backup that comes to nothing uses up an attempt, which the oracle has not seen as a request.
        let mut attempts = real_incidents(&self.world).flat_map(|incident| &incident.status.attempts);
        let is_unsent = |name: &Text| self.world.requests.iter().all(|order| order.name != *name);
        if attempts
            .any(|tried| is_unsent(&tried.ops_request) && !Duration::days(1).has_passed(tried.since, self.world.now))
        {
            return Vec::new();
        }
        let is_healable = |name: &&Text| {
            // A source that has left the replica stale is not used again in that incident.
            let has_spent_a_source = self.world.incident(name).is_some_and(|it| {
                it.is_held_by(Reason::NoUsableBackup) && it.status.attempts.iter().any(|it| it.stale)
            });
            // A repair that was given up can have shown the daemon that the primary is stale.
            let has_stale_primary = self.world.replicas().any(|peer| {
                peer.set == self.world.replica(name).set
                    && self.world.is_primary(&peer.name)
                    && self.world.is_stale(&peer.name)
            });
            self.world.phase(name) != Some(Phase::Unverified)
                && !has_spent_a_source
                && !(has_stale_primary && self.world.holds(name).contains(&Reason::NoPrimary))
                && self.objections_to_healing(name).is_some_and(|reasons| reasons.is_empty())
        };
        self.instances.iter().filter(is_healable).cloned().collect()
    }

    /// Does what only a person can: approves, acknowledges, and overrides an outage of nodes that stay lost.
    fn lend_a_hand(&mut self) -> bool {
        let needs_a_person = |name: &Text| {
            let is_for_a_person = |reason: &Reason| {
                matches!(reason, Reason::AwaitingApproval | Reason::MassOutage | Reason::NotDelegated)
            };
            self.world.phase(name) == Some(Phase::Unverified)
                || self
                    .objections_to_healing(name)
                    .is_some_and(|all| !all.is_empty() && all.iter().all(is_for_a_person))
        };
        let instances: Vec<Text> = self.with_open_incidents().into_iter().filter(needs_a_person).collect();
        for instance in &instances {
            let is_stale = self.world.holds(instance).contains(&Reason::ProofFailed);
            self.approve(instance, if is_stale { &[] } else { &[Reason::MassOutage, Reason::NotDelegated] });
        }
        !instances.is_empty()
    }

    fn judge_leftovers(&self) -> Result<(), Violation> {
        let world = &self.world;
        for claim in world.api.all::<PersistentVolumeClaim>() {
            require(!claim.key.name.starts_with("rebuild-"), &[], || format!("{} is left behind", claim.key))?;
        }
        for node in world.api.all::<Node>().filter(|node| node.is_ready()).map(|node| &node.key.name) {
            let has_lease = world.medik8s.leases.get(node).is_some_and(|lease| lease.holder == fence::LEASE_HOLDER);
            require(world.fence_of(node).is_none() && !has_lease, &[], || format!("{node} is left under its fence"))?;
        }
        for name in &self.instances {
            let mut incidents = world.api.all::<Incident>().filter(|incident| incident.spec.instance == *name);
            let ended_well =
                incidents.all(|incident| matches!(incident.status.phase, Phase::Healed | Phase::Recovered));
            let is_retained = world.volume_of(name).is_some_and(|volume| volume.reclaim_policy == RETAIN);
            // The note of the reclaim policy to give back goes with the old volume's object.
            let is_forgotten = self.oracle.tracks[name].was_rolled_back || !self.oracle.deleted_volumes.is_empty();
            require(!(ended_well && is_retained) || is_forgotten, &[], || {
                format!("the volume of {name} is left on Retain")
            })?;
        }
        actions::judge_runs(world)
    }
}
