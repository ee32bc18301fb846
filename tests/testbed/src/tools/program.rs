//! The programs that install and watch kbheal.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{cache_folder, conda, debian, install_once, on_path, releases};
use crate::OrFail;

#[derive(Clone, Copy, Debug)]
pub enum Program {
    Helm,
    Kubectl,
    Prometheus,
    Promtool,
}

impl Program {
    /// From PATH, or else installed into the cache.
    pub fn path(self) -> PathBuf {
        let name = self.name();
        self.find().with_context(|| format!("cannot install {name}: put it on PATH")).or_fail()
    }

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn find(self) -> Result<PathBuf> {
        if on_path(&self.name()) {
            return Ok(self.name().into());
        }
        // One package has both.
        let package = if matches!(self, Self::Promtool) { Self::Prometheus } else { self };
        let prefix = cache_folder()?.join(package.name());
        install_once(&prefix, |prefix| package.install(prefix))?;
        Ok(prefix.join("bin").join(self.name()))
    }

    fn install(self, prefix: &Path) -> Result<()> {
        eprintln!("installing {} into {}", self.name(), prefix.display());
        self.install_package(prefix).or_else(|first| {
            let _ = fs::remove_dir_all(prefix);
            self.install_release(&prefix.join("bin")).with_context(|| format!("{first:#}; the release failed too"))
        })
    }

    fn install_package(self, prefix: &Path) -> Result<()> {
        match (self, conda::installer()) {
            // conda-forge's has no promtool.
            (Self::Prometheus | Self::Promtool, _) => {
                debian::unpack("prometheus", prefix)?;
                ensure!(prefix.join("bin/promtool").exists(), "this system's prometheus package has no promtool");
                Ok(())
            }
            (Self::Helm, Some(installer)) => conda::install(installer, prefix, &["kubernetes-helm=4"]),
            (Self::Kubectl, Some(installer)) => conda::install(installer, prefix, &["kubernetes-client=1.34"]),
            (_, None) => bail!("there is no micromamba, mamba or conda"),
        }
    }

    fn install_release(self, bin: &Path) -> Result<()> {
        match self {
            Self::Helm => releases::install_helm(bin),
            Self::Kubectl => releases::install_kubectl(bin),
            Self::Prometheus | Self::Promtool => releases::install_prometheus(bin),
        }
    }
}
