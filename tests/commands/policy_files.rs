//! Files as people write and save them give the result of a clean one, or a message that names the cause.

use kbheal_testbed::repository_text;
use serde_json::Value;

use crate::support::*;

fn report(bytes: &[u8]) -> Value {
    kbheal(&["validate", Folder::with(&[("p.yaml", bytes)]).path(), "-o", "json"]).json()
}

#[test]
fn how_a_file_was_saved_does_not_change_its_policies() {
    let clean = repository_text("policies/data-corruption.yaml");
    let utf16 = |order: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect();
    for saved in [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        format!("%YAML 1.2\n---\n{clean}...\n---\n# spare\n---\n").into_bytes(),
        clean.replace("metadata:", "metadata: # who\n  labels: {team: no}\n  annotations:").into_bytes(),
        clean.replace("mode: Enforce", "mode:\tEnforce\t").into_bytes(),
        clean.replace("when: pod.crashLooping &&", "when: >\n    pod.crashLooping\n    &&").into_bytes(),
        clean.replace("  for: 10m", "  <<: {for: &wait 10m, retry: {backoff: *wait}}").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(report(&saved), report(clean.as_bytes()));
    }
}

#[test]
fn no_way_of_parting_documents_hides_one() {
    let [first, second] = ["a", "b"].map(|name| policy(name, &format!("when: pod.name == '{name}'")));
    for parting in ["---\n", "...\n", "...\n---\n", "... # end\n%YAML 1.2\n# next\n---\n"] {
        let text = format!("---\n{parting}{first}{parting}{second}");
        assert_eq!(report(text.as_bytes())["policies"].as_array().map(Vec::len), Some(2), "{text}");
    }
}

#[test]
fn how_a_file_was_saved_does_not_move_its_errors() {
    let broken = policy("p", "when: >-\n  pod.name == 'é' &&\n  node.gnoe");
    for saved in [format!("\u{feff}{broken}"), broken.replace('\n', "\r\n")] {
        assert!(findings(&saved, "problems")[0].starts_with("8:10: "));
    }
}

#[test]
fn a_habit_that_breaks_yaml_is_named() {
    let clean = policy("p", "when: node.gone");
    for (text, expected) in [
        (clean.replace("  when", "\twhen"), "6:1: this line is indented with a tab"),
        (clean.replace("  when", "<<<<<<< HEAD\n  when"), "6:1: this is a marker of an unresolved merge conflict"),
        (policy("p", "when: node.gone ? true : false"), "6:26: not valid YAML"),
        (policy("p", "when: [a]"), "6:9: YAML takes this for a list or a map"),
        (
            clean.replace("HealingPolicy", "healingpolicy"),
            "2:7: unknown value `healingpolicy`: did you mean `HealingPolicy`?",
        ),
        (clean.replace("HealingPolicy", "ConfigMap"), "2:7: unknown value `ConfigMap`: choose from HealingPolicy,"),
        ("kind:\u{a0}HealingPolicy\n".to_owned(), "1:1: a no-break space follows a colon"),
        (format!("```yaml\n{clean}"), "1:1: this is a Markdown code fence"),
        ("- a\n".to_owned(), "1:1: expected a document with apiVersion, kind, metadata and spec"),
    ] {
        assert_rejected(text.as_bytes(), &format!("/p.yaml:{expected}"));
    }
    assert!(findings(&clean.repeat(2), "problems")[0].ends_with("put a line with `---` between two documents"));
}

#[test]
fn bytes_that_are_no_policy_are_refused() {
    assert_rejected(b"# ok\n# caf\xe9\n", "/p.yaml: line 2 is not UTF-8 text");
    assert_rejected(&vec![b'#'; (1 << 20) + 1], "/p.yaml: a policy file may be 1 MiB at most");
    assert_rejected("[".repeat(100_000).as_bytes(), "/p.yaml:1:");
    assert!(kbheal(&["validate", "no/such/folder"]).stderr.starts_with("error: no/such/folder: cannot be read"));
}

#[test]
fn aliases_may_not_expand_without_end() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let bomb = format!("a0: &a0 x\n{}", (1..20).map(level).collect::<String>());
    assert_rejected(bomb.as_bytes(), "/p.yaml:6:15: a document may have 20000 keys and values at most");
}

#[test]
fn a_set_of_more_than_a_thousand_policies_fails_validation_and_still_loads() {
    let text: String = (0..1001).map(|n| policy(&format!("p{n}"), "when: volume.lost") + "---\n").collect();
    assert_rejected(text.as_bytes(), "/p.yaml:7002:7: a set may have 1000 policies at most, and this has 1001");
    assert_eq!(refusal_to_load(&text), None);
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let found = findings(&"--- a\n".repeat(2000), "problems");
    assert!(found.len() == 501 && found[500].ends_with("only the first 500 problems are listed"));
}
