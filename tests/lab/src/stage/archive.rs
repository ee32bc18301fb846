//! PostgreSQL's log archive, the recoveries from it, and the tests of its backups.

use std::{fs, path::PathBuf};

use anyhow::{Context, ensure};
use kbheal_testbed::{Kind, Object, eventually, secs};
use serde_json::{Value, json};

use super::{Instance, NAMESPACE, OrFail, PATIENCE, Stage, kbheal, key, list};
use crate::{cluster::volumes::SHARED, command::run};

/// The log comes back when this is dropped.
pub struct HiddenLog(PathBuf);

const HIDING_PLACE: &str = "/mnt/run/hidden-log";

impl Drop for HiddenLog {
    fn drop(&mut self) {
        let _ = fs::copy(HIDING_PLACE, &self.0);
    }
}

impl Stage {
    pub async fn start_archiving(&self) {
        let backup = json!({"enabled": false, "method": "pg-basebackup", "pitrEnabled": true, "continuousMethod": "archive-wal"});
        self.api.patch(Kind::Cluster, &key(self.cluster), json!({"spec": {"backup": backup}})).await.or_fail();
        self.archive_the_log().await;
    }

    async fn archive(&self) -> Value {
        let is_archive = |it: &Value| it.text("/spec/backupMethod") == "archive-wal";
        list(&self.api, Kind::Backup).await.or_fail().into_iter().find(is_archive).unwrap_or_default()
    }

    /// The addon closes a log every ten minutes, and the scenes do not wait for that. The operator knows whole seconds, so
    /// the rows that count as archived are those from two seconds before.
    pub async fn archive_the_log(&self) {
        self.write_more().await;
        let (rows, time) = (self.acknowledged().await, run("date --utc --date=1sec +%FT%TZ").or_fail());
        let reaches = async || {
            tokio::time::sleep(secs(4)).await;
            let primary = self.get(Kind::Pod, &self.primary().await.name).await;
            self.client.query(primary.text("/status/podIP"), "select pg_switch_wal();").await?;
            tokio::time::sleep(secs(10)).await;
            let archive = self.archive().await;
            ensure!(archive.text("/status/timeRange/end") > time.trim(), "its status is {}", archive["status"]);
            Ok(archive)
        };
        let archive = eventually("the archive has the rows", PATIENCE, reaches).await;
        self.say(&format!(
            "The archive reaches to {}, with {} rows.",
            archive.text("/status/timeRange/end"),
            rows.len()
        ));
        self.archived.replace(rows);
        self.write_more().await;
    }

    fn logs_in(archive: &Value) -> Vec<PathBuf> {
        let listed = run(&format!("find {SHARED}/{} -type f -name 0*", archive.text("/status/path"))).or_fail();
        let mut logs = Vec::from_iter(listed.lines().map(PathBuf::from));
        logs.sort();
        logs
    }

    /// One from the middle, after the base.
    pub async fn hide_a_log(&self) -> HiddenLog {
        let log = Self::logs_in(&self.archive().await).pop().expect("the archive has logs");
        self.archive_the_log().await;
        let hidden = Self::logs_in(&self.archive().await)
            .into_iter()
            .find(|later| *later > log)
            .context("no later log")
            .or_fail();
        self.archive_the_log().await;
        fs::copy(&hidden, HIDING_PLACE)
            .and_then(|_| fs::remove_file(&hidden))
            .expect("the lab's folder can be written");
        self.say(&format!("{} is taken out of the archive.", hidden.display()));
        HiddenLog(hidden)
    }

    /// A trial that archived would have added a timeline.
    pub fn expect_one_history_in_the_archive(&self) {
        let strays = run(&format!("find {SHARED} -type f ( -name *.history* -o -path *kbtrial* )")).or_fail();
        self.expect(strays.trim().is_empty(), &format!("the repository has {strays}"));
    }

    pub async fn expect_refused_beyond_the_archive(&self, instance: &Instance) {
        self.wait_until_asked(instance).await;
        let words = format!(
            "rebuild {} --namespace {NAMESPACE} --allow-data-loss --to-time 2999-01-01T00:00:00Z",
            instance.name
        );
        let refusal = kbheal::command(&words).map_or_else(|error| format!("{error:#}"), |_| String::new());
        self.say(&refusal);
        self.expect(refusal.contains("it reaches from"), "a time beyond the archive was not refused with the range");
    }

    /// Every archived row must be back, a full backup must follow, and the Cluster must be as it was. The rows that were
    /// never archived are lost for good, and so are no longer demanded.
    pub async fn expect_recovered(&self, instance: &Instance) {
        let (written, spec) = (self.acknowledged().await, self.get(Kind::Cluster, self.cluster).await["spec"].take());
        let incident = self.wait_until_healed(instance, &["PointInTime"]).await;
        let found = self.client.rows(self.get(Kind::Pod, &instance.name).await.text("/status/podIP")).await.or_fail();
        let (archived, missing) = (self.archived.borrow().len(), self.archived.borrow().difference(&found).count());
        self.say(&format!("Of {} rows, {archived} were archived, and {missing} of those are missing.", written.len()));
        self.expect(missing == 0, "archived rows are missing");
        self.writer.pause().await.retain(|row| found.contains(row) || !written.contains(row));
        self.expect(self.get(Kind::Cluster, self.cluster).await["spec"] == spec, "the Cluster's spec has changed");

        let is_new = |it: &Value| {
            it.name().starts_with("restored-")
                && it.phase() == "Completed"
                && it.text("/metadata/creationTimestamp") > incident.text("/metadata/creationTimestamp")
        };
        eventually("a full backup follows", PATIENCE, async || {
            list(&self.api, Kind::Backup).await.or_fail().iter().any(is_new)
        })
        .await;
        self.expect_no_trial_is_left().await;
        self.archive_the_log().await;
    }

    /// `flags` are for `kbheal test-restore`.
    pub async fn expect_test(&self, flags: &str, outcome: &str, words: &str) {
        let line = format!("test-restore {} --namespace {NAMESPACE} {flags}", self.cluster);
        self.say(&format!("$ kbheal {line}"));
        let has_passed = tokio::task::spawn_blocking(move || kbheal::command(line.trim()).is_ok())
            .await
            .expect("a command does not panic");
        let account =
            self.get(Kind::CopyAccount, &format!("{NAMESPACE}.{}-{}", self.cluster, self.engine().component)).await;
        let result = account.items("/status/tests/results").last().cloned().unwrap_or_default();
        self.say(result.text("/message"));
        let is_right = result["outcome"] == outcome
            && result.text("/message").contains(words)
            && has_passed == (outcome == "Passed");
        self.expect(is_right, &format!("the test should be {outcome}, with {words:?}"));
    }

    /// What production's clients and its owners could notice.
    pub async fn surroundings(&self) -> String {
        let kinds = "clusters,services,backupschedules,backuppolicies,secrets";
        let columns = "custom-columns=NAME:.metadata.name,UID:.metadata.uid,SPEC:.spec,DATA:.data";
        let listed = run(&format!("kubectl get {kinds} --namespace {NAMESPACE} -o {columns}")).or_fail();
        let pods = self
            .pods()
            .await
            .into_iter()
            .map(|pod| format!("{} {}", pod.uid(), pod["status"]["containerStatuses"][0]["restartCount"]));
        listed.split_whitespace().map(str::to_owned).chain(pods).collect::<Vec<_>>().join(" ")
    }

    pub async fn expect_no_trial_is_left(&self) {
        let is_clean = async || {
            let kinds = "clusters,pods,persistentvolumeclaims,restores,services,secrets,backupschedules";
            let listed = run(&format!("kubectl get {kinds} --namespace {NAMESPACE} -o name"))?;
            let left = Vec::from_iter(listed.lines().filter(|name| name.contains("kbtrial-")));
            ensure!(left.is_empty(), "{left:?} are left");
            Ok(())
        };
        eventually("the trial clusters are gone", secs(180), is_clean).await;
    }
}
