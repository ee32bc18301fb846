//! The commands that run once and end.

mod approve;
mod plan;
mod rebuild;

use std::process::ExitCode;

pub use approve::approve;
pub use plan::plan;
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
    let remedies = || set.policies.iter().map(|policy| &policy.remedy);
    let policies: Vec<_> = remedies().map(|of| json!({"name": of.name, "mode": of.mode, "hash": of.hash})).collect();
    format.print(&json!({"valid": true, "revision": set.revision, "policies": policies, "problems": []}), || {
        let verdict = format!("{} valid.", count(set.policies.len(), "policy is", "policies are"));
        remedies().map(|of| format!("{} ({:?})", of.name, of.mode)).chain([verdict]).collect()
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn crds(format: Format) -> anyhow::Result<()> {
    let crd = kbheal_k8s::crd::incident();
    let yaml = serde_saphyr::to_string(&crd)?;
    format.print(&json!({"apiVersion": "v1", "kind": "List", "items": [crd]}), || {
        yaml.lines().map(str::to_owned).collect()
    })
}
