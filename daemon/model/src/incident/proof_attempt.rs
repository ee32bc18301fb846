//! What is stored while an instance's new volumes are being proven.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Time;

/// What the proof of new volumes has to remember.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProofAttempt {
    #[serde(default)]
    pub had_healthy_peer: bool,
    /// When the pod was first seen Ready on the new volumes. The proof's time runs from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_at: Option<Time>,
    /// The last time that the proof said no, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
}

/// The instance has been given other volumes, and not by kbheal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replacement {
    pub since: Time,
    #[serde(flatten)]
    pub proof: ProofAttempt,
}
