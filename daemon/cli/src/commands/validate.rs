//! `kbheal validate`

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use serde_json::json;

use crate::{
    output::{Format, count},
    policies::{self, Rejected},
};

#[derive(Args)]
pub struct ValidateArgs {
    /// Policy files, or directories to search for them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

pub fn validate(args: &ValidateArgs, format: Format) -> anyhow::Result<ExitCode> {
    let set = match policies::load(&args.paths) {
        Ok(set) => set,
        Err(Rejected(problems)) if format == Format::Json => {
            format.print(&json!({"valid": false, "policies": [], "problems": problems}), Vec::new)?;
            return Ok(ExitCode::FAILURE);
        }
        Err(rejected) => return Err(rejected.into()),
    };
    let policies: Vec<_> =
        set.summary().map(|(name, mode, hash)| json!({"name": name, "mode": mode, "hash": hash})).collect();
    format.print(&json!({"valid": true, "revision": set.revision, "policies": policies, "problems": []}), || {
        let verdict = format!("{} valid.", count(policies.len(), "policy is", "policies are"));
        set.summary().map(|(name, mode, _)| format!("{name} ({mode:?})")).chain([verdict]).collect()
    })?;
    Ok(ExitCode::SUCCESS)
}
