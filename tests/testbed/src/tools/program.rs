//! The programs that check, install and watch kbheal.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use strum::{Display, EnumString};

use super::{cache_folder, conda, debian, install_once, on_path, releases};
use crate::{OrFail, process::run_to_end};

#[derive(Clone, Copy, Debug, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Program {
    Actionlint,
    CargoNextest,
    Chromedriver,
    Helm,
    Kubectl,
    Mvn,
    Prometheus,
    Promtool,
    Ruff,
    Shellcheck,
}

impl Program {
    /// From PATH, or else installed.
    pub fn path(self) -> PathBuf {
        self.find().or_fail()
    }

    pub fn find(self) -> Result<PathBuf> {
        self.provide().with_context(|| format!("cannot install {self}: put it on PATH"))
    }

    fn provide(self) -> Result<PathBuf> {
        let name = self.to_string();
        if on_path(&name) {
            return Ok(name.into());
        }
        // A browser needs too much of the system to be unpacked beside it.
        if matches!(self, Self::Chromedriver) {
            return debian::install(&["chromium", "chromium-driver"]).map(|()| name.into());
        }
        // One package has both.
        let package = if matches!(self, Self::Promtool) { Self::Prometheus } else { self };
        let prefix = cache_folder()?.join(package.to_string());
        install_once(&prefix, |prefix| package.install(prefix))?;
        Ok(prefix.join("bin").join(name))
    }

    fn install(self, prefix: &Path) -> Result<()> {
        eprintln!("installing {self}");
        let bin = prefix.join("bin");
        let from_conda = |package| {
            conda::install(conda::installer().context("there is no micromamba, mamba or conda")?, prefix, &[package])
        };
        let or_else = |first: Result<()>, second: &dyn Fn() -> Result<()>| {
            first.or_else(|first| {
                let _ = fs::remove_dir_all(prefix);
                second().with_context(|| format!("{first:#}; the other way failed too"))
            })
        };
        match self {
            Self::Actionlint => from_conda("actionlint"),
            Self::CargoNextest => or_else(from_conda("cargo-nextest"), &|| {
                run_to_end(Command::new("cargo").args(["install", "--locked", "cargo-nextest", "--root"]).arg(prefix))
            }),
            Self::Chromedriver => bail!("it has to come from the system"),
            Self::Helm => or_else(from_conda("kubernetes-helm=4"), &|| releases::install_helm(&bin)),
            Self::Kubectl => or_else(from_conda("kubernetes-client=1.34"), &|| releases::install_kubectl(&bin)),
            Self::Mvn => from_conda("maven"),
            // conda-forge's has no promtool.
            Self::Prometheus | Self::Promtool => {
                or_else(unpack_prometheus(prefix), &|| releases::install_prometheus(&bin))
            }
            Self::Ruff => from_conda("ruff"),
            Self::Shellcheck => from_conda("shellcheck"),
        }
    }
}

fn unpack_prometheus(prefix: &Path) -> Result<()> {
    debian::unpack("prometheus", prefix)?;
    ensure!(prefix.join("bin/promtool").exists(), "this system's prometheus package has no promtool");
    Ok(())
}
