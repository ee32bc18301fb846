//! kbheal on a bed, installed and used as the manual says.

mod replica;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};

pub use replica::{Replica, ReplicaCommand};
use serde_json::Value;

use crate::{Bed, Kind, Object, Program, eventually, secs, service_account};

/// The chart's ServiceAccount with every right but that to run Jobs, which is granted by namespace.
static CHART_RBAC: LazyLock<String> = LazyLock::new(|| {
    let rights =
        ["rebuild", "newBackup", "trialClusters", "logs", "postProvision", "fence", "nodeFencing", "spareNodes"];
    let rendered = Command::new(Program::Helm.path())
        .args(["template", "kbheal", "--namespace", "kbheal", "--show-only", "templates/rbac.yaml"])
        .args(
            ["team-roles", "on-call-role", "admission", "trial-admission", "placeholders"]
                .map(|name| format!("--show-only=templates/{name}.yaml")),
        )
        .args(rights.map(|right| format!("--set=rights.{right}=true")))
        .arg(repository_file("deploy/helm/kbheal"))
        .output()
        .expect("helm runs");
    assert!(rendered.status.success(), "the chart does not render: {}", String::from_utf8_lossy(&rendered.stderr));
    String::from_utf8_lossy(&rendered.stdout).into()
});

pub struct Kbheal<'a> {
    bed: &'a Bed,
    binary: PathBuf,
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.code, Some(0), "{self:?}");
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

/// A file of the repository.
pub fn repository_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn repository_text(path: &str) -> String {
    fs::read_to_string(repository_file(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The code on a page of the manual, each block with its language.
pub fn fenced_blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect()
}

/// The text of `policies/<name>.yaml`, with each `for` cut to two seconds.
pub fn stock_policy(name: &str) -> String {
    repository_text(&format!("policies/{name}.yaml"))
        .lines()
        .map(|line| if line.starts_with("  for: ") { "  for: 2s" } else { line })
        .flat_map(|line| [line, "\n"])
        .collect()
}

impl<'a> Kbheal<'a> {
    /// With nothing of kbheal's in the cluster.
    pub fn uninstalled(bed: &'a Bed, binary: impl Into<PathBuf>) -> Self {
        Self { bed, binary: binary.into() }
    }

    /// Applies the output of `kbheal crds`, and the chart's RBAC.
    pub async fn install(bed: &'a Bed, binary: impl Into<PathBuf>) -> Self {
        let kbheal = Self::uninstalled(bed, binary);
        bed.apply_yaml(&kbheal.command(&["crds"]).await.stdout).await;
        bed.apply_yaml("{apiVersion: v1, kind: Namespace, metadata: {name: kbheal}}").await;
        bed.apply_yaml(&CHART_RBAC).await;
        let api = bed.api_as(&Self::user());
        for kind in [Kind::Incident, Kind::PostProvisionRun] {
            eventually(&format!("kbheal may list {kind:?}s"), secs(60), async || api.list(kind).await).await;
        }
        kbheal
    }

    /// The ServiceAccount that replicas run as.
    pub fn user() -> String {
        service_account("kbheal", "kbheal")
    }

    pub fn policy_dir(&self) -> PathBuf {
        self.bed.dir().join("policies")
    }

    /// Replaces the policies in one step. Running replicas reload them.
    pub fn set_policies(&self, documents: &[&str]) {
        let draft = self.bed.dir().join("policies.draft");
        fs::create_dir_all(self.policy_dir())
            .and_then(|()| fs::write(&draft, documents.join("\n---\n")))
            .and_then(|()| fs::rename(&draft, self.policy_dir().join("policies.yaml")))
            .expect("the policies are written");
    }

    /// Runs one command to its end, as the administrator unless it has `--kubeconfig`.
    pub async fn command(&self, args: &[&str]) -> Outcome {
        self.bed.daemon(&self.binary).args(args).start().outcome().await
    }

    /// One `kbheal run`, with an audit log of its own.
    pub fn replica(&self, name: &str) -> ReplicaCommand {
        ReplicaCommand::new(self, name)
    }

    /// Starts a single replica with these policies and waits until it is ready.
    pub async fn run(&self, documents: &[&str]) -> Replica {
        self.set_policies(documents);
        self.replica("kbheal").start().await
    }

    /// The OpsRequests that kbheal has created and that still exist.
    pub async fn requests(&self) -> Vec<Value> {
        let mut requests = self.bed.list(Kind::OpsRequest).await;
        requests.retain(|request| request.label("app.kubernetes.io/managed-by") == "kbheal");
        requests
    }

    /// Waits until the incident is held for this reason, and returns the hold's message.
    pub async fn wait_for_hold(&self, incident: &str, reason: &str) -> String {
        let find =
            |incident: &Value| incident.items("/status/holds").iter().find(|hold| hold["reason"] == reason).cloned();
        let held = self
            .bed
            .wait_for(Kind::Incident, incident, &format!("is held by {reason}"), |one| find(one).is_some())
            .await;
        find(&held).unwrap_or_default().text("/message").to_owned()
    }
}
