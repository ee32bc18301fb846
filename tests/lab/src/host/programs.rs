//! The programs that the lab runs: those of the system, and those that it brings along.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kbheal_testbed::{Program, RoutedPlane, find_on_path};

use super::Home;
use crate::command::{command, run_aloud};

/// Each with Debian's package for it.
const OF_THE_SYSTEM: [(&str, &str); 19] = [
    ("/usr/bin/containerd", "containerd"),
    ("/usr/sbin/runc", "runc"),
    ("/usr/lib/cni/ptp", "containernetworking-plugins"),
    ("/usr/sbin/nft", "nftables"),
    ("/usr/sbin/ip", "iproute2"),
    ("/usr/bin/tini", "tini"),
    ("/usr/bin/git", "git"),
    ("/usr/bin/mmdebstrap", "mmdebstrap"),
    ("/usr/bin/pip3", "python3-pip"),
    ("/usr/bin/psql", "postgresql-client"),
    ("/usr/bin/redis-cli", "redis-tools"),
    ("/usr/bin/etcdctl", "etcd-client"),
    ("/usr/bin/mariadb", "mariadb-client-core"),
    ("/usr/lib/python3/dist-packages/kafka", "python3-kafka"),
    ("/usr/lib/python3/dist-packages/kazoo", "python3-kazoo"),
    ("/usr/lib/python3/dist-packages/pika", "python3-pika"),
    ("/usr/lib/python3/dist-packages/pymongo", "python3-pymongo"),
    ("/usr/lib/python3/dist-packages/redis", "python3-redis"),
    ("/etc/ssl/certs/ca-certificates.crt", "ca-certificates"),
];
const OF_KUBERNETES: [&str; 6] =
    ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet"];

/// The programs to bring along, by name. What is missing is installed, except into the system.
pub fn find_all(home: &Home) -> Result<Vec<(&'static str, PathBuf)>> {
    let missing = OF_THE_SYSTEM.into_iter().filter(|(file, _)| !Path::new(file).exists());
    let packages: Vec<_> = missing.map(|(_, package)| package).collect();
    ensure!(packages.is_empty(), "packages are missing: apt-get install {}", packages.join(" "));

    let mut programs = vec![("helm", Program::Helm.path()), ("kubectl", Program::Kubectl.path())];
    for name in OF_KUBERNETES {
        programs.push((name, RoutedPlane::program(name)?));
    }
    programs.push(("coredns", coredns(home)?));
    let locate = |(name, path): (&'static str, PathBuf)| {
        let found = Some(path).filter(|path| path.is_absolute() && path.is_file()).or_else(|| find_on_path(name));
        Ok((name, found.with_context(|| format!("{name} is missing: put it on PATH"))?))
    };
    programs.into_iter().map(locate).collect()
}

fn coredns(home: &Home) -> Result<PathBuf> {
    let prefix = std::path::absolute(home.file("cache/coredns"))?;
    let program = find_on_path("coredns").unwrap_or_else(|| prefix.join("bin/coredns"));
    if !program.exists() {
        let mut install = command("micromamba create --yes --quiet --override-channels --channel conda-forge coredns");
        run_aloud(install.arg("--prefix").arg(prefix)).context("put coredns on PATH, or install micromamba")?;
    }
    Ok(program)
}
