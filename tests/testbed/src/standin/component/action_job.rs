//! The Job in which KubeBlocks 0.9 runs postProvision.

use anyhow::Result;
use serde_json::{Value, json};

use super::post_provision::Subject;
use crate::api::object::now;
use crate::kubeblocks::keys;
use crate::simulation::Simulation;
use crate::standin::child_of;
use crate::{Kind, Object};

/// Returns whether the Job has failed, which alone freezes the phase. A Job that exists counts for more than the mark.
pub async fn reconcile(sim: &Simulation, subject: &Subject<'_>, action: &Value) -> Result<bool> {
    let component = subject.component;
    let name = format!("kb-post-provision-job-{}", component.name());
    let Some(job) = sim.cache.get(Kind::Job, &component.sibling(&name)) else {
        if let Some(template) = subject.targets(action).first().filter(|_| !subject.is_marked()) {
            let labels = json!({
                keys::CLUSTER: subject.cluster.name(), keys::COMPONENT: component.label(keys::COMPONENT),
                keys::MANAGED_BY: "kubeblocks", "kubeblocks.io/post-provision-job": "kb-post-provision-job",
            });
            let retries = Some(action.number("/retryPolicy/maxRetries")).filter(|retries| *retries > 0);
            let pod = json!({"metadata": {"name": name, "namespace": component.namespace()},
                             "spec": pod_spec(subject, action, template)});
            let job = json!({"metadata": child_of(sim, Kind::Component, component, &name, labels),
                             "spec": {"backoffLimit": retries.unwrap_or(2), "template": pod}});
            sim.cache.ensure(Kind::Job, job).await?;
        }
        return Ok(false);
    };
    if job.condition("Complete").is_none() {
        return Ok(job.condition("Failed").is_some());
    }
    if !subject.is_marked() {
        let mark = json!({"metadata": {"annotations": {keys::POST_PROVISION_DONE: now()}}});
        sim.cache.patch(Kind::Component, component, mark).await?;
    }
    sim.cache.patch(Kind::Job, &job, json!({"spec": {"ttlSecondsAfterFinished": 5}})).await?;
    Ok(false)
}

fn pod_spec(subject: &Subject, action: &Value, template: &Value) -> Value {
    let database = &template["spec"]["containers"][0];
    let scripts = |list: &[Value]| -> Vec<Value> {
        let scripts = subject.definition.items("/spec/scripts");
        list.iter().filter(|it| scripts.iter().any(|script| script["volumeName"] == it["name"])).cloned().collect()
    };
    let lists = subject.lists(",").into_iter().map(|(name, value)| json!({"name": name, "value": value}));
    let env: Vec<Value> = action.items("/env").iter().chain(database.items("/env")).cloned().chain(lists).collect();
    let policy = &subject.component["spec"]["schedulingPolicy"];
    let pin = json!({keys::HOSTNAME: template["spec"]["nodeName"]});
    json!({
        "restartPolicy": "Never",
        "nodeSelector": if action["targetPodSelector"] == "Role" { &pin } else { &policy["nodeSelector"] },
        "affinity": policy.get("affinity").map(|affinity| json!({"nodeAffinity": affinity["nodeAffinity"]})),
        "tolerations": policy["tolerations"],
        "volumes": scripts(template.items("/spec/volumes")),
        "containers": [{
            "name": "kb-lifecycle-action-job", "image": action["image"], "imagePullPolicy": "IfNotPresent",
            "command": action["exec"]["command"], "args": action["exec"]["args"],
            "env": env, "envFrom": database["envFrom"], "volumeMounts": scripts(database.items("/volumeMounts")),
            "resources": {"limits": {"cpu": "0", "memory": "0"}},
        }],
    })
}
