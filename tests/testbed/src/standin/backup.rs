//! BackupPolicies and Backups.

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use super::cluster::Group;
use super::{child_of, cut, job, phase};
use crate::api::cache::Shared;
use crate::api::object::{already_has, merged, now};
use crate::kubeblocks::{engine, keys};
use crate::simulation::Simulation;
use crate::{Kind, Object};

pub async fn ensure_policy(sim: &Simulation, cluster: &Value, group: &Group<'_>) -> Result<()> {
    let target = |component: &String| {
        let with_role = |role| merged(json!({keys::ROLE: role}), group.labels(cluster, Some(component)));
        let selector = json!({"strategy": "Any", "matchLabels": with_role("secondary"),
                              "fallbackLabelSelector": {"matchLabels": with_role("primary")}});
        merged(json!({"podSelector": selector}), json!({"name": group.sharded.then_some(component)}))
    };
    let name = format!("{}-{}-backup-policy", cluster.name(), group.name);
    let labels = group.labels(cluster, (!group.sharded).then_some(group.name));
    let mut metadata = child_of(sim, Kind::Cluster, cluster, &name, labels);
    metadata["annotations"] = json!({"dataprotection.kubeblocks.io/is-default-policy": "true"});
    let mut spec = json!({"backupMethods": engine::backup_methods()});
    set_targets(&mut spec, group.components.iter().map(target).collect());
    sim.cache.ensure(Kind::BackupPolicy, json!({"metadata": metadata, "spec": spec})).await.map(drop)
}

pub async fn reconcile(sim: &Simulation, backup: &Shared) -> Result<()> {
    match backup.phase() {
        _ if backup.annotation(keys::SKIP_RECONCILIATION) == "true" => Ok(()),
        "" | "New" => {
            let status = begin(sim, backup).await?;
            let status = status.unwrap_or_else(|reason| json!({"phase": "Failed", "failureReason": reason}));
            sim.cache.set_status(Kind::Backup, backup, status).await.map(drop)
        }
        _ if backup.label(keys::BACKUP_TYPE) == "Continuous" => archive(sim, backup).await,
        "Running" => follow(sim, backup).await,
        "Completed" => job::remove_all(sim, Kind::Job, backup).await,
        _ => Ok(()),
    }
}

/// The first status, or why there can be no backup.
async fn begin(sim: &Simulation, backup: &Shared) -> Result<Result<Value, &'static str>> {
    let Some(policy) = sim.cache.get(Kind::BackupPolicy, &backup.sibling(backup.text("/spec/backupPolicyName"))) else {
        return Ok(Err("the backup policy was not found"));
    };
    let Some(method) =
        policy.items("/spec/backupMethods").iter().find(|it| it["name"] == backup["spec"]["backupMethod"])
    else {
        return Ok(Err("the backup method was not found"));
    };
    let Some(targets) =
        targets(&policy["spec"]).iter().map(|it| select_pod(sim, backup, it)).collect::<Option<Vec<_>>>()
    else {
        return Ok(Err("failed to get target pods by backup policy"));
    };
    let action_set = sim.cache.get(Kind::ActionSet, method.text("/actionSetName")).unwrap_or_default();
    let labels = json!({
        keys::MANAGED_BY: "kubeblocks-dataprotection",
        keys::CLUSTER: policy.label(keys::CLUSTER),
        keys::COMPONENT: targets.first().map(|target| &target["podSelector"]["matchLabels"][keys::COMPONENT]),
        keys::SHARDING: Some(policy.label(keys::SHARDING)).filter(|name| sim.version.pick(true, !name.is_empty())),
        keys::BACKUP_TYPE: action_set["spec"]["backupType"],
        "dataprotection.kubeblocks.io/backup-policy": policy.name(),
        "dataprotection.kubeblocks.io/backup-repo-name": engine::REPO,
        "dataprotection.kubeblocks.io/cluster-uid": policy.text("/metadata/ownerReferences/0/uid"),
    });
    sim.cache.patch(Kind::Backup, backup, json!({"metadata": {"labels": labels}})).await?;
    let mut status = json!({"phase": "Running", "startTimestamp": now(), "backupMethod": method,
                            "backupRepoName": engine::REPO, "path": format!("/{}", backup.key())});
    set_targets(&mut status, targets);
    Ok(Ok(status))
}

async fn follow(sim: &Simulation, backup: &Shared) -> Result<()> {
    let mut phases = vec![];
    for (index, target) in targets(&backup["status"]).iter().enumerate() {
        let source =
            sim.cache.get(Kind::Pod, &backup.sibling(target.text("/selectedTargetPods/0"))).unwrap_or_default();
        let pod = job::one_shot_pod("backupdata", &json!({"nodeName": source["spec"]["nodeName"]}), &[]);
        let name = format!("dp-backup-{index}-{}-{}", cut(backup.name(), 40), cut(backup.uid(), 8));
        phases.push(job::run(sim, Kind::Backup, backup, &name, pod).await?);
    }
    let status = match () {
        () if phases.contains(&"Failed") => json!({"phase": "Failed", "failureReason": "the backup job failed"}),
        () if phases.contains(&"Running") => return Ok(()),
        () => json!({"phase": "Completed", "completionTimestamp": now()}),
    };
    sim.cache.set_status(Kind::Backup, backup, status).await.map(drop)
}

/// An archive with no pod to read from fails, and its retention then counts from its first log.
async fn archive(sim: &Simulation, backup: &Shared) -> Result<()> {
    let status = if targets(&backup["status"]).iter().all(|target| select_pod(sim, backup, target).is_some()) {
        json!({"phase": "Running", "expiration": null})
    } else {
        let first_log: DateTime<Utc> = backup.text("/status/timeRange/start").parse()?;
        let expiration = first_log + TimeDelta::days(engine::LOG_RETENTION_DAYS);
        json!({"phase": "Failed", "expiration": expiration.to_rfc3339_opts(SecondsFormat::Secs, true)})
    };
    sim.cache.set_status(Kind::Backup, backup, status).await.map(drop)
}

fn select_pod(sim: &Simulation, backup: &Value, target: &Value) -> Option<Value> {
    let selector = &target["podSelector"];
    let pods = sim.cache.all(Kind::Pod);
    let pod = [selector, &selector["fallbackLabelSelector"]].into_iter().find_map(|selector| {
        let mut usable = pods.iter().filter(|pod| pod.namespace() == backup.namespace() && phase::is_available(pod));
        usable.find(|pod| already_has(&pod["metadata"]["labels"], &selector["matchLabels"]))
    })?;
    Some(merged(target.clone(), json!({"selectedTargetPods": [pod.name()]})))
}

/// Shards are listed by name under `targets`; anything else has one nameless `target`.
fn targets(holder: &Value) -> &[Value] {
    holder.get("target").map_or(holder.items("/targets"), std::slice::from_ref)
}

fn set_targets(holder: &mut Value, targets: Vec<Value>) {
    match targets.as_slice() {
        [only] if only["name"].is_null() => holder["target"] = only.clone(),
        _ => holder["targets"] = targets.into(),
    }
}
