//! Why a rebuild does not go ahead.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    pub reason: Reason,
    /// The evidence and the remedy.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, VariantArray)]
pub enum Reason {
    InstanceHealthy,
    NoHealthyPeer,
    NoPrimary,
    StalePrimary,
    NoUsableBackup,
    NeedsForce,
    WaitingForOperator,
    VolumeObjectMissing,
    NoTargetNode,
    ClusterBusy,
    Paused,
    MassOutage,
    Budget,
    OutsideWindow,
    Backoff,
    AttemptsExhausted,
    AwaitingApproval,
    StaleView,
    PolicyError,
    LogUnreadable,
    VolumeMismatch,
    RestoreUnfinished,
    UnsafeForEngine,
    ProofFailed,
    Unsupported,
    VolumeReplaced,
    Fencing,
    RiskyFence,
    StillNeeded,
    Declined,
    NotDelegated,
    VolumeTooSmall,
}

impl Reason {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    /// It has no wildcard, so that a new hold has to say.
    pub fn can_be_overridden(self) -> bool {
        use Reason::*;
        match self {
            InstanceHealthy | StaleView | NoUsableBackup | ClusterBusy | ProofFailed | StillNeeded | Declined => false,
            NoHealthyPeer | NoPrimary | StalePrimary | NeedsForce | WaitingForOperator | VolumeObjectMissing
            | NoTargetNode | Paused | MassOutage | Budget | OutsideWindow | Backoff | AttemptsExhausted
            | AwaitingApproval | PolicyError | LogUnreadable | VolumeMismatch | RestoreUnfinished | UnsafeForEngine
            | Unsupported | VolumeReplaced | Fencing | RiskyFence | NotDelegated | VolumeTooSmall => true,
        }
    }

    /// To override it takes cluster-wide rights.
    pub fn protects_others(self) -> bool {
        matches!(self, Self::Budget | Self::MassOutage | Self::RiskyFence | Self::NotDelegated)
    }

    pub fn because(self, message: impl Into<String>) -> Hold {
        Hold { reason: self, message: message.into() }
    }
}

impl Hold {
    /// Whether nothing but its role keeps a primary from being moved. A switchover need not wait for the rebuild's turn.
    pub fn only_await_a_switchover(holds: &[Self]) -> bool {
        holds.iter().map(|hold| hold.reason).filter(|reason| *reason != Reason::Budget).eq([Reason::StillNeeded])
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

impl FromStr for Reason {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|reason| reason.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<String> = Self::ALL.iter().map(Self::to_string).collect();
            format!("no hold is called {name:?}; the holds are {}", names.join(", "))
        })
    }
}

/// One line for a record or an Event.
pub fn summary(holds: &[Hold]) -> String {
    holds.iter().map(|hold| format!("{}: {}", hold.reason, hold.message)).collect::<Vec<_>>().join(" ")
}
