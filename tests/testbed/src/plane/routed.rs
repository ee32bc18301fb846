//! A control plane for real kubelets, which reach it over a network.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;
use tokio::runtime::Handle;

use super::{Extent, Plane, pki, workdir::Workdir};
use crate::kubeblocks::crds;
use crate::process::Process;
use crate::tools::Tools;
use crate::{Api, Object, Version};

pub(super) const ADDRESS: &str = "10.99.0.1";
pub(super) const SERVER_NAMES: [&str; 4] = [ADDRESS, "10.96.0.1", "kubernetes.default", "kubernetes.default.svc"];

/// It has every controller and KubeBlocks' CRDs. It listens on 10.99.0.1 and takes 10.96.0.0/16 for Services, so it
/// needs a network namespace that was made for it.
pub struct RoutedPlane(Plane);

impl RoutedPlane {
    /// Where a program of Kubernetes would be, once the control plane is installed. A bare name stands for PATH.
    pub fn program(name: &str) -> Result<PathBuf> {
        Ok(Tools::find()?.path(name))
    }

    /// The folder gets the logs, `ca.crt` and `user-admin.kubeconfig`, and is kept.
    pub async fn start(folder: &Path) -> Result<Self> {
        let plane = Plane::in_folder(Workdir::at(folder)?, Version::V1_0, Extent::Routed).await?;
        plane.start_etcd().await?;
        plane.start_apiserver().await?;
        crds::install(&plane.api("testbed")?, true).await?;
        plane.start_controllers()?;
        Ok(Self(plane))
    }

    /// A client for the plane that this process or another has started.
    pub fn connect(kubeconfig: &Path) -> Result<Api> {
        let config: Value = serde_json::from_slice(&fs::read(kubeconfig)?)?;
        let (cluster, token) = (&config["clusters"][0]["cluster"], config.text("/users/0/user/token"));
        let authority = CertificateDer::from_pem_file(cluster.text("/certificate-authority"))?;
        let tls = pki::client_trusting(authority)?.with_no_client_auth();
        Ok(Api::new(cluster.text("/server").into(), tls, Some(token.into()), Version::V1_0, Handle::current()))
    }

    /// Runs one more program for as long as the plane runs.
    pub fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        self.0.run(program, Process::command(program).args(args))
    }

    /// Gives up at once, with the log, if any of the plane's programs has exited.
    pub async fn wait_until(&self, what: &str, ready: impl AsyncFnMut() -> bool) -> Result<()> {
        self.0.wait_until(what, ready).await
    }
}
