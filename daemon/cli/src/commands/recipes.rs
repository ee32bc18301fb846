//! `kbheal recipes`

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use kbheal_policy::{
    PolicySet,
    recipe::{Recipe, RecipeSpec, Recommendation},
};
use serde_json::json;

use crate::{output::Format, policies};

#[derive(Args)]
pub struct RecipesArgs {
    /// Only the recipe that applies to this ComponentDefinition, or that has this name
    #[arg(value_name = "DEFINITION")]
    definition: Option<String>,
    /// Policy files, or directories to search for them, with recipes of your own
    #[arg(long = "policies", num_args = 1.., value_name = "PATH")]
    policies: Vec<PathBuf>,
}

pub fn recipes(args: &RecipesArgs, format: Format) -> anyhow::Result<()> {
    let set = if args.policies.is_empty() { PolicySet::default() } else { policies::load(&args.policies)? };
    let mut listed: Vec<&Recipe> = set.recipes.iter().map(AsRef::as_ref).chain(set.built_in_recipes()).collect();
    if let Some(wanted) = &args.definition {
        let found = set.recipe_for(wanted).or(listed.iter().copied().find(|recipe| recipe.name == *wanted));
        listed = vec![found.with_context(|| {
            format!("no recipe applies to {wanted}, so Recommended means LatestFullBackup, and nothing proves it")
        })?];
    }
    let is_built_in = |recipe: &Recipe| !set.recipes.iter().any(|own| own.name == recipe.name);
    let documents = listed.iter().map(|one| json!({"name": one.name, "builtIn": is_built_in(one), "spec": one.spec}));
    format.print(&json!({"recipes": documents.collect::<Vec<_>>()}), || {
        listed.iter().flat_map(|recipe| describe(recipe, is_built_in(recipe), args.definition.is_some())).collect()
    })
}

fn describe(Recipe { name, spec }: &Recipe, is_built_in: bool, in_full: bool) -> Vec<String> {
    let patterns: Vec<&str> = spec.component_defs.iter().map(|pattern| pattern.text.as_str()).collect();
    let proof = spec.proof.as_ref().and_then(|proof| Some(format!("{}, within {}", proof.probe()?, proof.within)));
    let mut facts = vec![
        ("rebuild", rebuild(spec)),
        ("proof", proof.unwrap_or("none".to_owned())),
        ("verified", spec.verified.clone().unwrap_or("The recipe does not say.".to_owned())),
    ];
    let steps =
        spec.steps().map(|it| (it.kind.step().unwrap_or_default(), format!("{}, within {}", it.probe, it.within)));
    facts.splice(1..1, steps);
    if in_full {
        facts.extend(spec.harms.all().map(|(what, why)| ("unsafe", format!("{what}: {why}"))));
        facts.extend(spec.advice.clone().map(|advice| ("advice", advice)));
    }
    let origin = if is_built_in { "built in" } else { "yours" };
    let facts = facts.into_iter().map(|(label, text)| format!("  {label}: {}", text.trim()));
    [format!("{name} ({origin}): {}", patterns.join(", "))].into_iter().chain(facts).collect()
}

fn rebuild(spec: &RecipeSpec) -> String {
    let source = |Recommendation { source, methods, max_age }: &Recommendation| {
        let limits: Vec<String> = methods.iter().cloned().chain(max_age.map(|age| format!("{age} at most"))).collect();
        if limits.is_empty() { format!("{source:?}") } else { format!("{source:?} ({})", limits.join(", ")) }
    };
    let sources = spec.from.iter().map(source).collect::<Vec<_>>().join(", else ");
    match () {
        () if spec.from.is_empty() => "a person's job".to_owned(),
        () if spec.always_asks() => format!("after an approval, from {sources}"),
        () if spec.check.is_some() => format!("unattended if its check says yes, from {sources}"),
        () => format!("unattended, from {sources}"),
    }
}
