//! The Kubernetes cluster inside the lab's namespaces.

pub mod addons;
pub mod images;
mod machine;
pub mod volumes;

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use kbheal_testbed::{Api, Kind, Object, RoutedPlane};

pub use self::machine::Machine;
use crate::command::run;

pub const KUBECONFIG: &str = "/mnt/logs/plane/user-admin.kubeconfig";
pub const FILES: &str = "/mnt/run/files";

pub fn connect() -> Result<Api> {
    RoutedPlane::connect(KUBECONFIG.as_ref())
}

/// Brings the cluster up, and keeps it so until the host closes our input.
pub async fn serve() -> Result<bool> {
    let is_inside = std::env::current_exe()?.starts_with("/mnt/run/bin");
    ensure!(is_inside, "this command runs only inside the lab: use `cargo lab up`");
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(0);
    });
    let start = Instant::now();
    let say = |what: &str| println!("{:>4}s  {what}", start.elapsed().as_secs());

    say("Preparing the images.");
    images::prepare_store()?;
    say("Starting Kubernetes.");
    let plane = RoutedPlane::start("/mnt/logs/plane".as_ref()).await?;
    plane.run("kube-proxy", &["--config", &format!("{FILES}/kube-proxy.yaml")])?;
    plane.run("coredns", &["-conf", &format!("{FILES}/Corefile")])?;
    let api = connect()?;
    let provisioner = tokio::spawn(volumes::provision(api.clone()));
    for machine in Machine::SYSTEM {
        machine.power_on()?;
    }
    for node in Machine::SYSTEM.map(Machine::name) {
        let is_ready = async || matches!(api.get(Kind::Node, &node).await, Ok(Some(node)) if node.is_ready());
        plane.wait_until(&node, is_ready).await?;
        run(&format!("kubectl label node {node} kb-controller=true"))?;
        run(&format!("kubectl taint node {node} kb-controller=true:NoSchedule"))?;
    }
    say("Installing KubeBlocks.");
    install_kubeblocks(&plane, &api).await?;
    say("The lab is up.");
    fs::write("/mnt/run/up", "")?;
    provisioner.await?
}

async fn install_kubeblocks(plane: &RoutedPlane, api: &Api) -> Result<()> {
    run("kubectl create -f /mnt/run/crds/snapshot")?;
    let options = format!("--create-namespace --no-hooks --server-side=false -f {FILES}/values/kubeblocks.yaml");
    run(&format!("helm install kubeblocks /mnt/run/charts/kubeblocks --namespace kb-system {options}"))?;
    run("kubectl --namespace kb-system rollout status deployment --timeout 10m")?;
    run(&format!("kubectl create -f {FILES}/storage.yaml"))?;
    let is_ready =
        async || api.list(Kind::BackupRepo).await.is_ok_and(|all| all.iter().all(|it| it.phase() == "Ready"));
    plane.wait_until("the BackupRepo", is_ready).await
}
