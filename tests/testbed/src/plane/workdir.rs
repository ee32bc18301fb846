//! The folder for a bed's logs and credentials, kept when a test fails.

use std::path::{Path, PathBuf};

use anyhow::Result;

pub(crate) struct Workdir(PathBuf);

impl Workdir {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::Builder::new().prefix("kbheal-bed-").tempdir()?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Workdir {
    fn drop(&mut self) {
        if std::thread::panicking() || std::env::var_os("KBHEAL_KEEP_LOGS").is_some() {
            eprintln!("the testbed's logs are kept in {}", self.0.display());
        } else {
            // etcd's watcher may be removing its data at the same moment.
            let _ = std::fs::remove_dir_all(&self.0).or_else(|_| std::fs::remove_dir_all(&self.0));
        }
    }
}
