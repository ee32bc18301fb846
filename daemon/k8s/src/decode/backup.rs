use kbheal_model::{
    ActionSet, Backup, BackupPolicy, BackupRepo, CLUSTER_LABEL, COMPONENT_LABEL, Coverage, Labels, Method, ROLE_LABEL,
    Text, time::Time,
};
use serde::Deserialize;

use super::{Meta, Phase, SHARDING_LABEL, Skipped, Wire, quantity::Quantity};

pub(crate) const PINNED_ANNOTATION: &str = "dataprotection.kubeblocks.io/skip-reconciliation";
pub(crate) const STOPPED_ANNOTATION: &str = "kbheal.io/archiver-stopped";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    name: Text,
    pod_selector: PodSelector,
    selected_target_pods: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSelector {
    match_labels: Labels,
    strategy: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireMethod {
    name: Text,
    action_set_name: Text,
    snapshot_volumes: bool,
}

impl From<WireMethod> for Method {
    fn from(method: WireMethod) -> Self {
        let WireMethod { name, action_set_name, snapshot_volumes } = method;
        Self { name, action_set: action_set_name, snapshots_volumes: snapshot_volumes, is_unstated: false }
    }
}

fn coverage(metadata: &Meta, targets: &[Target]) -> Coverage {
    Coverage {
        cluster: metadata.label(CLUSTER_LABEL).unwrap_or_default(),
        component: metadata.label(COMPONENT_LABEL).unwrap_or_default(),
        sharding: metadata.label(SHARDING_LABEL),
        targets: targets.iter().map(|target| target.name.clone()).collect(),
        every_pod: targets.iter().any(|target| target.pod_selector.strategy == "All"),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct BackupStatus {
    phase: Text,
    backup_method: Option<WireMethod>,
    backup_repo_name: Option<Text>,
    target: Option<Target>,
    targets: Vec<Target>,
    time_range: TimeRange,
    completion_timestamp: Option<Time>,
    expiration: Option<Time>,
    total_size: String,
    parent_backup_name: Option<Text>,
}

#[derive(Default, Deserialize)]
struct TimeRange {
    start: Option<Time>,
    end: Option<Time>,
}

/// The Cluster as it was when a backup began.
#[derive(Deserialize)]
struct ClusterThen {
    spec: Parts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parts {
    component_specs: Vec<Part>,
    #[serde(alias = "shardingSpecs")]
    shardings: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part {
    name: Text,
    service_version: Text,
    template: Option<Box<Part>>,
}

fn service_version(metadata: &Meta) -> Option<Text> {
    let ClusterThen { spec } =
        serde_json::from_str(metadata.annotations.get("kubeblocks.io/cluster-snapshot")?).ok()?;
    let name = metadata.label(SHARDING_LABEL).or_else(|| metadata.label(COMPONENT_LABEL))?;
    let part = spec.component_specs.into_iter().chain(spec.shardings).find(|part| part.name == name)?;
    Some(part.template.map_or(part.service_version, |template| template.service_version))
}

pub(super) fn backup(Wire { metadata, mut status, .. }: Wire<Skipped, BackupStatus>) -> Backup {
    status.targets.extend(status.target);
    Backup {
        key: metadata.key(),
        coverage: coverage(&metadata, &status.targets),
        cluster_uid: metadata.label("dataprotection.kubeblocks.io/cluster-uid").unwrap_or_default(),
        backup_type: metadata.label("dataprotection.kubeblocks.io/backup-type").unwrap_or_default(),
        deleting: metadata.is_deleting(),
        is_pinned: metadata.annotations.get(PINNED_ANNOTATION).is_some_and(|value| value.eq_ignore_ascii_case("true")),
        is_stopped: metadata.annotations.contains_key(STOPPED_ANNOTATION),
        service_version: service_version(&metadata).unwrap_or_default(),
        created: metadata.creation_timestamp,
        labels: metadata.labels,
        uid: metadata.uid,
        phase: status.phase,
        method: status.backup_method.map(Method::from),
        repo: status.backup_repo_name,
        source_pods: status.targets.into_iter().flat_map(|target| target.selected_target_pods).collect(),
        taken: status.time_range.end.or(status.completion_timestamp),
        archived_from: status.time_range.start,
        parent: status.parent_backup_name,
        expires: status.expiration,
        bytes: Quantity::of_text(status.total_size.trim()).map(Quantity::units),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PolicySpec {
    backup_methods: Vec<WireMethod>,
    backup_repo_name: Option<Text>,
    target: Option<Target>,
    targets: Vec<Target>,
}

pub(super) fn policy(Wire { metadata, mut spec, status }: Wire<PolicySpec, Phase>) -> BackupPolicy {
    spec.targets.extend(spec.target);
    BackupPolicy {
        key: metadata.key(),
        coverage: coverage(&metadata, &spec.targets),
        available: status.phase == "Available" && !metadata.is_deleting(),
        is_default: metadata
            .annotations
            .get("dataprotection.kubeblocks.io/is-default-policy")
            .is_some_and(|is| is == "true"),
        role: spec.targets.iter().find_map(|target| target.pod_selector.match_labels.get(ROLE_LABEL)).cloned(),
        repo: spec.backup_repo_name,
        methods: spec.backup_methods.into_iter().map(Method::from).collect(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RepoStatus {
    phase: Text,
    is_default: bool,
}

pub(super) fn repo(Wire { metadata, status, .. }: Wire<Skipped, RepoStatus>) -> BackupRepo {
    BackupRepo { key: metadata.key(), ready: status.phase == "Ready", is_default: status.is_default }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ActionSetSpec {
    backup_type: Text,
    restore: RestoreActions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RestoreActions {
    prepare_data: Option<Skipped>,
    post_ready: Vec<Skipped>,
}

pub(super) fn action_set(Wire { metadata, spec, .. }: Wire<ActionSetSpec, Skipped>) -> ActionSet {
    ActionSet {
        key: metadata.key(),
        backup_type: spec.backup_type,
        prepares_data: spec.restore.prepare_data.is_some(),
        has_post_ready: !spec.restore.post_ready.is_empty(),
    }
}
