use crate::{Key, Text, time::Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpsRequest {
    pub key: Key,
    pub uid: Text,
    pub cluster: Text,
    pub is_rebuild: bool,
    /// One of kbheal's own, which only reads.
    pub is_proof: bool,
    pub is_own_switchover: bool,
    pub instances: Vec<Text>,
    pub has_backup: bool,
    pub phase: Text,
    /// The operator's own account of a failure.
    pub failure: String,
    pub timeout_seconds: i64,
    pub created: Option<Time>,
    pub deleting: bool,
    /// By its own account, the operator has begun to replace the claims.
    pub is_swapping: bool,
    pub ended: Option<Time>,
}

/// A request to a KubeBlocks 0.9 that still runs beside a newer one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FormerOpsRequest {
    pub key: Key,
    pub is_unfinished_rebuild: bool,
}

impl OpsRequest {
    pub fn has_succeeded(&self) -> bool {
        self.phase == "Succeed"
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeed" | "Failed" | "Cancelled" | "Aborted")
    }

    /// It has been told to stop.
    pub fn is_expired(&self) -> bool {
        self.timeout_seconds == 1
    }

    /// The operator says so only in words.
    pub fn failed_in_restore(&self) -> bool {
        self.failure.contains("Restore") && self.failure.contains("is Failed")
    }
}
