//! The life of an OpsRequest. One of another type than RebuildInstance stays Running until a test sets its phase.

use anyhow::Result;
use serde_json::{Value, json};

use super::{cluster::groups, job, phase, queue, rebuild};
use crate::api::cache::Shared;
use crate::api::object::{merged, now, seconds_since, with_conditions};
use crate::kubeblocks::keys;
use crate::simulation::Simulation;
use crate::{Kind, Object, Version};

const FINALIZER: &str = "opsrequest.kubeblocks.io/finalizer";
const REBUILDABLE: [&str; 3] = ["Abnormal", "Failed", "Updating"];

pub async fn reconcile(sim: &Simulation, request: &Shared) -> Result<()> {
    let cluster = sim.cache.get(Kind::Cluster, &request.sibling(request.text("/spec/clusterName")));
    let finished = matches!(request.phase(), "Succeed" | "Failed" | "Aborted" | "Cancelled");
    // Deleting a running request does not stop it.
    let released = request.is_terminating() && (request.phase() != "Running" || cluster.is_none());
    if let Some(cluster) = cluster.as_ref().filter(|_| finished || released) {
        queue::leave(sim, cluster, request).await?;
    }
    if released {
        return sim.cache.purge(Kind::OpsRequest, request).await;
    }
    match (request.phase(), cluster) {
        ("Succeed", _) => job::remove_all(sim, Kind::Pod, request).await,
        _ if finished => Ok(()),
        (_, None) => refuse(sim, request, "the cluster was not found").await,
        ("", Some(cluster)) => adopt(sim, request, &cluster).await,
        ("Pending", Some(cluster)) => admit(sim, request, &cluster).await,
        ("Creating", Some(cluster)) => check_instances(sim, request, &cluster).await,
        (_, Some(_)) if is_rebuild(request) => rebuild::advance(sim, request).await,
        _ if request["spec"]["type"] == "Switchover" => finish(sim, request, "Failed", "the action has failed").await,
        _ => Ok(()),
    }
}

fn is_rebuild(request: &Value) -> bool {
    request["spec"]["type"] == "RebuildInstance"
}

async fn adopt(sim: &Simulation, request: &Shared, cluster: &Value) -> Result<()> {
    if sim.version == Version::V0_9 && request.items("/spec/rebuildFrom").iter().any(|it| it["inPlace"] == false) {
        // The real operator's own update drops the field, and the CRD refuses that for ever.
        return Ok(());
    }
    let type_label = sim.version.ops_label("ops-type");
    let mut metadata = json!({"finalizers": [FINALIZER]});
    if request.label(keys::CLUSTER) != cluster.name() || request.label(&type_label) != request.text("/spec/type") {
        metadata["labels"] = json!({keys::CLUSTER: cluster.name(), type_label: request["spec"]["type"]});
        let mut owners = request.items("/metadata/ownerReferences").to_vec();
        owners.push(json!({"apiVersion": Kind::Cluster.api_version(sim.version), "kind": "Cluster",
                           "name": cluster.name(), "uid": cluster.uid()}));
        metadata["ownerReferences"] = owners.into();
    }
    let request = &sim.cache.patch(Kind::OpsRequest, request, json!({"metadata": metadata})).await?;
    let waiting = condition("WaitForProgressing", true, "WaitForProgressing", "waiting for the controller");
    enter(sim, request, json!({"phase": "Pending"}), vec![waiting]).await
}

async fn admit(sim: &Simulation, request: &Shared, cluster: &Shared) -> Result<()> {
    if request["spec"]["cancel"] == true {
        return finish(sim, request, "Cancelled", "cancelled before it started").await;
    }
    for name in request.items("/spec/rebuildFrom").iter().map(|source| source.text("/componentName")) {
        if !groups(cluster, sim.version).iter().any(|group| group.name == name) {
            return refuse(sim, request, &format!("component {name} is not in the cluster's spec")).await;
        }
    }
    if request["spec"]["type"] != "Custom" && !queue::enter(sim, cluster, request).await? {
        return Ok(());
    }
    if is_rebuild(request) && request["spec"]["force"] != true && !REBUILDABLE.contains(&cluster.phase()) {
        let waited = seconds_since(request.text("/metadata/creationTimestamp"));
        if waited < request.number("/spec/preConditionDeadlineSeconds") {
            return Ok(());
        }
        let why = format!("RebuildInstance is forbidden when Cluster.status.phase={}", cluster.phase());
        return refuse(sim, request, &why).await;
    }
    let mut conditions = vec![condition("Validated", true, "ValidateOpsRequestPassed", "the request is valid")];
    if is_rebuild(request) {
        conditions.push(condition("InstancesRebuilding", true, "StartToRebuildInstances", "rebuilding"));
    }
    let status =
        json!({"phase": "Creating", "startTimestamp": now(), "clusterGeneration": cluster["metadata"]["generation"]});
    enter(sim, request, status, conditions).await
}

/// Runs once: an instance that recovers later is wiped all the same.
async fn check_instances(sim: &Simulation, request: &Shared, cluster: &Value) -> Result<()> {
    let checked = request["spec"]["force"] != true;
    for source in request.items("/spec/rebuildFrom") {
        if source["inPlace"] != true {
            return finish(sim, request, "Failed", "the stand-in operator rebuilds only in place").await;
        }
        let (name, status) = (source.text("/componentName"), &cluster["status"]);
        // Before 1.1, a sharding is not looked at.
        let sharding = status["shardings"].get(name).filter(|_| sim.version >= Version::V1_1);
        let Some(phase) = status["components"].get(name).or(sharding).map(|it| it.text("/phase")) else { continue };
        if checked && !REBUILDABLE.contains(&phase) {
            return finish(sim, request, "Failed", &format!("component {name:?} is {phase}")).await;
        }
        for instance in source.items("/instances").iter().map(|instance| instance.text("/name")) {
            // With no pod, it hangs here.
            let Some(pod) = sim.cache.get(Kind::Pod, &request.sibling(instance)) else { return Ok(()) };
            if checked && phase::is_available(&pod) {
                return finish(sim, request, "Failed", &format!("instance {instance:?} is available")).await;
            }
        }
    }
    enter(sim, request, json!({"phase": "Running"}), vec![]).await
}

pub async fn finish(sim: &Simulation, request: &Shared, phase: &str, message: &str) -> Result<()> {
    let reason =
        if phase == "Succeed" { "OpsRequestProcessedSuccessfully".into() } else { format!("OpsRequest{phase}") };
    let outcome = condition(phase, phase != "Failed", &reason, message);
    enter(sim, request, json!({"phase": phase, "completionTimestamp": now()}), vec![outcome]).await
}

async fn refuse(sim: &Simulation, request: &Shared, message: &str) -> Result<()> {
    let invalid = condition("Validated", false, "ValidateFailed", message);
    enter(sim, request, json!({"phase": "Failed", "completionTimestamp": now()}), vec![invalid]).await
}

async fn enter(sim: &Simulation, request: &Shared, status: Value, conditions: Vec<Value>) -> Result<()> {
    let progress = request["status"]["progress"].as_str().unwrap_or("-/-");
    let status = merged(status, json!({"progress": progress, "conditions": with_conditions(request, conditions)}));
    sim.cache.set_status(Kind::OpsRequest, request, status).await.map(drop)
}

fn condition(kind: &str, holds: bool, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": if holds { "True" } else { "False" }, "reason": reason, "message": message})
}
