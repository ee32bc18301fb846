//! The database's own elections, as role labels. A pod that is down keeps its last label, as a real one does.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::api::cache::Shared;
use crate::kubeblocks::keys;
use crate::simulation::Simulation;
use crate::{Kind, Object, Version, locked};

pub async fn pass(sim: &Simulation) {
    let mut sets: BTreeMap<String, Vec<Shared>> = BTreeMap::new();
    for pod in sim.cache.all(Kind::Pod).into_iter().filter(|pod| pod.is_instance()) {
        sets.entry(set_of(&pod)).or_default().push(pod);
    }
    for (set, pods) in sets {
        for (pod, is_primary) in elect(sim, set, &pods) {
            let (role, access) = if is_primary { ("primary", "ReadWrite") } else { ("secondary", "Readonly") };
            let access = (sim.version == Version::V0_9).then_some(access);
            let labels = json!({keys::ROLE: role, "workloads.kubeblocks.io/access-mode": access});
            sim.note(sim.cache.patch(Kind::Pod, pod, json!({"metadata": {"labels": labels}})).await);
        }
    }
}

pub fn set_of(pod: &Value) -> String {
    pod.sibling(&format!("{}-{}", pod.label(keys::CLUSTER), pod.label(keys::COMPONENT)))
}

/// The members that are up, and whether each is the primary.
fn elect<'a>(sim: &Simulation, set: String, pods: &'a [Shared]) -> Vec<(&'a Shared, bool)> {
    let mut machines = locked(&sim.machines);
    let is_up =
        |pod: &&Shared| pod.is_ready() && !pod.is_terminating() && machines.is_powered(pod.text("/spec/nodeName"));
    let up: Vec<_> = pods.iter().filter(is_up).collect();
    let successor = match machines.primaries.get(&set) {
        // The first instance always starts as the primary, so that tests can count on it.
        None => pods.first().filter(is_up),
        Some(primary) if machines.failover_frozen || up.iter().any(|pod| pod.uid() == primary) => None,
        Some(_) => up.iter().copied().min_by_key(|pod| pod.label(keys::ROLE).is_empty()),
    };
    if let Some(successor) = successor {
        machines.primaries.insert(set.clone(), successor.uid().into());
    }
    let primary = machines.primaries.get(&set).map(String::as_str);
    up.into_iter().map(|pod| (pod, primary == Some(pod.uid()))).collect()
}
