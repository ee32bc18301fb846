//! A Cluster to create.

use serde_json::{Value, json};

use super::{engine::ENGINE, keys};
use crate::api::{kind::split_key, object::merged};
use crate::{Storage, Version};

/// By default one component, `db`, of three replicas (`<cluster>-db-0` and so on), each on a machine of its own.
#[derive(Clone, Debug)]
pub struct ClusterSpec {
    pub(crate) storage: Storage,
    pub(crate) name: String,
    namespace: String,
    component: String,
    pub(crate) replicas: u32,
    shards: Option<u32>,
    templates: Vec<Value>,
    volumes: Vec<String>,
    scheduling: Value,
    anti_affinity: bool,
    overrides: Value,
    companions: Vec<ClusterSpec>,
}

impl ClusterSpec {
    /// `name` or `namespace/name`. The namespace is created if it does not exist.
    pub fn new(key: &str) -> Self {
        let (namespace, name) = split_key(key);
        Self {
            storage: Storage::default(),
            name: name.into(),
            namespace: namespace.into(),
            component: "db".into(),
            replicas: 3,
            shards: None,
            templates: vec![],
            volumes: vec!["data".into()],
            scheduling: json!({}),
            anti_affinity: true,
            overrides: json!({}),
            companions: vec![],
        }
    }

    pub fn component(self, name: &str) -> Self {
        Self { component: name.into(), ..self }
    }

    pub fn replicas(self, replicas: u32) -> Self {
        Self { replicas, ..self }
    }

    /// Makes the component a sharding. Shards get made-up suffixes: ask `Bed::instances` for the names.
    pub fn shards(self, shards: u32) -> Self {
        Self { shards: Some(shards), ..self }
    }

    /// That many of the replicas are named `<cluster>-<component>-<name>-<ordinal>`.
    pub fn instance_template(mut self, name: &str, replicas: u32) -> Self {
        self.templates.push(json!({"name": name, "replicas": replicas}));
        self
    }

    /// A volume besides `data`.
    pub fn volume(mut self, name: &str) -> Self {
        self.volumes.push(name.into());
        self
    }

    pub fn storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    pub fn node_selector(mut self, key: &str, value: &str) -> Self {
        self.scheduling["nodeSelector"][key] = value.into();
        self
    }

    /// A required node affinity for these hostname labels.
    pub fn on_nodes(mut self, hostnames: &[&str]) -> Self {
        let term = json!({"matchExpressions": [{"key": keys::HOSTNAME, "operator": "In", "values": hostnames}]});
        self.scheduling["affinity"]["nodeAffinity"] =
            json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        self
    }

    /// In a sharding it keeps all instances of all shards apart.
    pub fn anti_affinity(self, anti_affinity: bool) -> Self {
        Self { anti_affinity, ..self }
    }

    /// A merge patch for the component's spec, such as `resources` or `componentDef`.
    pub fn component_patch(self, patch: Value) -> Self {
        Self { overrides: merged(self.overrides, patch), ..self }
    }

    /// Adds the unsharded component of another spec for the same cluster.
    pub fn beside(mut self, companion: Self) -> Self {
        self.companions.push(companion);
        self
    }

    pub(crate) fn manifest(&self, version: Version) -> Value {
        let mut spec = json!({"terminationPolicy": "Delete"});
        let unsharded = self.shards.is_none().then_some(self).into_iter().chain(&self.companions);
        let components: Vec<Value> = unsharded.map(|one| one.component_spec(keys::COMPONENT)).collect();
        if !components.is_empty() {
            spec["componentSpecs"] = components.into();
        }
        if let Some(shards) = self.shards {
            let template = self.component_spec(keys::SHARDING);
            spec[version.shardings_field()] = json!([{"name": self.component, "shards": shards, "template": template}]);
        }
        json!({"metadata": {"name": self.name, "namespace": self.namespace}, "spec": spec})
    }

    fn component_spec(&self, peers_label: &str) -> Value {
        let mut scheduling = self.scheduling.clone();
        if self.anti_affinity {
            // Job pods carry the cluster's labels too, so the last label narrows this to instances.
            let peers = json!({keys::CLUSTER: self.name, peers_label: self.component,
                               "workloads.kubeblocks.io/managed-by": "InstanceSet"});
            let term = json!({"topologyKey": keys::HOSTNAME, "labelSelector": {"matchLabels": peers}});
            scheduling["affinity"]["podAntiAffinity"] =
                json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
        }
        let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": self.storage.class_name(),
                           "resources": {"requests": {"storage": "10Gi"}}});
        let claims: Vec<_> = self.volumes.iter().map(|name| json!({"name": name, "spec": claim})).collect();
        let mut spec = json!({
            "name": self.component, "componentDef": ENGINE, "replicas": self.replicas, "schedulingPolicy": scheduling,
            "resources": {"limits": {"cpu": "500m", "memory": "512Mi"}}, "volumeClaimTemplates": claims,
        });
        if !self.templates.is_empty() {
            spec["instances"] = json!(self.templates);
        }
        merged(spec, self.overrides.clone())
    }
}
