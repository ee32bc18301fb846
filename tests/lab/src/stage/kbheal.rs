//! Installs kbheal by its chart, with a scene's policies.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use kbheal_testbed::{Object, secs};
use serde_json::{Map, Value, json};

use crate::{cluster::FILES, command::run};

pub(super) const STAGED: &str = "/mnt/run/kbheal";
const HELM: &str = "helm --namespace kbheal";
/// In seconds.
pub(super) const WAIT_BEFORE_ACTING: i64 = 30;
pub(super) const SHORT_KEEP: Duration = secs(15);

/// One way in which a scene's policies differ from the stock ones, or its database from the usual one.
#[derive(PartialEq)]
pub enum Change {
    /// The policy node-gone has these sources, and waits 10 s between attempts.
    Sources(&'static [&'static str]),
    /// A user's recipe, which is the engine's built-in one except for `proof.within`.
    ProofWithin(&'static str),
    /// The example policy that fences is there too, with its right.
    Fencing,
    /// One more policy turns on alerts, and nothing listens at the address of Prometheus.
    SilentPrometheus,
    /// They come from git, where node-gone only observes at first.
    Git,
    /// Every policy's `keepOldVolume` is `SHORT_KEEP`.
    ShortKeep,
    /// The policy replica-stale waits this long, so that a replica can be stale for a while.
    StaleFor(&'static str),
    OneReplica,
    /// Each replica of Redis shares its machine with a Sentinel.
    SentinelsBeside,
    /// The Sentinels refuse the postProvision action of Redis at first, and a policy takes it over after a minute.
    RefusedRegistration,
}

pub fn install(tag: &str, engine: &str, changes: &[Change]) -> Result<()> {
    let mut files = Map::new();
    let stock = fs::read_dir(format!("{STAGED}/chart/files/policies"))?.flatten();
    for file in stock.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| name.ends_with(".yaml")) {
        let mut documents = read(&format!("chart/files/policies/{file}"))?;
        for policy in documents.iter_mut().filter(|document| document["kind"] == "HealingPolicy") {
            shorten(policy, changes);
        }
        files.insert(file, documents.iter().map(|document| format!("---\n{document}\n")).collect::<String>().into());
    }
    for change in changes {
        if let Change::ProofWithin(within) = change {
            let recipes = read(&format!("recipes/{engine}.yaml"))?;
            let mut recipe = recipes.into_iter().find(|recipe| recipe.name() == engine).context("no such recipe")?;
            recipe["spec"]["proof"]["within"] = json!(within);
            files.insert("recipe.yaml".into(), recipe.to_string().into());
        }
    }
    let fences = changes.contains(&Change::Fencing);
    if fences {
        let mut policy = read("node-fencing.yaml")?.swap_remove(0);
        shorten(&mut policy, changes);
        files.insert("node-fencing.yaml".into(), policy.to_string().into());
    }
    if changes.contains(&Change::RefusedRegistration) {
        let spec = json!({"mode": "Enforce", "match": {"componentDefs": ["redis-7*"]}, "triggers": ["OperatorFailure"], "stalledAfter": "1m"});
        let policy = json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "PostProvisionPolicy", "metadata": {"name": "registration"}, "spec": spec});
        files.insert("registration.yaml".into(), policy.to_string().into());
    }
    let is_silent = changes.contains(&Change::SilentPrometheus);
    if is_silent {
        let spec = json!({"mode": "Enforce", "when": "!('Replicating' in pod.alerts)", "for": "0s", "rebuild": {"from": ["Replica"], "allowReady": true}});
        let policy = json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "HealingPolicy", "metadata": {"name": "silent"}, "spec": spec});
        files.insert("silent.yaml".into(), policy.to_string().into());
    }
    let prometheus = if is_silent { "http://127.0.0.1:9" } else { "" };
    let is_in_git = changes.contains(&Change::Git);
    let policies = if is_in_git { super::git::serve(&files)? } else { json!({"files": files}) };
    let values = json!({"image": {"tag": tag}, "prometheus": {"url": prometheus}, "rights": {"nodeFencing": fences, "fence": changes.contains(&Change::RefusedRegistration)}, "policies": policies});
    fs::write("/mnt/run/scene.json", values.to_string())?;
    let values = format!("-f {FILES}/values/kbheal.yaml -f /mnt/run/scene.json");
    run(&format!("{HELM} install kbheal {STAGED}/chart --create-namespace {values}"))?;
    run("kubectl --namespace kbheal rollout status deployment/kbheal --timeout 5m").map(drop)
}

pub fn uninstall() -> Result<()> {
    run(&format!("{HELM} uninstall kbheal --ignore-not-found"))?;
    run("kubectl --namespace kbheal delete pods --all").map(drop)
}

/// Runs the program of the image as an administrator would.
pub fn command(args: &str) -> Result<String> {
    run(&format!("{STAGED}/root/usr/local/bin/kbheal {args}"))
}

fn shorten(policy: &mut Value, changes: &[Change]) {
    // Those with weaker evidence wait longer, so that the better evidence has time to show: a readiness probe takes 90 s to fail.
    let is_patient = policy["spec"]["for"] == "30m";
    policy["spec"]["for"] = format!("{}s", WAIT_BEFORE_ACTING * if is_patient { 4 } else { 1 }).into();
    for change in changes {
        match (change, policy.name()) {
            (Change::Sources(sources), "node-gone") => {
                policy["spec"]["rebuild"]["from"] = json!(sources);
                policy["spec"]["retry"]["backoff"] = "10s".into();
            }
            (Change::StaleFor(time), "replica-stale") => policy["spec"]["for"] = json!(time),
            (Change::ShortKeep, _) => {
                policy["spec"]["rebuild"]["keepOldVolume"] = format!("{}s", SHORT_KEEP.as_secs()).into()
            }
            _ => {}
        }
    }
}

fn read(file: &str) -> Result<Vec<Value>> {
    let text = fs::read_to_string(format!("{STAGED}/{file}")).with_context(|| format!("cannot read {file}"))?;
    Ok(serde_saphyr::from_str_multiple(&text)?)
}
