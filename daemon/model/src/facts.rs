//! The CEL variables. Numbers are signed so that arithmetic on them works.
//!
//! Every field is always present, except for a signal that is unknown. To read that one is an error, so no negation or
//! comparison can turn it into a match.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Labels, Taint, Text, text::shortened};

/// What `when` sees.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Facts {
    pub node: NodeFacts,
    pub volume: VolumeFacts,
    pub pod: PodFacts,
    pub component: ComponentFacts,
    pub cluster: ClusterFacts,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NodeFacts {
    pub name: Text,
    pub exists: bool,
    pub ready: bool,
    pub gone: bool,
    pub replaced: bool,
    pub zone: Text,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub conditions: Labels,
    pub evacuating: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alerts: Option<Vec<Text>>,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeFacts {
    pub local: bool,
    pub lost: bool,
    pub storage_class: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PodFacts {
    pub name: Text,
    pub exists: bool,
    pub phase: Text,
    pub ready: bool,
    pub terminating: bool,
    pub unschedulable: bool,
    pub crash_looping: bool,
    pub restarts: i64,
    pub exit_code: i64,
    pub waiting_reason: Text,
    pub message: Text,
    pub role: Text,
    pub labels: Labels,
    pub annotations: Labels,
    pub oom_killed: bool,
    pub healthy_twins: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passes_proof: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alerts: Option<Vec<Text>>,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ComponentFacts {
    pub name: Text,
    pub definition: Text,
    pub service_kind: Text,
    pub sharding: Text,
    pub phase: Text,
    pub replicas: i64,
    pub healthy_replicas: i64,
    pub lost_replicas: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClusterFacts {
    pub name: Text,
    pub namespace: Text,
    pub phase: Text,
    pub labels: Labels,
    pub annotations: Labels,
    /// For `namespaceSelector`, where the Namespace is known.
    #[serde(rename = "namespaceLabels", skip_serializing_if = "Option::is_none")]
    pub namespace_labels: Option<Labels>,
}

/// What `backup.where` sees.
#[derive(Clone, Debug, Default, Serialize)]
pub struct BackupVariables {
    pub backup: BackupFacts,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct BackupFacts {
    pub name: Text,
    pub method: Text,
    pub repo: Text,
    pub labels: Labels,
}

/// What a recipe's `proof.cel` sees.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ProofVariables {
    pub pod: ProofPodFacts,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ProofPodFacts {
    pub name: Text,
    pub role: Text,
    pub labels: Labels,
    pub annotations: Labels,
    pub restarts: i64,
}

/// What a PostProvisionPolicy's `when` sees.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PostProvisionFacts {
    pub component: ComponentFacts,
    pub cluster: ClusterFacts,
    /// Empty for a first run.
    pub rebuild: RebuildFacts,
    pub recipe: RecipeFacts,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecipeFacts {
    pub post_provision_unsafe: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RebuildFacts {
    pub instance: Text,
    pub source: Text,
    pub peer_survived: bool,
}

impl Facts {
    /// Annotations can be hundreds of kilobytes, and an Incident has to fit in etcd.
    pub fn for_the_record(&self) -> Self {
        let mut facts = self.clone();
        for annotations in [&mut facts.cluster.annotations, &mut facts.pod.annotations] {
            *annotations = annotations.iter().map(|(key, value)| (key, shortened(value, 256))).collect();
        }
        facts
    }
}
