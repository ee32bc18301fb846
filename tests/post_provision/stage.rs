//! What the stories have in common.

use std::{fs, ops::Deref, time::Duration};

use chrono::{DateTime, Utc};
use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::KBHEAL;

pub const MARK: &str = "kubeblocks.io/post-provision-done";
/// Longer than a back-off and than the operator's pause between two calls.
pub const A_WHILE: Duration = secs(6);
const PATIENCE: Duration = secs(240);

pub const HEAL: &str = "
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata: {name: broken}
spec:
  mode: Enforce
  when: pod.crashLooping || node.gone
  for: 1s
  rebuild: {from: [LatestFullBackup], allowDataLoss: true}
";

/// 1.0, unless `KUBEBLOCKS_VERSION` asks for 1.1.
pub fn version_1_x() -> Version {
    if std::env::var("KUBEBLOCKS_VERSION").is_ok_and(|it| it == "1.1") { Version::V1_1 } else { Version::V1_0 }
}

/// Enforces a trigger, with two quick attempts, for the clusters whose names begin with the policy's.
pub fn policy(name: &str, trigger: &str, changes: Value) -> String {
    let mut spec = json!({"mode": "Enforce", "triggers": [trigger], "when": format!("cluster.name.startsWith('{name}')"),
                          "retry": {"maxAttempts": 2, "backoff": "1s"}});
    changes.as_object().into_iter().flatten().for_each(|(field, value)| spec[field] = value.clone());
    json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "PostProvisionPolicy", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

pub fn cluster(name: &str, action: &str, replicas: u32) -> ClusterSpec {
    ClusterSpec::new(name).replicas(replicas).component_patch(json!({"componentDef": ActionSpec::new(action).name()}))
}

/// As [`HEAL`], for clusters that have no backup.
pub fn heal_from_peers() -> String {
    HEAL.replace("[LatestFullBackup]", "[LatestFullBackup, Replica]")
}

pub fn outcomes(run: &Value) -> Vec<&str> {
    run.items("/status/attempts").iter().map(|attempt| attempt.text("/outcome")).collect()
}

pub fn verdict(run: &Value) -> (&str, &str) {
    (run.phase(), run.text("/status/reason"))
}

pub fn stage_of(run: &Value) -> &str {
    run.text("/status/stage")
}

/// A bed with kbheal installed, and the action `plain`.
pub struct Stage(Bed);

impl Deref for Stage {
    type Target = Bed;

    fn deref(&self) -> &Bed {
        &self.0
    }
}

impl Stage {
    pub async fn new(version: Version) -> Self {
        let stage = Self::without_job_rights(version).await;
        if stage.has_jobs() {
            stage.grant_job_rights().await;
        }
        stage
    }

    pub async fn without_job_rights(version: Version) -> Self {
        let bed = Bed::builder().version(version).start().await;
        Kbheal::install(&bed, KBHEAL).await;
        let stage = Self(bed);
        stage.define_action(stage.action("plain")).await;
        stage
    }

    pub async fn grant_job_rights(&self) {
        self.apply_yaml(&fs::read_to_string(repository_file("deploy/rbac-jobs.yaml")).expect("the role")).await;
        self.apply_yaml(
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: kbheal-jobs},
              roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kbheal-jobs},
              subjects: [{kind: ServiceAccount, name: kbheal, namespace: kbheal}]}",
        )
        .await;
    }

    pub fn has_jobs(&self) -> bool {
        self.version() == Version::V0_9
    }

    /// One whose failure is soon final. A Job's timeout includes the wait for its pod, so it gets none.
    pub fn action(&self, name: &str) -> ActionSpec {
        if self.has_jobs() { ActionSpec::new(name).retries(1) } else { ActionSpec::new(name).timeout(8) }
    }

    pub fn kbheal(&self) -> Kbheal<'_> {
        Kbheal::uninstalled(self, KBHEAL)
    }

    pub async fn command(&self, args: &[&str]) -> Value {
        self.kbheal().command(&[args, &["-o", "json"]].concat()).await.json()
    }

    pub async fn ask(&self, wish: &str, cluster: &str) {
        self.command(&["post-provision", wish, &format!("{cluster}-db")]).await;
    }

    /// Its pods find no node until [`Self::open_gate`].
    pub async fn submit_gated(&self, name: &str, action: &str, replicas: u32) {
        self.submit_cluster(cluster(name, action, replicas).node_selector(name, "open")).await;
    }

    pub async fn open_gate(&self, name: &str) {
        for node in self.list(Kind::Node).await {
            self.patch(Kind::Node, node.name(), json!({"metadata": {"labels": {name: "open"}}})).await;
        }
    }

    /// Makes sure that kbheal's fence is there before the operator could run the action.
    pub async fn provision(&self, name: &str, action: &str, replicas: u32) {
        self.submit_gated(name, action, replicas).await;
        self.wait_for_run(name, "is fenced", |run| matches!(stage_of(run), "Draining" | "Attempting")).await;
        self.open_gate(name).await;
    }

    pub async fn runs_of(&self, cluster: &str) -> Vec<Value> {
        let path = format!("/apis/kbheal.io/v1alpha1/postprovisionruns?labelSelector=kbheal.io/cluster={cluster}");
        let list: Value = serde_json::from_str(&self.api().text(&path).await.expect("a list")).expect("JSON");
        list.items("/items").to_vec()
    }

    pub async fn wait_for_run(&self, cluster: &str, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("a run of {cluster} {what}"), PATIENCE, async || {
            let runs = self.runs_of(cluster).await;
            let seen = || runs.iter().map(|run| run["status"].to_string().replace('"', "")).collect::<Vec<_>>();
            runs.iter().find(|run| test(run)).cloned().ok_or_else(seen)
        })
        .await
    }

    pub async fn wait_for_start(&self, cluster: &str) -> ActionRun {
        eventually(&format!("the action of {cluster} starts"), PATIENCE, async || self.action_runs(cluster).pop()).await
    }

    /// Waits until the run is over after this many attempts, and fails at once if it ends otherwise.
    pub async fn expect_end(&self, cluster: &str, expected: (&str, &str), attempts: &[&str]) -> Value {
        let is_over =
            |run: &Value| stage_of(run) == "Finished" && run["spec"]["retry"]["at"] == run["status"]["retrySeen"];
        let run = self.wait_for_run(cluster, "is over", is_over).await;
        assert_eq!((verdict(&run), &outcomes(&run)[..]), (expected, attempts), "{cluster}: {}", run["status"]);
        run
    }

    pub async fn mark(&self, cluster: &str) -> String {
        self.get(Kind::Component, &format!("{cluster}-db")).await.annotation(MARK).into()
    }

    /// The real runs since kbheal's first attempt, whoever started them.
    pub fn runs_since_takeover(&self, run: &Value) -> Vec<ActionRun> {
        let first: DateTime<Utc> = run.text("/status/attempts/0/startedAt").parse().expect("an attempt");
        self.action_runs(run.text("/spec/cluster")).into_iter().filter(|one| one.at >= first).collect()
    }

    pub async fn expect_runs(&self, cluster: &str, count: usize) -> Vec<ActionRun> {
        stays(&format!("the action of {cluster} has run {count} times"), A_WHILE, async || {
            let runs = self.action_runs(cluster);
            if runs.len() == count { Ok(()) } else { Err(runs) }
        })
        .await;
        self.action_runs(cluster)
    }

    /// Every record of every run is in the audit log once and in an Event, and the password is nowhere.
    pub async fn expect_clean_records(&self, daemon: &Replica) {
        let runs = self.list(Kind::PostProvisionRun).await;
        let mut notes = runs.iter().flat_map(|run| self.action_runs(run.text("/spec/cluster")));
        assert!(notes.any(|note| note.password == PASSWORD), "no action has had the password to print");
        eventually("the audit log and the Events have every record", secs(60), async || {
            let (filed, events) = (daemon.records(), self.list(Kind::Event).await);
            for run in &runs {
                for record in run.items("/status/records") {
                    let is_it = |line: &&Value| line["run"] == run.name() && line["seq"] == record["seq"];
                    let text = format!("PostProvisionRun {}: {}", run.name(), record.text("/message"));
                    let has_event = events.iter().any(|it| it["reason"] == record["event"] && it["message"] == text);
                    if filed.iter().filter(is_it).count() != 1 || !has_event {
                        return Err(format!("{} {record}; has an Event: {has_event}", run.name()));
                    }
                }
            }
            Ok(())
        })
        .await;

        let mut written = vec![daemon.stdout(), daemon.stderr(), fs::read_to_string(&daemon.audit_log).expect("a log")];
        for kind in [Kind::PostProvisionRun, Kind::Incident, Kind::Job] {
            written.extend(self.list(kind).await.iter().map(Value::to_string));
        }
        let events = self.list(Kind::Event).await;
        written.extend(events.iter().filter(|it| it["source"]["component"] == "kbheal").map(Value::to_string));
        for text in written {
            // The output as it is and as kb-agent encodes it, and the parameters outside the Job that carries them.
            for secret in [PASSWORD, "logging in with", "bG9nZ2luZyBpbiB3aXRo"] {
                assert!(!text.contains(secret), "{secret} is in {text}");
            }
            assert!(!text.contains("KB_CLUSTER_") || text.contains("backoffLimit"), "parameters are in {text}");
        }
    }
}
