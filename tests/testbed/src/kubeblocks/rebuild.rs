//! A RebuildInstance request, as a person would write it.

use serde_json::{Value, json};

use crate::api::kind::split_key;

#[derive(Clone, Debug)]
pub struct Rebuild(pub(crate) Value);

impl Rebuild {
    /// In place, unforced and onto an empty volume, for an instance of component `db`.
    pub fn new(name: &str, cluster: &str, instance: &str) -> Self {
        let (namespace, cluster) = split_key(cluster);
        let source = json!({"componentName": "db", "inPlace": true, "instances": [{"name": split_key(instance).1}]});
        Self(json!({
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"type": "RebuildInstance", "clusterName": cluster, "rebuildFrom": [source]},
        }))
    }

    pub fn backup(self, name: &str) -> Self {
        self.source("backupName", name)
    }

    /// The shard whose data to take from a sharded backup.
    pub fn source_target(self, shard: &str) -> Self {
        self.source("sourceBackupTargetName", shard)
    }

    pub fn target_node(mut self, hostname: &str) -> Self {
        self.0["spec"]["rebuildFrom"][0]["instances"][0]["targetNodeName"] = hostname.into();
        self
    }

    pub fn force(mut self) -> Self {
        self.0["spec"]["force"] = true.into();
        self
    }

    fn source(mut self, field: &str, value: &str) -> Self {
        self.0["spec"]["rebuildFrom"][0][field] = value.into();
        self
    }
}
