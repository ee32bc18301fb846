//! What a story may expect of kbheal.

use kbheal_testbed::{Kind, Object, eventually, secs};
use serde_json::Value;

use super::{Instance, NAMESPACE, OrFail, PATIENCE, Stage, attempts_made, kbheal, list};

impl Stage {
    /// Waits for the Incident to end, and expects it to be Healed and Proven after attempts from these sources. The
    /// instance must by then have every row that was acknowledged before this call. Returns the Incident.
    pub async fn expect_healed(&self, instance: &Instance, sources: &[&str]) -> Value {
        let earlier_rows = self.writer.acknowledged().await;
        let has_ended = |incident: &Value| matches!(incident.phase(), "Healed" | "Closed" | "Unverified");
        let incident = self.wait_for_incident(instance, "ends", has_ended).await;
        let name = incident.name();
        assert!(incident.phase() == "Healed", "{name} is {}, not Healed", incident.phase());

        let census = self.count(&earlier_rows).await;
        self.expect(census.has_all(&instance.name), &format!("{name} is Healed before its rows are back: {census}"));
        self.expect(is_proven(&incident), &format!("{name} is not Proven"));
        self.expect_sources(&incident, sources);
        self.tell_timing(&incident).await;

        let incidents = self.incidents_of(instance).await;
        let phases: Vec<_> = incidents.iter().map(Object::phase).collect();
        self.expect(phases.len() == 1, &format!("one fault of {} gave the Incidents {phases:?}", instance.name));
        incident
    }

    /// Expects the Incident to become and to stay Unverified with the hold ProofFailed, and the instance to lack rows.
    pub async fn expect_proof_failed(&self, instance: &Instance, sources: &[&str]) {
        self.stale.replace(Some(instance.name.clone()));
        let has_failed = |incident: &Value| incident.phase() == "Unverified" && is_held_by(incident, "ProofFailed");
        let has_ended = |incident: &Value| has_failed(incident) || incident.phase() == "Healed";
        let name = self.wait_for_incident(instance, "fails its proof", has_ended).await.name().to_owned();
        // Longer than a policy's `for`, its back-off and the time that a pod needs to settle.
        tokio::time::sleep(secs(90)).await;
        let incident = self.get(Kind::Incident, &name).await;
        self.expect(has_failed(&incident), &format!("{name} is {}, not Unverified by ProofFailed", incident.phase()));
        self.expect(!is_proven(&incident), &format!("{name} is Proven"));
        self.expect_sources(&incident, sources);
    }

    /// Waits until kbheal asks, and then runs `kbheal approve`.
    pub async fn approve(&self, instance: &Instance) {
        let asks = |incident: &Value| is_held_by(incident, "AwaitingApproval");
        let incident = self.wait_for_incident(instance, "asks for an approval", asks).await;
        self.expect_sources(&incident, &[]);
        self.command(&format!("approve --namespace {NAMESPACE} {}", incident.name())).await;
    }

    /// Waits until kbheal only observes, and then pushes a commit that lets it act. Returns the commit.
    pub async fn enforce_by_commit(&self, instance: &Instance) -> String {
        let observes =
            |incident: &Value| incident.items("/status/records").iter().any(|it| it["event"] == "WouldRebuild");
        self.expect_sources(&self.wait_for_incident(instance, "is observed", observes).await, &[]);
        let commit = super::git::push("node-gone.yaml", |text| text.replace("Observe", "Enforce")).or_fail();
        self.say(&format!("The commit {commit} is pushed."));
        commit
    }

    pub async fn expect_record_names(&self, incident: &Value, commit: &str) {
        let records = self.api.list(Kind::RebuildRecord).await.or_fail();
        let is_it = |it: &Value| it["spec"]["incident"] == incident.name() && it["spec"]["revision"] == commit;
        self.expect(records.iter().any(is_it), "no record names the commit");
        self.command("audit rebuilds").await;
    }

    /// Runs kbheal, which must succeed, and tells what it has printed.
    pub async fn command(&self, args: &str) {
        self.say(&format!("$ kbheal {args}"));
        let args = args.to_owned();
        let printed =
            tokio::task::spawn_blocking(move || kbheal::command(&args)).await.expect("a command does not panic");
        printed.or_fail().lines().for_each(|line| self.say(line));
    }

    /// It is on another machine, and its old volume is kept.
    pub async fn expect_moved(&self, instance: &Instance) {
        let pod = self.get(Kind::Pod, &instance.name).await;
        self.expect(pod.text("/spec/nodeName") != instance.machine.name(), &format!("{} has not moved", instance.name));
        let incident = self.incidents_of(instance).await.swap_remove(0);
        let old = self.api.get(Kind::PersistentVolume, incident.text("/status/keptVolumes/0/volume")).await.or_fail();
        self.expect(
            old.is_some_and(|old| old["spec"]["persistentVolumeReclaimPolicy"] == "Retain"),
            "the old volume is not kept",
        );
    }

    /// For longer than a probe takes to fail and any policy then waits, nothing is rebuilt and nobody is asked to approve a rebuild. The
    /// `broken` instances must lack rows or not answer by then, or the scene would show nothing.
    pub async fn expect_nothing_is_rebuilt(&self, broken: &[&Instance]) {
        tokio::time::sleep(secs(270)).await;
        let census = self.count(&self.writer.acknowledged().await).await;
        self.say(&census.to_string());
        broken.iter().for_each(|it| self.expect(!census.has_all(&it.name), &format!("{} is not broken", it.name)));
        for incident in list(&self.api, Kind::Incident).await.or_fail() {
            self.expect_sources(&incident, &[]);
            self.expect(!is_held_by(&incident, "AwaitingApproval"), &format!("{} asks for a rebuild", incident.name()));
        }
    }

    /// Expects that the operator ran a proof with this OpsDefinition, and that it succeeded.
    pub fn expect_proof_by(&self, definition: &str) {
        let has_run = self.narrator.has_told(|line| line.ends_with(&format!("({definition}) is Succeed")));
        self.expect(has_run, &format!("no request of {definition} succeeded"));
    }

    fn expect_sources(&self, incident: &Value, expected: &[&str]) {
        let sources: Vec<_> = attempts_made(incident).into_iter().map(source_of).collect();
        self.expect(sources == expected, &format!("{} tried {sources:?}, not {expected:?}", incident.name()));
    }

    async fn incidents_of(&self, instance: &Instance) -> Vec<Value> {
        let incidents = list(&self.api, Kind::Incident).await.or_fail().into_iter();
        incidents.filter(|incident| incident.text("/spec/instance") == instance.name).collect()
    }

    async fn wait_for_incident(&self, instance: &Instance, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        let find = async || self.incidents_of(instance).await.into_iter().find(&test);
        eventually(&format!("the Incident of {} {what}", instance.name), PATIENCE * 2, find).await
    }
}

/// `Replica`, or the name of the backup.
fn source_of(attempt: &Value) -> &str {
    attempt["backup"].as_str().unwrap_or(attempt.text("/source"))
}

fn is_held_by(incident: &Value, reason: &str) -> bool {
    incident.items("/status/holds").iter().any(|hold| hold["reason"] == reason)
}

fn is_proven(incident: &Value) -> bool {
    incident.condition("Proven").is_some_and(|proven| proven["status"] == "True")
}
