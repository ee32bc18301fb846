//! The Jobs that backups and restores run.

use anyhow::Result;
use serde_json::{Value, json};

use super::{child_of, cut};
use crate::api::object::merged;
use crate::kubeblocks::{engine::ENGINE, keys};
use crate::simulation::Simulation;
use crate::{Kind, Object};

/// The spec of a pod that runs once with these claims, under the rules in `scheduling`.
pub fn one_shot_pod(container: &str, scheduling: &Value, claims: &[Value]) -> Value {
    let volume = |(index, claim): (usize, &Value)| {
        let name = format!("claim-{index}");
        json!({"name": name, "persistentVolumeClaim": {"claimName": claim.name()}})
    };
    let volumes: Vec<_> = claims.iter().enumerate().map(volume).collect();
    let pod =
        json!({"restartPolicy": "Never", "containers": [{"name": container, "image": ENGINE}], "volumes": volumes});
    merged(scheduling.clone(), pod)
}

/// Starts the Job if need be, and returns its owner's phase: `Running`, `Completed` or `Failed`.
pub async fn run(sim: &Simulation, kind: Kind, owner: &Value, name: &str, pod: Value) -> Result<&'static str> {
    let label = if kind == Kind::Backup { keys::BACKUP_NAME } else { keys::RESTORE };
    let labels = json!({keys::MANAGED_BY: "kubeblocks-dataprotection", label: owner.name()});
    let job = json!({
        "metadata": child_of(sim, kind, owner, cut(name, 63), labels.clone()),
        // The real operator allows a second try, which only adds ten seconds to a test.
        "spec": {"backoffLimit": 0, "template": {"metadata": {"labels": labels}, "spec": pod}},
    });
    let job = sim.cache.ensure(Kind::Job, job).await?;
    Ok(match () {
        () if job.number("/status/succeeded") > 0 => "Completed",
        () if job.number("/status/failed") > 0 => "Failed",
        () => "Running",
    })
}

/// Finished pods would keep their claims from being deleted.
pub async fn remove_all(sim: &Simulation, kind: Kind, owner: &Value) -> Result<()> {
    for child in super::living(sim, kind).iter().filter(|child| super::is_child_of(child, owner)) {
        sim.cache.delete(kind, child, json!({})).await?;
    }
    Ok(())
}
