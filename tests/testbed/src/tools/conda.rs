//! Installs programs from conda-forge.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::run_to_end;

pub fn installer() -> Option<&'static str> {
    ["micromamba", "mamba", "conda"].into_iter().find(|name| super::on_path(name))
}

pub fn install(installer: &str, prefix: &Path, packages: &[&str]) -> Result<()> {
    run_to_end(
        Command::new(installer)
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .args(packages),
    )
}
