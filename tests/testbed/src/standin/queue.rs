//! The queue of OpsRequests that the operator keeps in an annotation of the Cluster.

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::cache::Shared;
use crate::kubeblocks::keys;
use crate::simulation::Simulation;
use crate::{Kind, Object};

/// Joins the queue, and tells whether it is this request's turn.
pub async fn enter(sim: &Simulation, cluster: &Shared, request: &Value) -> Result<bool> {
    let mut queue = read(cluster);
    let place = queue.iter().position(|entry| entry["name"] == request.name()).unwrap_or_else(|| {
        queue.push(Value::Null);
        queue.len() - 1
    });
    let others_run = queue.iter().enumerate().any(|(at, entry)| at != place && entry["inQueue"] != true);
    let may_run = request["spec"]["force"] == true || place == 0 && !others_run;
    queue[place] = json!({"name": request.name(), "type": request["spec"]["type"]});
    if !may_run {
        queue[place]["inQueue"] = true.into();
    }
    write(sim, cluster, queue).await?;
    Ok(may_run)
}

/// When the request at the head has failed, all that wait behind it are cancelled.
pub async fn leave(sim: &Simulation, cluster: &Shared, request: &Value) -> Result<()> {
    let mut queue = read(cluster);
    let Some(place) = queue.iter().position(|entry| entry["name"] == request.name()) else { return Ok(()) };
    queue.remove(place);
    if place == 0 && request.phase() == "Failed" {
        for waiting in queue.iter().filter(|entry| entry["inQueue"] == true) {
            if let Some(waiting) = sim.cache.get(Kind::OpsRequest, &request.sibling(waiting.text("/name"))) {
                super::request::finish(sim, &waiting, "Cancelled", "an earlier request failed").await?;
            }
        }
    }
    write(sim, cluster, queue).await
}

/// Drops the entries of requests that were deleted past their finalizer.
pub async fn prune(sim: &Simulation, cluster: &Shared) -> Result<()> {
    let mut queue = read(cluster);
    let length = queue.len();
    queue.retain(|entry| sim.cache.get(Kind::OpsRequest, &cluster.sibling(entry.text("/name"))).is_some());
    if queue.len() == length { Ok(()) } else { write(sim, cluster, queue).await }
}

fn read(cluster: &Value) -> Vec<Value> {
    serde_json::from_str(cluster.annotation(keys::QUEUE)).unwrap_or_default()
}

async fn write(sim: &Simulation, cluster: &Shared, queue: Vec<Value>) -> Result<()> {
    let text = (!queue.is_empty()).then(|| Value::from(queue).to_string());
    sim.cache.patch(Kind::Cluster, cluster, json!({"metadata": {"annotations": {keys::QUEUE: text}}})).await.map(drop)
}
