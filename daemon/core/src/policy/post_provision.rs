//! The `PostProvisionPolicy` format.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Bindings, Expression, Mode, PolicySet,
    fields::{non_empty, positive, present},
    scope::Scope,
};
use crate::{facts::PostProvisionFacts, text::digest, time::Duration};

pub const DEFAULT_STALLED_AFTER: Duration = Duration::minutes(10);

#[derive(Debug)]
pub struct PostProvisionPolicy {
    pub name: String,
    pub hash: String,
    pub spec: PostProvisionSpec,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PostProvisionSpec {
    #[serde(default)]
    pub mode: Mode,
    #[serde(default)]
    pub priority: i32,
    #[serde(default, rename = "match")]
    scope: Scope,
    #[serde(deserialize_with = "non_empty")]
    pub triggers: Vec<Trigger>,
    #[serde(default, deserialize_with = "present")]
    pub when: Option<Expression<PostProvisionFacts>>,
    /// After a rebuild, run this component's action instead of the rebuilt one's.
    #[serde(default, deserialize_with = "present")]
    pub target_component: Option<String>,
    #[serde(default = "ten_minutes", deserialize_with = "positive")]
    pub stalled_after: Duration,
    #[serde(default)]
    pub repeatable: bool,
    #[serde(default)]
    pub retry: PostProvisionRetry,
}

/// What is not set here comes from the action's own `retryPolicy`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PostProvisionRetry {
    #[serde(deserialize_with = "present")]
    pub max_attempts: Option<NonZeroU32>,
    #[serde(deserialize_with = "present")]
    pub backoff: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Trigger {
    Rebuild,
    OperatorFailure,
    Provision,
}

fn ten_minutes() -> Duration {
    DEFAULT_STALLED_AFTER
}

impl PostProvisionPolicy {
    pub(super) fn new(name: String, spec: PostProvisionSpec) -> Self {
        Self { hash: digest(&serde_json::json!([name, spec]).to_string(), 16), name, spec }
    }
}

impl PolicySet {
    /// The deciding policy among those with one of `triggers`, with the error if its `when` failed.
    pub(crate) fn post_provision_for(
        &self,
        triggers: &[Trigger],
        facts: &PostProvisionFacts,
    ) -> Option<(&PostProvisionPolicy, Option<String>)> {
        let mut candidates = self.post_provision.iter().filter(|policy| {
            policy.spec.triggers.iter().any(|trigger| triggers.contains(trigger))
                && policy.spec.scope.covers(&facts.cluster, &facts.component)
        });
        candidates.find_map(|policy| {
            let answer = policy.spec.when.as_ref().map_or(Ok(true), |when| when.evaluate(&Bindings::new(facts)));
            (answer != Ok(false)).then(|| (&**policy, answer.err()))
        })
    }

    pub(crate) fn post_provision_named(&self, name: &str) -> Option<&PostProvisionPolicy> {
        self.post_provision.iter().find(|policy| policy.name == name).map(|policy| &**policy)
    }
}
