//! Says when the daemon has let something stall, or go unreported, for longer than it promises.

use kbheal_model::{
    hold::Reason,
    incident::{Incident, Phase},
    time::{Duration, Time},
    *,
};

use super::{
    oracle::{Oracle, Violation, require},
    rules::Rules,
    truth::real_incidents,
};
use crate::tests::{Guard, world::World};

/// The longest `for`, a quarter of an hour for no policy to match, and a minute of patience.
fn longest_silence(rules: &Rules) -> Duration {
    Duration::minutes(if rules.are_shipped() { 47 } else { 20 })
}

/// `scheduleTimeout`, and a minute to stop the request.
const LONGEST_STALL: Duration = Duration::minutes(6);

/// Whether a condition has now held, under one daemon, for longer than this.
fn outlasts(since: &mut Option<Time>, holds: bool, longest: Duration, world: &World) -> bool {
    *since = since
        .filter(|since| world.daemon.started.is_none_or(|started| started < *since))
        .or(Some(world.now))
        .filter(|_| holds);
    since.is_some_and(|since| longest.has_passed(since, world.now))
}

impl Oracle {
    /// Also before a round that is cut short.
    pub fn note_recoveries(&mut self, world: &World) {
        for (name, track) in &mut self.tracks {
            track.silent_since.take_if(|_| world.is_healthy(name));
            track.up_since.take_if(|_| !world.is_healthy(name));
        }
    }

    /// The daemon has done all that it could, though its writes may be failing.
    pub fn judge_silence(&mut self, world: &World) -> Result<(), Violation> {
        let is_clear = world.has_clear_view();
        for replica in world.replicas() {
            let (name, Some(track)) = (&replica.name, self.tracks.get_mut(&replica.name)) else { continue };
            let is_stopped = || !world.is_meant_to_run(replica);
            let is_reported = || {
                matches!(
                    world.phase(name),
                    Some(Phase::Held | Phase::Rebuilding | Phase::WouldRebuild | Phase::Unverified)
                ) || world.incident(name).is_some_and(|incident| incident.status.detected_at == Some(world.now))
                    || world.context().stuck(world.now).any(|obstacle| obstacle.owner.key().name == *name)
                    || crate::report::counts(world.context(), world.now).unmatched_overdue > 0
            };
            let is_silent = is_clear && !world.is_healthy(name) && !is_stopped() && !is_reported();
            let is_overdue = outlasts(&mut track.silent_since, is_silent, longest_silence(self.rules), world);
            require(!is_overdue, &[Guard::Alert], || format!("nothing says that {name} is unhealthy"))?;

            let is_going = |request: &OpsRequest| !request.is_finished() && !request.is_expired();
            let request = world
                .restoring()
                .find(|order| order.instance == *name && world.api.get(&order.name).is_some_and(is_going));
            let is_at_work = || {
                let mut helpers =
                    world.api.all::<Pod>().filter(|pod| pod.set.is_none() && pod.key.name.ends_with(name.as_str()));
                helpers.any(|pod| pod.node.as_ref().and_then(|node| world.api.get(node)).is_some_and(Node::is_ready))
            };
            let can_write = world.troubles.blocked.is_empty() && world.daemon.mishaps.is_empty();
            let is_stalled = is_clear && can_write && request.is_some() && !is_at_work();
            let is_overdue = outlasts(&mut track.stalled_since, is_stalled, LONGEST_STALL, world);
            require(!is_overdue, &[Guard::Progress], || format!("the rebuild of {name} is left to stall"))?;
        }
        Ok(())
    }

    /// The holds that one instance can put on another must have a cause that kbheal or the operator has made.
    pub fn judge_shared_holds(&self, world: &World) -> Result<(), Violation> {
        // A rebuilt pod that has yet to settle keeps the holds that it had.
        let is_held = |it: &&Incident| {
            it.status.phase() == Phase::Held && !(it.last_swap().is_some() && world.is_healthy(&it.spec.instance))
        };
        for held in real_incidents(world).filter(is_held) {
            let is_moved = world.machine_of(&held.spec.instance).is_some_and(|node| world.is_being_emptied(node));
            let has_cause = |reason| match reason {
                Reason::VolumeMismatch => real_incidents(world).any(|other| {
                    other.key.namespace == held.key.namespace && other.status.phase() == Phase::Unverified
                }),
                Reason::Budget => {
                    world.api.all::<OpsRequest>().any(|request| request.is_rebuild)
                        || !world.requests.is_empty()
                        || (is_moved && world.replicas().any(|it| !world.is_healthy(&it.name)))
                        || real_incidents(world).any(|other| !other.status.attempts.is_empty())
                        || self.tracks.values().any(|track| !track.forgotten.is_empty())
                }
                _ => true,
            };
            for hold in &held.status.holds {
                require(has_cause(hold.reason), &[Guard::Distrust], || {
                    format!("{} is held for no cause: {hold:?}", held.key)
                })?;
            }
        }
        Ok(())
    }
}
