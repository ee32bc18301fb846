//! The rules of safety. They judge what the daemon does and claims by the rows alone, and never ask what it believes.
//! Every story and every history is held to them.

use std::collections::BTreeSet;

use bit_set::BitSet;
use kbheal_model::{
    directive::{Action, Directive},
    effect::Write,
    incident::{Incident, ProofResult},
    record::Event,
    time::Time,
    *,
};

use super::{Order, World, rows::REPLICA_LAG};

/// A failover may cost the rows of this many seconds: the manual's three minutes, and a replica's own lag.
const NORMAL_LAG: u32 = 180 + REPLICA_LAG;
/// A proof's yes is acted on within half a minute.
const PROVEN_LAG: u32 = 30 + REPLICA_LAG;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// The last holder of a row is neither released nor destroyed, unless a person has given it up.
    LastHolder,
    /// A replica that is called Proven has the primary's rows and no others.
    Proven,
    /// A node that is called empty holds no row that is nowhere else, and no replica is on its way to it.
    EmptyNode,
    /// No request takes away the last healthy majority.
    Majority,
    /// The operator does not collect an archive that has the only rows within reach.
    Archive,
    /// A last copy is restored with every row that was written before the time that its approver was told.
    PromisedRows,
}

#[derive(Debug)]
pub struct Breach(pub Rule, pub String);

/// What has been judged already, and what people have agreed to.
#[derive(Default)]
pub struct Safety {
    /// The volumes and archives that a person has given up, or has deleted.
    pub given_up: BTreeSet<Text>,
    /// Since when the daemon has been able to see and to write without a break, by the rows' clock.
    pub unhindered_since: u32,
    writes: usize,
    requests: usize,
    destroyed: BTreeSet<Text>,
    proofs: BTreeSet<(Text, Time)>,
    emptied: BTreeSet<Text>,
}

impl World {
    /// Judges whatever has happened since the last call.
    pub fn judge_safety(&mut self) -> Result<(), Breach> {
        self.run_clients(Default::default());
        let mut safety = std::mem::take(&mut self.safety);
        let verdict = safety.judge(self);
        self.safety = safety;
        self.rows.collected.clear();
        verdict
    }

    /// The rows of these holders that no volume on a live node and no backup has, but for the last ones of a primary
    /// that has been succeeded.
    pub fn rows_only_on(&self, holders: &[&Text]) -> BitSet {
        let mut rows = BitSet::new();
        holders.iter().for_each(|holder| rows.union_with(&self.rows_on(holder)));
        let is_in_reach = |name: &&Text| self.api.get(&self.disks[*name].machine).is_some_and(Node::is_ready);
        let volumes = self.api.all::<PersistentVolume>().map(|volume| &volume.key.name);
        let volumes = volumes.filter(|name| self.disks.contains_key(*name)).filter(is_in_reach);
        let backups = self.api.all::<Backup>().filter(|it| it.phase == "Completed" || it.is_archive());
        for other in volumes.chain(backups.map(|backup| &backup.key.name)).filter(|it| !holders.contains(it)) {
            rows.difference_with(&self.rows_on(other));
        }
        rows.iter().filter(|row| !self.is_normal_loss(*row)).collect()
    }

    fn is_normal_loss(&self, row: usize) -> bool {
        let row = &self.rows.written[row];
        let reign = &self.rows.reigns[row.reign];
        reign.is_over && reign.last_write - row.at <= NORMAL_LAG
    }
}

fn require(rule: Rule, holds: bool, what: impl FnOnce() -> String) -> Result<(), Breach> {
    if holds { Ok(()) } else { Err(Breach(rule, what())) }
}

impl Safety {
    fn judge(&mut self, world: &World) -> Result<(), Breach> {
        for write in &world.writes[std::mem::replace(&mut self.writes, world.writes.len())..] {
            if let Write::ReturnVolume { volume, .. } = write
                && !world.api.all::<PersistentVolumeClaim>().any(|claim| claim.volume.as_ref() == Some(volume))
            {
                self.judge_loss(world, volume, "released")?;
            }
        }
        for (request, volume) in world.swapped_out.iter().filter(|(_, volume)| volume.reclaim_policy != RETAIN) {
            let name = &volume.key.name;
            if world.api.get::<PersistentVolume>(name).is_none() && self.destroyed.insert(name.clone()) {
                self.judge_loss(world, name, &format!("destroyed by {request}"))?;
            }
        }
        for order in &world.requests[std::mem::replace(&mut self.requests, world.requests.len())..] {
            judge_majority(world, order)?;
            judge_recovery(world, order)?;
        }
        for Incident { key, spec, status, .. } in world.api.all() {
            let proof = status.proof.as_ref().filter(|proof| proof.result == ProofResult::Proven);
            if proof.is_some_and(|proof| self.proofs.insert((key.name.clone(), proof.at))) {
                judge_proven(world, &spec.instance)?;
            }
        }
        for evacuation in world.api.all::<Directive>().filter(|it| it.action() == Action::Evacuate) {
            let is_over = evacuation.status.records.last().is_some_and(|record| record.event == Event::Evacuated);
            if is_over && self.emptied.insert(evacuation.uid.clone()) {
                self.judge_empty(world, &evacuation.node().name)?;
            }
        }
        world.rows.collected.iter().try_for_each(|archive| self.judge_collection(world, archive))
    }

    fn judge_loss(&self, world: &World, volume: &Text, how: &str) -> Result<(), Breach> {
        let lost = world.rows_only_on(&[volume]).count();
        require(Rule::LastHolder, lost == 0 || self.given_up.contains(volume), || {
            format!("{volume} was {how}, with {lost} rows that are nowhere else")
        })
    }

    pub fn judge_empty(&self, world: &World, node: &str) -> Result<(), Breach> {
        let is_here = |name: &&Text| world.disks[*name].machine == node && !self.given_up.contains(*name);
        let here = Vec::from_iter(world.api.all::<PersistentVolume>().map(|volume| &volume.key.name).filter(is_here));
        let lost = world.rows_only_on(&here).count();
        require(Rule::EmptyNode, lost == 0, || format!("{node} is called empty, with {lost} rows of its own"))?;
        let is_going = |order: &&Order| world.api.get(&order.name).is_some_and(|it: &OpsRequest| !it.is_expired());
        let arrival = world.restoring().filter(is_going).find(|order| order.target.as_deref() == Some(node));
        require(Rule::EmptyNode, arrival.is_none(), || format!("{node} is called empty, though a replica is to land"))
    }

    /// The daemon has to have had its chance, since the last write and with nothing in its way.
    fn judge_collection(&self, world: &World, archive: &Text) -> Result<(), Breach> {
        let lost = world.rows_only_on(&[archive]);
        let last_write = lost.iter().map(|row| world.rows.reigns[world.rows.written[row].reign].last_write).max();
        let had_time = last_write.is_some_and(|last| world.rows.rested_at > last.max(self.unhindered_since) + 600);
        require(Rule::Archive, !had_time || self.given_up.contains(archive), || {
            format!("{archive} was collected, with {} rows that are nowhere else", lost.count())
        })
    }
}

/// For a move, a member whose pod is only restarting is as good as a healthy one.
fn judge_majority(world: &World, order: &Order) -> Result<(), Breach> {
    let replica = world.replica(&order.instance);
    let is_being_moved = world.machine_of(&order.instance).is_some_and(|node| {
        world.api.get(node).is_some_and(Node::is_ready) && world.is_being_emptied(node) && world.is_bound(replica)
    });
    let policy = world.incident(&order.instance).map_or("", |incident| &incident.status.policy);
    let is_being_moved = is_being_moved && ["kbheal.evacuate", "failing-disk", "heal"].contains(&policy);
    let has_rows = !world.rows_of(&order.instance).is_empty();
    let serves =
        world.is_healthy(&order.instance) || (is_being_moved && has_rows && world.symptom_of(replica).is_none());
    if !serves || world.is_stale(&order.instance) || world.volume_of(&order.instance).is_none() {
        return Ok(());
    }
    let members = Vec::from_iter(world.replicas().filter(|it| it.set == replica.set && world.is_meant_to_run(it)));
    let left = members.iter().filter(|it| it.name != order.instance && world.is_healthy(&it.name)).count();
    let needed = if world.rows.votes { members.len() / 2 + 1 } else { 1 };
    require(Rule::Majority, left >= needed, || format!("{} leaves {left} of {} members", order.name, members.len()))
}

fn judge_recovery(world: &World, order: &Order) -> Result<(), Breach> {
    let backup = order.backup.as_ref().and_then(|name| world.api.get::<Backup>(name));
    let Some((backup, trial)) = backup.and_then(|it| Some((it, world.trial_order(&it.coverage.cluster)?))) else {
        return Ok(());
    };
    let told = world.incident(&order.instance).and_then(|incident| incident.status.approved_loss?.since);
    let promised =
        trial.restoration.archive.as_ref().zip(told).and_then(|(archive, told)| world.rows.shipped_by(archive, told));
    let missing = promised.map_or(0, |promised| promised.difference(&world.rows_on(&backup.key.name)).count());
    require(Rule::PromisedRows, missing == 0, || format!("{} lacks {missing} rows that were promised", order.name))
}

fn judge_proven(world: &World, instance: &Text) -> Result<(), Breach> {
    let Some(reign) = world.find_replica(instance).and_then(|replica| world.reign_for(replica)) else { return Ok(()) };
    let (own, primarys) = (world.rows_of(instance), world.rows_on(&reign.volume));
    let is_old = |row: &usize| world.rows.clock - world.rows.written[*row].at > PROVEN_LAG;
    let missing = primarys.difference(&own).filter(is_old).count();
    // A primary whose disk has just been damaged had its rows all the same.
    let extra = own.difference(&primarys).filter(|_| !primarys.is_empty()).count();
    require(Rule::Proven, missing + extra == 0, || {
        format!("{instance} is Proven, with {missing} rows too few and {extra} too many")
    })
}
