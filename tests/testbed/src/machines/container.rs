//! Runs a container's command as a process of this machine, with the container's environment and scripts.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::process::Process;
use crate::simulation::Simulation;
use crate::{Kind, Object, locked};

pub(crate) type Env = BTreeMap<String, String>;

/// Only the action of `ActionSpec` is ever run. Other containers need their images.
pub fn has_action(container: &Value) -> bool {
    container.items("/env").iter().any(|variable| variable["name"] == "NOTES")
}

pub async fn env(sim: &Simulation, pod: &Value, container: &Value) -> Result<Env> {
    let mut env = Env::new();
    for source in container.items("/envFrom").iter().filter_map(|source| source.get("configMapRef")) {
        env.extend(data(sim, Kind::ConfigMap, &pod.sibling(source.text("/name"))).await?);
    }
    for variable in container.items("/env") {
        let value = match variable["valueFrom"].as_object().and_then(|source| source.iter().next()) {
            None => variable.text("/value").to_owned(),
            Some((source, field)) if source == "fieldRef" => {
                pod.text(&format!("/{}", field.text("/fieldPath").replace('.', "/"))).to_owned()
            }
            Some((source, key)) if source.ends_with("KeyRef") => {
                let kind = if source == "secretKeyRef" { Kind::Secret } else { Kind::ConfigMap };
                data(sim, kind, &pod.sibling(key.text("/name"))).await?.remove(key.text("/key")).unwrap_or_default()
            }
            Some(_) => continue,
        };
        env.insert(variable.text("/name").into(), value);
    }
    env.extend([("PATH".into(), "/usr/bin:/bin".into()), ("HOSTNAME".into(), pod.name().into())]);
    Ok(env)
}

async fn data(sim: &Simulation, kind: Kind, key: &str) -> Result<Env> {
    let object = sim.cache.api.get(kind, key).await?.unwrap_or_default();
    let decode = |(name, value): (&String, &Value)| {
        let text = value.text("");
        let text = if kind == Kind::Secret { String::from_utf8(BASE64_STANDARD.decode(text)?)? } else { text.into() };
        Ok((name.clone(), text))
    };
    object["data"].as_object().into_iter().flatten().map(decode).collect()
}

pub fn spawn(words: &[String], env: &Env, stdout: &Path, stderr: &Path) -> Result<Process> {
    let (program, args) = words.split_first().context("a container without a command")?;
    Process::start(Process::command(program).args(args).env_clear().envs(env), stdout, stderr)
}

/// Starts the command of a Job's pod if need be, and returns its exit code once it has one.
pub async fn run_job(sim: &Simulation, pod: &Value) -> Result<Option<i32>> {
    let dir = {
        let mut machines = locked(&sim.machines);
        if let Some(process) = machines.sandboxes.get_mut(pod.uid()).and_then(|sandbox| sandbox.job.as_mut()) {
            return Ok(process.exit_status().map(|status| status.code().unwrap_or(137)));
        }
        machines.launcher.dir.join(pod.uid())
    };
    let container = &pod["spec"]["containers"][0];
    let words = container.items("/command").iter().chain(container.items("/args"));
    let mut words: Vec<String> = words.map(|word| word.text("").into()).collect();
    fs::create_dir_all(&dir)?;
    // With no mount namespace, a volume is a folder, and the paths in the command are pointed at it.
    for mount in container.items("/volumeMounts") {
        let volume = pod.items("/spec/volumes").iter().find(|volume| volume["name"] == mount["name"]);
        let Some(source) = volume.and_then(|volume| volume.get("configMap")) else { continue };
        let folder = format!("{}{}", dir.display(), mount.text("/mountPath"));
        fs::create_dir_all(&folder)?;
        for (name, text) in data(sim, Kind::ConfigMap, &pod.sibling(source.text("/name"))).await? {
            fs::write(Path::new(&folder).join(name), text)?;
        }
        for word in words.iter_mut().filter(|word| word.starts_with(mount.text("/mountPath"))) {
            word.insert_str(0, &dir.to_string_lossy());
        }
    }
    let process = spawn(&words, &env(sim, pod, container).await?, &dir.join("log"), &dir.join("log"))?;
    if let Some(sandbox) = locked(&sim.machines).sandboxes.get_mut(pod.uid()) {
        sandbox.job = Some(process);
    }
    Ok(None)
}
