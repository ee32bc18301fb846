//! The testbed, as tests see it.

mod actions;
mod autoscaler;
mod builder;
mod databases;
mod faults;
mod nodes;
mod objects;
mod operator;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use self::builder::BedBuilder;
pub use self::nodes::{PodCleanup, Replacement};
use crate::plane::Plane;
use crate::simulation::Simulation;
use crate::{Api, AuditedRequest, DaemonCommand, OrFail, Program, Proxy, Version};

/// Everything stops when this is dropped. Objects are named by `name`, which is in `default`, or `namespace/name`.
pub struct Bed {
    api: Api,
    simulation: Option<Arc<Simulation>>,
    /// The folder with its programs.
    real_operator: Option<PathBuf>,
    daemons: AtomicUsize,
    plane: Plane,
}

impl Bed {
    /// Five machines, `node-0` to `node-4`, and an operator.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    pub fn builder() -> BedBuilder {
        BedBuilder::default()
    }

    pub fn version(&self) -> Version {
        self.api.version
    }

    pub fn has_real_operator(&self) -> bool {
        self.real_operator.is_some()
    }

    /// For a test's own files too. It is kept if the test fails.
    pub fn dir(&self) -> &Path {
        self.plane.dir()
    }

    /// An administrator's client that returns errors. Its requests are not audited.
    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn api_as(&self, user: &str) -> Api {
        self.plane.api(user).or_fail()
    }

    /// For the user `admin`, who may do anything.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_for("admin")
    }

    /// For a user with only the rights that RBAC grants to that name. See [`crate::service_account`].
    pub fn kubeconfig_for(&self, user: &str) -> PathBuf {
        self.plane.kubeconfig(user).or_fail()
    }

    /// From the API server's audit log.
    pub fn requests_by(&self, user: &str) -> Vec<AuditedRequest> {
        self.plane.requests_by(user)
    }

    pub fn daemon(&self, binary: impl AsRef<Path>) -> DaemonCommand {
        let output = self.plane.file(&format!("daemon-{}", self.daemons.fetch_add(1, Ordering::Relaxed)));
        DaemonCommand::new(binary.as_ref(), &self.kubeconfig(), &output)
    }

    /// Runs kubectl as the administrator, with plugins from the bed's folder, and returns what it printed.
    pub async fn kubectl(&self, args: &[&str]) -> String {
        let folders = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(env::split_paths(&folders).chain([self.dir().into()])).expect("a PATH");
        let command =
            self.daemon(Program::Kubectl.path()).env("PATH", path).env("KUBECACHEDIR", self.dir().join("kube-cache"));
        let mut kubectl = command.args(args).start();
        assert!(kubectl.wait().await.success(), "kubectl {args:?}: {}", kubectl.stderr());
        kubectl.stdout()
    }

    /// A new proxy, whose clients all act as `user`.
    pub fn proxy(&self, user: &str) -> Proxy {
        Proxy::start(&self.plane, user).or_fail()
    }

    pub fn stop_apiserver(&self) {
        self.plane.stop("kube-apiserver");
    }

    /// Kills it if it runs, and returns when a new one is ready on the same port.
    pub async fn restart_apiserver(&self) {
        self.stop_apiserver();
        self.plane.start_apiserver().await.or_fail();
    }

    fn sim(&self) -> &Arc<Simulation> {
        self.simulation.as_ref().expect("a bare bed has no machines: start it without `bare`")
    }
}
