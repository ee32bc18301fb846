use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProofAttempt;
use crate::{
    RETAIN, Source, Text,
    hold::Reason,
    restoration::Restoration,
    time::{Duration, Time},
};

/// One try at a rebuild, with everything needed to follow it should its policy change or vanish.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub number: u32,
    pub ops_request: Text,
    pub stage: Stage,
    pub started_at: Time,
    /// When the current stage began.
    pub since: Time,
    pub deadline: Time,
    #[schemars(with = "Text")]
    pub schedule_timeout: Duration,
    #[schemars(with = "Text")]
    pub keep_old_volume: Duration,
    pub source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<Text>,
    /// What a trial cluster restores, so that the backup can be taken from that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Box<Restoration>>,
    /// The restore has a stage that runs on the started database.
    #[serde(default)]
    pub post_ready: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_node: Option<Text>,
    #[serde(default)]
    pub force: bool,
    #[serde(default)]
    pub overrides: Vec<Reason>,
    #[serde(flatten)]
    pub proof: ProofAttempt,
    #[serde(default, rename = "podUID")]
    pub pod_uid: Text,
    #[serde(default)]
    pub old_volumes: Vec<VolumeRef>,
    /// The operator has begun to replace the instance's claims: there is no way back.
    #[serde(default)]
    pub swapped: bool,
    /// The operator reported success.
    #[serde(default)]
    pub succeeded: bool,
    #[serde(default)]
    pub start: Start,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// The instance served again before the swap, so its old volumes may hold the newest data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_recovered: bool,
    /// The recipe's check had found another copy of all the data on the old volumes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_covered: bool,
    #[serde(default)]
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Stage {
    BackingUp,
    Recorded,
    Requested,
    Stopping,
    Verifying,
    Withdrawn,
    Ended,
}

/// How the instance was when the attempt began. A Ready one serves until the swap. Failing: it was Ready, and has been
/// seen to fail its proof, so a pass shows that it has mended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Start {
    #[default]
    Down,
    Ready,
    Failing,
}

/// What a later attempt has to know of how this one ends. Aborted: it was no longer right. CalledOff: a person stopped it,
/// with `kbheal abort` or a pause. BackupFailed: its backup could not be taken or restored, and is not tried again. Stale:
/// the replica did not pass its proof in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Ending {
    Aborted,
    CalledOff,
    BackupFailed,
    Stale,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeRef {
    pub claim: Text,
    #[serde(rename = "claimUID")]
    pub claim_uid: Text,
    pub volume: Text,
    #[serde(rename = "volumeUID")]
    pub volume_uid: Text,
    /// The reclaim policy that the instance's volume had before kbheal touched it.
    pub reclaim_policy: Text,
}

impl Attempt {
    pub fn is_active(&self) -> bool {
        !matches!(self.stage, Stage::Withdrawn | Stage::Ended)
    }

    /// The operator has its request, so the guards have no more say.
    pub fn is_sent(&self) -> bool {
        matches!(self.stage, Stage::Requested | Stage::Stopping | Stage::Verifying)
    }

    pub fn was_ready(&self) -> bool {
        self.start != Start::Down
    }

    pub fn is_aborted(&self) -> bool {
        matches!(self.ending, Some(Ending::Aborted | Ending::CalledOff))
    }

    pub fn has_failed_backup(&self) -> bool {
        self.ending == Some(Ending::BackupFailed)
    }

    pub fn is_stale(&self) -> bool {
        self.ending == Some(Ending::Stale)
    }

    /// The stage of its restore that runs on the started database has not finished.
    pub fn is_half_restored(&self) -> bool {
        self.post_ready && !self.succeeded
    }

    /// A replica that only has to settle or to catch up must not keep the rest of the fleet waiting.
    pub fn holds_a_slot(&self) -> bool {
        self.is_active() && !(self.stage == Stage::Verifying && self.proof.ready_at.is_some())
    }

    /// Whether it counts against the retry cap and the hourly budget.
    pub fn counts(&self) -> bool {
        self.stage != Stage::Withdrawn
    }

    pub fn volumes_to_keep(&self) -> impl Iterator<Item = &VolumeRef> {
        self.old_volumes.iter().filter(|old| !old.volume.is_empty() && old.reclaim_policy != RETAIN)
    }

    pub fn enter(&mut self, stage: Stage, now: Time) {
        self.stage = stage;
        self.since = now;
    }
}
