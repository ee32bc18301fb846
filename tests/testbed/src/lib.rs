//! A real Kubernetes control plane on loopback, with simulated machines and a KubeBlocks operator.
//!
//! ```no_run
//! use kbheal_testbed::{Bed, ClusterSpec, PHYSICAL, Rebuild};
//!
//! # async fn story() {
//! let bed = Bed::start().await;
//! bed.create_cluster(ClusterSpec::new("shop")).await;
//! bed.backup("shop", "nightly", PHYSICAL).await;
//! bed.delete_node(&bed.node_of("shop-db-1").await).await;
//! bed.wait_for_cluster("shop", "Updating").await;
//! bed.request_rebuild(Rebuild::new("by-hand", "shop", "shop-db-1").backup("nightly")).await;
//! bed.wait_for_request("by-hand", "Succeed").await;
//! # }
//! ```
//!
//! Methods of [`Bed`] panic when they fail, and the bed's logs are then kept. [`Api`] returns errors instead.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `KUBEBUILDER_ASSETS` | A folder with the control plane's programs; else PATH; else they are installed |
//! | `KUBEBLOCKS_VERSION` | `0.9`, `1.0` (the default) or `1.1` |
//! | `KUBEBLOCKS_CRDS` | The real CRDs: a folder holding `<version>/crds.json` |
//! | `KUBEBLOCKS_BIN` | A folder with the real operator's programs, to run in place of the stand-in |
//! | `KBHEAL_KEEP_LOGS` | Keep the logs of tests that pass too |

mod api;
mod bed;
mod config_map;
mod daemon;
mod git;
mod kbheal;
mod kubeblocks;
mod machines;
mod plain_http;
mod plane;
mod process;
mod proxy;
mod simulation;
mod standin;
mod story;
mod tools;
mod wait;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use api::{Api, Refusal, kind::Kind, object::Object};
pub use bed::{Bed, BedBuilder, PodCleanup, Replacement};
pub use config_map::mount_config_map;
pub use daemon::{Daemon, DaemonCommand};
pub use git::git;
pub use kbheal::{
    Kbheal, Outcome, Replica, ReplicaCommand, fenced_blocks, repository_file, repository_text, stock_policy,
};
pub use kubeblocks::action::{ActionRun, ActionSpec, Conduct, PASSWORD};
pub use kubeblocks::engine::{ENGINE, LOGICAL, PHYSICAL};
pub use kubeblocks::{Version, cluster_spec::ClusterSpec, rebuild::Rebuild};
pub use machines::{JobKind, JobOutcome, node::NodeSpec, storage::Storage};
pub use plain_http::http_get;
pub use plane::access::{AuditedRequest, service_account};
pub use plane::{port::Port, routed::RoutedPlane};
pub use process::outside_cargo;
pub use proxy::{Fault, Match, ProxiedRequest, Proxy, Rule};
pub use rustix::process::Signal;
pub use story::play_side_by_side;
pub use tools::{database::Database, servers::Server, servers::Servers};
pub use tools::{find_on_path, packages::install_packages, program::Program};
pub use wait::{Observation, eventually, secs, stays, wait_until_steady};

/// A failing test must not hide its cause behind a poisoned lock.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

trait OrFail<T> {
    fn or_fail(self) -> T;
}

impl<T> OrFail<T> for anyhow::Result<T> {
    #[track_caller]
    fn or_fail(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("testbed: {error:#}"),
        }
    }
}
