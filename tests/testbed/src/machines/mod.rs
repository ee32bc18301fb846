//! Simulated machines: their kubelets, their disks and the databases on them. No image ever runs.

pub(crate) mod agent;
mod blank_disk;
mod container;
pub(crate) mod failover;
mod kubelet;
pub(crate) mod logs;
pub(crate) mod node;
mod sidecar;
pub(crate) mod storage;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use self::node::NodeSpec;
use crate::api::object::now;
use crate::process::Process;
use crate::simulation::Simulation;
use crate::{Kind, locked};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JobKind {
    Backup,
    /// Also the helper pod of a rebuild without a backup.
    Restore,
    /// The stage of a restore that runs on the started database.
    Replay,
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JobOutcome {
    #[default]
    Succeed,
    Fail,
    SucceedAfter(Duration),
    /// Keep running until another outcome is set.
    Hold,
}

/// What is true of the machines but not written in the API server.
#[derive(Default)]
pub(crate) struct Machines {
    pub by_name: BTreeMap<String, Machine>,
    /// By the volume's UID.
    pub damage: HashMap<String, Damage>,
    /// The UIDs of volumes that can no longer be mounted.
    pub missing: HashSet<String>,
    /// By the pod's UID.
    pub sandboxes: HashMap<String, Sandbox>,
    /// The UID of the primary, by InstanceSet.
    pub primaries: HashMap<String, String>,
    pub failover_frozen: bool,
    pub jobs: HashMap<JobKind, JobOutcome>,
    /// By the node's name.
    pub jobs_held_on: HashMap<String, bool>,
    /// How long a database pod runs before it is Ready, as one that copies from its peers does.
    pub start_takes: Duration,
    pub static_disks: bool,
    pub log_reads: usize,
    pub kubelet_port: u16,
    /// Makes this bed's pod addresses differ from every other's.
    pub network: u16,
    pub pods_started: usize,
    pub launcher: agent::Launcher,
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub spec: NodeSpec,
    pub powered: bool,
    /// How many machines have had this name before.
    pub generation: u32,
    pub registered: Instant,
}

#[derive(Clone)]
pub(crate) struct Damage {
    pub log: String,
    pub crashes: i64,
    pub last_crash: String,
}

/// A started pod. It keeps the volumes it mounted, whatever happens to its claims.
pub(crate) struct Sandbox {
    pub node: String,
    pub address: String,
    pub started: Instant,
    pub start_takes: Duration,
    pub volumes: Vec<String>,
    pub crash_log: Option<String>,
    pub agent: Option<agent::Agent>,
    /// When each earlier kb-agent was killed.
    pub agent_stops: Vec<String>,
    /// The command of a postProvision Job.
    pub job: Option<Process>,
}

impl Damage {
    /// It starts well into the crash loop, which takes a real kubelet minutes.
    pub fn new(log: &str) -> Self {
        Self { log: log.into(), crashes: 5, last_crash: now() }
    }
}

impl Machines {
    pub fn is_powered(&self, node: &str) -> bool {
        self.by_name.get(node).is_some_and(|machine| machine.powered)
    }
}

pub(crate) async fn pass(sim: &Simulation) {
    storage::pass(sim).await;
    let pods = sim.cache.all(Kind::Pod);
    locked(&sim.machines).sandboxes.retain(|uid, _| pods.iter().any(|pod| pod["metadata"]["uid"] == *uid));
    for pod in &pods {
        sim.note(kubelet::sync(sim, pod).await);
    }
    failover::pass(sim).await;
}
