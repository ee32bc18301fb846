use std::collections::BTreeMap;

use kbheal_model::{
    CSIDriver, CSIStorageCapacity, ClaimTemplate, Kept, Key, LabelSelector, Modes, NodeTerm, Operator,
    PersistentVolume, PersistentVolumeClaim, Requirement, StorageClass, Text, time::Time,
};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    Meta, Phase, Skipped, Source, Wire,
    quantity::{Amounts, Quantity, Requests},
};

pub(crate) const KEPT_BY_ANNOTATION: &str = "kbheal.io/kept-by";
pub(crate) const SEEN_ON_ANNOTATION: &str = "kbheal.io/seen-on";
pub(crate) const ORIGINAL_POLICY_ANNOTATION: &str = "kbheal.io/original-reclaim-policy";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeSelector {
    pub node_selector_terms: Vec<NodeTerm>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VolumeSpec {
    node_affinity: VolumeAffinity,
    storage_class_name: Text,
    capacity: Amounts,
    persistent_volume_reclaim_policy: Text,
    claim_ref: Option<ClaimRef>,
    access_modes: Vec<Text>,
    volume_mode: Text,
    csi: Option<Csi>,
    mount_options: IgnoredAny,
    volume_attributes_class_name: IgnoredAny,
    /// The one field that is left.
    #[serde(flatten)]
    source: BTreeMap<Text, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Csi {
    driver: Text,
}

fn modes(access: &[Text], volume_mode: &str) -> Modes {
    let known = ["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"].into_iter().enumerate();
    let bits = known.filter(|(_, mode)| access.iter().any(|it| it == mode)).map(|(bit, _)| 1 << bit);
    Modes { access: bits.sum(), is_block: volume_mode == "Block" }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeAffinity {
    required: NodeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimRef {
    namespace: Text,
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct VolumeStatus {
    last_phase_transition_time: Option<Time>,
}

pub(super) fn volume(Wire { metadata, spec, status }: Wire<VolumeSpec, VolumeStatus>) -> PersistentVolume {
    let note = |key: &str| metadata.annotations.get(key).map(Text::from);
    let notes = note(KEPT_BY_ANNOTATION).zip(note(ORIGINAL_POLICY_ANNOTATION));
    PersistentVolume {
        key: metadata.key(),
        rebuilt_by: metadata.rebuilt_by(),
        kept: notes.map(|(incident, original_policy)| Kept { incident, original_policy }),
        is_populated: note("dataprotection.kubeblocks.io/populate-from").is_some(),
        seen_on: note(SEEN_ON_ANNOTATION),
        driver: spec.csi.map(|csi| csi.driver).or(spec.source.into_keys().next()).unwrap_or_default(),
        modes: modes(&spec.access_modes, &spec.volume_mode),
        machine_label: None,
        uid: metadata.uid,
        affinity: spec.node_affinity.required.node_selector_terms,
        storage_class: spec.storage_class_name,
        bytes: spec.capacity.of("storage").units(),
        reclaim_policy: spec.persistent_volume_reclaim_policy,
        claim: spec.claim_ref.map(|claim| Key::new(&claim.namespace, &claim.name)),
        bound_at: metadata.creation_timestamp.max(status.last_phase_transition_time),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClaimSpec {
    volume_name: Option<Text>,
    storage_class_name: Option<Text>,
    resources: Requests,
    access_modes: Vec<Text>,
    volume_mode: Text,
}

impl ClaimSpec {
    pub fn template(&self, name: &Text) -> ClaimTemplate {
        ClaimTemplate {
            name: name.clone(),
            storage_class: self.storage_class_name.clone().unwrap_or_default(),
            bytes: self.resources.requests.of("storage").units(),
            modes: modes(&self.access_modes, &self.volume_mode),
        }
    }
}

pub(super) fn claim(Wire { metadata, spec, status }: Wire<ClaimSpec, Phase>) -> PersistentVolumeClaim {
    PersistentVolumeClaim {
        key: metadata.key(),
        set: metadata.instance_set(),
        deleting: metadata.is_deleting(),
        rebuilt_by: metadata.rebuilt_by(),
        uid: metadata.uid,
        volume: spec.volume_name.filter(|name| !name.is_empty()),
        phase: status.phase,
        storage_class: spec.storage_class_name.unwrap_or_default(),
        bytes: spec.resources.requests.of("storage").units(),
        modes: modes(&spec.access_modes, &spec.volume_mode),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Class {
    metadata: Meta,
    provisioner: Text,
    #[serde(default)]
    volume_binding_mode: Text,
    #[serde(default)]
    allowed_topologies: Vec<Topology>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Topology {
    match_label_expressions: Vec<AllowedValues>,
}

#[derive(Deserialize)]
struct AllowedValues {
    key: Text,
    values: Vec<Text>,
}

impl Source for Class {
    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

pub(super) fn class(class: Class) -> StorageClass {
    let rule = |AllowedValues { key, values }| Requirement { key, operator: Operator::In, values };
    let term = |topology: Topology| NodeTerm {
        match_expressions: topology.match_label_expressions.into_iter().map(rule).collect(),
        match_fields: Vec::new(),
    };
    let is_default =
        ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"]
            .iter()
            .any(|mark| class.metadata.annotations.get(*mark).is_some_and(|is| is == "true"));
    StorageClass {
        key: class.metadata.key(),
        default_since: is_default.then(|| class.metadata.creation_timestamp.unwrap_or_default()),
        is_static: class.provisioner == "kubernetes.io/no-provisioner",
        provisioner: class.provisioner,
        binds_at_once: class.volume_binding_mode == "Immediate",
        allowed_topologies: class.allowed_topologies.into_iter().map(term).collect(),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Capacity {
    metadata: Meta,
    storage_class_name: Text,
    node_topology: Option<LabelSelector>,
    capacity: Option<Quantity>,
    maximum_volume_size: Option<Quantity>,
}

impl Source for Capacity {
    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

pub(super) fn capacity(published: Capacity) -> CSIStorageCapacity {
    CSIStorageCapacity {
        key: published.metadata.key(),
        storage_class: published.storage_class_name,
        nodes: published.node_topology,
        largest_volume: published.maximum_volume_size.or(published.capacity).map_or(0, Quantity::units),
        free: published.capacity.map(Quantity::units),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DriverSpec {
    storage_capacity: bool,
}

pub(super) fn driver(Wire { metadata, spec, .. }: Wire<DriverSpec, Skipped>) -> CSIDriver {
    CSIDriver { key: metadata.key(), publishes_capacity: spec.storage_capacity }
}
