//! Says when the daemon has refilled a replica from a primary whose proof had told it that it was stale.

use kbheal_model::{account::CopyAccount, hold::Reason, time::Duration};

use super::oracle::{Oracle, Violation, require};
use crate::tests::{
    Guard,
    world::{Order, World},
};

/// Far longer than a no needs to count.
const TOLD_FOR: Duration = Duration::minutes(10);

impl Oracle {
    pub fn note_stale_replicas(&mut self, world: &World) {
        let can_learn =
            world.has_clear_view() && world.troubles.blocked.is_empty() && !world.troubles.unreachable_proofs;
        for (name, track) in &mut self.tracks {
            let writer =
                world.writer_for(world.replica(name)).filter(|writer| *writer != name && !world.is_primary(name));
            let is_told = can_learn && writer.is_some() && world.is_healthy(name) && world.is_stale(name);
            let spell = (world.rows.reigns.len(), world.daemon.started);
            let began = track.told_stale.take().filter(|(_, _, then)| *then == spell);
            track.told_stale = began.or(Some((world.rows.clock, world.proofs_of(name), spell))).filter(|_| is_told);
            let has_lasted = |(since, asked, _): &(u32, usize, _)| {
                world.rows.clock - since > TOLD_FOR.as_seconds() && world.proofs_of(name) > asked + 8
            };
            if track.told_stale.as_ref().is_some_and(has_lasted) {
                track.stale_volume = world.volume_name(world.replica(name)).cloned();
            }
        }
    }

    /// A person has gone on with every stale primary that the daemon knows of.
    pub fn note_acceptance(&mut self, world: &World) {
        self.tracks.values_mut().for_each(|track| track.stale_volume = None);
        for stale in world.api.all::<CopyAccount>().filter_map(|account| account.status.stale_primary.as_ref()) {
            let volume = world.volume_name(world.replica(&stale.instance)).cloned();
            self.tracks.entry(stale.instance.clone()).or_default().vouched_volume = volume;
        }
    }

    pub fn judge_source(&self, world: &World, order: &Order) -> Result<(), Violation> {
        let Some(primary) = world.writer_for(world.replica(&order.instance)) else { return Ok(()) };
        let stale = self.tracks[primary].stale_volume.as_ref();
        let approval = world.incident(&order.instance).and_then(|incident| incident.spec.approval.as_ref());
        let is_allowed = approval.is_some_and(|approval| approval.overrides.contains(&Reason::StalePrimary));
        require(
            stale.is_none() || stale != world.volume_name(world.replica(primary)) || is_allowed,
            &[Guard::Hold(Reason::StalePrimary)],
            || format!("{} was refilled from {primary}, which was known to be stale", order.instance),
        )
    }
}
