//! What `validate` warns of, and what it must not.

use crate::support::*;

#[track_caller]
fn assert_warns(text: &str, expected: Option<&str>) {
    assert_eq!(findings(text, "problems"), [""; 0], "{text}");
    let found = findings(text, "warnings");
    assert_eq!(found.len(), expected.iter().count(), "{text}{found:?}");
    assert!(found.iter().zip(expected).all(|(found, expected)| found.contains(expected)), "{text}{found:?}");
}

#[test]
fn a_policy_that_can_never_match() {
    let contrary = "{matchLabels: {a: b}, matchExpressions: [{key: a, operator: DoesNotExist}]}";
    for (lines, expected) in [
        ("when: node.gone && !node.gone", Some("6:3: this policy can never match: `when` is false for every")),
        ("when: node.gone && node.ready", Some("`when` is false for every")),
        ("when: pod.restarts > 3 && 4 > pod.restarts", Some("`when` is false for every")),
        ("when: pod.restarts > 3 && 5 > pod.restarts", None),
        ("when: pod.role == 'a' && pod.role in ['b', 'c']", Some("`when` is false for every")),
        ("when: pod.role != 'a' && pod.role != 'b'", None),
        ("when: cluster.namespace == 'dev'\nmatch: {namespaces: [prod]}", Some("false wherever `match` holds")),
        ("when: '!pod.exists'\nlogMatches: x", Some("7:3: this policy can never match: `logMatches` needs a crash")),
        (&format!("when: node.gone\nmatch: {{clusterSelector: {contrary}}}"), Some("no labels satisfy")),
        ("when: node.gone\nmatch: {namespaces: [a, 'prod-*']}", Some("7:27: \"prod-*\" can never match")),
        ("when: node.gone\nmatch: {componentDefs: ['^mysql']}", Some("only `*` and `?` are wildcards")),
        (
            "when: pod.phase == 'pending'",
            Some("6:22: in `when`: `pod.phase` is never 'pending': did you mean `Pending`?"),
        ),
    ] {
        assert_warns(&policy("p", lines), expected);
    }
}

#[test]
fn a_policy_that_another_always_overrules() {
    let lower =
        "mode: Enforce\nwhen: node.gone && pod.restarts > 5\nmatch: {namespaces: [a], componentDefs: ['mysql-8*']}";
    for (higher, expected) in [
        (
            "priority: 1\nwhen: node.gone",
            Some("3:12: this policy never decides: q matches whenever it does, and has a higher"),
        ),
        ("when: pod.restarts >= 2 || volume.lost", Some("has the same priority and a milder mode")),
        ("when: node.gone\nmatch: {namespaces: [a, b], componentDefs: ['mysql*']}", Some("never decides")),
        ("when: node.gone && volume.local", None),
        ("when: pod.restarts > 6", None),
        ("when: node.gone\nlogMatches: x", None),
        ("when: node.gone\nmatch: {namespaces: [b]}", None),
        ("when: node.gone\nmatch: {componentDefs: ['mysql-8?']}", None),
        ("when: node.gone\nmatch: {clusterSelector: {matchLabels: {a: b}}}", None),
        ("when: node.gone\npriority: -1", None),
    ] {
        assert_warns(&format!("{}---\n{}", policy("p", lower), policy("q", higher)), expected);
    }
}

#[test]
fn a_map_key_that_may_be_missing() {
    for (lines, expected) in [
        ("when: cluster.labels.tier == 'a'", Some("6:24: in `when`: `cluster.labels` may have no key 'tier'")),
        ("when: node.labels['a/b'] == 'c'", Some("write `node.labels[?'a/b'].orValue('')`")),
        ("when: has(pod.labels.a) || pod.labels.a == 'b'", Some("may have no key 'a'")),
        ("when: has(node.labels.a) && pod.labels.a == 'b'", Some("may have no key 'a'")),
        ("when: pod.labels['a'] == 'b' && node.gone && has(pod.labels.a)", None),
        ("when: \"!('a' in pod.labels) || pod.labels.a == 'b'\"", None),
        ("when: \"has(pod.labels.a) ? pod.labels.a == 'b' : node.gone\"", None),
        ("when: pod.labels.exists(key, pod.labels[key] == 'b')", None),
        ("when: cluster.labels.a != 'c'\nmatch: {clusterSelector: {matchLabels: {a: b}}}", None),
    ] {
        assert_warns(&policy("p", lines), expected);
    }
}

#[test]
fn a_warning_fails_only_on_request() {
    let folder = Folder::with(&[("p.yaml", policy("p", "when: pod.labels.a == 'b'").as_bytes())]);
    let lenient = kbheal(&["validate", folder.path()]);
    assert!(lenient.code == Some(0) && lenient.stderr.starts_with("warning: "), "{lenient:?}");
    let strict = kbheal(&["validate", folder.path(), "--deny-warnings"]);
    assert!(strict.code == Some(1) && strict.stdout.is_empty(), "{strict:?}");
}

#[test]
fn a_selector_that_takes_every_cluster() {
    for selector in ["{}", "{matchLabels: {}}", "{matchExpressions: []}", "{matchLabels: {a: b}, matchExpressions: []}"]
    {
        let expected = Some("7:11: this selector is empty").filter(|_| !selector.contains("a: b"));
        assert_warns(&policy("p", &format!("when: node.gone\nmatch: {{clusterSelector: {selector}}}")), expected);
    }
}

#[test]
fn a_policy_for_deleted_nodes_that_reads_what_goes_with_the_node() {
    for (when, expected) in [
        (
            "node.gone && node.labels[?'pool'].orValue('') == 'eks'",
            Some("`node.labels` is empty once the Node is deleted"),
        ),
        ("!node.exists && node.taints.exists(t, t.key == 'spot')", Some("`node.taints` is empty")),
        ("node.exists && node.gone && node.labels[?'pool'].orValue('') == 'eks'", None),
        ("!node.gone && node.labels[?'pool'].orValue('') == 'eks'", None),
        ("node.gone && node.zone == 'a'", None),
    ] {
        assert_warns(&policy("p", &format!("when: \"{when}\"")), expected);
    }
    assert_warns(&policy("p", "when: node.gone\nmatch: {namespaceSelector: {}}"), Some("takes every namespace"));
}
