//! Runs the manual's examples and the example repository, and follows the manual's links.
//!
//! `daemon/cli/src/reference.rs` checks the generated pages.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kbheal_testbed::{fenced_blocks, repository_file, repository_text};
use walkdir::WalkDir;

use crate::support::*;

/// A `yaml` block is the file that its first line names, and a `console` block shows a command on such files.
fn run_examples(path: &str) {
    let page = repository_text(path);
    let blocks = fenced_blocks(&page);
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
    assert!(!blocks.is_empty() && unused.is_empty(), "no command uses {unused:?}");
}

#[test]
fn the_examples_of_the_manual_run() {
    for page in ["docs/reference/policies.md", "docs/tasks/write-a-policy.md", "docs/tasks/add-an-engine.md"] {
        run_examples(page);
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

fn pages() -> Vec<PathBuf> {
    let in_docs = WalkDir::new(repository_file("docs")).into_iter().map(|entry| entry.expect("a file").into_path());
    let pages = in_docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.chain(["README.md", "CHANGELOG.md"].map(repository_file)).collect()
}

/// The page without its fenced blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).expect("a page").split("```").step_by(2).collect()
}

/// The target of each link into the repository, with its anchor.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let text = prose(page);
    let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    let resolve = |target: &str| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        (if file.is_empty() { page.to_owned() } else { page.with_file_name(file) }, anchor.to_owned())
    };
    targets.filter(|target| !target.contains("://")).map(resolve).collect()
}

fn has_anchor(page: &Path, anchor: &str) -> bool {
    let text = prose(page);
    let mut headings =
        text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let is_dropped = |letter: char| !letter.is_alphanumeric() && letter != '-';
    headings.any(|heading| heading.to_lowercase().replace(' ', "-").replace(is_dropped, "") == anchor)
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for (file, anchor) in links(&page) {
            if !file.exists() || !(anchor.is_empty() || has_anchor(&file, &anchor)) {
                broken.push(format!("{} links to {}#{anchor}", page.display(), file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_front_door_leads_to_every_page() {
    let door = repository_file("docs/README.md");
    let linked: Vec<PathBuf> = links(&door).into_iter().map(|(file, _)| file).collect();
    let mut missing = pages();
    missing.retain(|page| page.starts_with(repository_file("docs")) && *page != door && !linked.contains(page));
    assert!(missing.is_empty(), "docs/README.md does not link to {missing:?}");
}

/// Earlier releases refuse that action, and say so only in their log.
#[test]
fn the_manual_and_the_example_name_the_oldest_remediator_that_switches_a_machine_off() {
    for file in ["docs/tasks/lose-a-node.md", "examples/node-fencing.yaml"] {
        assert!(std::fs::read_to_string(repository_file(file)).unwrap().contains("v0.6.0"), "{file}");
    }
}
