//! What earlier releases did with their files, and so every later one must.

use serde_json::json;

use crate::support::*;

const RELEASED_POLICIES: &str = "tests/commands/released/policies";

/// The daemon reads an Incident as a snapshot's reader does.
#[test]
fn a_released_snapshot_opens_with_the_rebuild_that_was_under_way() {
    let snapshot = "tests/commands/released/mid-rebuild.json";
    for policies in [RELEASED_POLICIES, "policies"] {
        let outcome = kbheal(&["plan", "--from", snapshot, "--policies", policies, "-o", "json"]);
        assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
        let decision = &outcome.json()["decisions"][0];
        assert_eq!(decision["summary"], "from backup shop-nightly on node node-3");
        assert_eq!(decision["opsRequest"]["metadata"]["name"], "heal-f25a796476");
    }
}

/// Commit 16ee315 wrote these two files.
#[test]
fn a_released_snapshot_and_audit_log_open_with_a_healed_incident_a_rebuild_and_a_pause() {
    let snapshot = "tests/commands/released/healed-and-mid-rebuild.json";
    let outcome = kbheal(&["plan", "--from", snapshot, "--policies", "policies", "-o", "json"]);
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
    let decisions = outcome.json()["decisions"].take();
    assert_eq!(json!([decisions[0]["verdict"], decisions[1]]), json!(["Rebuilding", null]));
    assert_eq!(decisions[0]["summary"], "from backup shop-nightly on node node-4");
    let drill = kbheal(&["drill", "--from", snapshot, "--policies", "policies", "--node", "node-0"]);
    assert!(drill.stdout.contains("Paused"), "{drill:?}");

    let log = "tests/commands/released/audit-with-a-pause.jsonl";
    assert_eq!(kbheal(&["audit", "verify", log]).code, Some(0));
    let replayed = kbheal(&["audit", "replay", log, "-o", "json"]).json()["summary"].take();
    assert_eq!(replayed, json!({"same": 4, "different": 0, "unknown": 0}));
}

/// Timers and approvals hang on a policy's hash.
#[test]
fn the_hashes_of_released_policies_never_change() {
    let paths = [RELEASED_POLICIES, "examples/gold-tier.yaml", "examples/post-provision-takeover.yaml"];
    let report = kbheal(&[&["validate", "-o", "json"][..], &paths].concat()).json();
    let policies = report["policies"].as_array().unwrap();
    assert_eq!(
        json!(policies.iter().map(|policy| [&policy["name"], &policy["hash"]]).collect::<Vec<_>>()),
        json!([
            ["last-copy", "a7568bacfa7b7e9b"],
            ["gold-tier", "cfeb9783df006efb"],
            ["node-unreachable", "3020271b2c294b3b"],
            ["volume-lost", "5452130c18bfd8b7"],
            ["mysql-corruption", "09aa338064823927"],
            ["node-gone", "01cc1364735abcab"],
            ["node-replaced", "808b68f77fb655c2"],
            ["postgresql-corruption", "fc28ce91bcab9fe0"],
            ["mongodb-shards", "13737de9db662753"],
            ["post-provision-after-rebuild", "24b5f2f6ec348dba"],
        ])
    );
}

#[test]
fn an_expression_that_may_be_at_work_fails_validation_and_still_loads() {
    for when in [
        "node.gone || pod.restarts > '3'",
        "node.gone && pod.message.matches('(')",
        "pod.restarts != '3'",
        "node.taints.exists(taint, taint.kye == 'a')",
        "duration('1h 30m') > duration('1m')",
        "node.labels.all(a, pod.labels.all(b, a.matches(b)))",
    ] {
        let text = policy("p", &format!("when: {when}"));
        assert_eq!((findings(&text, "problems").len(), refusal_to_load(&text)), (1, None), "{when}");
    }
}

#[test]
fn an_expression_that_can_only_fail_does_not_load() {
    for when in ["pod.restarts > '3'", "pod.message.matches('(')", "duration('7d') > duration('1h')", "node.labels.a"] {
        let refusal = refusal_to_load(&policy("p", &format!("when: {when}")));
        assert!(refusal.is_some_and(|message| message.contains("in `when`")), "{when}");
    }
}
