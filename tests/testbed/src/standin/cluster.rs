//! A Cluster: its components and shards, their backup policies, and its phase.

use anyhow::Result;
use serde_json::{Value, json};

use super::{backup, component, observed, phase};
use crate::api::cache::Shared;
use crate::kubeblocks::keys;
use crate::simulation::Simulation;
use crate::{Kind, Object, Version};

/// One entry of the Cluster's spec: a component, or a sharding with a component for each shard.
pub struct Group<'a> {
    pub name: &'a str,
    pub spec: &'a Value,
    pub components: Vec<String>,
    pub sharded: bool,
}

pub fn groups(cluster: &Value, version: Version) -> Vec<Group<'_>> {
    let plain = cluster.items("/spec/componentSpecs").iter().map(|spec| {
        let name = spec.text("/name");
        Group { name, spec, components: vec![name.into()], sharded: false }
    });
    let sharded = cluster["spec"][version.shardings_field()].items("").iter().map(|sharding| {
        let name = sharding.text("/name");
        let components = (0..sharding.number("/shards")).map(|shard| format!("{name}-x{shard}k")).collect();
        Group { name, spec: &sharding["template"], components, sharded: true }
    });
    plain.chain(sharded).collect()
}

impl Group<'_> {
    pub fn labels(&self, cluster: &Value, component: Option<&str>) -> Value {
        json!({keys::CLUSTER: cluster.name(), keys::MANAGED_BY: "kubeblocks",
               keys::COMPONENT: component, keys::SHARDING: self.sharded.then_some(self.name)})
    }
}

pub async fn reconcile(sim: &Simulation, cluster: &Shared) -> Result<()> {
    let marker = sim.version.pick(None, Some("apps.kubeblocks.io/v1"));
    let marked = json!({"metadata": {"annotations": {keys::API_VERSION: marker}}});
    let cluster = &sim.cache.patch(Kind::Cluster, cluster, marked).await?;
    let mut status = observed(cluster, "");
    let mut all_phases = vec![];
    for group in groups(cluster, sim.version) {
        let mut phases = vec![];
        for name in &group.components {
            phases.push(component::reconcile(sim, cluster, &group, name).await?);
        }
        backup::ensure_policy(sim, cluster, &group).await?;
        match (group.sharded, sim.version) {
            (false, _) => status["components"][group.name] = json!({"phase": phases.first()}),
            (true, Version::V0_9) => {}
            (true, _) => status["shardings"][group.name] = json!({"phase": phase::of_sharding(&phases)}),
        }
        all_phases.extend(phases);
    }
    status["phase"] = phase::of_cluster(&all_phases).into();
    sim.cache.set_status(Kind::Cluster, cluster, status).await.map(drop)
}
