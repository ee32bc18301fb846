//! From the API server's JSON to the model. Only the fields that decisions read are parsed; the rest is skipped.

mod action;
mod backup;
mod node;
mod pod;
mod quantity;
mod request;
mod storage;
mod workload;

use std::collections::BTreeMap;

pub(crate) use action::JOB_SET_ANNOTATION;
pub(crate) use backup::{PINNED_ANNOTATION, STOPPED_ANNOTATION};
use kbheal_model::{
    CLUSTER_LABEL, COMPONENT_LABEL, Custom, Key, Kind, Labels, Object, PAUSED_ANNOTATION, Text, Unreadable,
    directive::Directive,
    incident::Incident,
    inquiry::Inquiry,
    pauses,
    rebuild_record::RebuildRecord,
    run::PostProvisionRun,
    set_name,
    team_pause::TeamPause,
    team_policy::{Namespace, TeamPolicy},
    text::shortened,
    time::Time,
};
use serde::{Deserialize, de::DeserializeOwned};
pub(crate) use storage::{KEPT_BY_ANNOTATION, ORIGINAL_POLICY_ANNOTATION, SEEN_ON_ANNOTATION};

/// It repeats the whole spec, environment variables included, and would end up in the audit log.
const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
const SHARDING_LABEL: &str = "apps.kubeblocks.io/sharding-name";

#[derive(Deserialize)]
struct Wire<Spec, Status> {
    metadata: Meta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    name: Text,
    #[serde(default)]
    namespace: Text,
    #[serde(default)]
    uid: Text,
    #[serde(default)]
    resource_version: String,
    #[serde(default)]
    generation: i64,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    #[serde(default)]
    labels: Labels,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
    #[serde(default)]
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    kind: Text,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Phase {
    phase: Text,
}

#[derive(Default, Deserialize)]
struct Skipped {}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    r#type: Text,
    status: Text,
    last_transition_time: Option<Time>,
}

/// The JSON of one kind.
trait Source: DeserializeOwned {
    fn resource_version(&self) -> &str;
}

impl<Spec: DeserializeOwned + Default, Status: DeserializeOwned + Default> Source for Wire<Spec, Status> {
    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

pub(crate) struct Decoded {
    pub object: Object,
    pub resource_version: String,
}

/// An object that does not decode becomes [`Unreadable`]. Fails only if it has no name or is not whole JSON.
pub fn object(kind: Kind, json: &str) -> serde_json::Result<Object> {
    with_version(kind, json).map(|decoded| decoded.object)
}

pub(crate) fn with_version(kind: Kind, json: &str) -> serde_json::Result<Decoded> {
    fn by<S: Source, T: Clone + Into<Object>>(json: &str, convert: fn(S) -> T) -> serde_json::Result<Decoded> {
        let source: S = serde_json::from_str(json)?;
        let resource_version = source.resource_version().to_owned();
        // A copy's lists have no room to spare, where serde's have room for four items at least.
        Ok(Decoded { object: convert(source).clone().into(), resource_version })
    }
    match kind {
        Kind::Node => by(json, node::node),
        Kind::Pod => by(json, pod::pod),
        Kind::PersistentVolume => by(json, storage::volume),
        Kind::PersistentVolumeClaim => by(json, storage::claim),
        Kind::StorageClass => by(json, storage::class),
        Kind::CSIStorageCapacity => by(json, storage::capacity),
        Kind::Cluster => by(json, workload::cluster),
        Kind::Component => by(json, workload::component),
        Kind::ComponentDefinition => by(json, workload::definition),
        Kind::InstanceSet => by(json, workload::instance_set),
        Kind::OpsRequest => by(json, request::request),
        Kind::Backup => by(json, backup::backup),
        Kind::BackupPolicy => by(json, backup::policy),
        Kind::BackupRepo => by(json, backup::repo),
        Kind::ActionSet => by(json, backup::action_set),
        Kind::Job => by(json, action::job),
        Kind::Deployment => by(json, workload::deployment),
        Kind::CSIDriver => by(json, storage::driver),
        Kind::CSINode => by(json, node::drivers),
        Kind::FormerOpsRequest => by(json, request::former),
        Kind::Directive => by::<_, Directive>(json, custom),
        Kind::CopyAccount => by(json, custom::<kbheal_model::account::Spec, kbheal_model::account::Account>),
        Kind::RebuildRecord => by(json, |wire| RebuildRecord::without_its_story(custom(wire))),
        Kind::PostProvisionRun => by::<_, PostProvisionRun>(json, custom),
        Kind::TeamPolicy => by::<_, TeamPolicy>(json, custom),
        Kind::TeamPause => by::<_, TeamPause>(json, custom),
        Kind::Inquiry => by::<_, Inquiry>(json, custom),
        Kind::Namespace => by(json, |Wire { metadata, .. }: Wire<Skipped, Skipped>| Namespace {
            key: metadata.key(),
            labels: metadata.labels,
        }),
        Kind::Incident => by::<_, Incident>(json, custom),
    }
    .or_else(|error| unreadable(kind, json, &error))
}

pub(crate) fn whole_record(json: &str) -> serde_json::Result<RebuildRecord> {
    serde_json::from_str(json).map(custom)
}

fn custom<Spec, Status>(Wire { metadata, spec, status }: Wire<Spec, Status>) -> Custom<Spec, Status> {
    let (key, Meta { uid, resource_version, creation_timestamp: created, .. }) = (metadata.key(), metadata);
    Custom { key, uid, resource_version: Some(resource_version.into()), created, spec, status }
}

fn unreadable(kind: Kind, json: &str, error: &serde_json::Error) -> serde_json::Result<Decoded> {
    let object: serde_json::Value = serde_json::from_str(json)?;
    let metadata = &object["metadata"];
    let text = |field: &str| metadata[field].as_str().unwrap_or_default();
    let key = Key::new(text("namespace"), Text::deserialize(&metadata["name"])?);
    let labels = metadata["labels"].as_object().into_iter().flatten();
    let labels = labels.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect();
    // The position is within this one object, which is no place a reader could find.
    let cause = shortened(error.to_string().split(" at line ").next().unwrap_or_default(), 300);
    tracing::warn!(%kind, object = key.to_string(), cause, "cannot decode an object; what depends on it is held");
    let object = Object::Unreadable(Box::new(Unreadable { key, kind, labels, cause }));
    Ok(Decoded { object, resource_version: text("resourceVersion").to_owned() })
}

impl Meta {
    fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// KubeBlocks 0.9 writes some labels with an empty value to mean none.
    fn label(&self, name: &str) -> Option<Text> {
        self.labels.get(name).filter(|value| !value.is_empty()).cloned()
    }

    fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    fn is_paused(&self) -> bool {
        self.annotations.get(PAUSED_ANNOTATION).is_some_and(|value| pauses(value))
    }

    fn instance_set(&self) -> Option<Text> {
        Some(set_name(self.labels.get(CLUSTER_LABEL)?, self.labels.get(COMPONENT_LABEL)?))
    }

    fn rebuilt_by(&self) -> Option<Text> {
        let keys = ["operations.kubeblocks.io/rebuild-from", "apps.kubeblocks.io/rebuild-from"];
        keys.iter().find_map(|key| self.annotations.get(*key)).cloned().map(Text::from)
    }
}
