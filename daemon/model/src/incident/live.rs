//! What is stored for the rebuild of an instance that is Ready.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Text, time::Time};

/// Repair: it is broken, so no backup of it is trusted. Move: it is sound, and its node is being emptied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Motive {
    Repair,
    Move,
}

/// The latest Switchover by which a primary gives up its role before it is moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Handover {
    pub number: u32,
    pub ops_request: Text,
    /// The replica that is to become the primary.
    pub heir: Text,
    pub stage: HandoverStage,
    /// When the stage began.
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HandoverStage {
    Recorded,
    Requested,
    Ended,
}
