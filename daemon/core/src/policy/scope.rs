//! A policy's `match`.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::fields::{ClusterSelector, non_empty};
use crate::facts::{ClusterFacts, ComponentFacts};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Scope {
    #[serde(deserialize_with = "non_empty")]
    namespaces: Vec<String>,
    cluster_selector: ClusterSelector,
    #[serde(deserialize_with = "non_empty")]
    component_defs: Vec<String>,
}

impl Scope {
    pub fn covers(&self, cluster: &ClusterFacts, component: &ComponentFacts) -> bool {
        let is_definition = |pattern: &String| WildMatch::new(pattern).matches(&component.definition);
        (self.namespaces.is_empty() || self.namespaces.iter().any(|listed| *listed == cluster.namespace))
            && self.cluster_selector.0.matches(&cluster.labels)
            && (self.component_defs.is_empty() || self.component_defs.iter().any(is_definition))
    }
}
