use std::os::unix::fs::symlink;

use kbheal_testbed::{git, repository_text};
use serde_json::Value;

use crate::support::*;

fn names_in(folder: &Folder) -> Vec<Value> {
    let report = kbheal(&["validate", folder.path(), "-o", "json"]).json();
    report["policies"].as_array().into_iter().flatten().map(|policy| policy["name"].clone()).collect()
}

#[test]
fn the_stock_and_example_policies_are_valid_without_a_warning() {
    let examples = ["examples/gold-tier.yaml", "examples/post-provision-takeover.yaml"];
    let outcome = kbheal(&["validate", "--deny-warnings", "policies", examples[0], examples[1]]);
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
}

#[test]
fn a_broken_field_is_reported_with_its_line_and_cause() {
    for (field, expected) in [
        ("for: 300", "7:8: \"300\" is not a duration"),
        ("for:", "7:3: this key has no value"),
        ("dryRun: true", "7:3: unknown field `dryRun`: choose from final, for, logMatches, logShows, match, mode"),
        ("log_matches: x", "7:3: unknown field `log_matches`: did you mean `logMatches`?"),
        ("force: true", "7:3: unknown field `force`: it belongs under `spec.rebuild`"),
        ("mode: enforce", "7:9: unknown value `enforce`: did you mean `Enforce`?"),
        ("when: 'true'", "7:3: duplicate mapping key `when`"),
        ("priority: high", "7:13: expected a whole number"),
        ("retry: {maxAttempts: 0}", "7:11: expected a number above 0"),
        ("logMatches: '('", "7:15: logMatches is not a regular expression: unclosed group"),
        ("logMatches: 'corrupt|'", "7:15: logMatches matches an empty log"),
        ("logMatches:", "7:3: this key has no value"),
        ("match:", "7:3: this key has no value"),
        ("match: prod", "7:10: expected `key: value` pairs"),
        ("match: {clusterSelector: {matchExpressions: [{key: a, operator: In}]}}", "7:67: In on \"a\" needs values"),
        ("match: {namespaces: []}", "7:23: this list is empty"),
        ("match: {namespaces: prod}", "7:23: expected a list"),
        ("windows: [{cron: '0 2 30 2 *', duration: 1h}]", "7:20: \"0 2 30 2 *\" names a day that never comes"),
        ("windows: [{cron: '0 0 2 * * *', duration: 1h}]", "7:20: \"0 0 2 * * *\" is not a crontab line"),
        ("windows: [{cron: '0 2 * * *', duration: 1h, timeZone: CEST}]", "7:57: \"CEST\" is not an IANA time zone"),
    ] {
        assert_rejected(policy("p", &format!("when: node.gone\n{field}")).as_bytes(), &format!("/p.yaml:{expected}"));
    }
}

#[test]
fn a_set_must_have_policies_with_distinct_names_and_one_limits() {
    let one = policy("p", "when: node.gone");
    let limits = repository_text("policies/limits.yaml");
    assert_rejected(b"# nothing\n---\n", ": no policy found");
    assert_rejected(
        format!("{one}---\n{one}").as_bytes(),
        "/p.yaml:10:18: there is already a policy named p, at /p.yaml:3:18",
    );
    assert_rejected(
        format!("{one}---\n{limits}---\n{limits}").as_bytes(),
        "/p.yaml:25:9: there is already a HealingLimits",
    );
    assert_rejected(policy("\"a\\e[2J\"", "when: node.gone").as_bytes(), "/p.yaml:3:18: \"a\\u{1b}[2J\" is not a name");
}

#[test]
fn every_error_of_every_document_is_reported_in_one_pass() {
    let first = policy("a", "when: node.gnoe || pod.redy\nfor: 5\nretry: {maxAtempts: 2, backoff: soon}");
    let text = format!("{first}---\nkind: [\n---\n{}", policy("a", "mode: Enforced"));
    let places: Vec<String> =
        findings(&text, "problems").iter().map(|one| one.split(": ").next().unwrap().into()).collect();
    assert_eq!(places, ["6:14", "6:26", "7:8", "8:11", "8:35", "10:7", "14:18", "15:1", "17:9"]);
}

#[test]
fn a_terminal_gets_the_source_line_and_nothing_that_could_steer_it() {
    let folder =
        Folder::with(&[("p.yaml", policy("p", "when: \"'é\\e[2J' == node.nmae\" # \u{202e}\u{85}").as_bytes())]);
    let stderr = kbheal(&["validate", folder.path()]).stderr;
    let lines: Vec<&str> = stderr.lines().collect();
    let column = |line: &str, of: &str| line[..line.find(of).expect(&stderr)].chars().count();
    assert!(lines[2].starts_with("6 |   when: \"'é"), "{stderr}");
    assert_eq!(column(lines[2], "nmae"), column(lines[3], "^^^^"));
    assert!(!stderr.contains(['\u{1b}', '\u{202e}', '\u{85}']), "{stderr:?}");
}

#[test]
fn github_gets_annotations_that_no_name_or_value_can_break_out_of() {
    let text =
        format!("{}---\n{}", policy("p", "when: node.gone\nmode: \"50%\\n::stop\""), policy("q", "when: 'false'"));
    let folder = Folder::with(&[("a,b:c.yaml", text.as_bytes())]);
    let outcome = kbheal(&["validate", folder.path(), "-o", "github"]);
    assert_eq!(outcome.code, Some(1));
    assert_eq!(
        outcome.stdout.replace(folder.path(), "").lines().collect::<Vec<_>>(),
        [
            "::error file=/a%2Cb%3Ac.yaml,line=7,col=9,endColumn=21,title=kbheal validate::\
             unknown value `50%25%0A::stop`: choose from Observe, Approve, Enforce",
            "::warning file=/a%2Cb%3Ac.yaml,line=14,col=3,endColumn=6,title=kbheal validate::\
             this policy can never match: `when` is false for every instance",
        ]
    );
    assert_eq!(kbheal(&["validate", "policies", "-o", "junit"]).code, Some(2));
}

#[test]
fn a_folder_is_searched_for_policy_files_and_each_is_loaded_once() {
    let as_json: Value = serde_saphyr::from_str(&policy("c", "when: node.gone")).unwrap();
    let folder = Folder::with(&[
        ("..data/a.yaml", policy("a", "when: node.gone").as_bytes()),
        ("team/b.YML", policy("b", "when: node.gone").as_bytes()),
        ("c.json", as_json.to_string().as_bytes()),
        ("kustomization.yaml", b"resources: []"),
        (".github/ci.yaml", b"on: push"),
        ("README.md", b"# Policies"),
    ]);
    for (target, link) in [("..data/a.yaml", "a.yaml"), ("a.yaml", "again.yaml"), ("nowhere", ".#a.yaml")] {
        symlink(target, folder.0.path().join(link)).unwrap();
    }
    assert_eq!(names_in(&folder), ["a", "b", "c"]);
}

#[test]
fn the_commit_is_read_from_any_kind_of_checkout() {
    let folder = Folder::with(&[("repo/p.yaml", policy("p", "when: node.gone").as_bytes())]);
    let repo = folder.0.path().join("repo");
    let revision = |path: &str| {
        kbheal(&["validate", &format!("{}/{path}", folder.path()), "-o", "json"]).json()["revision"].clone()
    };
    for args in ["init", "add .", "commit -m first"] {
        git(&repo, args);
    }
    assert_eq!(revision("repo"), git(&repo, "rev-parse HEAD"));
    for args in ["worktree add ../linked", "commit --allow-empty -m second", "pack-refs --all"] {
        git(&repo, args);
    }
    assert_eq!(revision("repo/p.yaml"), git(&repo, "rev-parse HEAD"));
    assert_eq!(revision("linked"), git(&repo, "rev-parse HEAD~"));
}

#[test]
fn a_fence_that_could_destroy_disks_or_never_work_is_refused_at_its_line() {
    let example = kbheal_testbed::repository_text("examples/node-fencing.yaml");
    for (old, new, expected) in [
        ("kind: FenceAgents", "kind: MachineDeletion", "/p.yaml:17:13: this template deletes the machine"),
        (
            "kind: FenceAgents",
            "kind: Metal3",
            "/p.yaml:17:13: kbheal cannot tell what \"Metal3RemediationTemplate\" does",
        ),
        (
            "kind: FenceAgents",
            "kind: SelfNode",
            "/p.yaml:16:19: the apiVersion of a SelfNodeRemediationTemplate is self-node-remediation",
        ),
        ("      namespace: medik8s\n", "", "/p.yaml:15:5: missing field `namespace`"),
    ] {
        assert_rejected(example.replace(old, new).as_bytes(), expected);
    }
}

#[test]
fn max_concurrent_is_auto_or_a_number() {
    for value in ["auto", "-1", "1.5"] {
        let limits =
            kbheal_testbed::stock_policy("limits").replace("maxConcurrent: Auto", &format!("maxConcurrent: {value}"));
        assert_rejected(limits.as_bytes(), &format!("/p.yaml:8:18: {value:?} is neither Auto nor a number"));
    }
}
