//! A command's question to the daemon, stored for a moment as an `Inquiry` object. Whoever may create one in a namespace
//! may ask about that namespace, and in the daemon's own about the fleet.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Custom;

pub type Inquiry = Custom<Spec, Status>;

/// What a kbheal command wants to know. Its form belongs to one release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    /// In the daemon's namespace, the name of its Lease.
    #[serde(default)]
    #[schemars(length(max = 253))]
    pub daemon: String,
    #[schemars(length(max = 65536))]
    pub question: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    pub answer: String,
}
