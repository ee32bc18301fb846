//! `kbheal test`

use kbheal_testbed::{Outcome, repository_text};
use quick_xml::{Reader, events::Event};
use serde_json::{Value, json};

use crate::support::*;

const WRONG: &str =
    "timeline:\n- deleteNode: n2\n- at: 5m\n  expect:\n    db-mysql-1: {verdict: Held, policy: node-gone}";

/// A test whose spec starts on line 5 with these lines.
fn test_of(lines: &str) -> String {
    format!(
        "apiVersion: kbheal.io/v1alpha1\nkind: PolicyTest\nmetadata: {{name: t}}\nspec:\n  {}\n",
        lines.replace('\n', "\n  ")
    )
}

fn run(policies: &str, lines: &str, format: &str) -> Outcome {
    let folder = Folder::with(&[("p.yaml", policies.as_bytes()), ("t.yaml", test_of(lines).as_bytes())]);
    let outcome = kbheal(&["test", folder.path(), "-o", format]);
    Outcome { stdout: outcome.stdout.replace(folder.path(), ""), ..outcome }
}

#[track_caller]
fn assert_passes(policies: &str, lines: &str) {
    let outcome = run(policies, lines, "text");
    assert_eq!(outcome.stdout, "ok     t\n1 test passed.\n", "{lines}\n{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn every_stock_policy_has_a_test_and_all_pass() {
    let report = kbheal(&["test", "policies", "-o", "json"]).json();
    let tests = report["tests"].as_array().unwrap();
    let texts: String = tests.iter().map(|test| repository_text(test["file"].as_str().unwrap())).collect();
    for policy in kbheal(&["validate", "policies", "-o", "json"]).json()["policies"].as_array().unwrap() {
        assert!(texts.contains(&format!("policy: {}", policy["name"].as_str().unwrap())), "{policy}");
    }
}

#[test]
fn a_failure_is_shown_in_each_format() {
    let policies = repository_text("policies/node-gone.yaml");
    let [text, as_json, github] = ["text", "json", "github"].map(|format| run(&policies, WRONG, format));
    assert_eq!([text.code, as_json.code, github.code], [Some(1); 3]);
    let message = "at 5m, db-mysql-1 has verdict Rebuilding, not Held";
    let diff =
        "    --- expected\n    +++ actual\n    -verdict: Held\n    +verdict: Rebuilding\n     policy: node-gone\n";
    assert!(text.stdout.starts_with(&format!("FAILED t\n  /t.yaml:8:5: {message}\n{diff}")), "{}", text.stdout);
    let report: Value = serde_json::from_str(&as_json.stdout).unwrap();
    let failure = &report["tests"][0]["failures"][0];
    assert_eq!(json!([report["passed"], failure["at"], failure["message"]]), json!([false, "5m", message]));
    let annotation =
        format!("::error file=/t.yaml,line=8,col=5,endColumn=10,title=kbheal test t::{message}%0A--- expected");
    assert!(github.stdout.starts_with(&annotation), "{}", github.stdout);
}

#[test]
fn junit_is_well_formed_whatever_the_test_says() {
    let elements = |xml: &str| {
        assert!(!xml.contains(['\u{1b}', '\u{ffff}']), "{xml}");
        let (mut reader, mut names) = (Reader::from_str(xml), Vec::new());
        loop {
            match reader.read_event().unwrap() {
                Event::Start(tag) | Event::Empty(tag) => names.push(tag.name().0.to_owned()),
                Event::Eof => return names.join(" "),
                _ => {}
            }
        }
    };
    let policies = repository_text("policies/node-gone.yaml");
    let failed = run(&policies, &WRONG.replace("Held,", r#"Held, backup: "<a>]]>&\e\uffff","#), "junit").stdout;
    assert_eq!(elements(&failed), "testsuites testsuite testcase failure");
    assert!(failed.contains(r#"<testsuites name="kbheal" tests="1" failures="1" errors="0">"#), "{failed}");
    assert_eq!(
        elements(&run(&policies, &WRONG.replace("Held", "Rebuilding"), "junit").stdout),
        "testsuites testsuite testcase"
    );
    assert_eq!(
        elements(&run(&policies, &WRONG.replace("Held", "<a>"), "junit").stdout),
        "testsuites testsuite testcase error"
    );
}

#[test]
fn a_run_that_checks_nothing_fails() {
    for args in [&["test", "policies/node-gone.yaml"][..], &["test", "policies", "--filter", "nothing"]] {
        let outcome = kbheal(args);
        assert!(outcome.code == Some(1) && outcome.stderr.contains("no test"), "{outcome:?}");
    }
    let outcome = run(&repository_text("policies/node-gone.yaml"), "timeline: [{deleteNode: n2, expect: {}}]", "text");
    assert!(outcome.code == Some(1) && outcome.stderr.contains("this test expects nothing"), "{outcome:?}");
}

#[test]
fn a_surprise_fails_the_test_and_is_explained() {
    for (steps, expected) in [
        (
            "{deleteNode: n2}, {at: 6m, expect: {db-mysql-0: {verdict: Healthy}}}",
            "has begun to rebuild db-mysql-1, which no",
        ),
        (
            "{approve: db-mysql-0, expect: {db-mysql-0: {verdict: Healthy}}}",
            "db-mysql-0 has no incident that is waiting",
        ),
        (
            "{cutOffNode: n1, expect: {db-mysql-0: {verdict: Waiting}}}",
            "Policy node-gone does not match; false: `node.gone`.",
        ),
    ] {
        let outcome = run(&repository_text("policies/node-gone.yaml"), &format!("timeline: [{steps}]"), "text");
        assert!(outcome.code == Some(1) && outcome.stdout.contains(expected), "{outcome:?}");
    }
}

#[test]
fn a_broken_test_fails_validation_and_does_not_keep_the_policies_from_loading() {
    let with_policy = |lines: &str| format!("{}---\n{}", test_of(lines), policy("node-gone", "when: node.gone"));
    for (old, new, expected) in [
        ("deleteNode", "deleteNod", "6:5: unknown field `deleteNod`: did you mean `deleteNode`?"),
        ("n2", "n11", "6:17: there is no node `n11`"),
        ("db-mysql-1", "db-mysq-1", "9:7: there is no instance `db-mysq-1`: did you mean `db-mysql-1`?"),
        ("y: node-gone", "y: node-gnoe", "9:43: there is no policy `node-gnoe`: did you mean `node-gone`?"),
        ("- deleteNode: n2", "- at: 6m", "7:9: `at` counts from the start, and 5m is before 6m"),
        ("at: 5m", "at: 32d", "7:9: a timeline may be 31d long at most"),
        ("deleteNode: n2", "{deleteNode: n2, pause: db}", "6:22: a step has one event at most"),
        ("timeline", "world: {nodes: 4000000000}\ntimeline", "5:18: a world has 1 to 500 nodes"),
        ("- at", "\t- at", "7:3: this line is indented with a tab"),
    ] {
        let text = with_policy(&WRONG.replace(old, new));
        let found = findings(&text, "problems");
        assert!(found.len() == 1 && found[0].starts_with(expected), "{found:?}");
        assert_eq!(refusal_to_load(&text), None);
    }
    let run_together = format!("{}---\n{}", with_policy(WRONG).replace("---\n", ""), policy("q", "when: node.gone"));
    assert!(refusal_to_load(&run_together).is_some_and(|message| message.contains("duplicate mapping key")));
}

#[test]
fn the_world_and_its_events_reach_the_policies() {
    let when = "when: >-\n  pod.exitCode == 139 && pod.restarts == 7 && pod.message == 'm' && has(pod.labels.p) &&\n  \
                node.zone == 'y' && has(node.labels.n) && node.taints.exists(t, t.key == 't') && has(node.conditions.C) &&\n  \
                volume.storageClass == 'nvme' && component.serviceKind == 'k' && component.sharding == 's' &&\n  \
                has(cluster.annotations.a) && has(cluster.labels.l) && component.definition == 'd'";
    assert_passes(
        &policy("p", when),
        "world:\n  zones: [x, y]\n  nodeLabels: {n4: {n: '1'}}\n  clusters:\n  \
         - {nodes: [n1, n4], podLabels: {p: '1'}, volume: {storageClass: nvme}, serviceKind: k, sharding: s,\n     \
         definition: d, annotations: {a: '1'}, labels: {l: '1'}}\n\
         timeline:\n- crash: {instance: db-mysql-1, exitCode: 139, restarts: 7, message: m}\n\
         - taintNode: {node: n4, key: t}\n  expect: {db-mysql-1: {verdict: Unmatched}}\n\
         - setCondition: {node: n4, type: C}\n\
         - at: 5m\n  expect: {db-mysql-1: {verdict: WouldRebuild, backup: db-mysql-backup-1, attempts: 0}}",
    );
}

#[test]
fn an_override_lifts_a_hold_and_a_pause_aborts_a_rebuild() {
    assert_passes(
        &format!(
            "{}---\n{}",
            repository_text("examples/gold-tier.yaml"),
            policy("unused", "priority: 99\nwhen: node.gone")
        ),
        "policies: [gold-tier]\n\
         world: {clusters: [{namespace: prod, labels: {tier: gold}, definition: mysql-8.0}]}\n\
         timeline:\n- deleteNode: n2\n- at: 5m\n  expect: {db-mysql-1: {verdict: Held, holds: [OutsideWindow]}}\n\
         - approve: db-mysql-1\n  override: [OutsideWindow]\n  expect: {db-mysql-1: {verdict: Rebuilding}}\n\
         - pause: db\n- at: 20m\n  expect: {db-mysql-1: {verdict: Held, holds: [Paused, OutsideWindow], attempts: 1}}",
    );
}

#[test]
fn a_failing_post_provision_is_taken_over_on_each_version() {
    for (version, before) in [("0.9", "Waiting"), ("1.0", "Running"), ("1.1", "Waiting")] {
        assert_passes(
            &repository_text("examples/post-provision-takeover.yaml"),
            &format!(
                "world:\n  kubeBlocks: '{version}'\n  clusters:\n  \
                 - {{component: mongo-shard, postProvision: Failing, postProvisionOutcomes: [Failed, Unknown]}}\n\
                 timeline:\n- expectPostProvision: {{db-mongo-shard: {{phase: {before}, attempts: 0}}}}\n\
                 - at: 30m\n  expectPostProvision: {{db-mongo-shard: {{phase: Done, trigger: OperatorFailure, attempts: 3}}}}"
            ),
        );
    }
}

#[test]
fn a_post_provision_policy_can_wait_for_a_person() {
    assert_passes(
        &repository_text("examples/post-provision-takeover.yaml").replace("Enforce", "Approve"),
        "world: {clusters: [{component: mongo-shard, postProvision: Pending}]}\n\
         timeline:\n- at: 1h\n  expectPostProvision: {db-mongo-shard: {phase: Stalled, attempts: 0}}\n\
         - retryPostProvision: db-mongo-shard\n- at: 2h\n  expectPostProvision: {db-mongo-shard: {phase: Done, attempts: 1}}",
    );
}

#[test]
fn approvals_are_taken_as_the_command_takes_them() {
    let timeline = "timeline:\n- pause: db\n- deleteNode: n2\n- {at: 6m, approve: db-mysql-1, override: [Paused]}\n\
                    - {at: 7m, approve: db-mysql-1, override: [OutsideWindow], expect: {db-mysql-1: {verdict: Rebuilding}}}";
    let rarely = "when: node.gone\nwindows: [{cron: '0 0 29 2 *', duration: 1m}]";
    assert_passes(&policy("p", &format!("mode: Approve\n{rarely}")), timeline);
    let refused = run(&policy("p", rarely), timeline, "text").stdout;
    assert!(refused.contains("An approval was refused: its policy only observes"), "{refused}");
    assert_passes(&policy("p", rarely), &timeline.replace("Rebuilding", "Held, holds: [Paused, OutsideWindow]"));
}
