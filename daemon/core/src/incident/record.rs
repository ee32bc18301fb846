use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::Incident;
use crate::{facts::Facts, hold::Hold, text::shortened, time::Time};

/// An Incident that flaps for months must still fit in etcd.
const MOST_RECORDS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub time: Time,
    pub event: Event,
    /// Counts the records of one incident, from 1.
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
    #[schemars(schema_with = "any_object")]
    pub facts: Option<Box<Facts>>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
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
        }
    }
}

impl Incident {
    pub fn last_seq(&self) -> u32 {
        self.status.records.last().and_then(|record| record.seq).unwrap_or(0)
    }

    pub fn records_after(&self, seq: u32) -> impl Iterator<Item = &Record> {
        self.status.records.iter().filter(move |record| record.seq > Some(seq))
    }

    pub(crate) fn record(&mut self, record: Record) {
        let seq = Some(self.last_seq().saturating_add(1));
        let status = &mut self.status;
        if status.records.len() >= MOST_RECORDS {
            // The newer half is spared, so that a log file that is behind can still catch up.
            let older_half = &status.records[..MOST_RECORDS / 2];
            let least_needed = older_half.iter().position(|record| record.event == Event::Held).unwrap_or(1);
            status.records.remove(least_needed);
        }
        let named = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        status.records.push(Record {
            seq,
            policy: named(&status.policy),
            policy_hash: named(&status.policy_hash),
            ..record
        });
    }
}
