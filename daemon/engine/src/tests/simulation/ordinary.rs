//! Histories of ordinary losses, one at a time. No excuse counts in them: each is healed, and its old volume is
//! cleared away, with nobody's help.

use fastrand::Rng;
use kbheal_model::{KubeBlocks, PersistentVolume, Text, time::Duration};

use super::{
    history::{History, any_release},
    oracle::{Oracle, Violation, require},
    rules::{Rules, pick},
};
use crate::tests::world::{Blueprint, Engine, Mishap, shipped};

impl History {
    pub fn ordinary(mut rng: Rng) -> Self {
        let engine = pick(&mut rng, &[Engine::PostgreSql, Engine::MySql, Engine::MongoDb, Engine::ApeCloudMySql]);
        let (mut world, release) = any_release(&mut rng, KubeBlocks::ALL);
        world.add_database(Blueprint::on("db", &["n1", "n2", "n3"]));
        world.run_engine(engine);
        world.rows.lags = rng.bool() && !world.rows.diverges;
        world.context_mut().set_policies(shipped());
        let oracle = Oracle::new(Rules::shipped(&mut rng), engine, None, [10, 1]);
        Self::of(rng, world, oracle, vec!["db"], format!("ordinary losses of {engine:?} on {release}"))
    }

    pub fn unfold_ordinary(&mut self) {
        let mut spent = Vec::new();
        self.round(usize::MAX);
        for _ in 0..self.rng.u8(1..=3) {
            (0..20).for_each(|_| self.tick(Duration::minutes(1)));
            let instance = self.any_instance();
            let node = self.world.machine_of(&instance).unwrap().to_owned();
            // The others have no proof that could show a successor to be in step.
            if !self.world.is_primary(&instance) || matches!(self.oracle.engine, Engine::PostgreSql | Engine::MySql) {
                spent.push(self.world.volume_of(&instance).unwrap().key.name.clone());
            } else {
                spent.clear();
            }
            self.tell(format!("{instance}: {node} is lost"));
            if self.rng.bool() {
                self.world.delete_node(&node)
            } else {
                self.world.take_out_of_service(&node)
            }
            (0..3).for_each(|_| self.tick(Duration::seconds(20)));
            for _ in 0..self.rng.u8(..4) {
                let ticks = self.rng.u8(..8);
                self.pass_ticks(ticks);
                let mishap = pick(&mut self.rng, &[Mishap::CrashBefore, Mishap::CrashAfter, Mishap::ReplyLost]);
                self.tell(format!("the next write: {mishap:?}"));
                self.world.daemon.mishaps = [mishap].into();
            }
            self.settle();
            self.world.daemon.mishaps.clear();
            self.violation = self.violation.take().or_else(|| self.judge_healing(&instance).err());
            if self.rng.bool() {
                self.world.restart();
            }
        }
        self.pass_days();
        self.violation = self.violation.take().or_else(|| self.judge_clean_up(&spent).err());
    }

    fn judge_healing(&self, instance: &str) -> Result<(), Violation> {
        require(self.world.is_healed(instance), &[], || format!("An ordinary loss of {instance} is not healed"))
    }

    fn judge_clean_up(&self, spent: &[Text]) -> Result<(), Violation> {
        let left = spent.iter().find(|volume| self.world.api.get::<PersistentVolume>(volume).is_some());
        require(left.is_none(), &[], || format!("An ordinary loss has left {left:?} behind"))
    }
}
