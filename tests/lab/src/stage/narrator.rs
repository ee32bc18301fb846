//! Tells what happens in a scene, on the terminal and in the scene's folder of logs.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;
use futures::future::try_join_all;
use kbheal_testbed::{Api, Kind, Object};
use serde_json::Value;

use super::{NAMESPACE, database::ROLE, watch::watch};
use crate::command::run;

const KINDS: &str = "clusters,components,pods,pvc,pv,nodes,backups,restores,opsrequests,events";
const FOLLOWED: [Kind; 5] = [Kind::Pod, Kind::OpsRequest, Kind::Incident, Kind::Directive, Kind::CopyAccount];

#[derive(Clone)]
pub struct Narrator {
    start: Instant,
    told: Arc<Mutex<Vec<String>>>,
    seen: Arc<Mutex<HashMap<Kind, Vec<Value>>>>,
}

impl Narrator {
    pub fn new() -> Self {
        Self { start: Instant::now(), told: Arc::default(), seen: Arc::default() }
    }

    pub fn seconds(&self) -> u64 {
        self.start.elapsed().as_secs()
    }

    pub fn say(&self, what: &str) {
        let line = format!("{:>4}s  {what}", self.seconds());
        println!("{line}");
        locked(&self.told).push(line);
    }

    /// Every version so far, oldest first.
    pub fn seen(&self, kind: Kind) -> Vec<Value> {
        locked(&self.seen).get(&kind).cloned().unwrap_or_default()
    }

    /// Tells and remembers each change, until a watch breaks.
    pub async fn follow(self, api: Api) -> Result<()> {
        try_join_all(FOLLOWED.map(|kind| self.follow_kind(&api, kind))).await.map(drop)
    }

    async fn follow_kind(&self, api: &Api, kind: Kind) -> Result<()> {
        let mut known = HashMap::new();
        watch(api, kind, |object, is_change| {
            for (topic, line) in describe(kind, object).into_iter().enumerate() {
                if known.insert((object.uid().to_owned(), topic), line.clone()) != Some(line.clone()) && is_change {
                    self.say(&format!("  {line}"));
                }
            }
            locked(&self.seen).entry(kind).or_default().push(object.clone());
        })
        .await
    }

    /// The logs of the containers are in the machines' folders already.
    pub fn keep_evidence(&self, scene: &str) -> Result<()> {
        let folder = format!("/mnt/logs/{scene}");
        fs::create_dir_all(&folder)?;
        fs::write(format!("{folder}/story.txt"), locked(&self.told).join("\n") + "\n")?;
        for (file, command) in [
            ("objects.yaml", format!("get {KINDS} --namespace {NAMESPACE} --output yaml")),
            ("incidents.yaml", format!("get incidents,copyaccounts --namespace {NAMESPACE} --output yaml")),
            ("policies.yaml", "get configmap kbheal-policies --namespace kbheal --output yaml".into()),
            ("kbheal.log", "logs --namespace kbheal deployment/kbheal --all-pods --timestamps --tail=-1".into()),
        ] {
            let text = run(&format!("kubectl {command}")).unwrap_or_else(|error| format!("{error:#}"));
            fs::write(format!("{folder}/{file}"), text + "\n")?;
        }
        Ok(())
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn describe(kind: Kind, object: &Value) -> Vec<String> {
    let (name, phase) = (object.name(), object.phase());
    match kind {
        Kind::Pod if object.is_instance() => {
            let ready = if object.is_ready() { "Ready" } else { "not Ready" };
            let waiting = object.text("/status/containerStatuses/0/state/waiting/reason");
            let terminating = if object.is_terminating() { "Terminating" } else { "" };
            let mut facts = vec![phase, ready, waiting, terminating, object.label(ROLE), object.text("/spec/nodeName")];
            facts.retain(|fact| !fact.is_empty());
            vec![format!("Pod {name}: {}", facts.join(", "))]
        }
        Kind::OpsRequest if !phase.is_empty() => {
            let sort = object["spec"]["custom"]["opsDefinitionName"].as_str().unwrap_or(object.text("/spec/type"));
            vec![format!("OpsRequest {name} ({sort}) is {phase}")]
        }
        Kind::Incident | Kind::Directive | Kind::CopyAccount => {
            let record = |it: &Value| format!("{kind:?} {name}: {}: {}", it.text("/event"), it.text("/message"));
            object.items("/status/records").iter().map(record).collect()
        }
        _ => vec![],
    }
}
