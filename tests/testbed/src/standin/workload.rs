//! An InstanceSet's pods and claims.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{child_of, is_child_of};
use crate::api::{cache::Shared, object::merged};
use crate::kubeblocks::keys;
use crate::simulation::Simulation;
use crate::{Kind, Object, Version};

const REVISION: &str = "5d8f7c6b9a";

/// Returns the set's pods.
pub async fn reconcile(sim: &Simulation, set: &Shared) -> Result<Vec<Shared>> {
    let names = instance_names(set);
    let running = if set["spec"]["stop"] == true { &[] } else { names.as_slice() };
    let mut pins = node_pins(set);
    for name in running.iter().filter(|_| set["spec"]["paused"] != true) {
        let pod = ensure_instance(sim, set, name, pins.get(name)).await?;
        // Like the real operator, it compares a host name with the name of a Node.
        let pinned = |pod: &Shared| pins.get(name) == Some(&pod["spec"]["nodeName"]);
        if pod.filter(pinned).is_some_and(|pod| !pod.is_terminating()) {
            pins.remove(name);
        }
    }
    let set = &set_node_pins(sim, set, pins).await?;
    let pods: Vec<_> = sim.cache.all(Kind::Pod).into_iter().filter(|pod| is_child_of(pod, set)).collect();
    for surplus in pods.iter().filter(|pod| !pod.is_terminating() && !running.iter().any(|name| name == pod.name())) {
        sim.cache.delete(Kind::Pod, surplus, json!({})).await?;
    }
    sim.cache.set_status(Kind::InstanceSet, set, status(sim.version, set, &names, &pods)).await?;
    Ok(pods)
}

/// The hostname that each instance's next pod must run on.
pub fn node_pins(set: &Value) -> Map<String, Value> {
    serde_json::from_str(set.annotation(keys::NODE_SELECTOR_ONCE)).unwrap_or_default()
}

pub async fn set_node_pins(sim: &Simulation, set: &Shared, pins: Map<String, Value>) -> Result<Shared> {
    let text = (!pins.is_empty()).then(|| Value::from(pins).to_string());
    sim.cache
        .patch(Kind::InstanceSet, set, json!({"metadata": {"annotations": {keys::NODE_SELECTOR_ONCE: text}}}))
        .await
}

fn instance_names(set: &Value) -> Vec<String> {
    let numbered = |prefix: String, count: i64| {
        let names = (0..).map(move |ordinal| format!("{prefix}-{ordinal}"));
        names.filter(|name| !set.items("/spec/offlineInstances").contains(&json!(name))).take(count.max(0) as usize)
    };
    let mut names = vec![];
    for template in set.items("/spec/instances") {
        names.extend(numbered(format!("{}-{}", set.name(), template.text("/name")), template.number("/replicas")));
    }
    names.extend(numbered(set.name().into(), set.number("/spec/replicas") - names.len() as i64));
    names
}

async fn ensure_instance(sim: &Simulation, set: &Value, name: &str, pin: Option<&Value>) -> Result<Option<Shared>> {
    let own =
        json!({keys::POD_NAME: name, keys::WORKLOAD: set.name(), "workloads.kubeblocks.io/managed-by": "InstanceSet"});
    let labels = merged(set["spec"]["template"]["metadata"]["labels"].clone(), own);
    let mut volumes = set.items("/spec/template/spec/volumes").to_vec();
    for template in set.items("/spec/volumeClaimTemplates") {
        let claim_name = format!("{}-{name}", template.name());
        let mut labels = merged(labels.clone(), json!({keys::VOLUME_TEMPLATE: template.name()}));
        labels[keys::POD_NAME] = sim.version.pick(None, Some(name)).into();
        let claim =
            json!({"metadata": child_of(sim, Kind::InstanceSet, set, &claim_name, labels), "spec": template["spec"]});
        if sim.cache.ensure(Kind::PersistentVolumeClaim, claim).await?.is_terminating() {
            return Ok(None);
        }
        volumes.push(json!({"name": template.name(), "persistentVolumeClaim": {"claimName": claim_name}}));
    }
    let mut spec = merged(set["spec"]["template"]["spec"].clone(), json!({"hostname": name, "volumes": volumes}));
    if let Some(hostname) = pin {
        spec["nodeSelector"][keys::HOSTNAME] = hostname.clone();
    }
    let labels = merged(labels, json!({"controller-revision-hash": REVISION}));
    let pod = json!({"metadata": child_of(sim, Kind::InstanceSet, set, name, labels), "spec": spec});
    sim.cache.ensure(Kind::Pod, pod).await.map(Some)
}

fn status(version: Version, set: &Value, names: &[String], pods: &[Shared]) -> Value {
    let mut revisions = set["status"]["updateRevisions"].as_object().cloned().unwrap_or_default();
    revisions.values_mut().for_each(|stale| *stale = Value::Null);
    revisions.extend(names.iter().map(|name| (name.clone(), REVISION.into())));
    let ready: Vec<_> = pods.iter().filter(|pod| pod.is_ready() && !pod.is_terminating()).collect();
    let role_of = |pod: &Value| set.items("/spec/roles").iter().find(|role| role["name"] == pod.label(keys::ROLE));
    let members = ready.iter().filter_map(|pod| Some((pod.name(), role_of(pod)?)));
    let mut status = json!({
        "observedGeneration": set["metadata"]["generation"],
        "replicas": pods.len(), "currentReplicas": pods.len(), "updatedReplicas": pods.len(),
        "readyReplicas": ready.len(), "availableReplicas": ready.len(),
        "currentRevision": REVISION, "updateRevision": REVISION,
        "currentRevisions": revisions, "updateRevisions": revisions,
    });
    if version >= Version::V1_1 {
        status["instanceStatus"] = members.map(|(pod, role)| json!({"podName": pod, "role": role["name"]})).collect();
    } else {
        status["membersStatus"] = members.map(|(pod, role)| json!({"podName": pod, "role": role})).collect();
    }
    status
}
