//! A running `kbheal run`, and its audit log.

use std::{
    ffi::OsStr,
    fs,
    ops::{Deref, DerefMut},
    path::PathBuf,
};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Kbheal;
use crate::{Daemon, DaemonCommand, Object, Observation, Proxy, Rule, eventually, plain_http, secs};

pub struct ReplicaCommand {
    command: DaemonCommand,
    audit_log: PathBuf,
    policies: PathBuf,
    settle: Option<&'static str>,
}

pub struct Replica {
    daemon: Daemon,
    pub audit_log: PathBuf,
}

impl ReplicaCommand {
    pub(super) fn new(kbheal: &Kbheal, name: &str) -> Self {
        let command = kbheal.bed.daemon(&kbheal.binary).kubeconfig(kbheal.bed.kubeconfig_for(&Kbheal::user())).args([
            "run",
            "--listen",
            "127.0.0.1:0",
            "--lease-namespace",
            "kbheal",
            "--identity",
            name,
        ]);
        let audit_log = kbheal.bed.dir().join(format!("{name}.audit.jsonl"));
        Self { command, audit_log, policies: kbheal.policy_dir(), settle: Some("0s") }
    }

    pub fn through(self, proxy: &Proxy) -> Self {
        Self { command: self.command.kubeconfig(proxy.kubeconfig()), ..self }
    }

    pub fn args(self, args: &[&str]) -> Self {
        Self { command: self.command.args(args), ..self }
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { command: self.command.env(name, value), ..self }
    }

    pub fn audit_log(self, audit_log: PathBuf) -> Self {
        Self { audit_log, ..self }
    }

    pub fn policies(self, policies: PathBuf) -> Self {
        Self { policies, ..self }
    }

    /// Most tests do not wait for a rebuilt pod to settle. `None` leaves it to the daemon.
    pub fn settle(self, settle: Option<&'static str>) -> Self {
        Self { settle, ..self }
    }

    pub fn spawn(self) -> Replica {
        let command = self.command.args(self.settle.map(|time| format!("--settle={time}")));
        let command = command.arg("--policies").arg(self.policies);
        Replica { daemon: command.arg("--audit-log").arg(&self.audit_log).start(), audit_log: self.audit_log }
    }

    pub async fn start(self) -> Replica {
        let replica = self.spawn();
        replica.wait_until_ready().await;
        replica
    }
}

impl Replica {
    /// The status code and body of a path such as `/readyz`, or nothing if the daemon is not listening.
    pub async fn probe(&self, path: &str) -> Option<(u16, String)> {
        self.get_as("localhost", path).await
    }

    /// The same, under another name in the Host header.
    pub async fn get_as(&self, host: &str, path: &str) -> Option<(u16, String)> {
        plain_http::get(&self.address()?, path, host).await
    }

    /// Waits until `/metrics` has each of these lines.
    pub async fn expect_metrics(&self, lines: &[&str]) {
        eventually("the metrics say so", secs(60), async || {
            let (_, text) = self.probe("/metrics").await.unwrap_or_default();
            let not_zero: Vec<_> = text.lines().filter(|line| !line.ends_with(" 0")).collect();
            match lines.iter().find(|wanted| !text.lines().any(|line| line == **wanted)) {
                Some(missing) => Err(format!("no {missing} in {not_zero:?}")),
                None => Ok(()),
            }
        })
        .await;
    }

    pub fn status_page(&self) -> String {
        format!("http://{}/", self.address().expect("kbheal has started"))
    }

    fn address(&self) -> Option<String> {
        Some(self.stderr().rsplit_once("listen=")?.1.split_whitespace().next()?.to_owned())
    }

    pub async fn is_ready(&self) -> bool {
        self.probe("/readyz").await.is_some_and(|(code, _)| code == 200)
    }

    pub async fn wait_until_ready(&self) {
        eventually("kbheal is ready", secs(90), async || self.is_ready().await).await;
    }

    /// Kills and restarts the daemon whenever one of `stalls` has caught a request, and counts that in `kills`, until
    /// the probe, which is given that count, succeeds. Each kill renews the patience, since a busy machine takes long
    /// over many of them.
    pub async fn restart_at_each<O: Observation>(
        &mut self,
        stalls: &[Rule],
        kills: &mut usize,
        what: &str,
        mut probe: impl AsyncFnMut(usize) -> O,
    ) {
        loop {
            let hits = eventually(what, secs(400), async || {
                let seen = probe(*kills).await.verdict();
                let hits = stalls.iter().map(Rule::hits).sum();
                if hits > *kills { Ok(hits) } else { seen.map(|_| hits) }
            })
            .await;
            if hits == *kills {
                return;
            }
            *kills = hits;
            self.restart().await;
        }
    }

    /// The whole lines of the audit log. Panics if their chain is broken.
    pub fn records(&self) -> Vec<Value> {
        let text = fs::read_to_string(&self.audit_log).unwrap_or_default();
        let mut previous = "0".repeat(64);
        let whole_lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        let check = |line: &str| {
            let record: Value =
                serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in audit line {line}"));
            assert_eq!(record["prev"], previous, "the audit chain is broken at {line}");
            previous = hex::encode(Sha256::digest(line));
            record
        };
        whole_lines.map(check).collect()
    }

    /// An instance's events in order, without `Held`: which holds come and go on the way depends on timing.
    pub fn story_of(&self, instance: &str) -> Vec<String> {
        let records =
            self.records().into_iter().filter(|record| record["instance"] == instance && record["event"] != "Held");
        records.map(|record| record.text("/event").to_owned()).collect()
    }

    /// The first such record. For a record about no instance, give an empty name.
    pub async fn wait_for_record(&self, instance: &str, event: &str) -> Value {
        eventually(&format!("the audit log has {event} {instance}"), secs(180), async || {
            self.records().into_iter().find(|record| record.text("/instance") == instance && record["event"] == event)
        })
        .await
    }

    /// Waits for a record of this event that says these words.
    pub async fn wait_for_message(&self, event: &str, words: &str) {
        eventually(&format!("the audit log has {event} with {words:?}"), secs(180), async || {
            self.records().iter().any(|record| record["event"] == event && record.text("/message").contains(words))
        })
        .await;
    }
}

impl Deref for Replica {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.daemon
    }
}

impl DerefMut for Replica {
    fn deref_mut(&mut self) -> &mut Daemon {
        &mut self.daemon
    }
}
