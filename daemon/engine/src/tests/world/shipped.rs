//! The policies and recipes that kbheal ships, and the engines that they are tried on.

use std::{fs, path::Path, sync::LazyLock};

use kbheal_model::*;
use kbheal_policy::{PolicySet, SourceFile};
use serde_json::Value;

use super::{Blueprint, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    /// A cheap proof, and a replica is filled by its primary.
    PostgreSql,
    /// A costly proof, and a replica is restored from a backup.
    MySql,
    /// A cheap proof, and members that vote.
    MongoDb,
    /// No proof, and members that vote.
    ApeCloudMySql,
    /// No roles, and each member has other data.
    Kafka,
}

impl Engine {
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        use Engine::*;
        [PostgreSql, PostgreSql, PostgreSql, MySql, MySql, MongoDb, ApeCloudMySql, Kafka][rng.usize(..8)]
    }

    pub fn has_cheap_proof(self) -> bool {
        matches!(self, Self::PostgreSql | Self::MongoDb)
    }

    fn definition(self) -> &'static str {
        match self {
            Self::PostgreSql => "postgresql-15",
            Self::MySql => "mysql-8.0",
            Self::MongoDb => "mongodb",
            Self::ApeCloudMySql => "apecloud-mysql",
            Self::Kafka => "kafka-broker",
        }
    }
}

/// The stock policies, with these documents beside them.
pub fn shipped_with(more: &[Value]) -> PolicySet {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../policies");
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    let read = |path: &Path| SourceFile { path: path.display().to_string(), text: fs::read_to_string(path).unwrap() };
    let stock = paths.iter().filter(|path| path.is_file()).map(|path| read(path));
    let own = more.iter().map(|document| SourceFile { path: "more.json".into(), text: document.to_string() });
    PolicySet::load("policies", &Vec::from_iter(stock.chain(own))).unwrap()
}

pub fn shipped() -> PolicySet {
    static LOADED: LazyLock<PolicySet> = LazyLock::new(|| shipped_with(&[]));
    LOADED.clone()
}

impl World {
    /// Cluster `db` on these nodes under the stock policies, after ten quiet minutes.
    pub fn shipped(engine: Engine, nodes: &[&'static str]) -> Self {
        let mut world = Self::empty(KubeBlocks::V1_0, 10, shipped());
        world.add_database(Blueprint::on("db", nodes));
        world.run_engine(engine);
        world.pass("10m");
        world
    }

    /// Makes every database one of this engine, with backups that suit its recipe.
    pub fn run_engine(&mut self, engine: Engine) {
        self.become_engine(engine.definition(), "");
        self.rows.votes = matches!(engine, Engine::MongoDb | Engine::ApeCloudMySql);
        self.rows.are_spread = engine == Engine::Kafka;
        self.rows.diverges = engine == Engine::MySql;
        for mut set in Vec::from_iter(self.api.all::<InstanceSet>().filter(|_| engine == Engine::Kafka).cloned()) {
            (set.has_roles, set.primary_role) = (false, None);
            // Each of its rows has one copy.
            self.step_outcomes.entry(set.key.name.clone()).or_default().check =
                kbheal_policy::policy_test::ProofOutcome::Fails;
            self.api.put(set);
        }
        for mut set in Vec::from_iter(self.api.all::<InstanceSet>().filter(|_| self.rows.votes).cloned()) {
            set.voting_roles = ["primary".into(), "secondary".into()].into();
            self.api.put(set);
        }
        for mut policy in Vec::from_iter(self.api.all::<BackupPolicy>().cloned()) {
            policy.methods.iter_mut().for_each(|method| method.is_unstated = true);
            self.api.put(policy);
        }
        for mut backup in Vec::from_iter(self.api.all::<Backup>().cloned()) {
            backup.method.iter_mut().for_each(|method| method.is_unstated = true);
            self.api.put(backup);
        }
    }
}
