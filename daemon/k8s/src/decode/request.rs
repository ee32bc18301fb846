use std::collections::BTreeMap;

use kbheal_model::{FormerOpsRequest, MANAGED_BY_LABEL, OpsRequest, Text, text::shortened, time::Time};
use serde::Deserialize;

use super::{Named, Wire};

/// How the progress of an instance begins once the operator has deleted its claims.
const SWAPPING: [&str; 3] = ["Waiting for the rebuilding instance", "Waiting for postReady", "Waiting for source PVCs"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    r#type: Text,
    cluster_name: Option<Text>,
    /// The older name, which 0.9 still takes.
    cluster_ref: Option<Text>,
    timeout_seconds: i64,
    rebuild_from: Vec<RebuildFrom>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RebuildFrom {
    backup_name: Text,
    instances: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    phase: Text,
    completion_timestamp: Option<Time>,
    conditions: Vec<Remark>,
    components: BTreeMap<Text, Progress>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Progress {
    progress_details: Vec<Remark>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Remark {
    status: Text,
    message: String,
}

pub(super) fn request(Wire { metadata, spec, status }: Wire<Spec, Status>) -> OpsRequest {
    // The cause of a failed rebuild is in its progress; that of a refused one is in a condition.
    let in_progress =
        status.components.values().flat_map(|of| &of.progress_details).find(|detail| detail.status == "Failed");
    let refusal =
        || status.conditions.iter().rfind(|condition| condition.status == "False").or(status.conditions.last());
    let has_failed = matches!(status.phase.as_str(), "Failed" | "Cancelled" | "Aborted");
    let failure = in_progress.or_else(refusal).filter(|_| has_failed);
    let is_own = metadata.label(MANAGED_BY_LABEL).is_some_and(|by| by == "kbheal");
    OpsRequest {
        key: metadata.key(),
        is_proof: is_own && spec.r#type == "Custom",
        is_own_switchover: is_own && spec.r#type == "Switchover",
        deleting: metadata.is_deleting(),
        uid: metadata.uid,
        cluster: spec.cluster_name.filter(|name| !name.is_empty()).or(spec.cluster_ref).unwrap_or_default(),
        is_rebuild: spec.r#type == "RebuildInstance",
        has_backup: spec.rebuild_from.iter().any(|from| !from.backup_name.is_empty()),
        instances: spec
            .rebuild_from
            .into_iter()
            .flat_map(|from| from.instances)
            .map(|instance| instance.name)
            .collect(),
        failure: failure.map(|remark| shortened(&remark.message, 500)).unwrap_or_default(),
        is_swapping: (status.components.values().flat_map(|of| &of.progress_details))
            .any(|detail| SWAPPING.iter().any(|start| detail.message.starts_with(start))),
        ended: status.completion_timestamp,
        phase: status.phase,
        timeout_seconds: spec.timeout_seconds,
        created: metadata.creation_timestamp,
    }
}

pub(super) fn former(wire: Wire<Spec, Status>) -> FormerOpsRequest {
    let request = request(wire);
    FormerOpsRequest { is_unfinished_rebuild: request.is_rebuild && !request.is_finished(), key: request.key }
}
