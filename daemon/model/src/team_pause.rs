//! A team's pause of one of its clusters, stored as a `HealingPause` object with the cluster's name and namespace.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Custom,
    directive::{self, Directive, Order, PauseOrder},
    time::Time,
};

pub type TeamPause = Custom<Spec, directive::Status>;

/// Who has paused the cluster, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[schemars(length(max = 500))]
    pub by: String,
    pub at: Time,
    /// The pause goes on after this time, and people are then told of it.
    pub quiet_until: Time,
    #[serde(default)]
    #[schemars(length(max = 500))]
    pub reason: String,
    /// Who has taken it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 500))]
    pub undone_by: Option<String>,
}

impl TeamPause {
    /// It has the effect and the course of this Directive.
    pub fn as_directive(&self) -> Directive {
        let Self { key, uid, resource_version, created, spec, status } = self.clone();
        let (namespace, cluster) = (key.namespace.clone(), key.name.clone());
        let pause = PauseOrder { namespace, cluster, quiet_until: spec.quiet_until, reason: spec.reason };
        let Spec { by, at, undone_by, .. } = spec;
        let spec = directive::Spec { order: Order::Pause { pause }, by, at, nodes: Vec::new(), undone_by };
        Directive { key, uid, resource_version, created, spec, status }
    }
}
