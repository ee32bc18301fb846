//! Installs the control plane from conda-forge.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::run_to_end;

pub const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];

pub fn install(installer: &str, prefix: &Path) -> Result<()> {
    run_to_end(
        Command::new(installer)
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .args(["kubernetes-server=1.34", "etcd"]),
    )
}
