//! Start-up that fails before any cluster is reached.

use std::{fs, net::TcpListener, process::Command};

use kbheal_testbed::Outcome;
use serde_json::json;
use tokio::net::TcpSocket;

use crate::{KBHEAL, support::*};

const TOKEN: &str = "s3cr3t-t0ken";

/// Runs in an empty home, with this text as `./config`.
fn run(config: &str, listen: &str, args: &[&str]) -> Outcome {
    let home = tempfile::tempdir().expect("a folder");
    fs::write(home.path().join("config"), config).expect("the kubeconfig is written");
    fs::write(home.path().join("policies.yaml"), POLICIES).expect("the policies are written");
    let mut command = Command::new(KBHEAL);
    command.env_clear().env("HOME", home.path()).current_dir(home.path());
    command.args(["run", "--policies", "policies.yaml", "--audit-log", "audit.jsonl", "--listen", listen]);
    let outcome = Outcome::from(command.args(args).output().expect("kbheal runs"));
    assert!(!home.path().join("audit.jsonl").exists());
    assert!(!outcome.stderr.contains(TOKEN), "a credential is shown: {outcome:?}");
    outcome
}

fn run_with(config: &str, args: &[&str]) -> Outcome {
    run(config, "127.0.0.1:0", &[&["--kubeconfig", "config"], args].concat())
}

/// A kubeconfig for a port that refuses connections for as long as the socket lives.
fn refusing_server() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().expect("a socket");
    socket.bind(([127, 0, 0, 1], 0).into()).expect("a port");
    let server = format!("https://{}", socket.local_addr().expect("an address"));
    let config = json!({
        "current-context": "here",
        "clusters": [{"name": "here", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "users": [{"name": "me", "user": {"token": TOKEN}}],
        "contexts": [{"name": "here", "context": {"cluster": "here", "user": "me"}}],
    });
    (socket, config.to_string())
}

#[test]
fn a_missing_kubeconfig_is_named() {
    assert_refused(&run("", "127.0.0.1:0", &[]), &["no kubeconfig found", "--kubeconfig"]);
    assert_refused(&run("", "127.0.0.1:0", &["--kubeconfig", "absent"]), &["absent", "No such file", "kubectl"]);
}

#[test]
fn a_broken_kubeconfig_is_named_without_its_credentials() {
    let broken = [
        String::new(),
        format!("users:\n- name: me\n  user: {{token: {TOKEN}\n"),
        format!("users:\n- name: me\n  user: {TOKEN}\n"),
        format!("users:\n- name: me\n  user:\n    {TOKEN}: a\n    {TOKEN}: b\n"),
        format!("{TOKEN}\n"),
    ];
    for config in broken {
        assert_refused(&run_with(&config, &[]), &["kubeconfig config", "kubectl config get-contexts"]);
    }
}

#[test]
fn an_unknown_context_is_named() {
    let (_socket, config) = refusing_server();
    assert_refused(&run_with(&config, &["--context", "elsewhere"]), &["elsewhere", "kubectl config get-contexts"]);
}

#[test]
fn a_server_that_refuses_connections_is_named() {
    let (socket, config) = refusing_server();
    let address = socket.local_addr().unwrap().to_string();
    assert_refused(&run_with(&config, &[]), &[&address, "Connection refused", "Check the kubeconfig"]);
}

#[test]
fn a_listen_address_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert_refused(&run("", &address, &[]), &[&address, "already in use", "--listen"]);
}
