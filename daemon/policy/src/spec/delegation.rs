//! The `Delegation` format.

use kbheal_model::{Labels, Mode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cluster_selector::ClusterSelector;
use crate::{
    Rebuild,
    fields::{non_empty, present},
    problem::Flaw,
};

/// Lets the HealingPolicy objects of some namespaces count, and limits what those teams may ask for or approve.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DelegationSpec {
    /// The exact names of the namespaces.
    #[serde(default, deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    namespaces: Vec<String>,
    /// A label selector on the Namespace, in place of `namespaces`. Use labels that teams cannot set.
    #[serde(default, deserialize_with = "present")]
    namespace_selector: Option<ClusterSelector>,
    /// A team's policy in a stronger mode runs in this one. With Observe, a team can neither approve nor ask for a rebuild.
    #[serde(default)]
    max_mode: Mode,
    /// What a team may permit, which by default is nothing. `rebuild.evacuate` counts as `allowReady`.
    #[serde(default)]
    allow: Vec<Permission>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Permission {
    Force,
    AllowDataLoss,
    AllowReady,
}

/// What all the Delegations that cover a namespace give it together.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub max_mode: Mode,
    allow: Vec<Permission>,
}

impl DelegationSpec {
    pub(crate) fn flaw(&self) -> Option<Flaw> {
        let is_blank = |selector: &ClusterSelector| selector.0.keys().next().is_none();
        let message = match &self.namespace_selector {
            selector if selector.is_some() != self.namespaces.is_empty() => {
                "a Delegation has one of `namespaces` and `namespaceSelector`"
            }
            Some(selector) if is_blank(selector) => {
                "this selector is empty, so it would take every namespace: fill it in"
            }
            _ => return None,
        };
        Some(Flaw::in_key(&["spec"], message))
    }

    fn covers(&self, namespace: &str, labels: Option<&Labels>) -> bool {
        self.namespaces.iter().any(|listed| listed == namespace)
            || self.namespace_selector.as_ref().zip(labels).is_some_and(|(selector, labels)| selector.0.matches(labels))
    }
}

impl Grant {
    pub(crate) fn of<'a>(
        all: impl Iterator<Item = &'a DelegationSpec>,
        namespace: &str,
        labels: Option<&Labels>,
    ) -> Option<Self> {
        let covering = Vec::from_iter(all.filter(|delegation| delegation.covers(namespace, labels)));
        let allow = covering.iter().flat_map(|delegation| delegation.allow.clone()).collect();
        Some(Self { max_mode: covering.iter().map(|delegation| delegation.max_mode).max()?, allow })
    }

    /// The name of the first of these that it does not allow.
    pub fn refuses(&self, mut asked: impl Iterator<Item = Permission>) -> Option<&'static str> {
        Some(match asked.find(|permission| !self.allow.contains(permission))? {
            Permission::Force => "force",
            Permission::AllowDataLoss => "allowDataLoss",
            Permission::AllowReady => "allowReady",
        })
    }
}

impl Rebuild {
    pub fn permissions(&self) -> impl Iterator<Item = Permission> + use<> {
        let all = [
            (self.force, Permission::Force),
            (self.allow_data_loss, Permission::AllowDataLoss),
            (self.motive().is_some(), Permission::AllowReady),
        ];
        all.into_iter().filter_map(|(is_given, permission)| is_given.then_some(permission))
    }
}
