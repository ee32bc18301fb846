//! One audit record, as an Incident or a PostProvisionRun keeps it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{facts::Facts, hold::Hold, text::shortened, time::Time};

/// An Incident that flaps for months must still fit in etcd.
const MOST_RECORDS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::VariantNames)]
pub enum Event {
    PolicyLoaded,
    PolicyRejected,
    Detected,
    Held,
    HeldTooLong,
    WouldRebuild,
    Approved,
    BackupRequested,
    RebuildRequested,
    RebuildAborted,
    RebuildFailed,
    Healed,
    Recovered,
    Closed,
    VolumeReleased,
    PostProvisionWaiting,
    PostProvisionStarted,
    PostProvisionSucceeded,
    PostProvisionFailed,
    PostProvisionStalled,
    PostProvisionUnknown,
    PostProvisionSkipped,
    PostProvisionFenced,
    PostProvisionReleased,
    ProofNotTaken,
    Proven,
    AbortFailed,
    ApprovalVoided,
    WrittenOff,
    WriteOffEnded,
    FenceRequested,
    Fenced,
    FenceFailed,
    FenceReleased,
    EvacuationRequested,
    Evacuated,
    EvacuationEnded,
    SwitchoverRequested,
    SwitchedOver,
    SwitchoverFailed,
    Declined,
    Paused,
    PauseOverdue,
    Resumed,
    StalePrimary,
    StalePrimaryEnded,
    VolumeKept,
    VolumeBack,
    ArchivePinned,
    ArchiveReleased,
    StepStarted,
    StepPassed,
    StepFailed,
    RestoreTestStarted,
    RestoreTestPassed,
    RestoreTestFailed,
    RestoreTestInconclusive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub time: Time,
    pub event: Event,
    /// Counts the records of one incident or run, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u32>,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy_hash: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<Hold>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ops_request: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<Box<Facts>>,
    /// The deciding policy as JSON, wherever there are facts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy_document: Option<String>,
}

impl Record {
    pub fn new(time: Time, event: Event, message: impl AsRef<str>) -> Self {
        Self {
            time,
            event,
            seq: None,
            message: shortened(message.as_ref(), 2000),
            policy: None,
            policy_hash: None,
            revision: None,
            holds: Vec::new(),
            backup: None,
            ops_request: None,
            facts: None,
            policy_document: None,
        }
    }
}

pub(crate) fn last_seq(records: &[Record]) -> u32 {
    records.last().and_then(|last| last.seq).unwrap_or(0)
}

/// Numbers the record and names the deciding policy in it, if there is one.
pub fn append_record(records: &mut Vec<Record>, record: Record, policy: &str, policy_hash: &str) {
    let seq = Some(last_seq(records).saturating_add(1));
    if records.len() >= MOST_RECORDS {
        // The newer half is spared, so that a log file that is behind can still catch up.
        let is_a_wait = |record: &Record| matches!(record.event, Event::Held | Event::PostProvisionWaiting);
        records.remove(records[..MOST_RECORDS / 2].iter().position(is_a_wait).unwrap_or(1));
    }
    let named = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    records.push(Record { seq, policy: named(policy), policy_hash: named(policy_hash), ..record });
}
