//! The real controller of fence-agents-remediation, with an agent that switches the lab's machines off.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use kbheal_testbed::{Kind, Object, eventually};
use tokio::process::{Child, Command};

use super::{OrFail, PATIENCE, Stage};
use crate::{
    cluster::{FILES, Machine},
    command::run,
};

const REMEDIATOR: &str = "/mnt/run/remediator";
/// Its webhooks are not registered, but it does not start without a certificate for them.
const CERTIFICATES: &str = "/tmp/k8s-webhook-server/serving-certs";

impl Stage {
    /// It runs for as long as the result is kept.
    pub fn start_remediator(&self) -> Child {
        start().or_fail()
    }

    pub async fn expect_fenced_and_released(&self, machine: Machine) {
        self.expect(!machine.is_on(), &format!("{} is still running", machine.name()));
        let is_gone = async |kind| self.api.list(kind).await.is_ok_and(|all| all.is_empty());
        let all_are_gone = async || is_gone(Kind::FenceAgentsRemediation).await && is_gone(Kind::Directive).await;
        eventually("the remediation and the Directive are gone", PATIENCE, all_are_gone).await;
        let node = self.api.get(Kind::Node, &machine.name()).await.or_fail().unwrap_or_default();
        let is_tainted = node.items("/spec/taints").iter().any(|taint| taint.text("/key").contains("medik8s"));
        self.expect(!is_tainted, "the remediator's taint is left");
    }
}

fn start() -> Result<Child> {
    ensure!(
        Path::new(REMEDIATOR).exists(),
        "start the lab with --remediator or FENCE_AGENTS_REMEDIATION; see docs/design/lab.md"
    );
    run(&format!("kubectl apply --server-side -f {REMEDIATOR}/crds"))?;
    run(&format!("kubectl wait --for condition=Established -f {REMEDIATOR}/crds"))?;
    run(&format!("kubectl apply -f {FILES}/fencing.yaml"))?;

    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    fs::create_dir_all(CERTIFICATES)?;
    fs::write(format!("{CERTIFICATES}/tls.crt"), identity.cert.pem())?;
    fs::write(format!("{CERTIFICATES}/tls.key"), identity.signing_key.serialize_pem())?;

    let mut manager = Command::new(format!("{REMEDIATOR}/manager"));
    manager.args(["--metrics-bind-address=0", "--health-probe-bind-address=0"]);
    manager.env("PATH", format!("{FILES}/agents:{}", std::env::var("PATH")?));
    Ok(manager.stderr(fs::File::create("/mnt/logs/remediator.log")?).kill_on_drop(true).spawn()?)
}
