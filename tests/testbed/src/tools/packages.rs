//! Installs a server from conda-forge and Maven Central into the cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{cache_folder, conda, install_once, program::Program};
use crate::process::run_to_end;

/// A package in the form `group:artifact:version` goes into `libs` with all that it needs, and the others come from
/// conda-forge. `finish` runs once, at the end. Returns the folder.
pub fn install_packages(folder: &str, packages: &[&str], finish: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let prefix = cache_folder()?.join(folder);
    install_once(&prefix, |prefix| {
        eprintln!("installing {} into {}", packages.join(", "), prefix.display());
        let (artifacts, programs): (Vec<&str>, Vec<&str>) = packages.iter().partition(|name| name.contains(':'));
        conda::install(conda::installer().context("install micromamba")?, prefix, &programs)?;
        if !artifacts.is_empty() {
            copy_from_maven(prefix, &artifacts)?;
        }
        finish(prefix)
    })?;
    Ok(prefix)
}

fn copy_from_maven(prefix: &Path, artifacts: &[&str]) -> Result<()> {
    let identity = |artifact: &str| {
        let parts = ["groupId", "artifactId", "version"].into_iter().zip(artifact.split(':'));
        parts.map(|(tag, part)| format!("<{tag}>{part}</{tag}>")).collect::<String>()
    };
    let needs: String = artifacts.iter().map(|it| format!("<dependency>{}</dependency>", identity(it))).collect();
    let own = identity("kbheal:server:1");
    let project =
        format!("<project><modelVersion>4.0.0</modelVersion>{own}<dependencies>{needs}</dependencies></project>");
    fs::write(prefix.join("pom.xml"), project)?;
    let mut maven = Command::new(Program::Mvn.find()?);
    if !super::on_path("java") {
        maven.env("JAVA_HOME", prefix.join("lib/jvm"));
    }
    run_to_end(
        maven.args(["--batch-mode", "dependency:copy-dependencies", "-DoutputDirectory=libs"]).current_dir(prefix),
    )
}
