//! Finds the programs that tests run, installing them into a cache if the machine has none.

mod conda;
pub(crate) mod database;
mod debian;
pub(crate) mod packages;
pub(crate) mod program;
mod releases;
pub(crate) mod servers;

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const PROGRAMS: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const REMEDY: &str = "set KUBEBUILDER_ASSETS to a folder that holds etcd, kube-apiserver, kube-controller-manager \
                      and kube-scheduler, or install micromamba, or install curl and tar";

/// Where each program is.
pub(crate) enum Tools {
    Folder(PathBuf),
    OnPath,
}

impl Tools {
    pub fn find() -> Result<Self> {
        if let Some(folder) = env_path("KUBEBUILDER_ASSETS") {
            let missing: Vec<_> = PROGRAMS.into_iter().filter(|name| !folder.join(name).is_file()).collect();
            ensure!(
                missing.is_empty(),
                "KUBEBUILDER_ASSETS ({}) lacks {}: add them, or unset it to have them installed",
                folder.display(),
                missing.join(", ")
            );
            return Ok(Self::Folder(folder));
        }
        if PROGRAMS.into_iter().all(on_path) {
            return Ok(Self::OnPath);
        }
        let prefix = cache_folder()?.join("kubernetes-1.34");
        install_once(&prefix, install).with_context(|| format!("cannot install a control plane: {REMEDY}"))?;
        Ok(Self::Folder(prefix.join("bin")))
    }

    pub fn path(&self, program: &str) -> PathBuf {
        match self {
            Self::Folder(folder) => folder.join(program),
            Self::OnPath => program.into(),
        }
    }
}

pub(crate) fn env_path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn cache_folder() -> Result<PathBuf> {
    let base = env_path("XDG_CACHE_HOME").or_else(|| Some(env_path("HOME")?.join(".cache")));
    let folder = base.context("no folder to cache in: set XDG_CACHE_HOME or HOME")?.join("kbheal");
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}: set XDG_CACHE_HOME", folder.display()))?;
    Ok(folder)
}

pub fn find_on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

fn on_path(program: &str) -> bool {
    find_on_path(program).is_some()
}

fn install(prefix: &Path) -> Result<()> {
    eprintln!("installing etcd and Kubernetes into {}", prefix.display());
    let Some(installer) = conda::installer() else {
        return releases::install(prefix);
    };
    conda::install(installer, prefix, &["kubernetes-server=1.34", "etcd"])
        .or_else(|first| releases::install(prefix).with_context(|| format!("{first:#}; the releases failed too")))
}

/// A conda prefix cannot be moved, so a marker written last takes the place of a rename.
fn install_once(prefix: &Path, install: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let lock = File::create(prefix.with_added_extension("lock"))?;
    lock.lock()?;
    let marker = prefix.join(".complete");
    if marker.exists() {
        return Ok(());
    }
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    install(prefix)?;
    Ok(fs::write(marker, "")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupted_install_is_discarded_and_a_finished_one_is_reused() {
        let cache = tempfile::tempdir().unwrap();
        let prefix = cache.path().join("tools");
        let interrupted = install_once(&prefix, |prefix| {
            fs::create_dir_all(prefix.join("half"))?;
            anyhow::bail!("interrupted")
        });
        assert!(interrupted.is_err());

        install_once(&prefix, |prefix| Ok(fs::create_dir_all(prefix.join("whole"))?)).unwrap();
        assert!(prefix.join("whole").exists() && !prefix.join("half").exists());
        install_once(&prefix, |_| panic!("installed twice")).unwrap();
    }
}
