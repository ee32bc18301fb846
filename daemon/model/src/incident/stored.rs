//! An Incident's status as it is stored: with its phase for people to read, and perhaps in the form of 0.1.

use schemars::Schema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Value, json};

use super::{NodeTrouble, Phase, ProofResult, State, Status};
use crate::{
    hold::Reason,
    time::{Duration, Time},
};

/// The flags that an attempt had in 0.1, each with the field and the value that stand for it now. A later one wins.
const FORMER_FLAGS: [(&str, &str, &str); 5] = [
    ("wasReady", "start", "Ready"),
    ("wasFailing", "start", "Failing"),
    ("aborting", "ending", "Aborted"),
    ("backupFailed", "ending", "BackupFailed"),
    ("stale", "ending", "Stale"),
];

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct WithPhase<'a> {
            phase: Phase,
            #[serde(flatten, serialize_with = "Status::serialize")]
            status: &'a Status,
        }
        WithPhase { phase: self.phase(), status: self }.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Status {
    fn deserialize<D: Deserializer<'de>>(stored: D) -> Result<Self, D::Error> {
        let stored = Value::deserialize(stored)?;
        let status = if stored.get("state").is_some() { Self::deserialize(stored) } else { migrate(stored) };
        status.map_err(D::Error::custom)
    }
}

fn migrate(mut stored: Value) -> serde_json::Result<Status> {
    let phase = stored.get("phase").map(Phase::deserialize).transpose()?.unwrap_or_default();
    let attempts = stored.get_mut("attempts").and_then(Value::as_array_mut).into_iter().flatten();
    for attempt in attempts.filter(|attempt| attempt.is_object()) {
        for (flag, field, value) in FORMER_FLAGS {
            // `wasFailing` meant nothing for an instance that was down.
            if attempt[flag] == true && (field != "start" || attempt["wasReady"] == true) {
                attempt[field] = json!(value);
            }
        }
    }
    let tasks = Vec::from_iter(former_switchover(&stored["handover"]).into_iter().chain(former_backup(&stored)));
    let mut status = Status::deserialize(stored)?;
    status.tasks = serde_json::from_value(tasks.into())?;
    let has_failed_its_proof = status.holds.iter().any(|hold| hold.reason == Reason::ProofFailed);
    let awaits_proof = status.proof.as_ref().is_some_and(|proof| proof.result == ProofResult::NotTaken);
    status.state = match phase {
        Phase::Healed if awaits_proof => State::AwaitingProof,
        Phase::Healed => State::Healed,
        Phase::Recovered => State::Recovered,
        Phase::Closed => State::Closed,
        Phase::Unverified if !has_failed_its_proof && status.state_at_rest() != State::Replaced => State::Unverified,
        _ => State::Waiting,
    };
    status.mend_state();
    status.would_rebuild = phase == Phase::WouldRebuild;
    let facts = status.records.iter().rev().find_map(|record| record.facts.as_ref());
    status.node_trouble = facts.and_then(|facts| NodeTrouble::of(&facts.node));
    Ok(status)
}

fn former_switchover(handover: &Value) -> Option<Value> {
    let stage = match handover["stage"].as_str()? {
        "Requested" => "Started",
        "Ended" => "Done",
        other => other,
    };
    Some(json!({
        "kind": "Switchover", "number": handover["number"], "name": handover["opsRequest"], "subject": handover["heir"],
        "stage": stage, "since": handover["since"], "timeout": "6m",
    }))
}

fn former_backup(status: &Value) -> Option<Value> {
    let attempt = status["attempts"].as_array()?.last().filter(|attempt| attempt["stage"] == "BackingUp")?;
    let time = |field: &str| Time::deserialize(&attempt[field]).ok();
    Some(json!({
        "kind": "Backup", "number": 1, "name": attempt["opsRequest"], "attempt": attempt["opsRequest"],
        "stage": "Started", "since": attempt["since"], "timeout": Duration::between(time("since")?, time("deadline")?),
    }))
}

/// The API server drops a field that its schema lacks, even from an object that it has already stored.
pub(super) fn add_to_status_schema(schema: &mut Schema) {
    let Some(fields) = schema.get_mut("properties") else { return };
    fields["phase"] = json!({"type": "string", "enum": Phase::ALL});
    let former = |kind: &str| json!({"type": kind, "description": "Written by kbheal 0.1, and only read."});
    fields["handover"] = former("object");
    fields["handover"]["x-kubernetes-preserve-unknown-fields"] = json!(true);
    for (flag, ..) in FORMER_FLAGS {
        fields["attempts"]["items"]["properties"][flag] = former("boolean");
    }
}
