//! A Component and its InstanceSet.

mod action_job;
mod post_provision;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::cluster::Group;
use super::{child_of, observed, phase, workload};
use crate::api::{cache::Shared, object::merged};
use crate::kubeblocks::keys;
use crate::simulation::Simulation;
use crate::{Kind, Object, Version};

/// Returns the component's phase.
pub async fn reconcile(sim: &Simulation, cluster: &Value, group: &Group<'_>, name: &str) -> Result<String> {
    let wanted = group.spec;
    let definition = sim.cache.get(Kind::ComponentDefinition, wanted.text("/componentDef"));
    let definition = definition.with_context(|| format!("no ComponentDefinition {}", wanted["componentDef"]))?;
    let full_name = format!("{}-{name}", cluster.name());
    let labels = group.labels(cluster, Some(name));

    let mut metadata = child_of(sim, Kind::Cluster, cluster, &full_name, labels.clone());
    metadata["labels"]["componentdefinition.kubeblocks.io/name"] = definition.name().into();
    metadata[sim.version.pick("labels", "annotations")]["apps.kubeblocks.io/cluster-uid"] = cluster.uid().into();
    let mut spec = json!({"compDef": definition.name(), "serviceVersion": definition["spec"]["serviceVersion"]});
    for field in
        ["replicas", "resources", "schedulingPolicy", "volumeClaimTemplates", "instances", "offlineInstances", "stop"]
    {
        spec[field] = wanted[field].clone();
    }
    let component = converge(sim, Kind::Component, metadata, spec).await?;

    let metadata = child_of(sim, Kind::Component, &component, &full_name, labels.clone());
    let set = converge(sim, Kind::InstanceSet, metadata, set_spec(sim.version, wanted, &definition, labels)).await?;
    let pods = workload::reconcile(sim, &set).await?;

    let subject =
        post_provision::Subject { cluster, definition: &definition, component: &component, set: &set, pods: &pods };
    if post_provision::reconcile(sim, subject).await? {
        return Ok(component.phase().into());
    }
    let phase = match cluster.annotation(keys::FROZEN_PHASE) {
        "" => phase::of_component(sim.version, &component, &set, &pods),
        _ => component.phase(),
    };
    sim.cache.set_status(Kind::Component, &component, observed(&component, phase)).await?;
    Ok(phase.into())
}

async fn converge(sim: &Simulation, kind: Kind, metadata: Value, spec: Value) -> Result<Shared> {
    let object = sim.cache.ensure(kind, json!({"metadata": metadata, "spec": spec})).await?;
    sim.cache.patch(kind, &object, json!({"spec": spec})).await
}

fn set_spec(version: Version, wanted: &Value, definition: &Value, labels: Value) -> Value {
    let mut pod = definition["spec"]["runtime"].clone();
    pod["containers"][0]["resources"] = wanted.get("resources").cloned().unwrap_or(json!({}));
    post_provision::equip(version, definition, &mut pod);
    for field in ["affinity", "nodeSelector", "tolerations", "topologySpreadConstraints"] {
        pod[field] = wanted["schedulingPolicy"][field].clone();
    }
    let claims = wanted.items("/volumeClaimTemplates").iter().map(|claim| {
        json!({"metadata": {"name": claim["name"], "labels": {keys::VOLUME_TEMPLATE: claim["name"]}},
               "spec": claim["spec"]})
    });
    let roles = definition.items("/spec/roles").iter().map(|role| version.pick(role_in_0_9(role), role.clone()));
    let pod_labels = merged(labels.clone(), json!({"app.kubernetes.io/component": definition.name()}));
    let has_stop = version >= Version::V1_1;
    let is_scaled_away = wanted["stop"] == true && !has_stop;
    json!({
        "stop": if has_stop { &wanted["stop"] } else { &Value::Null },
        "enableInstanceAPI": wanted["enableInstanceAPI"],
        "replicas": if is_scaled_away { 0 } else { wanted.number("/replicas") },
        "instances": if is_scaled_away { &Value::Null } else { &wanted["instances"] },
        "offlineInstances": wanted["offlineInstances"],
        "podManagementPolicy": "Parallel",
        "roles": roles.collect::<Vec<_>>(),
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": pod_labels}, "spec": pod},
        "volumeClaimTemplates": claims.collect::<Vec<_>>(),
    })
}

fn role_in_0_9(role: &Value) -> Value {
    let leads = role["serviceable"] == true && role["writable"] == true;
    json!({"name": role["name"], "isLeader": leads, "canVote": role["votable"] == true,
           "accessMode": if leads { "ReadWrite" } else { "Readonly" }})
}
