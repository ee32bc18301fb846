//! What a kubelet does with a pod: start it, report on it, and confirm its end.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Damage, JobKind, JobOutcome, Sandbox, agent, blank_disk, container};
use crate::api::cache::Shared;
use crate::api::object::{now, with_conditions};
use crate::kubeblocks::keys;
use crate::simulation::Simulation;
use crate::{Kind, Object, locked};

pub async fn sync(sim: &Simulation, pod: &Shared) -> Result<()> {
    if !locked(&sim.machines).reports_on_pods(pod.text("/spec/nodeName")) {
        return Ok(());
    }
    blank_disk::report(sim, pod).await?;
    if pod.is_terminating() {
        if pod.number("/metadata/deletionGracePeriodSeconds") > 0 {
            sim.cache.delete(Kind::Pod, pod, json!({"gracePeriodSeconds": 0})).await?;
        }
        return Ok(());
    }
    if matches!(pod.phase(), "Succeeded" | "Failed") {
        return Ok(());
    }
    let Some((address, damage)) = start(sim, pod) else { return Ok(()) };
    agent::ensure(sim, pod, &address).await?;
    let is_starting =
        locked(&sim.machines).sandboxes.get(pod.uid()).is_some_and(|it| it.started.elapsed() < it.start_takes);
    let mut status = match pod.text("/spec/restartPolicy") {
        "Always" if is_starting => status(pod, "Running", false, running_containers(pod)),
        "Always" => server_status(pod, damage),
        _ if container::has_action(&pod["spec"]["containers"][0]) => {
            job_status(pod, container::run_job(sim, pod).await?)
        }
        _ => job_status(pod, pretended_exit_code(sim, pod)),
    };
    agent::report_restarts(sim, pod, &mut status);
    status["podIP"] = json!(address);
    status["podIPs"] = json!([{"ip": address}]);
    status["hostIP"] = json!("127.0.0.1");
    status["startTime"] = kept_or_now(&pod["status"]["startTime"]);
    sim.cache.set_status(Kind::Pod, pod, status).await.map(drop)
}

/// The pod's address and the damage to its data, or nothing while a volume cannot be mounted.
fn start(sim: &Simulation, pod: &Value) -> Option<(String, Option<Damage>)> {
    let mut guard = locked(&sim.machines);
    let machines = &mut *guard;
    if !machines.sandboxes.contains_key(pod.uid()) {
        let mount = |claim: &String| {
            // The scheduler lets a Lost claim pass if it is marked as bound, but no kubelet mounts one.
            let claim = sim.cache.get(Kind::PersistentVolumeClaim, claim).filter(|it| it.phase() == "Bound")?;
            let volume = sim.cache.get(Kind::PersistentVolume, claim.text("/spec/volumeName"))?;
            Some(volume.uid().to_owned()).filter(|uid| !machines.missing.contains(uid))
        };
        let volumes = pod.claims().iter().map(mount).collect::<Option<_>>()?;
        machines.pods_started += 1;
        let [high, low] = machines.network.to_be_bytes();
        let address = format!("127.{high}.{low}.{}", machines.pods_started % 250 + 2);
        let sandbox = Sandbox {
            node: pod.text("/spec/nodeName").into(),
            address,
            started: std::time::Instant::now(),
            start_takes: machines.start_takes,
            volumes,
            crash_log: None,
            agent: None,
            agent_stops: vec![],
            job: None,
        };
        machines.sandboxes.insert(pod.uid().into(), sandbox);
    }
    let sandbox = machines.sandboxes.get_mut(pod.uid())?;
    let damage = sandbox.volumes.iter().find_map(|volume| machines.damage.get(volume)).cloned();
    if let Some(damage) = &damage {
        sandbox.crash_log = Some(damage.log.clone());
    }
    Some((sandbox.address.clone(), damage))
}

fn server_status(pod: &Value, damage: Option<Damage>) -> Value {
    let mut containers = running_containers(pod);
    if let (Some(damage), Some(database)) = (&damage, containers.first_mut()) {
        let message = format!("back-off 5m0s restarting failed container={}", database.text("/name"));
        database["state"] = json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}});
        database["lastState"] = json!({"terminated": {
            "exitCode": 1, "reason": "Error", "startedAt": damage.last_crash, "finishedAt": damage.last_crash}});
        database["restartCount"] = damage.crashes.max(database.number("/restartCount")).into();
        database["ready"] = false.into();
        database["started"] = false.into();
    }
    status(pod, "Running", damage.is_none(), containers)
}

fn pretended_exit_code(sim: &Simulation, pod: &Value) -> Option<i32> {
    let kind = if pod.label(keys::RESTORE).contains("postready") {
        JobKind::Replay
    } else if !pod.label(keys::RESTORE).is_empty() || !pod.label(&sim.version.ops_label("ops-name")).is_empty() {
        JobKind::Restore
    } else if !pod.label(keys::BACKUP_NAME).is_empty() {
        JobKind::Backup
    } else {
        JobKind::Other
    };
    let machines = locked(&sim.machines);
    match machines.jobs.get(&kind).copied().unwrap_or_default() {
        _ if machines.jobs_held_on.get(pod.text("/spec/nodeName")) == Some(&true) => None,
        JobOutcome::SucceedAfter(time) if machines.sandboxes.get(pod.uid())?.started.elapsed() >= time => Some(0),
        JobOutcome::Succeed if pod.phase() == "Running" => Some(0),
        JobOutcome::Fail if pod.phase() == "Running" => Some(1),
        _ => None,
    }
}

fn job_status(pod: &Value, exit_code: Option<i32>) -> Value {
    let mut containers = running_containers(pod);
    let (phase, reason) = match exit_code {
        Some(0) => ("Succeeded", "Completed"),
        Some(_) => ("Failed", "Error"),
        None => return status(pod, "Running", true, containers),
    };
    for container in &mut containers {
        let started = container["state"]["running"]["startedAt"].take();
        container["state"] =
            json!({"terminated": {"exitCode": exit_code, "reason": reason, "startedAt": started, "finishedAt": now()}});
        container["ready"] = false.into();
        container["started"] = false.into();
    }
    status(pod, phase, false, containers)
}

fn running_containers(pod: &Value) -> Vec<Value> {
    let report = |(index, container): (usize, &Value)| {
        let before = &pod["status"]["containerStatuses"][index];
        json!({
            "name": container["name"], "image": container["image"], "imageID": container["image"],
            "ready": true, "started": true,
            "restartCount": before.number("/restartCount"),
            "state": {"running": {"startedAt": kept_or_now(&before["state"]["running"]["startedAt"])}},
            "lastState": before["lastState"].as_object().cloned().unwrap_or_default(),
        })
    };
    pod.items("/spec/containers").iter().enumerate().map(report).collect()
}

pub(super) fn status(pod: &Value, phase: &str, ready: bool, containers: Vec<Value>) -> Value {
    let flags = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", ready), ("Ready", ready)];
    let conditions = flags.map(|(kind, on)| json!({"type": kind, "status": if on { "True" } else { "False" }}));
    json!({"phase": phase, "conditions": with_conditions(pod, conditions), "containerStatuses": containers})
}

fn kept_or_now(timestamp: &Value) -> Value {
    timestamp.as_str().map_or_else(now, String::from).into()
}
