//! Running programs and reading what they print.

use std::{fs, process::Command};

use kbheal_testbed::*;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

pub fn read(path: &str) -> String {
    fs::read_to_string(repository_file(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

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

/// The status code and the body, or nothing if nobody listens.
pub async fn http_get(port: u16, path: &str) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n").as_bytes()).await.ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.ok()?;
    Some((answer.split_whitespace().nth(1)?.parse().ok()?, answer.split_once("\r\n\r\n")?.1.to_owned()))
}
