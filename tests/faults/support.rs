//! What the stories have in common: a cluster, a quick loss, and what must hold at the end.

use kbheal_testbed::*;
use serde_json::Value;

use crate::KBHEAL;

pub const LEASE: &str = "kbheal/kbheal";

/// Heals a corrupt instance or a lost node at once, and as often as a story needs.
pub const POLICIES: &str = "
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata: {name: broken}
spec:
  mode: Enforce
  when: pod.crashLooping || node.gone
  for: 1s
  rebuild: {from: [LatestFullBackup], keepOldVolume: 1s}
  retry: {maxAttempts: 20, backoff: 1s}
---
apiVersion: kbheal.io/v1alpha1
kind: HealingLimits
metadata: {name: fleet}
spec: {maxPerHour: 100}
";

/// Installs kbheal with [`POLICIES`], next to cluster `shop` and a backup of it.
pub async fn shop(bed: &Bed) -> Kbheal<'_> {
    let kbheal = Kbheal::install(bed, KBHEAL).await;
    kbheal.set_policies(&[POLICIES]);
    bed.create_cluster(ClusterSpec::new("shop")).await;
    bed.backup("shop", "nightly", PHYSICAL).await;
    kbheal
}

pub async fn behind_proxy(bed: &Bed, kbheal: &Kbheal<'_>, name: &str) -> (Replica, Proxy) {
    let proxy = bed.proxy(&Kbheal::user());
    (kbheal.replica(name).through(&proxy).start().await, proxy)
}

pub async fn corrupt(bed: &Bed, instance: &str) {
    bed.corrupt(instance, "fatal: page corruption\n").await;
}

pub async fn wait_for_log(daemon: &Daemon, text: &str) {
    eventually(&format!("the log says {text:?}"), secs(90), async || daemon.stderr().contains(text)).await;
}

pub async fn lease_holder(bed: &Bed) -> String {
    bed.find(Kind::Lease, LEASE).await.unwrap_or_default().text("/spec/holderIdentity").to_owned()
}

pub async fn wait_for_leader(bed: &Bed, name: &str) {
    eventually(&format!("{name} holds the Lease"), secs(90), async || lease_holder(bed).await == name).await;
}

pub async fn wait_for_stage(bed: &Bed, incident: &str, stage: &str) -> Value {
    bed.wait_for(Kind::Incident, incident, stage, |it| it.text("/status/attempts/0/stage") == stage).await
}

/// An incident's events without `Held`, which depends on timing.
pub fn story(incident: &Value) -> Vec<&str> {
    let events = incident.items("/status/records").iter().map(|record| record.text("/event"));
    events.filter(|event| *event != "Held").collect()
}

/// Whether the incident is over, and every volume has its own reclaim policy back.
pub async fn is_settled(bed: &Bed, incident: &str) -> bool {
    let Some(incident) = bed.find(Kind::Incident, incident).await else { return false };
    let is_retained = |volume: &Value| volume.text("/spec/persistentVolumeReclaimPolicy") == "Retain";
    !incident.text("/status/closedAt").is_empty()
        && incident.items("/status/newVolumes").is_empty()
        && !bed.list(Kind::PersistentVolume).await.iter().any(is_retained)
}

/// The incident ends Healed by its only OpsRequest, and no request exists that an incident does not account for.
pub async fn assert_healed_once(bed: &Bed, name: &str) -> Value {
    bed.wait_for_phase(Kind::Incident, name, "Healed").await;
    eventually(&format!("{name} is cleaned up"), secs(120), async || is_settled(bed, name).await).await;
    let incident = bed.get(Kind::Incident, name).await;
    assert!(bed.get(Kind::Pod, incident.text("/spec/instance")).await.is_ready());

    let is_of = |incident: &Value, request: &Value| {
        incident.items("/status/attempts").iter().any(|attempt| attempt["opsRequest"] == request.name())
    };
    let (incidents, requests) = (bed.list(Kind::Incident).await, bed.list(Kind::OpsRequest).await);
    let own: Vec<&str> = requests.iter().filter(|request| is_of(&incident, request)).map(Object::phase).collect();
    assert_eq!(own, ["Succeed"], "the requests of {name}");
    for request in &requests {
        assert!(incidents.iter().any(|incident| is_of(incident, request)), "{} is a stray", request.name());
    }
    assert!(!incidents.iter().any(|other| other["spec"] == incident["spec"] && other["status"]["closedAt"].is_null()));
    incident
}

/// As [`assert_healed_once`], and the fault has left no trace in the story or the audit file.
pub async fn assert_healed_cleanly(bed: &Bed, daemon: &Replica, name: &str) {
    let incident = assert_healed_once(bed, name).await;
    assert_eq!(story(&incident), ["Detected", "RebuildRequested", "Healed", "VolumeReleased"]);
    assert_audit_is_whole(bed, daemon).await;
}

/// The file has each record of each Incident once, in order, on an unbroken chain, and no others.
pub async fn assert_audit_is_whole(bed: &Bed, daemon: &Replica) {
    let gist = |incident: &str, record: &Value| {
        (incident.to_owned(), record.number("/seq"), format!("{} {}", record["event"], record["message"]))
    };
    eventually("the audit file mirrors the Incidents", secs(30), async || {
        let mut stored = Vec::new();
        for incident in bed.list(Kind::Incident).await {
            stored.extend(incident.items("/status/records").iter().map(|record| gist(incident.name(), record)));
        }
        let mut filed: Vec<_> = daemon.records().iter().map(|record| gist(record.text("/incident"), record)).collect();
        filed.retain(|(incident, ..)| !incident.is_empty());
        filed.sort_by_key(|(incident, ..)| incident.clone());
        stored.sort();
        if filed == stored { Ok(()) } else { Err(format!("the file has {filed:?}, the Incidents {stored:?}")) }
    })
    .await;
}

/// Exit code 1, and one line that has all of `parts`.
#[track_caller]
pub fn assert_refused(outcome: &Outcome, parts: &[&str]) {
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(1), ""), "{outcome:?}");
    assert!(outcome.stderr.starts_with("error: ") && outcome.stderr.lines().count() == 1, "{outcome:?}");
    for part in parts {
        assert!(outcome.stderr.contains(part), "{part:?} is not in {outcome:?}");
    }
}
