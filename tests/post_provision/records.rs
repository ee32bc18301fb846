//! What the runs leave on record, and what they must not leak.

use std::fs;

use kbheal_testbed::*;
use serde_json::Value;

use crate::stage::Stage;

/// Every record of every run is in the audit log once and in an Event, and the password is nowhere.
pub async fn expect_clean_records(stage: &Stage, daemon: &Replica) {
    let runs = stage.list(Kind::PostProvisionRun).await;
    let mut notes = runs.iter().flat_map(|run| stage.action_runs(run.text("/spec/cluster")));
    assert!(notes.any(|note| note.password == PASSWORD), "no action has had the password to print");
    eventually("the audit log and the Events have every record", secs(60), async || {
        let (filed, events) = (daemon.records(), stage.list(Kind::Event).await);
        for run in &runs {
            for record in run.items("/status/records") {
                let is_it = |line: &&Value| line["run"] == run.name() && line["seq"] == record["seq"];
                let text = format!("PostProvisionRun {}: {}", run.name(), record.text("/message"));
                let has_event = events.iter().any(|it| it["reason"] == record["event"] && it["message"] == text);
                if filed.iter().filter(is_it).count() != 1 || !has_event {
                    return Err(format!("{} {record}; has an Event: {has_event}", run.name()));
                }
            }
        }
        Ok(())
    })
    .await;

    let mut written = vec![daemon.stdout(), daemon.stderr(), fs::read_to_string(&daemon.audit_log).expect("a log")];
    for kind in [Kind::PostProvisionRun, Kind::Incident, Kind::Job] {
        written.extend(stage.list(kind).await.iter().map(Value::to_string));
    }
    let events = stage.list(Kind::Event).await;
    written.extend(events.iter().filter(|it| it["source"]["component"] == "kbheal").map(Value::to_string));
    for text in written {
        // The output as it is and as kb-agent encodes it, and the parameters outside the Job that carries them.
        for secret in [PASSWORD, "logging in with", "bG9nZ2luZyBpbiB3aXRo"] {
            assert!(!text.contains(secret), "{secret} is in {text}");
        }
        assert!(!text.contains("KB_CLUSTER_") || text.contains("backoffLimit"), "parameters are in {text}");
    }
}
