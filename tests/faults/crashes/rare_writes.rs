//! The writes that an ordinary rebuild does not make, all in the life of one incident.

use kbheal_testbed::*;
use serde_json::{Value, json};

use super::saboteur::Saboteur;
use crate::support::*;

const INCIDENT: &str = "shop-db-1.1";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const WRITES: &[&str] = &[
    "stage=BackingUp",
    "POST backups",
    "stage=Recorded",
    "stage=Stopping",
    "PATCH opsrequests",
    "DELETE opsrequests",
    "PATCH opsrequests finalizers",
    "stage=Ended swapped=false",
    "last=VolumeReleased",
    "DELETE incidents",
];

#[tokio::test]
async fn a_new_backup_a_hung_request_and_an_expiry_survive_a_kill_before_and_after_each_write() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    kbheal.set_policies(&[&POLICIES.replace("[LatestFullBackup], keepOldVolume: 1s", "[NewBackup]")]);
    let (mut daemon, proxy) = behind_proxy(&bed, &kbheal, "a").await;
    let mut saboteur = Saboteur::on_both_sides(&proxy, WRITES);
    let incident = async || bed.find(Kind::Incident, INCIDENT).await.unwrap_or_default();
    let own_backups = async || -> Vec<String> {
        let backups = bed.list(Kind::Backup).await.into_iter().filter(|backup| backup.name() != "nightly");
        backups.map(|backup| backup.name().into()).collect()
    };
    let backup_of = |request: &Value| request.text("/spec/rebuildFrom/0/backupName").to_owned();

    bed.set_jobs(JobKind::Restore, JobOutcome::Hold);
    corrupt(&bed, "shop-db-1").await;
    let is_restoring = async || {
        incident().await.text("/status/attempts/0/stage") == "Requested" && !bed.list(Kind::Restore).await.is_empty()
    };
    saboteur.until(&mut daemon, "the new backup is being restored", is_restoring).await;
    let [hung] = &kbheal.requests().await[..] else { panic!("there must be exactly one request") };
    assert_eq!(own_backups().await, [backup_of(hung)]);

    // Without its backup, the operator ignores both the request's timeout and its deletion.
    bed.purge(Kind::Backup, &backup_of(hung)).await;
    let request = async || bed.find(Kind::OpsRequest, hung.name()).await;
    let is_told_to_stop = async || request().await.is_none_or(|it| it["spec"]["timeoutSeconds"] == 1);
    saboteur.until(&mut daemon, "the request is told to stop", is_told_to_stop).await;
    let mut attempts = incident().await["status"]["attempts"].take();
    attempts[0]["since"] = LONG_AGO.into();
    bed.patch_status(Kind::Incident, INCIDENT, json!({"attempts": attempts})).await;
    saboteur.until(&mut daemon, "the hung request is gone", async || request().await.is_none()).await;

    bed.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    let is_healed = |it: Value| it.phase() == "Healed" && it.items("/status/newVolumes").is_empty();
    saboteur.until(&mut daemon, "a second attempt heals", async || is_healed(incident().await)).await;
    assert_audit_is_whole(&bed, &daemon).await;

    // The last record and the expiry fall due together, and the record must reach the file all the same.
    let ageing = json!({"releaseAt": LONG_AGO, "closedAt": LONG_AGO});
    let stored = bed.patch_status(Kind::Incident, INCIDENT, ageing).await.items("/status/records").len();
    saboteur.until(&mut daemon, "the incident expires", async || incident().await.is_null()).await;

    let writes = saboteur.finish();
    for part in WRITES {
        assert!(writes.iter().any(|write| write.contains(part)), "{part} is not among {writes:?}");
    }
    daemon.wait_until_ready().await;
    let attempt = ["BackupRequested", "RebuildRequested"];
    let story = [&["Detected"][..], &attempt, &["RebuildFailed"], &attempt, &["Healed", "VolumeReleased"]].concat();
    assert_eq!(daemon.story_of("shop-db-1"), story);
    assert_eq!(daemon.records().iter().filter(|record| record["incident"] == INCIDENT).count(), stored + 1);
    let [request] = &kbheal.requests().await[..] else { panic!("there must be exactly one request") };
    assert_eq!((request.phase(), own_backups().await), ("Succeed", vec![backup_of(request)]));
    assert!(bed.list(Kind::Incident).await.is_empty());
    let volumes = bed.list(Kind::PersistentVolume).await;
    assert!(volumes.iter().all(|volume| volume["spec"]["persistentVolumeReclaimPolicy"] != "Retain"), "{volumes:?}");
}
