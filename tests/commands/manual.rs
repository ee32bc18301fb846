//! Runs every example of the manual's pages on policies, and the example repository.

use std::fs;

use kbheal_testbed::{repository_file, repository_text};
use serde_json::Value;

use crate::support::*;

/// The fenced blocks, each with its language.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect()
}

/// A `yaml` block is the file that its first line names, and a `console` block shows a command on such files.
fn run_examples(path: &str) {
    let page = repository_text(path);
    let blocks = blocks(&page);
    let yaml = blocks.iter().filter(|(language, _)| *language == "yaml");
    let files: Vec<(&str, &[u8])> = yaml
        .map(|(_, text)| (text.lines().next().unwrap_or_default().trim_start_matches("# "), text.as_bytes()))
        .collect();
    let folder = Folder::with(&files);
    let mut unused: Vec<&str> = files.iter().map(|(name, _)| *name).collect();
    for (language, text) in &blocks {
        match *language {
            "yaml" => {}
            "cel" => {
                for when in text.lines() {
                    let text = policy("p", &format!("when: >-\n  {when}"));
                    assert_eq!([findings(&text, "problems"), findings(&text, "warnings")].concat(), [""; 0], "{when}");
                }
            }
            "console" => {
                let (command, shown) = text.split_once('\n').expect("a command and its output");
                let words: Vec<&str> =
                    command.strip_prefix("$ kbheal ").expect("a kbheal command").split(' ').collect();
                unused.retain(|name| !words.contains(name));
                let in_folder = |word: &&str| {
                    if word.ends_with(".yaml") { format!("{}/{word}", folder.path()) } else { word.to_string() }
                };
                let args: Vec<String> = words.iter().map(in_folder).collect();
                let outcome = kbheal(&args.iter().map(String::as_str).collect::<Vec<_>>());
                assert_eq!(
                    (outcome.stderr + &outcome.stdout).replace(&format!("{}/", folder.path()), ""),
                    shown,
                    "{command}"
                );
            }
            other => panic!("{path} has a `{other}` block, which nothing runs"),
        }
    }
    assert!(!files.is_empty() && unused.is_empty(), "no command uses {unused:?}");
}

#[test]
fn the_examples_of_the_policy_reference() {
    run_examples("docs/policies.md");
}

#[test]
fn the_examples_of_the_page_on_tests() {
    run_examples("docs/policy-tests.md");
}

#[test]
fn the_examples_of_the_page_on_recipes() {
    run_examples("docs/recipes.md");
}

fn field_names(schema: &Value) -> Vec<String> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let inner = [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|inner| inner.is_object());
    let own = fields.flat_map(|(name, field)| [name.clone()].into_iter().chain(field_names(field)));
    own.chain(inner.flat_map(field_names)).collect()
}

#[test]
fn the_manual_names_every_field() {
    for (kind, path) in [
        ("HealingPolicy", "docs/policies.md"),
        ("HealingLimits", "docs/policies.md"),
        ("Delegation", "docs/teams.md"),
        ("PolicyTest", "docs/policy-tests.md"),
        ("EngineRecipe", "docs/recipes.md"),
    ] {
        let page = repository_text(path);
        let words: Vec<&str> =
            page.split('`').skip(1).step_by(2).flat_map(|code| code.split(|c: char| !c.is_alphanumeric())).collect();
        let mut fields = field_names(&kbheal(&["schema", kind]).json()["properties"]["spec"]);
        fields.retain(|field| !words.contains(&field.as_str()));
        assert_eq!(fields, [""; 0], "{path}");
    }
}

#[test]
fn the_example_repository_passes_its_own_checks() {
    let [policies, tests, snapshot, kustomization] =
        ["policies", "tests", "snapshot.yaml", "kustomization.yaml"].map(|name| format!("examples/policy-repo/{name}"));
    assert_eq!(kbheal(&["validate", &policies, &tests, "--deny-warnings"]).code, Some(0));
    assert_eq!(kbheal(&["test", &policies, &tests, "-o", "json"]).json()["passed"], true);
    assert!(kbheal(&["plan", "--policies", &policies, "--from", &snapshot]).stdout.starts_with("Nothing to do"));
    for file in fs::read_dir(repository_file(&policies)).unwrap() {
        assert!(
            repository_text(&kustomization).contains(&format!("- policies/{}\n", file.unwrap().file_name().display()))
        );
    }
}

#[test]
fn the_manual_explains_every_hold() {
    let page = repository_text("docs/safety.md");
    for reason in kbheal_model::hold::Reason::ALL {
        assert!(page.contains(&format!("| `{reason}`")), "docs/safety.md has no row for the hold {reason}");
    }
}
