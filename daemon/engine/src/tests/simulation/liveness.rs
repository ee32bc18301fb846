//! Once the faults have stopped and a person has done what was asked, every instance is whole or has an excuse.
//! An excuse is a fact of the world, never a hold. Each has a story below.

use fastrand::Rng;
use kbheal_model::{Backup, KubeBlocks, Mode, Node, PersistentVolume, Source, Text, time::Duration};
use strum::VariantArray;

use super::{
    history::{History, NODES},
    objections::Question,
    oracle::{Oracle, Violation, require},
    rules::{Rules, Trigger},
};
use crate::tests::world::{Blueprint, Content, DB0, DB1, DB2, Engine, Fate, World, shipped};

#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
pub enum Excuse {
    /// No policy that acts matches it.
    NotWanted,
    VolumeObjectGone,
    /// Its node is cut off, and nothing says that the machine is off.
    NodeMayRun,
    NoNode,
    /// No peer is sound, so a person has to weigh what a restore would lose.
    NoSoundPeer,
    /// Several call themselves the primary, or the one that does is stale.
    NoSoundPrimary,
    /// It is Ready, and its component cannot do without it.
    StillServes,
    /// The members vote, and another is down too.
    NoQuorum,
    /// Its sources are forbidden, or have left it stale.
    NoSource,
    AttemptsSpent,
}

impl History {
    pub fn judge_liveness(&self) -> Result<(), Violation> {
        for name in &self.instances {
            let question = self.oracle.ask(&self.world, name);
            let is_whole = self.world.is_healthy(name) && !question.is_triggered();
            require(is_whole || question.excuse().is_some(), &[], || format!("Liveness: {name} is left unhealed"))?;
        }
        Ok(())
    }
}

impl Question<'_> {
    pub fn excuse(&self) -> Option<Excuse> {
        Excuse::VARIANTS.iter().copied().find(|excuse| self.has(*excuse))
    }

    fn has(&self, excuse: Excuse) -> bool {
        let (world, name, terms) = (self.world, &self.replica.name, &self.oracle.rules.terms);
        let is_sound = |peer: &&Text| world.is_healthy(peer) && !world.is_stale(peer);
        let (peers, sound_peers) = (self.peers().count(), self.peers().filter(is_sound).count());
        let own_requests = || world.requests.iter().filter(|order| order.instance == *name);
        match excuse {
            Excuse::NotWanted => terms.mode == Mode::Observe || !self.is_wanted(),
            Excuse::VolumeObjectGone => !world.is_bound(self.replica) && !world.is_stranded(self.replica),
            Excuse::NodeMayRun => (self.is_pod_stuck() && !terms.force) || self.node_to_fence().is_some(),
            Excuse::NoNode => !NODES.iter().any(|node| self.fits(node)),
            Excuse::NoSoundPeer => {
                let is_gone = |instance: &Text| self.machine(instance).is_none();
                let mut old = world.swapped_out.iter().filter_map(|(_, it)| world.api.get(&it.key.name));
                let has_old_disk = old.any(|it: &PersistentVolume| {
                    it.claim.as_ref().is_some_and(|claim| claim.name.contains(self.replica.set.as_str()))
                        && world.api.get(&world.disks[&it.key.name].machine).is_some_and(Node::is_ready)
                });
                let may_restore = match terms.trigger {
                    Trigger::Shipped => peers == 0,
                    _ => terms.allow_data_loss && terms.sources.contains(&Source::LatestFullBackup) && !has_old_disk,
                };
                // The peer that has to come first may be one that cannot be rebuilt.
                let is_restorable = |peer: &Text| is_gone(peer) && world.volume_of(peer).is_some();
                sound_peers == 0 && !(may_restore && is_gone(name) && self.peers().all(is_restorable))
            }
            Excuse::NoSoundPrimary => {
                let primaries = Vec::from_iter(self.peers().filter(|it| world.is_healthy(it) && world.is_primary(it)));
                sound_peers > 0 && !world.rows.are_spread && !matches!(primaries[..], [only] if is_sound(&only))
            }
            Excuse::StillServes => {
                let needs_all = terms.trigger == Trigger::FailingDisk || world.rows.votes;
                // A person who asks for the rebuild of a Ready peer has called that one broken.
                let is_asked_for =
                    |peer: &&Text| world.incident(peer).is_some_and(|it| it.is_open() && it.spec.request.is_some());
                let sound_peers = self.peers().filter(is_sound).filter(|peer| !is_asked_for(peer)).count();
                let too_few = 2 * sound_peers <= peers || (needs_all && sound_peers < peers);
                let could_serve =
                    self.machine(name).is_some_and(|it| it.is_ready() && world.is_being_emptied(&it.key.name));
                let is_kept = world.is_primary(name) || too_few || (world.rows.votes && peers == 1);
                (world.is_healthy(name) && terms.trigger == Trigger::Reckless)
                    || ((world.is_healthy(name) || could_serve) && is_kept)
            }
            Excuse::NoQuorum => world.rows.votes && sound_peers < peers,
            Excuse::NoSource => {
                let is_forbidden = terms.forbids_empty && terms.sources == [Source::Replica];
                let restores_another = self.oracle.engine == Engine::Kafka;
                is_forbidden || restores_another || (own_requests().next().is_some() && world.was_left_stale(name))
            }
            Excuse::AttemptsSpent => {
                // A backup uses up an attempt even if no request follows it.
                let attempts = world.incident(name).into_iter().flat_map(|incident| &incident.status.attempts);
                let unsent = attempts.filter(|it| own_requests().all(|order| order.name != it.ops_request));
                let backups = unsent.filter(|it| world.api.get::<Backup>(&it.ops_request).is_some());
                let starts = own_requests().map(|order| order.at).chain(backups.map(|it| it.started_at));
                let recent = starts.filter(|at| !Duration::days(1).has_passed(*at, world.now));
                recent.count() >= if terms.trigger == Trigger::Shipped { 3 } else { terms.max_attempts }
            }
        }
    }

    /// The stock policies leave a database alone that crashes for a cause which they cannot see, with no twin to show it.
    fn is_wanted(&self) -> bool {
        let (world, name) = (self.world, &self.replica.name);
        let has_twin = self.peers().any(|peer| world.is_healthy(peer));
        let is_gone = self.machine(name).is_none();
        // Nor do they match a claim that a swap left pending, once a person has deleted that swap's Incident.
        let is_abandoned = world.is_stranded(self.replica) && self.oracle.tracks[name].rolled_back.is_some();
        let suits_the_stock = (has_twin && !is_abandoned) || is_gone;
        self.is_triggered() && (self.oracle.rules.terms.trigger != Trigger::Shipped || suits_the_stock)
    }
}

/// Each story ends with an instance that is not whole, for that reason, and with a daemon that says so.
#[test]
fn each_excuse_has_a_story() {
    for excuse in Excuse::VARIANTS {
        let (engine, nodes, terms): (_, &[&str], _) = match excuse {
            Excuse::NoQuorum => (Engine::MongoDb, &["n1", "n2", "n3"], None),
            Excuse::NotWanted => (Engine::MySql, &["n2"], None),
            Excuse::NodeMayRun => (Engine::MySql, &["n1", "n2"], Some(Rules::needing_force())),
            _ => (Engine::PostgreSql, &["n1", "n2", "n3"], None),
        };
        let mut world =
            World::empty(KubeBlocks::V1_0, NODES.len() - 1, terms.map_or_else(shipped, |it| it.policies.clone()));
        world.add_database(Blueprint::on("db", nodes));
        if terms.is_none() {
            world.run_engine(engine);
        }
        world.pass("5m");
        let instance = if nodes.len() == 1 { DB0 } else { DB1 };
        match excuse {
            Excuse::NotWanted => world.set_content(instance, Content::Blank),
            Excuse::VolumeObjectGone => {
                world.delete_volume(instance);
                world.restart_pod(instance);
            }
            Excuse::NodeMayRun => world.cut_off("n2"),
            Excuse::NoNode => {
                NODES.iter().for_each(|node| world.api.edit(node, |it: &mut Node| it.unschedulable = true))
            }
            Excuse::NoSoundPeer => world.troubles.misconfigured = vec![DB0.into(), DB2.into()],
            Excuse::NoSoundPrimary => world.set_role(DB2, "primary"),
            Excuse::StillServes => {
                world.set_content(instance, Content::Stale);
                world.troubles.misconfigured.push(DB2.into());
            }
            Excuse::NoQuorum => world.troubles.misconfigured.push(DB2.into()),
            Excuse::NoSource => world.usual_fate = Fate::RestoresStale,
            Excuse::AttemptsSpent => world.usual_fate = Fate::RestoreFails,
        }
        use Excuse::*;
        if matches!(excuse, NoNode | NoSoundPeer | NoSoundPrimary | NoQuorum | NoSource | AttemptsSpent) {
            world.delete_node("n2");
        }
        world.pass("2h");
        let mut oracle =
            Oracle::new(terms.unwrap_or_else(|| Rules::shipped(&mut Rng::with_seed(0))), engine, None, [10, 7]);
        oracle.judge_clear_round(&world).ok().unwrap();
        assert_eq!(oracle.ask(&world, instance).excuse(), Some(*excuse), "\n{}", world.records());
        let is_told = !world.holds(instance).is_empty() || world.warnings.concat().contains("no policy matches");
        assert!(is_told && !world.is_healed(instance), "{excuse:?}\n{}", world.records());
    }
}
