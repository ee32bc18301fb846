//! What people, tenants, storage drivers and admission policies do in a history.

use chrono::TimeDelta;
use kbheal_model::{Text, incident::Incident, time::Duration};

use super::{history::History, rules::pick};
use crate::tests::world::{Content, Forgery};

const WRITES: [&str; 16] = [
    "store the account of copies",
    "keep a backup from expiring",
    "store a Directive",
    "start the fence",
    "end the fence",
    "store the Incident",
    "store the RebuildRecord",
    "keep a volume",
    "give a volume its reclaim policy back",
    "create the Backup",
    "create the OpsRequest",
    "stop the OpsRequest",
    "stop the OpsRequest",
    "delete the OpsRequest",
    "discard the restore",
    "delete a record",
];

impl History {
    pub fn random_interference(&mut self) {
        let rebuilt = self.world.restoring().next().map(|order| order.instance.clone());
        let instance = rebuilt.filter(|_| self.rng.u8(..4) > 0).unwrap_or_else(|| self.any_instance());
        let (world, rng) = (&mut self.world, &mut self.rng);
        let (namespace, cluster) =
            (world.replica(&instance).namespace.clone(), world.replica(&instance).cluster.clone());
        let what = match rng.u8(..17) {
            16 if world.decline(&instance) => {
                self.oracle.note_refusal(&instance);
                "someone declines its rebuild".to_owned()
            }
            // Left to chance, the need for an abort would hardly ever meet its refusal.
            15 => {
                world.troubles.blocked = vec![(namespace, "stop the OpsRequest", Some(403))];
                world.pause(&cluster, true);
                "its cluster is paused, and kbheal cannot stop the OpsRequest".to_owned()
            }
            0..3 => {
                let content = pick(rng, &[Content::Good, Content::Good, Content::Stale, Content::Blank]);
                world.discard_claims(&instance, content);
                format!("someone deletes its claim and pod, and new volumes get {content:?} data")
            }
            3..7 => {
                let (task, refusal) = (pick(rng, &WRITES), pick(rng, &[Some(403), Some(403), None]));
                world.troubles.blocked.push((namespace, task, refusal));
                format!("in its namespace, kbheal cannot {task} ({refusal:?})")
            }
            7 | 8 => {
                let forgery = pick(rng, &Forgery::ALL);
                world.forge(forgery);
                format!("a stranger forges {forgery:?}")
            }
            9 => {
                world.stop(&cluster, true);
                "its cluster is stopped".to_owned()
            }
            10 => {
                world.troubles.full_quotas.push(namespace);
                "its quota is full".to_owned()
            }
            11 => {
                world.disown(&cluster, true);
                "its cluster belongs to another KubeBlocks".to_owned()
            }
            12 => {
                let Some(target) = world.requests.last().and_then(|order| order.target.clone()) else { return };
                if rng.bool() {
                    world.cut_off(&target)
                } else {
                    world.delete_node(&target)
                }
                format!("the last target node, {target}, is lost")
            }
            13 => return self.set_clock(),
            _ => return self.roll_back(&instance),
        };
        self.tell(format!("{instance}: {what}"));
        if self.rng.u8(..4) == 0 {
            self.tell("half an hour passes".into());
            (0..10).for_each(|_| self.tick(Duration::minutes(3)));
        }
    }

    fn set_clock(&mut self) {
        let by = TimeDelta::minutes(pick(&mut self.rng, &[480, 20, -10]));
        self.tell(format!("the clock is set by {} minutes", by.num_minutes()));
        // The step is in the daemon's memory until it has stored it, so only then does the oracle hold it to it.
        let world = &self.world;
        let can_store = world.has_clear_view() && world.daemon.mishaps.is_empty() && world.troubles.blocked.is_empty();
        self.oracle.clock_was_set(by, can_store);
        self.world.set_clock(by);
        self.tick(Duration::default());
    }

    fn roll_back(&mut self, instance: &Text) {
        let Some(earlier) = self.world.incident(instance).filter(|it| it.spec.approval.is_none()).cloned() else {
            return;
        };
        let ticks = self.rng.u8(1..8);
        self.pass_ticks(ticks);
        if self.world.incident(instance).is_some_and(|present: &Incident| present.uid == earlier.uid) {
            self.tell(format!("{} goes back {ticks} ticks", earlier.key));
            self.oracle.note_rollback(&self.world, &earlier);
            self.world.roll_back(earlier);
        }
    }
}
