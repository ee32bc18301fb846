//! Clears away the last scene, and sets the stage for the next.

use std::fs;

use anyhow::{Result, ensure};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use kbheal_testbed::{Api, Kind, Object, eventually};
use serde_json::json;

use super::{
    CLUSTER, Change, Client, NAMESPACE, Narrator, OrFail, PATIENCE, Stage, Writer, kbheal, key, list, manifest,
    registration,
};
use crate::cluster::{FILES, Machine, addons, volumes::SHARED};
use crate::command::{remove, run};
use crate::{engine::Engine, scenes::Scene};

impl Stage {
    pub(super) async fn set(api: &Api, scene: &Scene, kbheal_tag: &str, narrator: Narrator) -> Self {
        narrator.say("Setting the stage.");
        clear(api).await.or_fail();
        for name in scene.engines {
            addons::install(api, &Engine::read(FILES, name).or_fail()).await.or_fail();
        }
        let engine = Engine::read(FILES, scene.engines[0]).or_fail();
        for _ in 0..manifest::of(&engine, CLUSTER, scene.changes).1 {
            Machine::unused().and_then(Machine::power_on).or_fail();
        }
        kbheal::install(kbheal_tag, &engine.name, scene.changes).or_fail();
        run(&format!("kubectl create namespace {NAMESPACE}")).or_fail();
        let stage = Self::with_cluster(api, CLUSTER, engine, scene.changes, narrator).await;
        stage.add_machine();
        stage
    }

    /// One more database with a writer of its own, on the same machines as this one.
    pub async fn add_neighbour(&self, cluster: &'static str, engine: &str) -> Self {
        let pods = self.pods().await;
        let is_spare = |node: &String| pods.iter().all(|pod| pod.text("/spec/nodeName") != node);
        let spares = Vec::from_iter(Machine::workers().map(Machine::name).filter(is_spare)).join(" ");
        eventually("the spare nodes are cordoned", PATIENCE, async || run(&format!("kubectl cordon {spares}"))).await;
        let engine = Engine::read(FILES, engine).or_fail();
        let neighbour =
            Self::with_cluster(&self.api, cluster, engine, &[Change::SentinelsBeside], self.narrator.clone()).await;
        run(&format!("kubectl uncordon {spares}")).or_fail();
        neighbour
    }

    async fn with_cluster(
        api: &Api,
        cluster: &'static str,
        engine: Engine,
        changes: &[Change],
        narrator: Narrator,
    ) -> Self {
        let (manifest, replicas) = manifest::of(&engine, cluster, changes);
        fs::write("/mnt/run/cluster.json", manifest.to_string()).expect("the lab's folder can be written");
        run("kubectl create -f /mnt/run/cluster.json").or_fail();
        if changes.contains(&Change::RefusedRegistration) {
            registration::refuse_until_taken_over(api, &narrator).await;
        }
        let runs =
            async || api.get(Kind::Cluster, &key(cluster)).await.or_fail().is_some_and(|it| it.phase() == "Running");
        eventually("the Cluster is Running", PATIENCE, runs).await;
        narrator.say(&format!("The Cluster {cluster} is Running."));
        // The first by name is the component's own, and not that of one whose name is longer. Shards share a password.
        let (start, end) = (format!("{cluster}-{}-", engine.component), format!("-account-{}", engine.account));
        let secrets = list(api, Kind::Secret).await.or_fail();
        let secret = secrets.iter().find(|it| it.name().starts_with(&start) && it.name().ends_with(&end));
        let password = BASE64_STANDARD.decode(secret.map_or("", |it| it.text("/data/password"))).expect("it is base64");
        let host = format!("{cluster}-{}.{NAMESPACE}.svc.cluster.local", engine.service);
        let client = Client { engine: engine.into(), password: String::from_utf8_lossy(&password).into() };
        eventually("the database answers", PATIENCE, async || client.query(&host, &client.engine.prepare).await).await;

        let writer = Writer::start(client.clone(), host);
        let (flaws, stale, aside, archived, leaders, past) = Default::default();
        let api = api.clone();
        let stage =
            Self { api, cluster, replicas, narrator, client, writer, flaws, stale, aside, archived, leaders, past };
        stage.write_more().await;
        let rows = stage.acknowledged().await;
        let census = stage.wait_for_rows(&rows, PATIENCE).await;
        assert!(census.is_complete(), "the database does not replicate before any fault: {census}");
        stage
    }
}

async fn clear(api: &Api) -> Result<()> {
    kbheal::uninstall()?;
    for machine in Machine::workers() {
        machine.destroy()?;
        api.delete(Kind::Node, &machine.name(), json!({})).await?;
    }
    // The operator tidies up after a Cluster only in a namespace that is not being deleted.
    let clusters = list(api, Kind::Cluster).await?.into_iter().map(|cluster| (Kind::Cluster, cluster.key()));
    for (kind, name) in clusters.chain([(Kind::Namespace, NAMESPACE.into())]) {
        api.delete(kind, &name, json!({})).await?;
        eventually(&format!("the last scene's {kind:?} is gone"), PATIENCE, async || {
            release_what_waits_for_machines(api).await?;
            ensure!(api.get(kind, &name).await?.is_none(), "it is still there");
            Ok(())
        })
        .await;
    }
    run("kubectl delete persistentvolumes --all --wait=false")?;
    // These outlive the namespace, and the next kbheal would go by them. Before the first scene, their kinds do not exist.
    if api.get(Kind::CustomResourceDefinition, "rebuildrecords.kbheal.io").await?.is_some() {
        run("kubectl delete rebuildrecords,copyaccounts,directives --all")?;
    }
    remove(SHARED)
}

async fn release_what_waits_for_machines(api: &Api) -> Result<()> {
    for pod in list(api, Kind::Pod).await?.iter().filter(|pod| pod.is_terminating()) {
        api.delete(Kind::Pod, &pod.key(), json!({"gracePeriodSeconds": 0})).await?;
    }
    for component in list(api, Kind::Component).await?.iter().filter(|it| it.is_terminating()) {
        let skip = json!({"metadata": {"annotations": {"apps.kubeblocks.io/skip-pre-terminate": "true"}}});
        api.patch(Kind::Component, &component.key(), skip).await?;
    }
    for kind in [Kind::Backup, Kind::Restore, Kind::OpsRequest, Kind::Job] {
        for object in list(api, kind).await?.iter().filter(|object| object.is_terminating()) {
            api.patch(kind, &object.key(), json!({"metadata": {"finalizers": null}})).await?;
        }
    }
    // So does an archiver whose Backup was let go of above.
    for archiver in run(&format!("kubectl get statefulsets --namespace {NAMESPACE} -o name"))?.lines() {
        run(&format!(
            r#"kubectl patch {archiver} --namespace {NAMESPACE} --type merge -p {{"metadata":{{"finalizers":null}}}}"#
        ))?;
    }
    Ok(())
}
