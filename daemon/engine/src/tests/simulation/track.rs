//! What the oracle remembers of one instance.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    PersistentVolumeClaim, Pod, Text,
    hold::Reason,
    time::{Duration, Time},
};

use crate::tests::world::{Content, Replica, World};

pub struct Consent {
    pub incident: Text,
    pub policy_hash: String,
    pub overrides: Vec<Reason>,
}

#[derive(Default)]
pub struct Track {
    pub last_rebuilding: Option<Time>,
    pub last_seen_healthy: Option<Time>,
    /// The first clear round of its present spell of health.
    pub up_since: Option<Time>,
    /// The UID of the claim on which it was last seen healthy with no rebuild under way.
    pub sound_claim: Text,
    pub approval: Option<Consent>,
    /// The last volume with another's data that it was seen on, and the last that someone has looked at.
    pub foreign_volume: Option<Text>,
    pub acknowledged_volume: Option<Text>,
    /// Since when its proof has been saying no, how many proofs it had been asked by then, and what must not change.
    pub told_stale: Option<(u32, usize, (usize, Option<Time>))>,
    pub stale_volume: Option<Text>,
    /// A person has said that the data on it is whole.
    pub vouched_volume: Option<Text>,
    /// Of its latest request.
    pub had_peer: bool,
    /// No peer was healthy, so whatever its backup had counts as the database.
    pub was_alone: bool,
    pub is_serving: bool,
    pub ignores_pause: bool,
    /// The Incident that has gone back to an earlier version, and so has lost what was tried and what is in doubt.
    pub rolled_back: Option<Text>,
    /// The requests that it has lost.
    pub forgotten: BTreeSet<Text>,
    /// When the request that has to stop was first seen to be only told so, with no operator to hear it.
    pub unheard_since: Option<Time>,
    /// By Incident, the volume that it was on when that was first seen with a clear view.
    pub first_volumes: BTreeMap<Text, Text>,
    pub silent_since: Option<Time>,
    pub stalled_since: Option<Time>,
}

impl Track {
    /// After a crash, only readiness that has lasted counts, unless it is the primary's.
    pub fn has_recovered(&self, world: &World, name: &str) -> bool {
        let has_crashed = world.api.get::<Pod>(name).is_some_and(|pod| pod.restarts > 0);
        let has_lasted = self.up_since.is_some_and(|since| Duration::seconds(20).has_passed(since, world.now));
        world.is_healthy(name) && (!has_crashed || has_lasted || world.is_primary(name))
    }

    /// Its latest Incident is the one that went back.
    pub fn was_rolled_back(&self, world: &World, name: &str) -> bool {
        self.rolled_back.is_some() && self.rolled_back.as_ref() == world.incident(name).map(|it| &it.key.name)
    }

    /// A rebuild of kbheal's has left it stale.
    pub fn is_spoilt(&self, world: &World, name: &str) -> bool {
        let made_by = world.volume_of(name).and_then(|volume| volume.rebuilt_by.as_ref());
        world.is_stale(name)
            && !(self.was_alone && world.is_primary(name))
            && self.vouched_volume.as_ref() != world.volume_name(world.replica(name))
            && self.is_mid_repair(world, world.replica(name))
            && made_by.is_some_and(|request| !self.forgotten.contains(request))
    }

    /// A swap that has begun is seen through whatever the policy's `when` and `for` say.
    pub fn is_mid_repair(&self, world: &World, replica: &Replica) -> bool {
        claim_uid(world, replica) != self.sound_claim
    }
}

pub fn claim_uid<'a>(world: &'a World, replica: &Replica) -> &'a str {
    world.api.get::<PersistentVolumeClaim>(replica.claims.get("data").unwrap()).map_or("", |claim| &claim.uid)
}

pub fn foreign_volume(world: &World, replica: &Replica) -> Option<Text> {
    let name = &world.volume_of_claim(replica.claims.get("data").unwrap())?.key.name;
    (world.disks[name].content == Content::Foreign).then(|| name.clone())
}
