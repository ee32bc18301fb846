//! What `validate` finds in CEL, and where it points.

use crate::support::*;

/// The one error of `when` must start with `cause`, and stand at the first `token`.
#[track_caller]
fn assert_found(when: &str, token: &str, cause: &str) {
    let column = 5 + when[..when.find(token).expect("the token")].chars().count();
    let text = policy("p", &format!("when: >-\n  {when}"));
    assert_rejected(text.as_bytes(), &format!("/p.yaml:7:{column}: in `when`: {cause}"));
}

#[test]
fn an_unknown_name_gets_a_suggestion() {
    for (when, token, cause) in [
        ("node.gnoe", "gnoe", "there is no `node.gnoe`: did you mean `node.gone`?"),
        ("has(pod.crash_looping)", "crash", "there is no `pod.crash_looping`: did you mean `pod.crashLooping`?"),
        ("node['gnoe']", "'", "there is no `node.gnoe`: did you mean `node.gone`?"),
        ("false && nod.gone", "nod", "there is no `nod`: did you mean `node`?"),
        ("crashLooping", "crash", "there is no `crashLooping`: did you mean `pod.crashLooping`?"),
        ("pod.phase == Pending", "Pending", "there is no `Pending`: a string needs quotes"),
        ("node.gone == True", "True", "there is no `True`: did you mean `true`?"),
        ("backup.name == 'x'", "backup", "there is no `backup`: choose from cluster, component, node, pod, volume"),
        ("node.taints.exists(t, t.kye == 'a')", "kye", "there is no `t.kye`: did you mean `t.key`?"),
        ("node.name.startswith('a')", "starts", "there is no function `startswith`: did you mean `startsWith`?"),
        ("node.labels.all(k, v, k == v)", "all", "`all` is written `list.all(item, condition)`"),
    ] {
        assert_found(when, token, cause);
    }
}

#[test]
fn operands_and_literals_are_checked() {
    for (when, token, cause) in [
        ("pod.restarts", "pod", "the result is of type int, not true or false"),
        ("node.gone && pod.restarts", "restarts", "expected true or false, but this is of type int"),
        ("pod.restarts == '3'", "==", "int and string are never equal: write a number without quotes"),
        ("node.labels[?'a'] == 'b'", "==", "optional(string) and string are never equal: add `.orValue('')`"),
        ("pod.exitCode in ['1']", "in", "int and string are never equal"),
        ("'a' in pod.message", "in", "`in` needs a list or a map"),
        ("component.replicas * 0.5 > 1", "*", "`*` does not work on int and double: convert one"),
        ("node.name.first == 'a'", "first", "`node.name` is of type string, which has no field `first`"),
        ("node.name.contains(1)", "contains", "there is no `string.contains(int)`, only `string.contains(string)`"),
        ("pod.name.all(c, c == 'a')", "all", "a loop needs a list or a map, not string"),
        ("'é' != '' && pod.message.matches('[a')", "'[a", "this is not a regular expression: unclosed character class"),
        ("duration('1h7d') > duration('1h')", "'1h7d", "'1h7d' is not a CEL duration"),
        ("timestamp('noon') > timestamp(0)", "'noon", "'noon' is not a time"),
    ] {
        assert_found(when, token, cause);
    }
}

#[test]
fn a_syntax_error_is_put_in_plain_words() {
    for (when, token, cause) in [
        ("node.gone and volume.local", "and", "not valid CEL: unexpected `and`: write `&&`"),
        ("pod.role = 'a or b'", "=", "not valid CEL: unexpected `=`: compare with `==`"),
        ("node.gone volume.local", "volume", "not valid CEL: unexpected `volume`"),
        ("'é' == ü", "ü", "not valid CEL: unexpected `ü`"),
        ("pod.role == 'primary", "'", "not valid CEL: this string is never closed"),
    ] {
        assert_found(when, token, cause);
    }
    assert_rejected(
        policy("p", "when: 1 +").as_bytes(),
        "/p.yaml:6:12: in `when`: not valid CEL: the expression ends too early",
    );
}

#[test]
fn size_depth_and_cost_have_limits() {
    let bomb = format!("size('aaaa'{}) > 0", ".replace('a', 'aaaaaaaa')".repeat(30));
    for (when, token, cause) in [
        (
            &*format!("{}true{}", "(".repeat(1500), ")".repeat(1500)),
            "(",
            "the expression is nested more than 40 levels",
        ),
        (&format!("{}1 > 1", "1 + ".repeat(60)), "1", "the expression is nested more than 40 levels"),
        (&"true && ".repeat(600), "true", "the expression is longer than 4096 bytes"),
        ("[1].all(a, [1].all(b, [1].exists(c, a == b)))", "exists", "loops are nested more than 2 deep"),
        ("node.labels.all(a, pod.labels.all(b, a.matches(b)))", "node", "the expression may take"),
        (&bomb, "size", "the expression may take"),
    ] {
        assert_found(when, token, cause);
    }
    assert_rejected(policy("p", "when: ' '").as_bytes(), "/p.yaml:6:9: in `when`: the expression is empty");
}

#[test]
fn the_place_is_the_token_itself_however_the_expression_is_written() {
    for when in [
        "when: pod.name == 'é' && node.gnoe",
        "when: pod.ready &&\n     node.gnoe",
        "when: 'pod.name == ''é'' && node.gnoe'",
        r#"when: "pod.name == \"\u00e9\\\\\"\t&&\x20node.gnoe""#,
        "when: \"pod.ready \\\n   && node.gnoe\"",
        "when: >- # why\n\n  pod.ready &&\n\n    node.gnoe\n",
        "when: |\n  pod.ready // a comment\n  && node.gnoe",
        "match: {namespaces: [&gone node.gnoe]}\nwhen: *gone",
    ] {
        let text = policy("p", when);
        let before = &text[..text.find("gnoe").unwrap()];
        let place = format!("{}:{}: ", before.lines().count(), before.lines().last().unwrap().chars().count() + 1);
        let found = findings(&text, "problems");
        assert!(found.len() == 1 && found[0].starts_with(&place), "{when}: expected {place}, got {found:?}");
    }
}

#[test]
fn the_library_functions_pass() {
    let when = "size(node.name) > int('1') && node.name.lowerAscii().matches('a') && has(node.labels.a) \
                && node.labels[?'a'].orValue('').split('-').exists(x, x.startsWith('a')) && optional.of(1).hasValue() \
                && node.taints.map(t, t.key).filter(k, k != '').join(',') + 'a' != strings.quote('b') \
                && double(pod.restarts) / 2.0 >= 1 && type(pod.name) == string && duration('1h30m') > duration('0')";
    assert_eq!(findings(&policy("p", &format!("when: {when}")), "problems"), [""; 0]);
}

#[test]
fn a_negation_that_yaml_would_swallow_is_refused() {
    for when in
        ["!node.ready && volume.local", "!node.ready", "! node.ready", "! &a node.ready", "!(a)", "![1].all(a, true)"]
    {
        let found = findings(&policy("p", &format!("when: {when}")), "problems");
        let is_named = |one: &String| one.starts_with("6:9: ") && one.ends_with("put the expression in quotes");
        assert!(found.len() == 1 && is_named(&found[0]), "{when}: {found:?}");
    }
}
