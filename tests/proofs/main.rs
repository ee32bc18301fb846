//! Each shipped proof and step against the real server, stuck and in step. The rows are the judge of which it is.

mod endpoints;
mod etcd;
mod kafka;
mod mongodb;
mod mysql;
mod opensearch;
mod postgresql;
mod rabbitmq;
mod redis;
mod script;
mod sentinel;

use std::time::Duration;

use kbheal_policy::{PolicySet, recipe::Probe};

const PATIENCE: Duration = Duration::from_secs(300);

/// The proof that kbheal takes for a ComponentDefinition of this name.
fn shipped_proof(definition: &str) -> Probe {
    let policies = PolicySet::default();
    let recipe = policies.recipe_for(definition).expect("a recipe");
    recipe.spec.proof.as_ref().and_then(|proof| proof.probe()).expect("a proof")
}
