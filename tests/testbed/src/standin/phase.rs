//! How the operator sums up pods as phases.

use serde_json::Value;

use crate::api::{cache::Shared, object::seconds_since};
use crate::kubeblocks::keys;
use crate::{Object, Version};

const FAILURE_GRACE_SECONDS: i64 = 10;

pub fn is_available(pod: &Value) -> bool {
    pod.is_ready() && !pod.is_terminating() && !pod.label(keys::ROLE).is_empty()
}

/// A dead node or a Pending pod is no failure, however long it lasts.
pub fn has_failed(pod: &Value) -> bool {
    let crashing =
        pod.items("/status/containerStatuses").iter().any(|it| !it.text("/state/waiting/message").is_empty());
    let unready_for = pod.condition("ContainersReady").map_or(0, |it| seconds_since(it.text("/lastTransitionTime")));
    !pod.is_terminating() && (pod.phase() == "Failed" || crashing && unready_for >= FAILURE_GRACE_SECONDS)
}

pub fn of_component(version: Version, component: &Value, set: &Value, pods: &[Shared]) -> &'static str {
    if component["spec"]["stop"] == true {
        return if pods.is_empty() { "Stopped" } else { "Stopping" };
    }
    if pods.len() as i64 == set.number("/spec/replicas") && pods.iter().all(|pod| is_available(pod)) {
        return "Running";
    }
    if pods.iter().any(|pod| has_failed(pod)) {
        let has_leader = pods.iter().any(|pod| is_available(pod) && pod.label(keys::ROLE) == "primary");
        return if has_leader { version.pick("Abnormal", "Failed") } else { "Failed" };
    }
    match component.phase() {
        "" | "Creating" => "Creating",
        "Stopping" | "Stopped" | "Starting" => version.pick("Updating", "Starting"),
        _ => "Updating",
    }
}

pub fn of_sharding(phases: &[String]) -> &'static str {
    match of_cluster(phases) {
        "Abnormal" => "Failed",
        phase => phase,
    }
}

pub fn of_cluster(phases: &[String]) -> &'static str {
    let all = |allowed: &[&str]| phases.iter().all(|phase| allowed.contains(&phase.as_str()));
    match () {
        () if all(&["Creating"]) => "Creating",
        () if all(&["Stopped"]) => "Stopped",
        () if all(&["Running", "Stopped"]) => "Running",
        () if all(&["Creating", "Running", "Updating", "Starting", "Stopped"]) => "Updating",
        () if phases.iter().any(|phase| phase == "Stopping") => "Stopping",
        () if all(&["Failed"]) => "Failed",
        () => "Abnormal",
    }
}
