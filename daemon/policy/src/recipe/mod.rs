//! What kbheal knows of each database engine: the built-in recipes, and those in the policy folder.

mod format;
mod proof;
mod reply;
mod step;

use std::sync::LazyLock;

pub use format::{Harms, Messages, Peers, RecipeSpec, Recommendation, RecommendedSource};
pub(crate) use proof::{BodyPattern, UrlPath};
pub use proof::{HttpProof, Probe, Proof, ProofAnswer, ProofCall, StepCall};
pub use step::Step;

use crate::spec::envelope::compiled_in;

#[derive(Debug)]
pub struct Recipe {
    pub name: String,
    pub spec: RecipeSpec,
}

macro_rules! recipe_files {
    ($($name:literal),+) => { [$(include_str!(concat!("../../../../recipes/", $name, ".yaml"))),+] };
}

pub fn built_in() -> &'static [Recipe] {
    static RECIPES: LazyLock<Vec<Recipe>> = LazyLock::new(|| {
        let files = recipe_files!(
            "postgresql",
            "mysql",
            "redis",
            "mongodb",
            "relational",
            "coordination",
            "messaging",
            "search",
            "analytics",
            "storage",
            "others"
        );
        let documents = files.into_iter().flat_map(compiled_in);
        documents.map(|(name, spec)| Recipe { name, spec }).collect()
    });
    &RECIPES
}
