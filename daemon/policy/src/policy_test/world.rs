use std::collections::BTreeMap;

use kbheal_model::{
    KubeBlocks, Labels, set_name,
    time::{Duration, Time},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fields::{non_empty, positive};

/// Monday, 5 January 2026, 12:00 UTC.
const START: i64 = 1_767_614_400;

/// The fleet before anything goes wrong.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct World {
    /// When the timeline begins. It matters only to windows.
    #[schemars(extend("x-check" = "time"))]
    pub start: Time,
    /// The operator's version.
    pub kube_blocks: Version,
    /// How many nodes there are, named n1, n2 and so on.
    #[schemars(range(min = 1, max = 500))]
    pub nodes: u32,
    /// The nodes are dealt out to these zones in turn. The default is a, b and c.
    #[serde(deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    pub zones: Vec<String>,
    /// More labels, by node.
    pub node_labels: BTreeMap<String, Labels>,
    /// One entry for each component. Entries with the same name belong to one Cluster. The instances are named like
    /// db-mysql-0, and the first is the primary.
    #[serde(deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    pub clusters: Vec<Database>,
    /// How long a rebuild takes, up to the moment at which the new pod has settled. A new backup takes another 2
    /// minutes before it. A restore swaps the volumes at its end, and a rebuild with no backup at its start.
    #[serde(deserialize_with = "positive")]
    #[schemars(extend("x-check" = "positive-duration"))]
    pub rebuild_takes: Duration,
    /// What comes of a remediation that a policy's nodeFencing creates, after 30 seconds. A rebooted node stays away
    /// until `restoreNode`.
    pub fence: FenceOutcome,
}

/// After a reboot the node stays away until `restoreNode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum FenceOutcome {
    #[default]
    SwitchesOff,
    Reboots,
    Fails,
    Hangs,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub enum Version {
    #[serde(rename = "0.9")]
    V0_9,
    #[serde(rename = "1.0")]
    V1_0,
    #[serde(rename = "1.1")]
    V1_1,
    #[serde(rename = "1.2")]
    V1_2,
}

/// A component of a cluster. Its instances are named like db-mysql-0, and the first is the primary.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Database {
    /// The Cluster's name.
    pub name: String,
    /// The Cluster's namespace.
    pub namespace: String,
    /// The labels of that Namespace.
    pub namespace_labels: Labels,
    /// The Cluster's labels.
    pub labels: Labels,
    /// The Cluster's annotations.
    pub annotations: Labels,
    /// The component's name.
    pub component: String,
    /// The ComponentDefinition's name. By default the component's.
    pub definition: Option<String>,
    /// The definition's serviceKind. By default the component's name.
    pub service_kind: Option<String>,
    /// The sharding that the component is a shard of.
    pub sharding: Option<String>,
    /// How many instances there are. By default one for each of `nodes`, or else 3.
    #[schemars(range(min = 1, max = 50))]
    pub replicas: Option<u32>,
    /// The node of each instance. By default the next nodes in turn.
    #[serde(deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    pub nodes: Vec<String>,
    /// More labels for each pod.
    pub pod_labels: Labels,
    pub volume: Volume,
    /// The component's backups. The default is one that is an hour old. Write [] for none.
    pub backups: Vec<Backup>,
    /// Declares a postProvision action, and says how the operator's first run of it stands.
    pub post_provision: Option<ActionState>,
    /// How kbheal's runs of the action end, in order. After the last they succeed.
    pub post_provision_outcomes: Vec<ActionOutcome>,
    /// What the recipe's proof says after each rebuild in this component, in order. After the last it passes.
    pub proof_outcomes: Vec<ProofOutcome>,
    pub step_outcomes: StepOutcomes,
}

/// How each try of the recipe's steps ends in this component.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StepOutcomes {
    /// For the step `check`. The default is Passes.
    pub check: ProofOutcome,
    /// The same for `before`.
    pub before: ProofOutcome,
    /// The same for `after`.
    pub after: ProofOutcome,
}

/// Each instance's volume.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Volume {
    /// Whether it is pinned to its node. If not, the pod moves with it when the node is gone.
    pub local: bool,
    /// The StorageClass's name.
    pub storage_class: String,
}

/// A full backup of the component.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Backup {
    /// The backup's name. By default it is like db-mysql-backup-1, counted in this list.
    pub name: Option<String>,
    /// The backup's age at the start of the timeline.
    pub age: Duration,
    /// The backup method. NewBackup chooses among the methods of this list. By default it is called xtrabackup, and
    /// suits any recipe.
    pub method: Option<String>,
    /// The BackupRepo's name.
    pub repo: String,
    /// The Backup's labels.
    pub labels: Labels,
    /// Set it for a dump, which is loaded into the running database.
    pub logical: bool,
    /// Set it to false for a backup that failed.
    pub completed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum ActionState {
    Done,
    Pending,
    Failing,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum ActionOutcome {
    Succeeded,
    Failed,
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub enum ProofOutcome {
    #[default]
    Passes,
    Fails,
    CannotBeTaken,
}

/// An instance, and where it starts out.
pub struct Placed<'a> {
    pub name: String,
    pub database: &'a Database,
    pub node: String,
}

impl Default for World {
    fn default() -> Self {
        Self {
            start: Time::from_timestamp(START, 0).unwrap_or_default(),
            kube_blocks: Version::V1_0,
            nodes: 10,
            zones: ["a", "b", "c"].map(String::from).to_vec(),
            node_labels: BTreeMap::new(),
            clusters: vec![Database::default()],
            rebuild_takes: Duration::minutes(10),
            fence: FenceOutcome::default(),
        }
    }
}

impl Default for Database {
    fn default() -> Self {
        Self {
            name: "db".into(),
            namespace: "default".into(),
            namespace_labels: Labels::default(),
            labels: Labels::new(),
            annotations: Labels::new(),
            component: "mysql".into(),
            definition: None,
            service_kind: None,
            sharding: None,
            replicas: None,
            nodes: Vec::new(),
            pod_labels: Labels::new(),
            volume: Volume::default(),
            backups: vec![Backup::default()],
            post_provision: None,
            post_provision_outcomes: Vec::new(),
            proof_outcomes: Vec::new(),
            step_outcomes: StepOutcomes::default(),
        }
    }
}

impl Default for Volume {
    fn default() -> Self {
        Self { local: true, storage_class: "standard".into() }
    }
}

impl Default for Backup {
    fn default() -> Self {
        Self {
            name: None,
            age: Duration::hours(1),
            method: None,
            repo: "default".into(),
            labels: Labels::new(),
            logical: false,
            completed: true,
        }
    }
}

impl Backup {
    pub fn method(&self) -> &str {
        self.method.as_deref().unwrap_or("xtrabackup")
    }
}

impl World {
    pub fn version(&self) -> KubeBlocks {
        match self.kube_blocks {
            Version::V0_9 => KubeBlocks::V0_9,
            Version::V1_0 => KubeBlocks::V1_0,
            Version::V1_1 => KubeBlocks::V1_1,
            Version::V1_2 => KubeBlocks::V1_2,
        }
    }

    /// Each node's name and zone.
    pub fn machines(&self) -> impl Iterator<Item = (String, &String)> + Clone {
        (1..=self.nodes).map(|number| format!("n{number}")).zip(self.zones.iter().cycle())
    }

    pub fn instances(&self) -> Vec<Placed<'_>> {
        let mut in_turn = self.machines().map(|(name, _)| name).cycle();
        let mut placed = Vec::new();
        for database in &self.clusters {
            for ordinal in 0..database.replica_count() {
                let node = database.nodes.get(ordinal).cloned().or_else(|| in_turn.next()).unwrap_or_default();
                placed.push(Placed { name: format!("{}-{ordinal}", database.set()), database, node });
            }
        }
        placed
    }
}

impl Database {
    /// The name of its Component and its InstanceSet.
    pub fn set(&self) -> String {
        set_name(&self.name, &self.component).into()
    }

    pub fn definition(&self) -> &str {
        self.definition.as_ref().unwrap_or(&self.component)
    }

    pub fn replica_count(&self) -> usize {
        let by_nodes = if self.nodes.is_empty() { 3 } else { self.nodes.len() };
        self.replicas.map_or(by_nodes, |replicas| replicas as usize)
    }
}
