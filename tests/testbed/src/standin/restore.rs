//! Restores. One goes on even after the request that made it was aborted.

use anyhow::Result;
use serde_json::{Value, json};

use super::{cut, job};
use crate::api::cache::Shared;
use crate::api::object::{now, with_conditions};
use crate::simulation::Simulation;
use crate::{Kind, Object};

pub async fn reconcile(sim: &Simulation, restore: &Shared) -> Result<()> {
    match restore.phase() {
        "Completed" => return job::remove_all(sim, Kind::Job, restore).await,
        "Failed" => return Ok(()),
        _ => {}
    }
    let Some(backup) = sim.cache.get(Kind::Backup, &restore.sibling(restore.text("/spec/backup/name"))) else {
        return refuse(sim, restore, "the backup was not found").await;
    };
    let shard = restore.text("/spec/backup/sourceTargetName");
    if !shard.is_empty() && !backup.items("/status/targets").iter().any(|target| target["name"] == shard) {
        return refuse(sim, restore, "the backup has no such target").await;
    }
    match sim.cache.get(Kind::BackupRepo, backup.text("/status/backupRepoName")) {
        None => refuse(sim, restore, "the backup repo was not found").await,
        Some(repo) if repo.phase() != "Ready" => Ok(()),
        Some(_) => run(sim, restore, &backup).await,
    }
}

async fn run(sim: &Simulation, restore: &Shared, backup: &Value) -> Result<()> {
    let config = &restore["spec"]["prepareDataConfig"];
    let (stage, prefix) = if config.is_null() { ("postReady", "post-ready") } else { ("prepareData", "preparedata") };
    let claims = config.items("/volumeClaims");
    // Only at the start: a client that aborts removes them, and they must stay away.
    for claim in claims.iter().filter(|_| restore.phase().is_empty()) {
        let claim = json!({"metadata": claim["metadata"], "spec": claim["volumeClaimSpec"]});
        sim.cache.ensure(Kind::PersistentVolumeClaim, claim).await?;
    }
    let name = format!("restore-{prefix}-{}-{}-0", cut(restore.uid(), 8), backup.name());
    let pod = job::one_shot_pod("restore", &config["schedulingSpec"], claims);
    let phase = job::run(sim, Kind::Restore, restore, &name, pod).await?;
    let action = json!({"name": format!("{stage}-0"), "backupName": backup.name(),
                        "objectKey": format!("Job/{}", cut(&name, 63)),
                        "status": if phase == "Running" { "Processing" } else { phase }});
    let status = json!({
        "phase": phase,
        "actions": {stage: [action]},
        "startTimestamp": restore["metadata"]["creationTimestamp"],
        "completionTimestamp": (phase != "Running").then(now),
    });
    sim.cache.set_status(Kind::Restore, restore, status).await.map(drop)
}

async fn refuse(sim: &Simulation, restore: &Shared, message: &str) -> Result<()> {
    let condition =
        json!({"type": "ValidationPassed", "status": "False", "reason": "ValidateFailed", "message": message});
    let status = json!({"phase": "Failed", "conditions": with_conditions(restore, [condition])});
    sim.cache.set_status(Kind::Restore, restore, status).await.map(drop)
}
