//! Running the binary on files that a test writes, and reading what it prints.

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

use kbheal_testbed::{Outcome, repository_file, repository_text};
use serde_json::Value;
use tempfile::TempDir;

/// Runs in the repository's root, with no way to a cluster.
pub fn kbheal_with_input(args: &[&str], input: &[u8]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kbheal"));
    command.args(args).current_dir(repository_file("")).env("KUBECONFIG", "/nonexistent");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("kbheal starts");
    // A command that fails early does not read its input.
    let _ = child.stdin.take().expect("a pipe").write_all(input);
    child.wait_with_output().expect("kbheal ends").into()
}

pub fn kbheal(args: &[&str]) -> Outcome {
    kbheal_with_input(args, b"")
}

pub struct Folder(pub TempDir);

impl Folder {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        for (name, content) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().expect("a parent"))
                .and_then(|()| fs::write(path, content))
                .expect("a file");
        }
        Self(folder)
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().expect("a UTF-8 path")
    }
}

/// A policy whose spec starts on line 6 with these lines.
pub fn policy(name: &str, lines: &str) -> String {
    let head = format!("apiVersion: kbheal.io/v1alpha1\nkind: HealingPolicy\nmetadata: {{name: {name}}}\nspec:\n");
    format!("{head}  rebuild: {{from: [LatestFullBackup]}}\n  {}\n", lines.replace('\n', "\n  "))
}

pub fn example() -> Value {
    serde_saphyr::from_str(&repository_text("examples/node-deleted.yaml")).expect("the example snapshot")
}

pub fn hold_reasons(decision: &Value) -> Vec<&str> {
    decision["holds"].as_array().into_iter().flatten().filter_map(|hold| hold["reason"].as_str()).collect()
}

#[track_caller]
pub fn assert_rejected(content: &[u8], expected: &str) {
    let folder = Folder::with(&[("p.yaml", content)]);
    let outcome = kbheal(&["validate", folder.path()]);
    let message = outcome.stderr.replace(folder.path(), "");
    assert!(message.starts_with(&format!("error: {expected}")), "expected {expected:?}, got {message:?}");
    assert!(message.ends_with("Found 1 error and 0 warnings.\n"), "{message}");
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(1), ""));
}

/// The `problems` or the `warnings` of a file, each as `line:column: message`.
pub fn findings(text: &str, sort: &str) -> Vec<String> {
    let outcome = kbheal(&["validate", Folder::with(&[("p.yaml", text.as_bytes())]).path(), "-o", "json"]);
    let report: Value = serde_json::from_str(&outcome.stdout).expect("a JSON report");
    let describe =
        |one: &Value| format!("{}:{}: {}", one["line"], one["column"], one["message"].as_str().unwrap_or_default());
    report[sort].as_array().expect("a list").iter().map(describe).collect()
}

/// What `plan` says on stderr if it refuses the file, which it loads as `run` does.
pub fn refusal_to_load(text: &str) -> Option<String> {
    let folder = Folder::with(&[("p.yaml", text.as_bytes())]);
    let outcome = kbheal(&["plan", "--policies", folder.path(), "--from", "examples/node-deleted.yaml"]);
    (outcome.code != Some(0)).then_some(outcome.stderr)
}
