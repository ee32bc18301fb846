//! One attempt, stored as a cluster-scoped `RebuildRecord` object, where tenants cannot write. The fleet's limits are
//! counted from these, and they outlive their Incident and its namespace.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Custom, InstanceId, Key, Source, Text,
    hold::Reason,
    incident::{Loss, ProofResult},
    set_name,
    time::{Duration, Time},
};

pub type RebuildRecord = Custom<Spec, Status>;

/// Which attempt it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub namespace: Text,
    pub cluster: Text,
    pub component: Text,
    pub instance: Text,
    pub incident: Text,
    pub ops_request: Text,
    pub started_at: Time,
    /// What was wrong with the instance.
    #[serde(default)]
    pub why: String,
    #[serde(default)]
    pub policy: Text,
    #[serde(default)]
    pub policy_hash: Text,
    /// The git commit of the policy files.
    #[serde(default)]
    pub revision: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    #[serde(default)]
    pub backup: String,
    /// Who ran `kbheal rebuild` or `kbheal evacuate`.
    #[serde(default)]
    pub requested_by: Text,
    #[serde(default)]
    pub approved_by: Text,
    /// The approver's reason.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The API server has vouched for those names.
    #[serde(default)]
    pub names_verified: bool,
    /// When the instance went down, unless it still served.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writes_lost: Option<Box<Loss>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Reason>,
    /// No peer was healthy, so the backup is all that is left of the data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub last_copy: bool,
    /// It moves a replica that is well, so it counts against the budget of moves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_move: bool,
    /// The node, gone or being emptied, whose rebuilds count as one towards maxCausesPerHour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Text>,
}

/// How far it has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub outcome: Outcome,
    /// When the guards last let it go ahead.
    pub since: Time,
    /// It counts towards maxConcurrent no longer than this, whatever its Incident says.
    pub deadline: Time,
    #[schemars(with = "Text")]
    pub schedule_timeout: Duration,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_node: Option<Text>,
    /// How much data there is to copy, as far as that is known.
    pub bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<ProofResult>,
    /// Why it did not heal.
    pub message: Text,
}

/// Unknown: its Incident was deleted, or has lost the attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    BackingUp,
    #[default]
    Rebuilding,
    Withdrawn,
    Aborted,
    Failed,
    Unverified,
    Healed,
    Unknown,
}

impl RebuildRecord {
    /// A namespace has no dot in its name, so no request can take the record of another namespace's.
    pub fn key_for(request: &Key) -> Key {
        Key::global(format!("{}.{}", request.namespace, request.name))
    }

    /// The daemon holds a year of records, and never reads or rewrites what only the auditor needs.
    pub fn without_its_story(mut self) -> Self {
        let spec = &mut self.spec;
        (spec.why, spec.revision, spec.backup, spec.policy_hash, spec.reason, spec.writes_lost) = Default::default();
        self
    }

    pub fn request(&self) -> Key {
        Key::new(&self.spec.namespace, &self.spec.ops_request)
    }

    pub fn incident(&self) -> Key {
        Key::new(&self.spec.namespace, &self.spec.incident)
    }

    pub fn instance(&self) -> InstanceId {
        let Spec { namespace, cluster, component, instance, .. } = &self.spec;
        InstanceId {
            namespace: namespace.clone(),
            cluster: cluster.clone(),
            component: component.clone(),
            name: instance.clone(),
        }
    }

    pub fn set(&self) -> Key {
        Key::new(&self.spec.namespace, set_name(&self.spec.cluster, &self.spec.component))
    }

    pub fn is_open(&self) -> bool {
        matches!(self.status.outcome, Outcome::BackingUp | Outcome::Rebuilding)
    }
}
