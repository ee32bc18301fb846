//! Clears away the last scene, and sets the stage for the next.

use std::fs;

use anyhow::{Result, ensure};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use kbheal_testbed::{Api, Kind, Object, eventually};
use serde_json::json;

use super::{
    CLUSTER, Change, Client, Engine, NAMESPACE, Narrator, OrFail, PATIENCE, REPLICAS, Stage, Writer, kbheal, key, list,
};
use crate::cluster::{FILES, Machine, volumes::SHARED};
use crate::command::{remove, run};
use crate::scenes::Scene;

impl Stage {
    pub(super) async fn set(api: &Api, scene: &Scene, kbheal_tag: &str, narrator: Narrator) -> Self {
        let engine = scene.engine;
        narrator.say("Setting the stage.");
        clear(api).await.or_fail();
        let replicas = if scene.changes.contains(&Change::OneReplica) { 1 } else { REPLICAS };
        for _ in 0..replicas {
            Machine::unused().and_then(Machine::power_on).or_fail();
        }
        kbheal::install(kbheal_tag, engine.name, scene.changes).or_fail();
        run(&format!("kubectl create namespace {NAMESPACE}")).or_fail();
        let manifest =
            if scene.changes.contains(&Change::SentinelsBeside) { "redis-beside-sentinels" } else { engine.name };
        let stage = Self::with_cluster(api, CLUSTER, manifest, engine, replicas, narrator).await;
        stage.add_machine();
        stage
    }

    /// One more database with a writer of its own, on the same machines as this one.
    pub async fn add_neighbour(&self, cluster: &'static str) -> Self {
        let pods = self.pods().await;
        let is_spare = |node: &String| pods.iter().all(|pod| pod.text("/spec/nodeName") != node);
        let spares = Vec::from_iter(Machine::workers().map(Machine::name).filter(is_spare)).join(" ");
        run(&format!("kubectl cordon {spares}")).or_fail();
        let neighbour = Self::with_cluster(
            &self.api,
            cluster,
            self.client.engine.name,
            self.client.engine,
            self.replicas,
            self.narrator.clone(),
        )
        .await;
        run(&format!("kubectl uncordon {spares}")).or_fail();
        neighbour
    }

    async fn with_cluster(
        api: &Api,
        cluster: &'static str,
        manifest: &str,
        engine: &'static Engine,
        replicas: usize,
        narrator: Narrator,
    ) -> Self {
        let manifest = fs::read_to_string(format!("{FILES}/clusters/{manifest}.yaml")).expect("the lab has its files");
        let manifest = manifest.replacen(&format!("replicas: {REPLICAS}"), &format!("replicas: {replicas}"), 1);
        fs::write("/mnt/run/cluster.yaml", manifest.replace(CLUSTER, cluster))
            .expect("the lab's folder can be written");
        run("kubectl create -f /mnt/run/cluster.yaml").or_fail();
        let get = async |kind, name: &str| api.get(kind, &key(name)).await.or_fail().unwrap_or_default();
        eventually("the Cluster is Running", PATIENCE, async || get(Kind::Cluster, cluster).await.phase() == "Running")
            .await;
        let secret =
            get(Kind::Secret, &format!("{cluster}-{}-account-{}", engine.name, engine.account.unwrap_or_default()))
                .await;
        let password = BASE64_STANDARD.decode(secret.text("/data/password")).expect("a Secret's data is base64");
        let client = Client { engine, password: String::from_utf8_lossy(&password).into() };
        let service = get(Kind::Service, &format!("{cluster}-{}-{}", engine.name, engine.service)).await;
        let primary = service.text("/spec/clusterIP");
        eventually("the primary answers", PATIENCE, async || client.query(primary, engine.prepare).await).await;

        let writer = Writer::start(client.clone(), primary.into());
        let (flaws, stale, aside) = Default::default();
        let stage = Self { api: api.clone(), cluster, replicas, narrator, client, writer, flaws, stale, aside };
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
    for kind in [Kind::Backup, Kind::Restore, Kind::OpsRequest, Kind::Job] {
        for object in list(api, kind).await?.iter().filter(|object| object.is_terminating()) {
            api.patch(kind, &object.key(), json!({"metadata": {"finalizers": null}})).await?;
        }
    }
    Ok(())
}
