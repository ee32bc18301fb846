//! `kbheal validate`

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use kbheal_policy::Review;
use serde_json::json;

use crate::{
    output::{Format, count},
    policies::{
        Reading,
        diagnostics::{self, Severity},
    },
};

#[derive(Args)]
pub struct ValidateArgs {
    /// Policy files, or directories to search for them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    pub deny_warnings: bool,
}

pub fn validate(args: &ValidateArgs, format: Format) -> anyhow::Result<ExitCode> {
    let Review { set, tests, errors } = Reading::of(&args.paths).review();
    let is_valid = errors.is_empty() && (set.warnings.is_empty() || !args.deny_warnings);
    let problems = [(Severity::Error, &errors), (Severity::Warning, &set.warnings)];
    let policies: Vec<_> = set.summary().filter(|_| errors.is_empty()).collect();
    let mut lines = Vec::new();
    match format {
        Format::Json => {}
        Format::Github => lines.extend(problems.iter().flat_map(|(severity, problems)| {
            problems.iter().map(|problem| diagnostics::annotation(*severity, problem, "kbheal validate"))
        })),
        _ => {
            problems
                .iter()
                .for_each(|(severity, problems)| eprint!("{}", diagnostics::for_terminal(*severity, problems)));
            lines.extend(policies.iter().filter(|_| is_valid).map(|(name, mode, _)| format!("{name} ({mode:?})")));
        }
    }
    if is_valid {
        lines.extend(
            (!tests.is_empty()).then(|| format!("{} well-formed.", count(tests.len(), "test is", "tests are"))),
        );
        let recipes = set.recipes.len();
        lines.extend((recipes > 0).then(|| format!("{} valid.", count(recipes, "recipe is", "recipes are"))));
        lines.extend(
            (!set.waivers.is_empty())
                .then(|| format!("{} valid.", count(set.waivers.len(), "waiver is", "waivers are"))),
        );
        lines.push(format!("{} valid.", count(policies.len(), "policy is", "policies are")));
    } else if format != Format::Json {
        let warnings = count(set.warnings.len(), "warning", "warnings");
        let because = if errors.is_empty() { ", which --deny-warnings does not allow" } else { "" };
        eprintln!("Found {} and {warnings}{because}.", count(errors.len(), "error", "errors"));
    }
    let report = json!({
        "valid": is_valid,
        "revision": set.revision,
        "policies": policies.iter().map(|(name, mode, hash)| json!({"name": name, "mode": mode, "hash": hash})).collect::<Vec<_>>(),
        "recipes": set.recipes.iter().map(|recipe| &recipe.name).collect::<Vec<_>>(),
        "tests": tests.iter().map(|test| &test.name).collect::<Vec<_>>(),
        "problems": errors,
        "warnings": set.warnings,
    });
    format.print(&report, || lines)?;
    Ok(if is_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
