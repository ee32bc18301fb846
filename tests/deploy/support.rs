//! Running programs and reading what they print.

use std::process::Command;

use kbheal_testbed::*;
use serde_json::Value;

/// Its output, or its complaint.
pub fn attempt(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    match attempt(command) {
        Ok(output) => output,
        Err(complaint) => panic!("{command:?} failed: {complaint}"),
    }
}

/// A client of the bed's API server, which keeps its files in the bed's folder.
pub fn client(bed: &Bed, program: Program) -> Command {
    let mut command = Command::new(program.path());
    command.env("KUBECONFIG", bed.kubeconfig()).env("KUBECACHEDIR", bed.dir().join("kube-cache"));
    command
}

pub fn documents(yaml: &str) -> Vec<Value> {
    let all: Vec<Value> = serde_saphyr::from_str_multiple(yaml).unwrap_or_else(|error| panic!("{error} in {yaml}"));
    all.into_iter().filter(|document| !document.is_null()).collect()
}

#[track_caller]
pub fn the<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found: Vec<_> = objects.iter().filter(|object| object["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "there should be one {kind}");
    found[0]
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.items("").iter().map(|item| item.text(""))
}
