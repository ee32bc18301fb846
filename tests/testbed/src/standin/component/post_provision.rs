//! The operator's own run of postProvision: tried for ever, with the phase frozen until the Component is marked.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::{Request, header};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::action_job;
use crate::api::{cache::Shared, object::now};
use crate::kubeblocks::keys;
use crate::machines::agent;
use crate::simulation::Simulation;
use crate::{Kind, Object, Version, locked};

const RETRY_AFTER: Duration = Duration::from_secs(5);

pub struct Subject<'a> {
    pub cluster: &'a Value,
    pub definition: &'a Value,
    pub component: &'a Shared,
    pub set: &'a Value,
    pub pods: &'a [Shared],
}

fn action_of(definition: &Value) -> Option<&Value> {
    let action = definition.pointer("/spec/lifecycleActions/postProvision")?;
    action.get("customHandler").or(action.get("exec").and(Some(action)))
}

/// Adds what the action needs to the instances' pod: the script volumes on 0.9, and kb-agent on 1.x.
pub fn equip(version: Version, definition: &Value, pod: &mut Value) {
    let Some(action) = action_of(definition) else { return };
    if version == Version::V0_9 {
        let volume =
            |script: &Value| json!({"name": script["volumeName"], "configMap": {"name": script["templateRef"]}});
        pod["volumes"] = definition.items("/spec/scripts").iter().map(volume).collect();
        return;
    }
    let actions = json!([{"name": "postProvision", "exec": {"command": action["exec"]["command"]},
                          "timeoutSeconds": action["timeoutSeconds"]}]);
    let mut env = action.items("/exec/env").to_vec();
    env.push(json!({"name": "KB_AGENT_ACTION", "value": actions.to_string()}));
    env.push(json!({"name": "KB_AGENT_POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}));
    let ports = json!([{"name": "http", "containerPort": 3501}]);
    let sidecar = json!({"name": agent::CONTAINER, "image": "kbagent", "env": env, "ports": ports});
    pod["containers"] = pod.items("/containers").iter().cloned().chain([sidecar]).collect();
}

/// Returns whether the action keeps the operator from getting to the Component's status.
pub async fn reconcile(sim: &Simulation, subject: Subject<'_>) -> Result<bool> {
    let Some(action) = action_of(subject.definition) else { return Ok(false) };
    let is_due = subject.is_due(action["preCondition"].as_str().unwrap_or(sim.version.pick("ComponentReady", "")));
    if sim.version == Version::V0_9 {
        return Ok(is_due && action_job::reconcile(sim, &subject, action).await?);
    }
    let mut calls = locked(&sim.calls);
    if let Some(call) = calls.get(subject.component.uid()) {
        // The Component of this pass may be from before the call's mark.
        if call.is_finished() {
            calls.remove(subject.component.uid());
        }
        return Ok(true);
    }
    if !is_due || subject.is_marked() {
        return Ok(false);
    }
    let (cache, component, targets) = (sim.cache.clone(), subject.component.clone(), subject.targets(&action["exec"]));
    let lists = if sim.version == Version::V1_0 { subject.lists("") } else { vec![] };
    let body = json!({"action": "postProvision", "parameters": Value::from_iter(lists)}).to_string();
    let call = tokio::spawn(async move {
        let mut has_succeeded = !targets.is_empty();
        for pod in targets {
            has_succeeded = has_succeeded && call(&pod, body.clone()).await.is_ok();
        }
        // Any write to the Component during the call makes the mark conflict, and the action runs again.
        let version = &component["metadata"]["resourceVersion"];
        let mark = json!({"metadata": {"resourceVersion": version, "annotations": {keys::POST_PROVISION_DONE: now()}}});
        if !has_succeeded || cache.patch(Kind::Component, &component, mark).await.is_err() {
            tokio::time::sleep(RETRY_AFTER).await;
        }
    });
    calls.insert(subject.component.uid().into(), call);
    Ok(true)
}

async fn call(pod: &Value, body: String) -> Result<()> {
    let address = pod.text("/status/podIP").parse::<std::net::IpAddr>()?;
    let stream = TcpStream::connect((address, agent::port(pod).context("no kb-agent")?)).await?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let reply = sender.send_request(Request::post("/v1.0/action").header(header::HOST, "pod").body(body)?).await?;
    let reply: Value = serde_json::from_slice(&reply.into_body().collect().await?.to_bytes())?;
    ensure!(reply["error"].is_null(), "{reply}");
    Ok(())
}

impl Subject<'_> {
    pub fn is_marked(&self) -> bool {
        !self.component.annotation(keys::POST_PROVISION_DONE).is_empty()
    }

    fn is_due(&self, precondition: &str) -> bool {
        match precondition {
            "RuntimeReady" => {
                self.pods.iter().filter(|pod| pod.is_ready()).count() as i64 == self.set.number("/spec/replicas")
            }
            "ComponentReady" => self.component.phase() == "Running",
            "ClusterReady" => self.cluster.phase() == "Running",
            _ => true,
        }
    }

    pub fn targets(&self, selection: &Value) -> Vec<Shared> {
        let (pods, key) = (self.pods.iter().cloned(), selection.text("/matchingKey"));
        match selection.text("/targetPodSelector") {
            "All" => pods.collect(),
            "Role" => pods.filter(|pod| pod.label(keys::ROLE) == key).collect(),
            "Ordinal" => pods.filter(|pod| pod.name().ends_with(&format!("-{key}"))).collect(),
            _ => pods.take(1).collect(),
        }
    }

    /// The `KB_CLUSTER_*` variables, for a cluster of one component.
    pub fn lists(&self, padding: &str) -> Vec<(String, String)> {
        let of_pods = |prefix: &str| {
            let fields = [
                ("NAME", "/metadata/name"),
                ("IP", "/status/podIP"),
                ("HOST_NAME", "/spec/nodeName"),
                ("HOST_IP", "/status/hostIP"),
            ];
            fields.map(|(name, field)| {
                let values: Vec<_> = self.pods.iter().map(|pod| pod.text(field)).collect();
                (format!("{prefix}_{name}_LIST"), values.join(","))
            })
        };
        let name = format!("{padding}{}", self.component.label(keys::COMPONENT));
        let components = [("", name.clone()), ("_DELETING", String::new()), ("_UNDELETED", name)]
            .map(|(infix, names)| (format!("KB_CLUSTER_COMPONENT{infix}_LIST"), names));
        of_pods("KB_CLUSTER_COMPONENT_POD").into_iter().chain(components).chain(of_pods("KB_CLUSTER_POD")).collect()
    }
}
