//! Why a rebuild does not go ahead.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "StoredHold")]
pub struct Hold {
    pub reason: Reason,
    pub class: Class,
    pub message: String,
}

#[derive(Deserialize, JsonSchema)]
struct StoredHold {
    reason: Reason,
    class: Option<Class>,
    /// The evidence and the remedy.
    message: String,
}

/// What ends a hold. Queue and Wait pass by themselves, and a Queue waits only for kbheal's own rebuilds, which raise
/// their own alerts. The others need a person: for an Approval, a Check of the data, or a Remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Class {
    Queue,
    Wait,
    Approval,
    Check,
    Remedy,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, VariantArray, strum::Display,
)]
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

    /// The hold has its reason's usual class. A guard that knows better says so with [`Hold::of_class`].
    pub fn because(self, message: impl Into<String>) -> Hold {
        use Reason::*;
        let class = match self {
            WaitingForOperator | ClusterBusy | Budget | OutsideWindow | Backoff | StaleView | Fencing | StillNeeded => {
                Class::Wait
            }
            AwaitingApproval | RiskyFence | NotDelegated => Class::Approval,
            RestoreUnfinished | ProofFailed | VolumeReplaced => Class::Check,
            InstanceHealthy | NoHealthyPeer | NoPrimary | StalePrimary | NoUsableBackup | NeedsForce
            | VolumeObjectMissing | NoTargetNode | Paused | MassOutage | AttemptsExhausted | PolicyError
            | LogUnreadable | VolumeMismatch | UnsafeForEngine | Unsupported | Declined | VolumeTooSmall => {
                Class::Remedy
            }
        };
        Hold { reason: self, class, message: message.into() }
    }
}

impl From<StoredHold> for Hold {
    fn from(StoredHold { reason, class, message }: StoredHold) -> Self {
        let usual = reason.because(message);
        Self { class: class.unwrap_or(usual.class), ..usual }
    }
}

impl Hold {
    pub fn of_class(self, class: Class) -> Self {
        Self { class, ..self }
    }

    /// Makes it a hold that passes by itself, or else one that needs a remedy.
    pub fn passing_if(self, passes: bool) -> Self {
        self.of_class(if passes { Class::Wait } else { Class::Remedy })
    }

    pub fn passes_by_itself(&self) -> bool {
        matches!(self.class, Class::Queue | Class::Wait)
    }

    /// Whether nothing but its role keeps a primary from being moved. A switchover need not wait for the rebuild's turn.
    pub fn only_await_a_switchover(holds: &[Self]) -> bool {
        holds.iter().map(|hold| hold.reason).filter(|reason| *reason != Reason::Budget).eq([Reason::StillNeeded])
    }

    /// Whether the rebuild is soon to go ahead once it has a node, so that one is worth its price meanwhile.
    pub fn leave_use_for_a_node(holds: &[Self]) -> bool {
        use Reason::*;
        let is_fenced_first = holds.iter().any(|hold| hold.reason == Fencing);
        !holds.is_empty()
            && holds.iter().all(|hold| match hold.reason {
                NoTargetNode => true,
                OutsideWindow | Backoff => false,
                NoPrimary | NoHealthyPeer | WaitingForOperator if is_fenced_first => true,
                _ => hold.passes_by_itself(),
            })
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
