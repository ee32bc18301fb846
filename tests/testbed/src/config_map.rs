//! A mounted ConfigMap, updated as the kubelet does it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;

use crate::OrFail;

/// Makes `text` the content of `p.yaml`. Revisions count up from 1.
pub fn mount_config_map(folder: &Path, revision: u32, text: &str) {
    swap_data(folder, revision, text).or_fail();
}

fn swap_data(folder: &Path, revision: u32, text: &str) -> Result<()> {
    let name = format!("..{revision}");
    fs::create_dir_all(folder.join(&name))?;
    fs::write(folder.join(&name).join("p.yaml"), text)?;
    symlink(&name, folder.join("..data_tmp"))?;
    fs::rename(folder.join("..data_tmp"), folder.join("..data"))?;
    match revision {
        1 => symlink("..data/p.yaml", folder.join("p.yaml"))?,
        _ => fs::remove_dir_all(folder.join(format!("..{}", revision - 1)))?,
    }
    Ok(())
}
