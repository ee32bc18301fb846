//! A HealingPolicy that a team has stored as an object of its namespace.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Custom, Key, Labels, condition::Condition, fixed_schema};

pub const LARGEST_SPEC: usize = 8 << 10;

pub type TeamPolicy = Custom<Spec, Status>;

/// As JSON, or `None` if it is too large. The API server checks nothing of it, so that the messages are those of `validate`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Spec(pub Option<Box<str>>);

fixed_schema!(Spec, {
    "description": "As in a policy file. `kbheal schema HealingPolicy` prints its fields.",
    "type": "object",
    "x-kubernetes-preserve-unknown-fields": true,
});

impl<'de> Deserialize<'de> for Spec {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = serde_json::Value::deserialize(input)?.to_string();
        Ok(Self((json.len() <= LARGEST_SPEC).then(|| json.into())))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// Ready is True while the policy counts.
    pub conditions: Vec<Condition>,
}

/// For the selectors of Delegations and of policies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace {
    pub key: Key,
    pub labels: Labels,
}
