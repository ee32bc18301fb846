//! Incidents and Directives as 0.1 stored them, read into today's types.

use kbheal_model::{directive, incident};
use serde_json::{Value, json};

const SINCE: &str = "2026-12-01T10:00:00Z";

fn attempt(stage: &str, flags: &[&str]) -> Value {
    let mut attempt = json!({
        "number": 1, "opsRequest": "heal-1", "stage": stage, "startedAt": SINCE, "since": SINCE,
        "deadline": "2026-12-01T12:00:00Z", "scheduleTimeout": "5m", "keepOldVolume": "72h", "source": "NewBackup",
    });
    flags.iter().for_each(|flag| attempt[flag] = json!(true));
    attempt
}

/// What is stored next, which has to read back as the same.
fn migrated(stored: &Value) -> Value {
    let status: incident::Status = serde_json::from_value(stored.clone()).expect("a status of 0.1");
    let next = json!(status);
    assert_eq!(serde_json::from_value::<incident::Status>(next.clone()).ok(), Some(status));
    next
}

#[test]
fn each_state_is_told_from_the_phase_and_keeps_it() {
    let held = |reason| json!([{"reason": reason, "message": ""}]);
    let (swap, stale) = (json!([attempt("Ended", &["swapped"])]), json!([attempt("Ended", &["swapped", "stale"])]));
    let proof = |result| json!({"result": result, "message": "", "at": SINCE});
    for (stored, state) in [
        (json!({"phase": "Waiting"}), "Waiting"),
        (json!({"phase": "WouldRebuild"}), "Waiting"),
        (json!({"phase": "Held", "holds": held("Budget"), "attempts": [attempt("Ended", &[])]}), "Waiting"),
        (json!({"phase": "Rebuilding", "attempts": [attempt("Requested", &["swapped"])]}), "Attempting"),
        (json!({"phase": "Held", "holds": held("NoPrimary"), "attempts": [attempt("Verifying", &[])]}), "Attempting"),
        (json!({"phase": "Held", "holds": held("Backoff"), "attempts": swap}), "Swapped"),
        (json!({"phase": "Unverified", "holds": held("ProofFailed"), "attempts": stale}), "Stale"),
        (json!({"phase": "Unverified", "holds": held("VolumeMismatch"), "attempts": swap}), "Unverified"),
        (json!({"phase": "Held", "holds": held("VolumeMismatch")}), "Waiting"),
        (json!({"phase": "Unverified", "holds": held("VolumeReplaced"), "replacement": {"since": SINCE}}), "Replaced"),
        (json!({"phase": "Healed", "proof": proof("NotTaken"), "attempts": swap}), "AwaitingProof"),
        (json!({"phase": "Healed", "proof": proof("Proven"), "attempts": swap}), "Healed"),
        (json!({"phase": "Recovered"}), "Recovered"),
        (json!({"phase": "Closed"}), "Closed"),
    ] {
        let next = migrated(&stored);
        assert_eq!((&next["state"], &next["phase"]), (&json!(state), &stored["phase"]), "{stored}");
    }
}

#[test]
fn an_attempts_flags_become_its_start_and_its_ending() {
    for (flags, expected) in [
        (&[][..], json!(["Down", null])),
        (&["wasFailing"], json!(["Down", null])),
        (&["wasReady", "aborting"], json!(["Ready", "Aborted"])),
        (&["wasReady", "wasFailing", "backupFailed"], json!(["Failing", "BackupFailed"])),
        (&["aborting", "stale"], json!(["Down", "Stale"])),
    ] {
        let attempt = migrated(&json!({"attempts": [attempt("Ended", flags)]}))["attempts"][0].take();
        assert_eq!(json!([attempt["start"], attempt["ending"]]), expected, "{flags:?}");
    }
}

#[test]
fn a_switchover_and_a_backup_that_were_under_way_become_tasks() {
    let handover = json!({"number": 2, "opsRequest": "heal-0", "heir": "db-1", "stage": "Requested", "since": SINCE});
    let next = migrated(&json!({"phase": "Rebuilding", "handover": handover, "attempts": [attempt("BackingUp", &[])]}));
    let fields =
        |task: &Value| json!(["kind", "number", "name", "subject", "attempt", "stage", "timeout"].map(|it| &task[it]));
    assert_eq!(fields(&next["tasks"][0]), json!(["Switchover", 2, "heal-0", "db-1", null, "Started", "6m"]));
    assert_eq!(fields(&next["tasks"][1]), json!(["Backup", 1, "heal-1", "", "heal-1", "Started", "2h"]));
}

#[test]
fn a_directives_stage_is_told_from_its_last_record() {
    use directive::Stage::*;
    for (event, stage) in
        [("WrittenOff", InForce), ("PauseOverdue", Overdue), ("Evacuated", Fulfilled), ("Resumed", Ended)]
    {
        let stored = json!({"records": [{"time": SINCE, "event": event, "message": ""}]});
        assert_eq!(serde_json::from_value::<directive::Status>(stored).unwrap().stage, stage);
    }
}
