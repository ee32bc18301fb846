//! The `DrillWaiver` format.

use kbheal_model::{InstanceId, time::Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scope::Wildcard;
use crate::{fields::present, problem::Flaw};

/// Lets `kbheal drill --fail-on-unhealable` pass over instances that are known not to come back.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// The namespace. Like the next two names, it may have the wildcards `*` and `?`.
    namespace: Wildcard,
    /// The Cluster.
    cluster: Wildcard,
    /// The component. Without it, the waiver is for all of the cluster's.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    component: Option<Wildcard>,
    /// Why that is acceptable. The drill prints it.
    pub reason: String,
    /// The last day on which it counts, in UTC, like 2027-06-30. Without it, the waiver never ends.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    until: Option<String>,
}

impl Waiver {
    pub(crate) fn flaws(&self) -> impl Iterator<Item = Flaw> {
        let rules = [
            (self.reason.trim().is_empty(), "reason", "a waiver needs a reason"),
            (self.until.is_some() && self.end().is_none(), "until", "this is no day: write it like 2027-06-30"),
        ];
        rules.into_iter().filter(|(is_broken, ..)| *is_broken).map(|(_, key, why)| Flaw::in_key(&["spec", key], why))
    }

    fn end(&self) -> Option<Time> {
        format!("{}T23:59:59Z", self.until.as_ref()?).parse().ok()
    }

    pub fn has_expired(&self, now: Time) -> bool {
        self.end().is_some_and(|end| now > end)
    }

    pub fn covers(&self, instance: &InstanceId) -> bool {
        self.namespace.matches(&instance.namespace)
            && self.cluster.matches(&instance.cluster)
            && self.component.as_ref().is_none_or(|component| component.matches(&instance.component))
    }
}

impl std::fmt::Display for Waiver {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let component = self.component.as_ref().map(|it| format!(" ({})", it.text)).unwrap_or_default();
        write!(out, "{}/{}{component}", self.namespace.text, self.cluster.text)
    }
}
