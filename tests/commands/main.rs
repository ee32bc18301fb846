//! The commands that need no cluster, through the real binary.

mod audit;
mod conversion;
mod drill;
mod editors;
mod explain;
mod expressions;
mod healthy;
mod manual;
mod plan;
mod policy_files;
mod policy_tests;
mod post_provision;
mod real_snapshots;
mod released;
mod snapshot;
mod validate;
mod warnings;

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

use kbheal_testbed::{Outcome, repository_file};
use serde_json::Value;
use tempfile::TempDir;

/// Runs in the repository's root, with no way to a cluster.
fn kbheal_with_input(args: &[&str], input: &[u8]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kbheal"));
    command.args(args).current_dir(repository_file("")).env("KUBECONFIG", "/nonexistent");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("kbheal starts");
    // A command that fails early does not read its input.
    let _ = child.stdin.take().expect("a pipe").write_all(input);
    let output = child.wait_with_output().expect("kbheal ends");
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn kbheal(args: &[&str]) -> Outcome {
    kbheal_with_input(args, b"")
}

fn read(path: &str) -> String {
    fs::read_to_string(repository_file(path)).expect("a file of the repository")
}

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        for (name, content) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().expect("a parent"))
                .and_then(|()| fs::write(path, content))
                .expect("a file");
        }
        Self(folder)
    }

    fn path(&self) -> &str {
        self.0.path().to_str().expect("a UTF-8 path")
    }
}

/// A policy whose spec starts on line 6 with these lines.
fn policy(name: &str, lines: &str) -> String {
    let head = format!("apiVersion: kbheal.io/v1alpha1\nkind: HealingPolicy\nmetadata: {{name: {name}}}\nspec:\n");
    format!("{head}  rebuild: {{from: [LatestFullBackup]}}\n  {}\n", lines.replace('\n', "\n  "))
}

fn example() -> Value {
    serde_saphyr::from_str(&read("examples/node-deleted.yaml")).expect("the example snapshot")
}

fn hold_reasons(decision: &Value) -> Vec<&str> {
    decision["holds"].as_array().into_iter().flatten().filter_map(|hold| hold["reason"].as_str()).collect()
}

#[test]
fn the_crd_in_deploy_is_the_one_that_the_binary_prints() {
    assert_eq!(
        kbheal(&["crds"]).stdout,
        read("deploy/crds.yaml"),
        "run: cargo run --bin kbheal -- crds > deploy/crds.yaml"
    );
    assert_eq!(kbheal(&["crds", "-o", "json"]).json()["items"][0]["metadata"]["name"], "incidents.kbheal.io");
    // A doc comment on an enum's variant makes one, and the API server refuses it.
    assert!(!read("deploy/crds.yaml").contains("oneOf"));
}

#[test]
fn usage_errors_exit_with_2() {
    for args in [
        &["plan"][..],
        &["heal"],
        &["plan", "--policies", "policies", "--now", "noon"],
        &["plan", "--policies", "policies", "-o", "csv"],
        &["run", "--policies", "policies", "-n", ""],
        &["run", "--policies", "policies", "--audit-log-max-size", "100"],
        &["rebuild", "db-1", "-n", "a", "-n", "b"],
        &["approve"],
        &["approve", "db-1.1", "--override", "InstanceHealthy"],
        &["approve", "db-1.1", "--override", "Everything"],
        &["rebuild", "db-1", "--from", "Thin air"],
        &["run", "--policies", "policies", "--incident-retention", "1h"],
    ] {
        assert_eq!(kbheal(args).code, Some(2), "{args:?}");
    }
}
