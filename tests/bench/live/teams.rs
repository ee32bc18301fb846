//! What a year of use leaves in a cluster: the teams' own policies, and the records of rebuilds.

use futures::{StreamExt, TryStreamExt, stream};
use kbheal_testbed::{Bed, Kind};
use serde_json::json;

use crate::fleet::{Fleet, TEAMS};

const POLICIES: usize = 300;
/// Ten a day, so every instance of the fleet has been rebuilt.
const RECORDS: usize = 3_650;

/// Returns the Delegation that lets the policies count. They match nothing, so each is evaluated in its namespace.
pub async fn load(bed: &Bed) -> anyhow::Result<String> {
    let policies = (0..POLICIES).map(|number| {
        let when = format!("pod.crashLooping && pod.exitCode == {} && node.ready", number + 200);
        let spec = json!({"mode": "Enforce", "priority": 30, "when": when, "rebuild": {"from": ["Recommended"]}});
        let metadata = json!({"namespace": Fleet::namespace_of(number % TEAMS), "name": format!("own-{number}")});
        (Kind::HealingPolicy, json!({"metadata": metadata, "spec": spec}))
    });
    let records = (0..RECORDS).map(|number| {
        let at = chrono::Utc::now() - chrono::TimeDelta::minutes(144 * (number as i64 + 1));
        let (namespace, request) = (Fleet::namespace_of(number % TEAMS), format!("heal-{number:010}"));
        let (cluster, instance) = (format!("db-{}", number / 3), format!("db-{}-mysql-{}", number / 3, number % 3));
        let spec = json!({
            "namespace": namespace, "cluster": cluster, "component": "mysql", "incident": format!("{instance}.1"),
            "instance": instance, "opsRequest": request, "startedAt": at, "policy": "node-gone",
            "why": format!("node old-{number} is deleted, the pod cannot be scheduled, its volume is local"),
            "policyHash": "9a98fd0f9226dbe2", "revision": format!("{:040}", number / 10), "source": "LatestFullBackup",
            "backup": format!("{cluster}-nightly-{number}"),
        });
        let status = json!({"outcome": "Healed", "since": at, "deadline": at, "scheduleTimeout": "5m", "endedAt": at,
                            "targetNode": format!("node-{}", number % 1000), "bytes": 1 << 30, "proof": "Proven"});
        let metadata = json!({"name": format!("{namespace}.{request}")});
        (Kind::RebuildRecord, json!({"metadata": metadata, "spec": spec, "status": status}))
    });
    let created = stream::iter(policies.chain(records)).map(|(kind, object)| bed.api().create(kind, object));
    created.buffer_unordered(4).map_ok(drop).try_collect::<()>().await?;
    let spec = json!({"namespaces": Vec::from_iter((0..TEAMS).map(Fleet::namespace_of)), "maxMode": "Enforce"});
    Ok(json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "Delegation", "metadata": {"name": "teams"}, "spec": spec})
        .to_string())
}

pub async fn are_in_force(bed: &Bed) -> bool {
    let policies = bed.list(Kind::HealingPolicy).await;
    policies.iter().filter(|policy| policy["status"]["conditions"][0]["reason"] == "InForce").count() == POLICIES
}
