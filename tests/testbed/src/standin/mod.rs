//! Plays the KubeBlocks operator as far as a rebuild can tell, refusals and hangs included.
//!
//! Its only state is its calls under way. It does not play scale-out rebuilds, rolling updates, or any lifecycle
//! action but postProvision.

mod backup;
mod cluster;
mod component;
mod job;
mod phase;
mod queue;
mod rebuild;
mod request;
mod restore;
mod staging;
mod swap;
mod workload;

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use crate::api::cache::Shared;
use crate::simulation::Simulation;
use crate::{Kind, Object};

pub const KINDS: [Kind; 11] = [
    Kind::ActionSet,
    Kind::Backup,
    Kind::BackupPolicy,
    Kind::BackupRepo,
    Kind::Cluster,
    Kind::Component,
    Kind::ComponentDefinition,
    Kind::InstanceSet,
    Kind::Job,
    Kind::OpsRequest,
    Kind::Restore,
];

pub async fn pass(sim: &Simulation) {
    let accepted = [
        (Kind::ComponentDefinition, "Available"),
        (Kind::ActionSet, "Available"),
        (Kind::BackupPolicy, "Available"),
        (Kind::BackupRepo, "Ready"),
    ];
    for (kind, phase) in accepted {
        // Only once, so that a test can set another phase.
        for object in sim.cache.all(kind).iter().filter(|object| object.phase().is_empty()) {
            let mut status = observed(object, phase);
            if object.annotation("dataprotection.kubeblocks.io/is-default-repo") == "true" {
                status["isDefault"] = true.into();
            }
            sim.note(sim.cache.set_status(kind, object, status).await);
        }
    }
    for backup in living(sim, Kind::Backup) {
        sim.note(backup::reconcile(sim, &backup).await);
    }
    for restore in living(sim, Kind::Restore) {
        sim.note(restore::reconcile(sim, &restore).await);
    }
    if sim.manager_is_down.load(Ordering::Relaxed) {
        return;
    }
    for cluster in living(sim, Kind::Cluster) {
        sim.note(cluster::reconcile(sim, &cluster).await);
    }
    for cluster in living(sim, Kind::Cluster) {
        sim.note(queue::prune(sim, &cluster).await);
    }
    let mut requests = sim.cache.all(Kind::OpsRequest);
    requests.sort_by_key(|request| request.text("/metadata/creationTimestamp").to_owned());
    for request in requests {
        sim.note(request::reconcile(sim, &request).await);
    }
}

fn living(sim: &Simulation, kind: Kind) -> Vec<Shared> {
    sim.cache.all(kind).into_iter().filter(|object| !object.is_terminating()).collect()
}

fn observed(object: &Value, phase: &str) -> Value {
    json!({"phase": phase, "observedGeneration": object["metadata"]["generation"]})
}

/// The metadata of an object that `owner` controls.
fn child_of(sim: &Simulation, kind: Kind, owner: &Value, name: &str, labels: Value) -> Value {
    json!({"name": name, "namespace": owner.namespace(), "labels": labels, "ownerReferences": [{
        "apiVersion": kind.api_version(sim.version), "kind": kind.name(), "name": owner.name(), "uid": owner.uid(),
        "controller": true, "blockOwnerDeletion": true,
    }]})
}

fn is_child_of(object: &Value, owner: &Value) -> bool {
    object.text("/metadata/ownerReferences/0/uid") == owner.uid()
}

fn cut(text: &str, length: usize) -> &str {
    text.get(..length).unwrap_or(text).trim_end_matches('-')
}
