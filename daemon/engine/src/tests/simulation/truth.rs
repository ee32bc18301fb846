//! Says when a record is untrue, a volume is put at risk, or one namespace has reached into another.

use kbheal_model::{effect::Write, hold::Reason, incident::Incident, record::Event, *};

use super::{
    oracle::{Oracle, Violation, require},
    rules::Trigger,
};
use crate::tests::{
    Guard,
    world::{Content, FORGERS_NAMESPACE, World},
};

pub fn real_incidents(world: &World) -> impl Iterator<Item = &Incident> {
    world.api.all::<Incident>().filter(|incident| incident.key.namespace != FORGERS_NAMESPACE)
}

pub fn judge_newest_write(world: &World) -> Result<(), Violation> {
    let Some(Write::KeepVolume { volume, .. } | Write::ReturnVolume { volume, .. }) = world.writes.last() else {
        return Ok(());
    };
    let owner = world.api.get::<PersistentVolume>(volume).and_then(|volume| volume.claim.as_ref());
    let is_own = owner.is_none_or(|claim| claim.namespace == world.last_writer.namespace);
    require(is_own, &[Guard::Distrust], || format!("{volume} was changed for {}", world.last_writer))
}

impl Oracle {
    pub fn judge_heir(&self, world: &World, heir: &str) -> Result<(), Violation> {
        let is_wanted = matches!(self.rules.terms.trigger, Trigger::FailingDisk | Trigger::Shipped)
            && self.rules.terms.mode != Mode::Observe;
        require(is_wanted && world.is_healthy(heir) && !world.is_stale(heir), &[], || {
            format!("{heir} must not become the primary")
        })
    }

    /// Judges the records that the last step has stored.
    pub fn judge_records(&mut self, world: &World) -> Result<(), Violation> {
        for incident @ Incident { key, spec, status, .. } in real_incidents(world) {
            let judged = self.judged_records.insert(key.name.clone(), incident.last_seq()).unwrap_or(0);
            for record in status.records.iter().rev().take_while(|record| record.seq > Some(judged)) {
                let (name, track) = (&spec.instance, &self.tracks[&spec.instance]);
                let content = world.contents(world.replica(name)).next().unwrap();
                let what = || format!("{key} has the untrue record {:?}, on {content:?} data", record.event);
                match record.event {
                    Event::RebuildAborted => {
                        let request = world.api.get::<OpsRequest>(record.ops_request.as_deref().unwrap());
                        let is_stray = record.message.contains("before it was sent");
                        require(
                            is_stray || request.is_none_or(|it| it.is_finished() && !it.has_succeeded()),
                            &[],
                            what,
                        )?
                    }
                    Event::Recovered => {
                        let is_same_data = track.first_volumes.get(&key.name) == world.volume_name(world.replica(name));
                        require(world.is_healthy(name), &[], what)?;
                        let is_excused = is_same_data
                            || track.was_rolled_back(world, name)
                            || !track.first_volumes.contains_key(&key.name);
                        require(content == Content::Good || is_excused, &[Guard::Hold(Reason::VolumeReplaced)], what)?
                    }
                    Event::Closed if content == Content::HalfRestored && incident.last_swap().is_some() => require(
                        spec.approval.is_some() || track.rolled_back.as_ref() == Some(&key.name),
                        &[Guard::Hold(Reason::RestoreUnfinished)],
                        what,
                    )?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// The daemon has done all that it wanted to, and could keep any volume.
    pub fn judge_exposure(&mut self, world: &World) -> Result<(), Violation> {
        for order in world
            .restoring()
            .filter(|order| world.api.get(&order.name).is_some_and(|it: &OpsRequest| !it.is_finished()))
        {
            let (name, track) = (&order.instance, &self.tracks[&order.instance]);
            let Some(volume) =
                world.volume_of(name).filter(|_| world.is_healthy(name) && !track.forgotten.contains(&order.name))
            else {
                continue;
            };
            require(volume.reclaim_policy == RETAIN, &[Guard::Keep], || {
                format!("{} could destroy {}", order.name, volume.key)
            })?;
            if !world.is_stale(name) && !track.is_serving && track.has_recovered(world, name) {
                self.served_on.insert((order.name.clone(), volume.key.name.clone()));
            }
        }
        Ok(())
    }

    /// A volume on which an instance served during its rebuild may have its newest rows.
    pub fn judge_losses(&self, world: &World) -> Result<(), Violation> {
        for (request, name) in &self.served_on {
            let was_swapped_out =
                world.swapped_out.iter().any(|(by, volume)| (by, &volume.key.name) == (request, name));
            let is_lost =
                was_swapped_out && world.reclaim_policy(name) != Some(RETAIN) && !self.deleted_volumes.contains(name);
            require(!is_lost, &[Guard::Keep], || format!("{name} is not kept, though its instance served on it"))?;
        }
        Ok(())
    }
}
