//! The commands that run once and end.

mod approve;
mod plan;
mod post_provision;
mod rebuild;

use std::process::ExitCode;

pub use approve::approve;
pub use plan::plan;
pub use post_provision::post_provision;
pub use rebuild::rebuild;
use serde_json::json;

use crate::{
    args::ValidateArgs,
    output::{Format, count},
    policies::{self, Rejected},
};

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

pub fn crds(format: Format) -> anyhow::Result<()> {
    let crds = kbheal_k8s::crd::all();
    let yaml = crds.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?.join("---\n");
    format.print(&json!({"apiVersion": "v1", "kind": "List", "items": crds}), || {
        yaml.lines().map(str::to_owned).collect()
    })
}
