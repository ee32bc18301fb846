//! Values that policies choose, and that records keep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// From the mildest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Observe,
    Approve,
    Enforce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Source {
    LatestFullBackup,
    NewBackup,
    Replica,
    Recommended,
    PointInTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Trigger {
    Rebuild,
    OperatorFailure,
    Provision,
}

/// The rights that `Recommended` can do without.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OptionalRights {
    pub take_backups: bool,
    pub run_trials: bool,
}

impl OptionalRights {
    pub const ALL: Self = Self { take_backups: true, run_trials: true };
}
