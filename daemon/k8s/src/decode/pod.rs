use std::{
    hash::{DefaultHasher, Hash, Hasher},
    mem::take,
};

use kbheal_model::{
    Agent, Crash, HostPort, Labels, Needs, PLACEHOLDER_LABEL, PLACEHOLDER_PRIORITY, Pod, PodTerm, RareNeeds, Resources,
    Spread, Text, Toleration, text::shortened, time::Time,
};
use serde::Deserialize;

use super::{
    Skipped, Wire,
    quantity::{Amounts, Requests},
    storage::NodeSelector,
};
use crate::decode::{LAST_APPLIED_ANNOTATION, Meta};

const AGENT: &str = "kbagent";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    node_name: Option<Text>,
    priority: i32,
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    volumes: Vec<Volume>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    overhead: Amounts,
    resources: Requests,
    topology_spread_constraints: Vec<Spread>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: Required<NodeSelector>,
    pod_affinity: Required<Vec<PodTerm>>,
    pod_anti_affinity: Required<Vec<PodTerm>>,
}

#[derive(Default, Deserialize)]
struct Required<T> {
    #[serde(default, rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    name: Text,
    persistent_volume_claim: Option<ClaimSource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSource {
    claim_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: Text,
    image: String,
    ports: Vec<Port>,
    resources: Requests,
    restart_policy: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    name: Text,
    container_port: u16,
    host_port: u16,
    #[serde(rename = "hostIP")]
    host_ip: Text,
    protocol: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    #[serde(rename = "podIP")]
    pod_ip: Text,
    #[serde(rename = "hostIP")]
    host_ip: Text,
    phase: Text,
    reason: Text,
    start_time: Option<Time>,
    message: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: Text,
    status: Text,
    reason: Text,
    message: String,
    last_transition_time: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: Text,
    ready: bool,
    restart_count: i64,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
struct State {
    running: Option<Skipped>,
    waiting: Option<Detail>,
    terminated: Option<Detail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    reason: Text,
    message: String,
    exit_code: i64,
    finished_at: Option<Time>,
}

pub(super) fn pod(Wire { mut metadata, mut spec, status }: Wire<Spec, Status>) -> Pod {
    let condition = |name: &str| status.conditions.iter().find(|condition| condition.r#type == name);
    let ready = condition("Ready").is_some_and(|condition| condition.status == "True");
    let readiness_changed = condition("Ready").and_then(|condition| condition.last_transition_time);
    let unschedulable = condition("PodScheduled").filter(|is| is.status == "False" && is.reason == "Unschedulable");

    let containers = || status.init_container_statuses.iter().chain(&status.container_statuses);
    let mut crashes: Vec<Crash> = containers().filter_map(|container| container.crash(readiness_changed)).collect();
    let crashed = containers().find(|container| crashes.iter().any(|crash| crash.container == container.name));
    crashes.extend(
        status.container_statuses.iter().filter(|_| crashed.is_none()).filter_map(ContainerStatus::unready_run),
    );
    let worst = crashed.or_else(|| containers().find(|container| !container.ready));
    let waiting = worst.and_then(|container| container.state.waiting.as_ref());
    let message = [
        waiting.map(|detail| &detail.message),
        unschedulable.map(|condition| &condition.message),
        Some(&status.message),
    ];

    let agent = containers().find(|container| container.name == AGENT);
    let node = spec.node_name.clone().filter(|name| !name.is_empty());

    // Backup and restore jobs carry the cluster's labels too.
    let is_instance = metadata
        .owner_references
        .iter()
        .any(|owner| owner.controller && matches!(&*owner.kind, "InstanceSet" | "Instance"));
    metadata.annotations.remove(LAST_APPLIED_ANNOTATION);
    // It makes way for an instance. Anyone can set the label, but a pod with that priority makes way too.
    let is_placeholder = metadata.labels.contains_key(PLACEHOLDER_LABEL) && spec.priority <= PLACEHOLDER_PRIORITY;
    let needs = Needs {
        requests: spec.requests(),
        rare: Some(spec.rare_needs()).filter(|rare| *rare != RareNeeds::default()).map(Box::new),
        node_selector: take(&mut spec.node_selector),
        node_affinity: take(&mut spec.affinity.node_affinity.required.node_selector_terms),
        anti_affinity: take(&mut spec.affinity.pod_anti_affinity.required),
        tolerations: take(&mut spec.tolerations),
    };
    Pod {
        key: metadata.key(),
        setup: spec.setup(&metadata),
        is_on_probation: false,
        first_container: spec.containers.first().filter(|_| is_instance).map(|it| it.name.clone()).unwrap_or_default(),
        oom_killed: containers().filter_map(ContainerStatus::last_exit).any(|exit| exit.reason == "OOMKilled"),
        annotations: metadata
            .annotations
            .iter()
            .filter(|_| is_instance)
            .map(|(key, value)| (key, shortened(value, 4096)))
            .collect(),
        set: metadata.instance_set().filter(|_| is_instance),
        terminating: metadata.is_deleting(),
        uid: metadata.uid,
        labels: metadata.labels,
        ready,
        ready_since: readiness_changed.filter(|_| ready),
        // The kubelet gives a pod its start time and its first conditions within one second.
        ready_until: readiness_changed
            .filter(|changed| !ready && status.start_time.is_some_and(|start| (*changed - start).num_seconds() > 1)),
        created: metadata.creation_timestamp,
        is_running: status.phase == "Running" || containers().any(|container| container.state.running.is_some()),
        unschedulable: unschedulable.is_some(),
        restarts: containers().map(|container| container.restart_count).max().unwrap_or(0),
        exit_code: worst.and_then(ContainerStatus::last_exit).map_or(0, |exit| exit.exit_code),
        waiting_reason: waiting.map(|detail| detail.reason.clone()).unwrap_or_default(),
        message: message
            .into_iter()
            .flatten()
            .find(|text| !text.is_empty())
            .map(|text| shortened(text, 1024))
            .unwrap_or_default()
            .into(),
        crashes,
        never_started: node.is_none()
            || (!status.container_statuses.is_empty()
                && status.container_statuses.iter().all(ContainerStatus::awaits_first_start)),
        agent: spec.agent_port().map(|port| Agent {
            port,
            running: agent.is_some_and(|agent| agent.state.running.is_some()),
            restarts: agent.map_or(0, |agent| u32::try_from(agent.restart_count).unwrap_or(u32::MAX)),
            stopped_at: agent.and_then(ContainerStatus::last_exit).and_then(|exit| exit.finished_at),
        }),
        ip: status.pod_ip,
        host_ip: status.host_ip,
        is_evicted: status.reason == "Evicted",
        phase: status.phase,
        needs: if is_placeholder { Needs::default() } else { needs },
        node,
        claims: spec
            .volumes
            .into_iter()
            .filter_map(|volume| Some((volume.name, volume.persistent_volume_claim?.claim_name)))
            .collect(),
    }
}

impl Spec {
    /// KubeBlocks changes images, resources and settings in place, so its revision does not cover them.
    fn setup(&self, metadata: &Meta) -> u64 {
        let mut hasher = DefaultHasher::new();
        metadata.labels.get("controller-revision-hash").hash(&mut hasher);
        for Container { image, resources, .. } in &self.containers {
            let Resources { millicores, memory, .. } = (&resources.requests).into();
            (image, millicores, memory).hash(&mut hasher);
        }
        let settings = metadata.annotations.iter().filter(|(key, _)| key.starts_with("config.kubeblocks.io/"));
        settings.for_each(|setting| setting.hash(&mut hasher));
        hasher.finish()
    }

    fn agent_port(&self) -> Option<u16> {
        let ports = &self.containers.iter().find(|container| container.name == AGENT)?.ports;
        ports.iter().find(|port| port.name == "http").map(|port| port.container_port)
    }

    fn rare_needs(&self) -> RareNeeds {
        let ports = self.containers.iter().chain(&self.init_containers).flat_map(|container| &container.ports);
        let on_host = |port: &Port| HostPort {
            port: port.host_port,
            protocol: port.protocol.clone().unwrap_or_else(|| "TCP".into()),
            address: if port.host_ip == "0.0.0.0" { Text::default() } else { port.host_ip.clone() },
        };
        let is_enforced = |spread: &&Spread| spread.when_unsatisfiable == "DoNotSchedule";
        RareNeeds {
            affinity: self.affinity.pod_affinity.required.clone(),
            spread: self.topology_spread_constraints.iter().filter(is_enforced).cloned().collect(),
            host_ports: ports.filter(|port| port.host_port > 0).map(on_host).collect(),
        }
    }

    /// As the scheduler counts: sidecars run beside the containers, and other init containers one at a time.
    fn requests(&self) -> Resources {
        let (mut running, mut peak) = (Resources::default(), Resources::from(&self.resources.requests));
        for container in &self.init_containers {
            let with_it = running.plus(&(&container.resources.requests).into());
            peak = peak.max(&with_it);
            if container.restart_policy == "Always" {
                running = with_it;
            }
        }
        let running =
            self.containers.iter().fold(running, |sum, container| sum.plus(&(&container.resources.requests).into()));
        Resources { pods: 1, ..running.max(&peak).plus(&(&self.overhead).into()) }
    }
}

impl ContainerStatus {
    fn last_exit(&self) -> Option<&Detail> {
        self.state.terminated.as_ref().or(self.last_state.terminated.as_ref())
    }

    fn awaits_first_start(&self) -> bool {
        self.state.waiting.is_some() && self.restart_count == 0 && self.last_exit().is_none()
    }

    fn unready_run(&self) -> Option<Crash> {
        (!self.ready && self.state.running.is_some()).then(|| Crash {
            container: self.name.clone(),
            run: self.restart_count,
            previous: false,
            still_runs: true,
        })
    }

    /// A crash loop goes through running and terminated between its back-offs, and has to count as unbroken.
    fn crash(&self, unready_since: Option<Time>) -> Option<Crash> {
        let backs_off = self.state.waiting.as_ref().is_some_and(|waiting| waiting.reason == "CrashLoopBackOff");
        let failed_while_unready =
            self.last_exit().is_some_and(|exit| exit.exit_code != 0 && exit.finished_at > unready_since);
        let is_running = self.state.waiting.is_none() && self.state.terminated.is_none();
        (!self.ready && (backs_off || (self.restart_count >= 2 && failed_while_unready))).then(|| Crash {
            container: self.name.clone(),
            run: self.restart_count.saturating_sub(is_running.into()),
            previous: self.state.terminated.is_none(),
            still_runs: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn decoded(node: &str, containers: Value) -> Pod {
        let agent = json!({"name": AGENT, "ports": [{"name": "http", "containerPort": 3501}]});
        let wire = json!({"metadata": {"name": "p"}, "spec": {"nodeName": node, "containers": [agent]},
                          "status": {"containerStatuses": containers}});
        pod(serde_json::from_value(wire).unwrap())
    }

    #[test]
    fn only_a_pod_that_is_known_to_wait_has_never_started() {
        let waiting = json!({"state": {"waiting": {"reason": "ImagePullBackOff"}}});
        for (node, containers, never_started) in [
            ("", json!([]), true),
            ("a", json!([waiting]), true),
            ("a", json!([]), false),
            ("a", json!([waiting, {"state": {"running": {}}}]), false),
            ("a", json!([{"state": {"terminated": {}}}]), false),
            ("a", json!([{"state": {"waiting": {}}, "lastState": {"terminated": {}}}]), false),
        ] {
            assert_eq!(decoded(node, containers.clone()).never_started, never_started, "{node:?} {containers}");
        }
    }

    #[test]
    fn the_agents_last_stop_is_read_whether_or_not_it_runs_again() {
        let time = "2027-01-15T08:00:00Z";
        let exit = json!({"terminated": {"finishedAt": time}});
        for (state, last_state, running) in [(json!({"running": {}}), &exit, true), (exit.clone(), &json!({}), false)] {
            let containers = json!([{"name": "database", "restartCount": 9},
                                    {"name": AGENT, "restartCount": 2, "state": state, "lastState": last_state}]);
            let expected = Agent { port: 3501, running, restarts: 2, stopped_at: time.parse().ok() };
            assert_eq!(decoded("a", containers).agent, Some(expected));
        }
    }
}
