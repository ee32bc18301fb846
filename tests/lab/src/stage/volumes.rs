//! The volumes that no replica has any longer: which rows are on them, and what kbheal says of them.

use anyhow::Result;
use kbheal_testbed::{Kind, Object, eventually, secs};
use serde_json::{Value, json};

use super::{Instance, NAMESPACE, OrFail, PATIENCE, Stage, client::Rows, kbheal, list};
use crate::cluster::{FILES, Machine};
use crate::command::{command, output_of};

const POSTGRESQL_IMAGE: &str = "lab.invalid/apecloud/spilo:lab";

impl Stage {
    /// The primary must lack some acknowledged rows. From now on, the scene demands those of the old volumes alone.
    pub async fn set_aside_what_is_missing_on(&self, primary: &Instance) -> Rows {
        let mut acknowledged = self.writer.pause().await;
        let pod = self.get(Kind::Pod, &primary.name).await;
        let found = self.client.rows(pod.text("/status/podIP")).await.or_fail();
        let missing: Rows = acknowledged.extract_if(.., |row| !found.contains(row)).collect();
        self.say(&format!("{} lacks {} acknowledged rows.", primary.name, missing.len()));
        self.expect(!missing.is_empty(), "the primary has every row, so the scene shows nothing");
        self.aside.borrow_mut().extend(&missing);
        missing
    }

    /// Waits until kbheal says this of the volume in an Event, and expects `kbheal copies` to list it as kept.
    pub async fn expect_told_of(&self, volume: &str, reason: &str) {
        let is_it = |event: &Value| event["reason"] == reason && event.text("/message").contains(volume);
        let is_told = async || list(&self.api, Kind::Event).await.or_fail().iter().any(is_it);
        eventually(&format!("an Event {reason} names {volume}"), secs(120), is_told).await;
        let is_listed = kept_volumes().or_fail().iter().any(|copy| copy["name"] == volume && !is_due(copy));
        self.expect(is_listed, &format!("kbheal copies does not say that {volume} is kept for its rows"));
    }

    /// Outlasts the `keepOldVolume` of `Change::ShortKeep`, and expects the volume to be there still, on `Retain`.
    pub async fn expect_kept(&self, volume: &str) {
        tokio::time::sleep(kbheal::SHORT_KEEP + secs(45)).await;
        let is_kept = is_retained(&self.get(Kind::PersistentVolume, volume).await);
        self.expect(is_kept, &format!("the volume {volume} was released"));
    }

    pub async fn wait_until_released(&self, volume: &str) {
        let is_gone = async || self.get(Kind::PersistentVolume, volume).await.is_null();
        eventually(&format!("the volume {volume} is gone"), PATIENCE, is_gone).await;
    }

    /// Reads the rows that were set aside from the retained volumes themselves, and says how many each has.
    pub(super) async fn count_what_is_aside(&self) -> String {
        let (aside, mut counts) = (self.aside.take(), vec![]);
        let mut lost = aside.clone();
        for volume in self.api.list(Kind::PersistentVolume).await.or_fail() {
            if volume.phase() == "Released" && is_retained(&volume) {
                let found = &read(&volume).or_fail() & &aside;
                counts.push(found.len());
                lost = &lost - &found;
            }
        }
        self.expect(lost.is_empty(), &format!("{} acknowledged rows are on no volume", lost.len()));
        format!("{} more set aside, found on each old volume: {counts:?}", aside.len())
    }

    /// A database that has just been made is not at rest. kbheal keeps a primary's volume if it never saw the successor.
    pub async fn wait_until_successors_are_known(&self, primary: &Instance) {
        let is_unknown = |it: &Value| it["place"] == "Up" && it["leadsSince"].is_null() && it["verdict"] == "Untaken";
        let name = format!("{NAMESPACE}.{}", primary.component());
        let are_known =
            async || !self.get(Kind::CopyAccount, &name).await.items("/status/copies").iter().any(is_unknown);
        eventually("kbheal has taken the proof of each secondary", PATIENCE, are_known).await;
    }

    /// An ordinary loss needs nobody to clean up after it.
    pub(super) async fn expect_old_volumes_are_due(&self) {
        let has_gone_back =
            list(&self.api, Kind::RebuildRecord).await.or_fail().iter().any(|it| it["spec"]["source"] == "PointInTime");
        if has_gone_back || (self.engine().healing.keeps_a_leaders_volume && !self.leaders.borrow().is_empty()) {
            return;
        }
        let copies = kept_volumes().or_fail();
        for incident in list(&self.api, Kind::Incident).await.or_fail().iter().filter(|it| it.phase() == "Healed") {
            for volume in incident.items("/status/keptVolumes").iter().map(|it| it.text("/volume")) {
                let will_go = copies.iter().any(|copy| copy["name"] == volume && is_due(copy));
                self.expect(will_go, &format!("the old volume {volume} is not due for release"));
            }
        }
    }
}

fn kept_volumes() -> Result<Vec<Value>> {
    let listed: Value = serde_json::from_str(&kbheal::command(&format!("copies --namespace {NAMESPACE} -o json"))?)?;
    Ok(listed.items("/copies").iter().filter(|copy| copy["kind"] == "kept").cloned().collect())
}

fn is_due(copy: &Value) -> bool {
    copy.text("/note").contains("It is released at")
}

fn is_retained(volume: &Value) -> bool {
    volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
}

/// A pod reads it from the machine's disk, so the machine may be off.
fn read(volume: &Value) -> Result<Rows> {
    let node = volume.text("/spec/nodeAffinity/required/nodeSelectorTerms/0/matchExpressions/0/values/0");
    let container = json!({"name": "reader", "image": POSTGRESQL_IMAGE,
        "command": ["sh", "-c", std::fs::read_to_string(format!("{FILES}/read-volume.sh"))?],
        "volumeMounts": [{"name": "old", "mountPath": "/volume", "readOnly": true}]});
    let folder = Machine::named(node)?.file(volume.text("/spec/local/path"));
    let pod = json!({"spec": {"nodeName": Machine::SYSTEM[0].name(), "containers": [container],
        "volumes": [{"name": "old", "hostPath": {"path": folder, "type": "Directory"}}]}});
    let kubectl = |args: &str| command(&format!("kubectl --namespace {NAMESPACE} {args}"));
    let name = volume.name();
    output_of(
        kubectl(&format!("run {name} --image={POSTGRESQL_IMAGE} --restart=Never --overrides")).arg(pod.to_string()),
    )?;
    output_of(&mut kubectl(&format!("wait pod/{name} --for=jsonpath={{.status.phase}}=Succeeded --timeout=5m")))?;
    output_of(&mut kubectl(&format!("logs {name}")))?.lines().map(|line| Ok(line.parse()?)).collect()
}
