use std::{os::unix::fs::symlink, process::Command};

use serde_json::{Value, json};

use crate::{Folder, kbheal, policy, read};

fn names_in(folder: &Folder) -> Vec<Value> {
    let report = kbheal(&["validate", folder.path(), "-o", "json"]).json();
    report["policies"].as_array().into_iter().flatten().map(|policy| policy["name"].clone()).collect()
}

#[track_caller]
pub fn assert_rejected(content: &[u8], expected: &str) {
    let folder = Folder::with(&[("p.yaml", content)]);
    let outcome = kbheal(&["validate", folder.path()]);
    let message = outcome.stderr.replace(folder.path(), "");
    assert!(message.starts_with(&format!("error: {expected}")), "expected {expected:?}, got {message:?}");
    assert_eq!((outcome.code, message.lines().count(), outcome.stdout.as_str()), (Some(1), 1, ""));
}

#[test]
fn the_stock_and_example_policies_are_valid() {
    assert_eq!(kbheal(&["validate", "policies", "examples/gold-tier.yaml", "-o", "json"]).json()["valid"], true);
}

#[test]
fn a_broken_expression_is_reported_with_its_line_and_cause() {
    let loops = "[1].all(a, [1].all(b, [1].all(c, a == b)))";
    let cases = [
        ("node.gnoe", "there is no `node.gnoe`: did you mean `node.gone`?"),
        ("false && nod.gone", "there is no `nod`: did you mean `node`?"),
        ("backup.name == 'x'", "there is no `backup`: choose from cluster, component, node, pod, volume"),
        ("false && node.name.startswith('a')", "there is no function `startswith`"),
        ("pod.restarts", "the result is of type int, not true or false"),
        ("1 +", "not valid CEL at character 4 of line 1"),
        ("é > 1", "not valid CEL at character 1 of line 1"),
        ("' '", "the expression is empty"),
        (&format!("{}true{}", "(".repeat(1500), ")".repeat(1500)), "the expression is nested more than 40 levels"),
        (&format!("{}1 > 1", "1 + ".repeat(60)), "the expression is nested more than 40 levels"),
        (&"true && ".repeat(600), "the expression is longer than 4096 bytes"),
        (&format!("\"{loops}\""), "loops are nested more than 2 deep"),
    ];
    for (when, cause) in cases {
        assert_rejected(policy("p", &format!("when: {when}")).as_bytes(), &format!("/p.yaml:6:9: in `when`: {cause}"));
    }
}

#[test]
fn the_library_functions_pass_the_check_for_unknown_ones() {
    let when = "size(node.name) > int('1') && node.name.lowerAscii().matches('a') && has(node.labels.a) \
                && node.labels[?'a'].orValue('').split('-').exists(x, x.startsWith('a')) && optional.of(1).hasValue()";
    assert_eq!(names_in(&Folder::with(&[("p.yaml", policy("p", &format!("when: {when}")).as_bytes())])), ["p"]);
}

#[test]
fn a_negation_that_yaml_would_swallow_is_refused() {
    for (when, place) in
        [("!node.ready && volume.local", "6:24"), ("! node.ready", "6:11"), ("! &a node.ready", "6:14")]
    {
        let folder = Folder::with(&[("p.yaml", policy("p", &format!("when: {when}")).as_bytes())]);
        let message = kbheal(&["validate", folder.path()]).stderr;
        assert!(message.contains(place) && message.contains("put the expression in quotes"), "{message}");
    }
}

#[test]
fn a_broken_field_is_reported_with_its_line_and_cause() {
    for (field, expected) in [
        ("for: 300", "7:8: \"300\" is not a duration"),
        ("for:", "7:6: this key has no value"),
        ("dryRun: true", "7:3: unknown field `dryRun`, expected one of `mode`"),
        ("mode: enforce", "7:9: unknown value `enforce`, expected one of `Observe`, `Approve`, `Enforce`"),
        ("when: 'true'", "7:3: duplicate mapping key `when`"),
        ("priority: high", "7:13: expected a whole number"),
        ("retry: {maxAttempts: 0}", "7:11: expected a number above 0"),
        ("logMatches: '('", "7:15: logMatches is not a regular expression: unclosed group"),
        ("logMatches: 'corrupt|'", "7:15: logMatches matches an empty log"),
        ("logMatches:", "7:13: this key has no value"),
        ("match:", "7:8: expected `key: value` pairs"),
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
    let limits = read("policies/limits.yaml");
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
fn bytes_that_are_no_policy_are_refused() {
    assert_rejected(b"# ok\n# caf\xe9\n", "/p.yaml: line 2 is not UTF-8 text");
    assert_rejected(&vec![b'#'; (1 << 20) + 1], "/p.yaml: a policy file may be 1 MiB at most");
    assert_rejected("[".repeat(100_000).as_bytes(), "/p.yaml:1:");
    assert!(kbheal(&["validate", "no/such/folder"]).stderr.starts_with("error: no/such/folder: cannot be read"));
}

#[test]
fn every_broken_document_is_reported_in_one_pass() {
    let text = format!("{}---\n{}", policy("a", "when: node.gnoe"), policy("b", "when: pod.redy"));
    let outcome = kbheal(&["validate", Folder::with(&[("p.yaml", text.as_bytes())]).path(), "-o", "json"]);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(outcome.code, Some(1));
    assert_eq!(
        json!([report["valid"], report["problems"][0]["line"], report["problems"][1]["line"]]),
        json!([false, 6, 13])
    );
}

#[test]
fn how_a_file_was_saved_does_not_change_its_policies() {
    let clean = read("policies/data-corruption.yaml");
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let report = |bytes: &[u8]| kbheal(&["validate", Folder::with(&[("p.yaml", bytes)]).path(), "-o", "json"]).json();
    for saved in [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        format!("%YAML 1.2\n---\n{clean}...\n---\n# spare\n---\n").into_bytes(),
        clean.replace("metadata:", "metadata: # who\n  labels: {team: no}").into_bytes(),
        utf16,
    ] {
        assert_eq!(report(&saved), report(clean.as_bytes()));
    }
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
    let git = |args: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]).args(args.split(' '));
        let output = git.current_dir(folder.0.path().join("repo")).output().expect("this test needs git on PATH");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let revision = |path: &str| {
        kbheal(&["validate", &format!("{}/{path}", folder.path()), "-o", "json"]).json()["revision"].clone()
    };
    for args in ["init", "add .", "commit -m first"] {
        git(args);
    }
    assert_eq!(revision("repo"), git("rev-parse HEAD"));
    for args in ["worktree add ../linked", "commit --allow-empty -m second", "pack-refs --all"] {
        git(args);
    }
    assert_eq!(revision("repo/p.yaml"), git("rev-parse HEAD"));
    assert_eq!(revision("linked"), git("rev-parse HEAD~"));
}
