//! The `PostProvisionPolicy` format.

use std::num::NonZeroU32;

use kbheal_model::{Mode, Trigger, facts::PostProvisionFacts, text::digest, time::Duration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scope::Scope;
use crate::{
    Expression,
    fields::{non_empty, positive, present},
};

pub const DEFAULT_STALLED_AFTER: Duration = Duration::minutes(10);

#[derive(Debug)]
pub struct PostProvisionPolicy {
    pub name: String,
    pub hash: String,
    pub spec: PostProvisionSpec,
}

/// When kbheal runs a component's postProvision action.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PostProvisionSpec {
    /// Observe records what it would do, Approve waits for `kbheal post-provision retry`, and Enforce acts.
    #[serde(default)]
    pub mode: Mode,
    /// If several policies match, the one with the highest priority decides. On a tie, the mildest mode wins, and after
    /// that the name decides.
    #[serde(default)]
    pub priority: i32,
    #[serde(default, rename = "match")]
    pub(crate) scope: Scope,
    /// When kbheal runs the action. Rebuild is after one of kbheal's own rebuilds has healed an instance.
    /// OperatorFailure is when the operator's run is Failed or Stalled. Provision is the first time, in the operator's
    /// place; if the operator gets there first, its run counts.
    #[schemars(length(min = 1))]
    #[serde(deserialize_with = "non_empty")]
    pub triggers: Vec<Trigger>,
    /// A CEL condition on `component`, `cluster`, `recipe.postProvisionUnsafe`, `rebuild.instance`, `rebuild.source`
    /// and `rebuild.peerSurvived`.
    #[serde(default, deserialize_with = "present")]
    pub when: Option<Expression<PostProvisionFacts>>,
    /// The component whose action runs after a rebuild, in place of the rebuilt one's. Set it if the state that the
    /// action sets up lives in another component.
    #[serde(default, deserialize_with = "present")]
    pub target_component: Option<String>,
    /// How long the operator may take before the run is Stalled.
    #[schemars(extend("x-check" = "positive-duration"))]
    #[serde(default = "ten_minutes", deserialize_with = "positive")]
    pub stalled_after: Duration,
    /// Whether an attempt with an unknown outcome may be repeated.
    #[serde(default)]
    pub repeatable: bool,
    #[serde(default)]
    pub retry: PostProvisionRetry,
}

/// What is not set here comes from the action's own `retryPolicy`. On KubeBlocks 1.2, kb-agent applies that policy
/// within one attempt.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PostProvisionRetry {
    /// How many attempts kbheal makes in one round, and never more than 100. Without a `retryPolicy`, the default is 3.
    #[serde(deserialize_with = "present")]
    pub max_attempts: Option<NonZeroU32>,
    /// The pause between two attempts. Without a `retryPolicy`, the default is 30s.
    #[serde(deserialize_with = "present")]
    pub backoff: Option<Duration>,
}

fn ten_minutes() -> Duration {
    DEFAULT_STALLED_AFTER
}

impl PostProvisionPolicy {
    pub(crate) fn new(name: String, spec: PostProvisionSpec) -> Self {
        Self { hash: digest(&serde_json::json!([name, spec]).to_string(), 16), name, spec }
    }

    pub fn covers(&self, facts: &PostProvisionFacts) -> bool {
        self.spec.scope.covers(&facts.cluster, &facts.component)
    }
}
