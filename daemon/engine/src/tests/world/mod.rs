//! What the tests add to the [world](crate::world): fleets to start from, faults, people, and ways to pass time.

mod build;
mod faults;
mod forgeries;
mod inspect;
mod people;
mod rows;
mod safety;
mod shipped;

pub use build::Blueprint;
pub use forgeries::{FORGERS_NAMESPACE, Forgery};
use kbheal_model::{
    Key, KubeBlocks,
    time::{Duration, Time},
};
use kbheal_policy::PolicySet;
pub use people::{delegation, limits, merge, node_fencing, parse, policy, post_provision_policy, recipe, restore_test};
use serde_json::json;

pub use crate::world::*;
pub use rows::Rows;
pub use safety::{Breach, Rule, Safety};
pub use shipped::{Engine, shipped, shipped_with};

pub const DB0: &str = "db-mysql-0";
pub const DB1: &str = "db-mysql-1";
pub const DB2: &str = "db-mysql-2";

/// Friday, 15 January 2027, 08:00 UTC.
const START: i64 = 1_800_000_000;
const TICK: Duration = Duration::seconds(10);
const TIMING: Timing = Timing {
    restore: Duration::minutes(2),
    backup: Duration::minutes(1),
    action: TICK,
    pod_collection: Duration::seconds(50),
    settle: Duration::seconds(30),
};

pub fn key(name: &str) -> Key {
    Key::new("default", name)
}

pub fn span(text: &str) -> Duration {
    text.parse().unwrap()
}

impl World {
    pub fn empty(version: KubeBlocks, nodes: usize, policies: PolicySet) -> Self {
        let mut world = Self::bare(version, policies, Time::from_timestamp(START, 0).unwrap(), TIMING);
        world.install_addon();
        (1..=nodes).for_each(|number| world.add_node(&format!("n{number}")));
        world
    }

    /// Nodes n1 to n10, and the policy that [`policy`] starts from.
    pub fn without_databases() -> Self {
        Self::empty(KubeBlocks::V1_0, 10, parse(&[policy("node-gone", json!({}))]))
    }

    /// Adds cluster `db` on n1 (the primary), n2 and n3, with the backup `db-b1`.
    #[expect(clippy::new_without_default, reason = "only the tests have a usual world")]
    pub fn new() -> Self {
        Self::with(Blueprint::default())
    }

    pub fn with(blueprint: Blueprint) -> Self {
        let mut world = Self::without_databases();
        world.add_database(blueprint);
        world.tick();
        world
    }

    pub fn run_daemon(&mut self) {
        while self.step_safely() {}
        assert!(!self.daemon.spins, "the driver never comes to rest:\n{}", self.records());
    }

    /// One step of the daemon. Returns whether there was one.
    pub fn judged_step(&mut self) -> Result<bool, Breach> {
        self.judge_safety()?;
        let has_stepped = self.step_daemon();
        let is_hindered = !self.daemon.mishaps.is_empty() || !self.troubles.blocked.is_empty();
        if is_hindered || !self.has_clear_view() || self.daemon.options.observe_only {
            self.safety.unhindered_since = self.rows.clock;
        }
        if !has_stepped {
            self.rows.rested_at = self.rows.clock;
        }
        self.judge_safety().map(|()| has_stepped)
    }

    fn step_safely(&mut self) -> bool {
        self.judged_step().unwrap_or_else(|breach| panic!("{breach:?}\n{}", self.records()))
    }

    pub fn tick(&mut self) {
        self.advance(TICK);
        self.run_daemon();
    }

    pub fn pass(&mut self, time: &str) {
        let end = span(time).after(self.now);
        while self.now < end {
            self.tick();
        }
    }

    /// For long stretches in which nothing is under way.
    pub fn skip(&mut self, time: &str) {
        self.advance(span(time));
        self.run_daemon();
    }

    #[track_caller]
    pub fn pass_until(&mut self, has_happened: impl Fn(&Self) -> bool) {
        let end = span("3h").after(self.now);
        while !has_happened(self) {
            assert!(self.now < end, "it did not happen in three hours:\n{}", self.records());
            self.tick();
        }
    }

    #[track_caller]
    pub fn pass_until_requested(&mut self) -> Order {
        let before = self.requests.len();
        self.pass_until(|world| world.requests.len() > before);
        self.requests[before].clone()
    }

    /// Stops between two steps of the daemon, as soon as the condition holds.
    #[track_caller]
    pub fn step_until(&mut self, has_happened: impl Fn(&Self) -> bool) {
        let end = span("3h").after(self.now);
        while !has_happened(self) {
            assert!(self.now < end, "it did not happen in three hours:\n{}", self.records());
            if !self.step_safely() {
                self.advance(TICK);
            }
        }
    }
}
