use std::collections::BTreeMap;

use kbheal_model::{
    CLUSTER_LABEL, COMPONENT_LABEL, Cluster, Component, ComponentDefinition, DONE_ANNOTATION, Deployment,
    HOSTNAME_LABEL, InstanceSet, Labels, Quirks, TRIAL_LABEL, TRIAL_PREFIX, Text,
};
use serde::{Deserialize, de::IgnoredAny};

use super::{Condition, Named, Phase, SHARDING_LABEL, Skipped, Wire, action::Action, storage::ClaimSpec};
use crate::{catalog::OPERATOR_LABELS, decode::LAST_APPLIED_ANNOTATION};

const PINS_ANNOTATION: &str = "workloads.kubeblocks.io/node-selector-once";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ClusterStatus {
    phase: Text,
    conditions: Vec<Condition>,
    shardings: BTreeMap<Text, ShardingStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ShardingStatus {
    post_provision: Option<Phase>,
}

#[derive(Default, Deserialize)]
pub(super) struct ClusterSpec {
    restore: Option<Skipped>,
}

pub(super) fn cluster(Wire { mut metadata, spec, status }: Wire<ClusterSpec, ClusterStatus>) -> Cluster {
    metadata.annotations.remove(LAST_APPLIED_ANNOTATION);
    let is_restored =
        status.conditions.iter().any(|condition| condition.r#type == "Restore" && condition.status == "True");
    let restoring = metadata.annotations.contains_key("kubeblocks.io/restore-from-backup")
        || (spec.restore.is_some() && !is_restored);
    // This one holds the encrypted passwords of the backup's accounts.
    metadata.annotations.entry("kubeblocks.io/restore-from-backup".to_owned()).and_modify(String::clear);
    let queue = metadata.annotations.get("kubeblocks.io/ops-request");
    let queue: Vec<Named> = queue.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    Cluster {
        key: metadata.key(),
        generation: metadata.generation,
        deleting: metadata.is_deleting(),
        paused: metadata.is_paused(),
        restoring,
        is_trial: metadata.label(TRIAL_LABEL).is_some() && metadata.key().name.starts_with(TRIAL_PREFIX),
        // 1.1 reports Skipped for every sharding that declares no action.
        sharding_actions: status
            .shardings
            .into_iter()
            .filter_map(|(name, of)| Some((name, of.post_provision?.phase)))
            .filter(|(_, phase)| phase != "Skipped")
            .collect(),
        queue: queue.into_iter().map(|request| request.name).collect(),
        uid: metadata.uid,
        phase: status.phase,
        labels: metadata.labels,
        annotations: metadata.annotations.into_iter().collect(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ComponentSpec {
    comp_def: Text,
    service_version: Text,
    stop: bool,
    volume_claim_templates: Vec<NamedClaim>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamedClaim {
    name: Text,
    spec: ClaimSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ComponentStatus {
    phase: Text,
    observed_generation: i64,
}

pub(super) fn component(Wire { mut metadata, spec, status }: Wire<ComponentSpec, ComponentStatus>) -> Component {
    Component {
        key: metadata.key(),
        definition: spec.comp_def,
        service_version: spec.service_version,
        sharding: metadata.label(SHARDING_LABEL),
        phase: status.phase,
        stopped: spec.stop,
        volume_templates: spec.volume_claim_templates.iter().map(|it| it.spec.template(&it.name)).collect(),
        deleting: metadata.is_deleting(),
        observed_generation: status.observed_generation,
        restore_done: metadata.annotations.contains_key("kubeblocks.io/restore-done"),
        scaling_in: metadata.annotations.remove("apps.kubeblocks.io/component-scale-in").map(Text::from),
        post_provision_mark: metadata.annotations.remove(DONE_ANNOTATION).map(Text::from),
        post_provision_failed: metadata
            .annotations
            .contains_key("apps.kubeblocks.io/post-provision-failure-fingerprint"),
        uid: metadata.uid,
        resource_version: metadata.resource_version,
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DefinitionSpec {
    service_kind: Text,
    lifecycle_actions: LifecycleActions,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LifecycleActions {
    post_provision: Option<Action>,
    switchover: Option<IgnoredAny>,
}

pub(super) fn definition(Wire { metadata, spec, .. }: Wire<DefinitionSpec, Skipped>) -> ComponentDefinition {
    ComponentDefinition {
        key: metadata.key(),
        service_kind: spec.service_kind,
        can_switch_over: spec.lifecycle_actions.switchover.is_some(),
        post_provision: spec.lifecycle_actions.post_provision.and_then(Action::declaration),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SetSpec {
    roles: Vec<Role>,
    volume_claim_templates: Vec<ClaimTemplate>,
    offline_instances: Vec<Text>,
    template: PodTemplate,
    instances: Vec<InstanceTemplate>,
    paused: bool,
    /// From 1.1 on, a stopped set still lists its instances. Earlier releases scale it to none.
    stop: bool,
    replicas: i64,
    min_ready_seconds: i64,
    pod_management_policy: Text,
    #[serde(rename = "enableInstanceAPI")]
    enable_instance_api: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Role {
    name: Text,
    is_leader: bool,
    is_exclusive: bool,
    participates_in_quorum: bool,
    can_vote: bool,
    update_priority: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimTemplate {
    metadata: ClaimMeta,
    spec: ClaimSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimMeta {
    name: Text,
    annotations: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplate {
    spec: Scheduling,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InstanceTemplate {
    name: Text,
    scheduling_policy: Scheduling,
    node_selector: Labels,
    node_name: Option<Text>,
    volume_claim_templates: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scheduling {
    node_selector: Labels,
    node_name: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SetStatus {
    observed_generation: i64,
    update_revisions: BTreeMap<Text, IgnoredAny>,
    replicas: i64,
    ready_replicas: i64,
    updated_replicas: i64,
    available_replicas: i64,
    init_replicas: i64,
    ready_init_replicas: i64,
}

impl SetStatus {
    fn is_all_ready(&self, spec: &SetSpec) -> bool {
        [self.replicas, self.ready_replicas, self.updated_replicas] == [spec.replicas; 3]
            && self.ready_init_replicas == self.init_replicas
            && (spec.min_ready_seconds == 0 || self.available_replicas == spec.replicas)
    }
}

pub(super) fn instance_set(Wire { metadata, spec, status }: Wire<SetSpec, SetStatus>) -> InstanceSet {
    let is_compressed = status.update_revisions.contains_key("zstd");
    let overrides = spec.instances.iter().flat_map(|one| [&one.node_selector, &one.scheduling_policy.node_selector]);
    let mut selectors = overrides.chain([&spec.template.spec.node_selector]);
    InstanceSet {
        key: metadata.key(),
        cluster: metadata.label(CLUSTER_LABEL).unwrap_or_default(),
        component: metadata.label(COMPONENT_LABEL).unwrap_or_default(),
        quirks: Some(quirks(&spec, metadata.annotations.get(PINS_ANNOTATION)))
            .filter(|it| *it != Quirks::default())
            .map(Box::new),
        all_ready: status.observed_generation >= metadata.generation && status.is_all_ready(&spec),
        instances: spec.stop.then(Vec::new).or((!is_compressed).then(|| status.update_revisions.into_keys().collect())),
        has_roles: !spec.roles.is_empty(),
        primary_role: primary_role(&spec.roles),
        voting_roles: spec
            .roles
            .iter()
            .filter(|it| it.participates_in_quorum || it.can_vote)
            .map(|it| it.name.clone())
            .collect(),
        selects_hostname: selectors.any(|selector| selector.contains_key(HOSTNAME_LABEL)),
        offline: spec.offline_instances,
        volume_templates: spec.volume_claim_templates.iter().map(|it| it.spec.template(&it.metadata.name)).collect(),
        paused: spec.paused,
        deleting: metadata.is_deleting(),
        outdated: status.observed_generation < metadata.generation,
    }
}

fn quirks(spec: &SetSpec, pins: Option<&String>) -> Quirks {
    let named = |name: &Option<Text>| name.clone().filter(|name| !name.is_empty());
    let templates = spec.instances.iter().map(|template| kbheal_model::InstanceTemplate {
        name: template.name.clone(),
        node_name: named(&template.scheduling_policy.node_name).or(named(&template.node_name)),
        has_own_volumes: !template.volume_claim_templates.is_empty(),
    });
    let prefixes = spec.volume_claim_templates.iter().filter_map(|ClaimTemplate { metadata, .. }| {
        Some((&metadata.name, metadata.annotations.get("apps.kubeblocks.io/pvc-name-prefix")?))
    });
    Quirks {
        is_ordered: spec.pod_management_policy == "OrderedReady",
        uses_instance_api: spec.enable_instance_api,
        node_name: named(&spec.template.spec.node_name),
        templates: templates.filter(|template| template.node_name.is_some() || template.has_own_volumes).collect(),
        claim_prefixes: prefixes.collect(),
        pins: pins.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
    }
}

/// 0.9 marks the leader and 1.1 the exclusive role; on 1.0 it is by convention the one that is updated last.
/// With a single role, or a tie, no role is the primary.
fn primary_role(roles: &[Role]) -> Option<Text> {
    let rank = |role: &Role| (role.is_leader || role.is_exclusive, role.update_priority);
    let first = roles.iter().max_by_key(|role| rank(role))?;
    let equals = roles.iter().filter(|role| rank(role) == rank(first)).count();
    (roles.len() > 1 && equals == 1).then(|| first.name.clone())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Rollout {
    replicas: i64,
    updated_replicas: i64,
}

/// During a rollout, a pod of the former release may still lead.
pub(super) fn deployment(Wire { metadata, status, .. }: Wire<Skipped, Rollout>) -> Deployment {
    let is_operator = OPERATOR_LABELS.iter().all(|(key, value)| metadata.labels.get(key).is_some_and(|it| it == value));
    let version = metadata
        .label("app.kubernetes.io/version")
        .filter(|_| is_operator && status.updated_replicas >= status.replicas);
    Deployment::labelled(metadata.key(), &version.unwrap_or_default())
}
