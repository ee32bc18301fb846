//! A hundred policies, as a platform with many teams might have.

use std::fs;

use kbheal_testbed::{ENGINE, repository_file};
use serde_json::json;

use crate::fleet::TEAMS;

const STOCK: [&str; 6] =
    ["data-corruption", "last-copy", "node-gone", "node-replaced", "node-unreachable", "volume-lost"];

pub fn policy(name: &str, spec: &str) -> String {
    let head = "apiVersion: kbheal.io/v1alpha1\nkind: HealingPolicy";
    format!(
        "{head}\nmetadata: {{name: {name}}}\nspec: {{mode: Enforce, rebuild: {{from: [LatestFullBackup]}}, {spec}}}\n"
    )
}

/// With no proof, a replica that has just been rebuilt would be a stale primary at the next loss.
pub fn proving_recipe(source: &str) -> String {
    let spec = json!({"componentDefs": [ENGINE], "from": [{"source": source}], "proof": {"cel": "pod.role != ''"}});
    json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "EngineRecipe", "metadata": {"name": ENGINE}, "spec": spec})
        .to_string()
}

/// Eight stock ones and 92 more: a third each for a namespace, for a label, and for everything. Those for
/// everything outrank the rest and match nothing, so each is evaluated for every instance.
pub fn hundred() -> anyhow::Result<String> {
    let stock = STOCK.iter().map(|name| fs::read_to_string(repository_file(&format!("policies/{name}.yaml"))));
    let mut documents = stock.collect::<Result<Vec<_>, _>>()?;
    documents.extend((0..92).map(|number| {
        let (name, nth) = (format!("p{number}"), number / 3);
        let spec = match number % 3 {
            0 => format!("priority: 1, match: {{namespaces: [team-{}]}}, when: node.gone && volume.local", nth % TEAMS),
            1 => format!("priority: 2, match: {{clusterSelector: {{matchLabels: {{tier: t{nth}}}}}}}, when: node.gone"),
            _ => format!("priority: 20, when: 'pod.crashLooping && pod.exitCode == {} && node.ready'", nth + 1),
        };
        policy(&name, &spec)
    }));
    Ok(documents.join("---\n"))
}
