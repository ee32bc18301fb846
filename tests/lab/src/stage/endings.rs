//! What a story may expect of kbheal.

use std::collections::BTreeSet;

use kbheal_testbed::{Kind, Object, eventually, secs};
use serde_json::Value;

use super::{Instance, NAMESPACE, OrFail, PATIENCE, Stage, attempts_made, kbheal, list};

impl Stage {
    /// Waits for the Incident to end, and expects it to be Healed and Proven after attempts from these sources. The
    /// instance must by then have every row that was acknowledged before this call. Returns the Incident.
    pub async fn expect_healed(&self, instance: &Instance, sources: &[&str]) -> Value {
        self.expect_healed_once(has_ended, instance, sources).await
    }

    /// The same for an Incident that has been Unverified.
    pub async fn expect_healed_after_all(&self, instance: &Instance, sources: &[&str]) -> Value {
        self.stale.take();
        self.expect_healed_once(|it| it.phase() == "Healed", instance, sources).await
    }

    async fn expect_healed_once(&self, is_over: fn(&Value) -> bool, instance: &Instance, sources: &[&str]) -> Value {
        let earlier_rows = self.acknowledged().await;
        let incident = self.wait_for_incident(instance, "ends", is_over).await;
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
        self.past.borrow_mut().push(incident.uid().into());
        incident
    }

    /// For an instance that has no rows. Expects it to be Healed and Proven at the first attempt, from an empty volume.
    pub async fn expect_joined(&self, instance: &Instance) -> Value {
        let incident = self.wait_for_incident(instance, "ends", has_ended).await;
        self.expect(is_proven(&incident), &format!("{} is {}, and not Proven", incident.name(), incident.phase()));
        self.expect_sources(&incident, &["Replica"]);
        incident
    }

    /// Expects a last copy to be Healed from this backup, but not Proven, and to lack the rows written since.
    pub async fn expect_restored(&self, instance: &Instance, backup: &str) {
        let earlier_rows = self.acknowledged().await;
        let incident = self.wait_for_incident(instance, "ends", has_ended).await;
        assert!(incident.phase() == "Healed", "{} is {}, not Healed", incident.name(), incident.phase());
        self.expect(!is_proven(&incident), &format!("{} is Proven", incident.name()));
        self.expect_sources(&incident, &[backup]);
        let census = self.count(&earlier_rows).await;
        self.say(&format!("After the restore: {census}."));
        self.expect(!census.has_all(&instance.name), "the backup had every row");
    }

    /// Waits until the policy would rebuild the instance, and expects this hold to keep it from that.
    pub async fn expect_held(&self, instance: &Instance, policy: &str, reason: &str) {
        let is_decided = |it: &Value| {
            it["status"]["policy"] == policy && (has_recorded_hold(it, reason) || !attempts_made(it).is_empty())
        };
        let incident = self.wait_for_incident(instance, "is held or acted on", is_decided).await;
        self.expect(has_recorded_hold(&incident, reason), &format!("{reason} does not hold {}", incident.name()));
    }

    /// Expects that the recipe's check says no, and that kbheal then asks a person.
    pub async fn expect_asked_after_a_no(&self, instance: &Instance) {
        let is_decided = |it: &Value| is_held_by(it, "AwaitingApproval") || !attempts_made(it).is_empty();
        let incident = self.wait_for_incident(instance, "asks or is acted on", is_decided).await;
        self.expect_sources(&incident, &[]);
        let check = &incident["status"]["check"];
        self.expect(check.text("/message").contains("says no"), &format!("the check has not said no: {check}"));
        self.command("status").await;
    }

    /// Switches its machine on again, and expects it to recover with no attempt.
    pub async fn expect_back_on_its_disk(&self, instance: &Instance) {
        self.power_on(instance.machine).await;
        let incident = self.wait_for_incident(instance, "ends", has_ended).await;
        self.expect(incident.phase() == "Recovered", &format!("{} is {}", incident.name(), incident.phase()));
        self.expect_sources(&incident, &[]);
        self.past.borrow_mut().push(incident.uid().into());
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
        let was_vouched_for = self.history(Kind::Incident).await.iter().any(is_vouched_for);
        self.expect(!was_vouched_for, &format!("{name} was Healed or Proven"));
        self.expect_sources(&incident, sources);
    }

    pub(super) async fn wait_until_healed(&self, instance: &Instance, sources: &[&str]) -> Value {
        let incident = self.wait_for_incident(instance, "ends", has_ended).await;
        assert!(incident.phase() == "Healed", "{} is {}, not Healed", incident.name(), incident.phase());
        self.expect_sources(&incident, sources);
        self.past.borrow_mut().push(incident.uid().into());
        incident
    }

    pub(super) async fn wait_until_asked(&self, instance: &Instance) -> Value {
        let asks = |incident: &Value| is_held_by(incident, "AwaitingApproval");
        let incident = self.wait_for_incident(instance, "asks for an approval", asks).await;
        self.expect_sources(&incident, &[]);
        incident
    }

    /// Waits until the outage holds each, and then runs `kbheal write-off`.
    pub async fn write_off(&self, instances: &[&Instance]) {
        for instance in instances {
            self.wait_for_incident(instance, "is held by the outage", |it| is_held_by(it, "MassOutage")).await;
        }
        let nodes = Vec::from_iter(instances.iter().map(|it| format!("--node {}", it.machine.name()))).join(" ");
        self.command(&format!("write-off {nodes}")).await;
    }

    pub async fn expect_one_approval(&self) {
        let incidents = self.history(Kind::Incident).await;
        let asked =
            BTreeSet::from_iter(incidents.iter().filter(|it| is_held_by(it, "AwaitingApproval")).map(Object::name));
        self.expect(asked.len() == 1, &format!("approvals were asked for {asked:?}"));
    }

    /// Waits until kbheal asks, and then runs `kbheal approve`.
    pub async fn approve(&self, instance: &Instance) {
        let incident = self.wait_until_asked(instance).await;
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
        let incidents = list(&self.api, Kind::Incident).await.or_fail();
        let incident = incidents.iter().find(|it| it.text("/spec/instance") == instance.name).expect("an Incident");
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
        let census = self.count(&self.acknowledged().await).await;
        self.say(&census.to_string());
        broken.iter().for_each(|it| self.expect(!census.has_all(&it.name), &format!("{} is not broken", it.name)));
        self.expect_nothing_was_rebuilt().await;
    }

    /// At no moment of the story so far was a rebuild begun, asked for or called a success.
    pub async fn expect_nothing_was_rebuilt(&self) {
        let (incidents, requests) = (self.history(Kind::Incident).await, self.history(Kind::OpsRequest).await);
        self.expect(incidents.iter().all(|it| attempts_made(it).is_empty()), "an attempt was made");
        self.expect(requests.iter().all(|it| it["spec"]["type"] != "RebuildInstance"), "a rebuild was requested");
        self.expect(!incidents.iter().any(|it| is_held_by(it, "AwaitingApproval")), "an approval was asked for");
        self.expect(!incidents.iter().any(is_vouched_for), "an Incident was Healed or Proven");
    }

    pub async fn expect_nobody_is_needed(&self) {
        for incident in list(&self.api, Kind::Incident).await.or_fail() {
            let is_over = matches!(incident.phase(), "Healed" | "Closed");
            self.expect(is_over, &format!("{} is {}", incident.name(), incident.phase()));
        }
    }

    /// Expects that the operator ran this OpsDefinition for the Incident, and that it succeeded. Proofs at rest do not count.
    pub async fn expect_proof_by(&self, definition: &str, incident: &Value) {
        let is_it = |request: &Value| {
            request.text("/spec/custom/opsDefinitionName") == definition
                && request.annotation("kbheal.io/incident") == incident.name()
                && request.phase() == "Succeed"
        };
        let has_run = async || self.history(Kind::OpsRequest).await.iter().any(is_it);
        eventually(&format!("a request of {definition} has succeeded"), secs(60), has_run).await;
    }

    fn expect_sources(&self, incident: &Value, expected: &[&str]) {
        let sources: Vec<_> = attempts_made(incident).into_iter().map(source_of).collect();
        self.expect(sources == expected, &format!("{} tried {sources:?}, not {expected:?}", incident.name()));
    }

    async fn incidents_of(&self, instance: &Instance) -> Vec<Value> {
        let incidents = list(&self.api, Kind::Incident).await.or_fail().into_iter();
        incidents.filter(|incident| self.is_about(instance, incident)).collect()
    }

    fn is_about(&self, instance: &Instance, incident: &Value) -> bool {
        incident.text("/spec/instance") == instance.name && !self.past.borrow().iter().any(|uid| uid == incident.uid())
    }

    /// The first version that passes the test, even if it did not last.
    async fn wait_for_incident(&self, instance: &Instance, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        let is_it = |incident: &Value| self.is_about(instance, incident) && test(incident);
        let find = async || self.narrator.seen(Kind::Incident).into_iter().find(is_it);
        eventually(&format!("the Incident of {} {what}", instance.name), PATIENCE * 2, find).await
    }
}

/// `Replica`, `NewBackup`, `PointInTime`, or the name of an older backup.
fn source_of(attempt: &Value) -> &str {
    attempt["backup"].as_str().filter(|_| attempt["source"] == "LatestFullBackup").unwrap_or(attempt.text("/source"))
}

fn is_held_by(incident: &Value, reason: &str) -> bool {
    incident.items("/status/holds").iter().any(|hold| hold["reason"] == reason)
}

fn has_recorded_hold(incident: &Value, reason: &str) -> bool {
    incident.items("/status/records").iter().flat_map(|it| it.items("/holds")).any(|hold| hold["reason"] == reason)
}

fn has_ended(incident: &Value) -> bool {
    matches!(incident.phase(), "Healed" | "Recovered" | "Closed" | "Unverified")
}

fn is_vouched_for(incident: &Value) -> bool {
    incident.phase() == "Healed" || is_proven(incident)
}

fn is_proven(incident: &Value) -> bool {
    incident.condition("Proven").is_some_and(|proven| proven["status"] == "True")
}
