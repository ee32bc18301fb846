//! `--compare`, of `plan` and of `drill`.

use kbheal_testbed::Object;
use serde_json::{Value, json};

use crate::{fleet::Fleet, support::*};

fn compare(command: &str, fleet: &Fleet, old: &str, new: &str, format: &str) -> String {
    let [old, new] = [old, new].map(|lines| Folder::with(&[("p.yaml", policy("p", lines).as_bytes())]));
    let outcome = fleet.run(&[command, "--policies", new.path(), "--compare", old.path(), "-o", format]);
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    outcome.stdout
}

#[test]
fn compare_prints_only_what_a_change_alters() {
    let (lost, old) = (Fleet::node_deleted(), "when: node.gone");
    assert_eq!(
        compare("plan", &lost, old, "when: '!node.exists' # the same here", "text"),
        "The change alters nothing.\n"
    );
    assert_eq!(
        compare("plan", &lost, old, "when: node.gone\nmode: Enforce", "text"),
        "prod/shop-mysql-1:
  - would rebuild from backup shop-monday on node node-4 (p, Observe)
  + rebuild from backup shop-monday on node node-4 (p, Enforce)
The change alters 1 result.\n"
    );
    assert!(compare("plan", &lost, old, "when: node.gone\nfor: 1m", "text").contains("\n  for: \"5m\" -> \"1m\"\n"));
    assert!(compare("plan", &lost, old, "when: volume.lost", "text").contains("\n  + no policy matches\n"));

    let narrowed = compare("drill", &Fleet::healthy(), old, "when: node.gone\nmatch: {namespaces: [prod]}", "json");
    let narrowed: Value = serde_json::from_str(&narrowed).unwrap();
    let changes = narrowed.items("/changes").iter();
    let changes: Value = changes
        .map(|it| json!([it["instance"], it["lostNode"], it["before"]["outcome"], it["after"]["outcome"]]))
        .collect();
    assert_eq!(changes, json!([["blog-mysql-0", "node-3", "Held", "Uncovered"]]));
}
