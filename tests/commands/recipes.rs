//! The built-in recipes, and a user's own.

use std::collections::BTreeSet;

use kbheal_policy::{
    PolicySet,
    recipe::{Peers, built_in},
};
use kbheal_testbed::{Object, repository_text};
use serde_json::Value;

use crate::support::*;

/// Its spec starts on line 5, and these lines follow on line 6.
fn recipe(name: &str, definition: &str, lines: &str) -> String {
    let head = format!("apiVersion: kbheal.io/v1alpha1\nkind: EngineRecipe\nmetadata: {{name: {name}}}\nspec:\n");
    format!("{head}  componentDefs: [\"{definition}\"]\n  {}\n", lines.replace('\n', "\n  "))
}

/// The table has each ComponentDefinition of the addons on 0.9, 1.0, 1.1 and main. One with no volume has a dash.
#[test]
fn each_definition_of_the_addons_gets_its_recipe() {
    let (table, policies) = (repository_text("tests/commands/addon-definitions.tsv"), PolicySet::default());
    let rows: Vec<_> = table.lines().skip(1).map(|row| row.split_once('\t').expect("two columns")).collect();
    for (definition, expected) in &rows {
        assert_eq!(policies.recipe_for(definition).map_or("-", |recipe| &recipe.name), *expected, "{definition}");
    }
    let used: BTreeSet<&str> = rows.iter().map(|row| row.1).filter(|name| *name != "-").collect();
    assert_eq!(used, built_in().iter().map(|recipe| recipe.name.as_str()).collect());
}

#[test]
fn the_built_in_recipes_pass_as_a_users_own_and_each_has_advice_and_says_how_it_was_verified() {
    let report = kbheal(&["validate", "policies", "recipes", "--deny-warnings", "-o", "json"]).json();
    assert_eq!(report.items("/recipes").len(), built_in().len());
    for recipe in built_in() {
        assert!(recipe.spec.advice.is_some() && recipe.spec.verified.is_some(), "{}", recipe.name);
    }
}

#[test]
fn only_engines_that_were_seen_to_recover_or_that_were_always_healed_are_unattended() {
    let unattended = built_in().iter().filter(|it| !it.spec.from.is_empty() && !it.spec.always_asks());
    assert_eq!(
        unattended.map(|recipe| recipe.name.as_str()).collect::<Vec<_>>(),
        [
            "postgresql",
            "mysql",
            "mysql-mgr",
            "apecloud-mysql",
            "redis",
            "redis-cluster",
            "redis-sentinel",
            "mongodb",
            "etcd",
            "zookeeper",
            "kafka-broker",
            "rabbitmq",
            "opensearch",
        ]
    );
}

/// The engine holds an empty volume by itself where the peers are Unrelated.
#[test]
fn an_engine_that_is_left_to_a_person_gets_no_empty_volume_from_a_policy() {
    let by_hand = built_in().iter().filter(|it| it.spec.from.is_empty() && it.spec.peers != Peers::Unrelated);
    let unguarded = by_hand.filter(|it| it.spec.harms.empty_volume.is_none());
    assert_eq!(unguarded.map(|recipe| recipe.name.as_str()).collect::<Vec<_>>(), ["tidb"], "its volume holds no data");
}

#[test]
fn the_advice_names_the_steps_that_make_an_engine_whole_and_those_that_hang() {
    for (definition, words) in [
        ("rabbitmq-1.0.2", "`rabbitmq-queues grow NODE all`"),
        ("clickhouse-1.0.2", "KubeBlocks 1.0, where its pod lacks a script and loops for ever"),
    ] {
        let printed = kbheal(&["recipes", definition]).stdout;
        assert!(printed.contains(words), "{printed}");
    }
}

#[test]
fn a_users_recipe_adds_to_the_built_in_ones_or_takes_their_place() {
    let own = [recipe("ours", "postgresql-1?-*", "from: []"), recipe("redis", "cache", "from: [{source: Replica}]")];
    let folder = Folder::with(&[("own.yaml", own.join("---\n").as_bytes())]);
    let recipes = |definition: &[&str]| {
        kbheal(&[&["recipes"], definition, &["-o", "json", "--policies", "policies", folder.path()]].concat())
    };
    let chosen = |definition| {
        let found: Value = recipes(&[definition]).json();
        (found.text("/recipes/0/name").to_owned(), found["recipes"][0]["builtIn"] == true)
    };
    assert_eq!(chosen("postgresql-16-1.0.2"), ("ours".into(), false));
    assert_eq!(chosen("postgresql"), ("postgresql".into(), true));
    assert_eq!(chosen("cache"), ("redis".into(), false));
    let none = recipes(&["redis-7-1.0.2"]);
    assert!(none.code == Some(1) && none.stderr.contains("no recipe applies to redis-7-1.0.2"), "{none:?}");
    assert_eq!(recipes(&[]).json().items("/recipes").len(), built_in().len() + 1);
}

#[test]
fn a_broken_recipe_gets_its_line_and_cause_and_does_not_load() {
    for (lines, line, cause) in [
        ("from: [{source: Recommended}]", 6, "unknown value `Recommended`"),
        ("from: [{source: Replica, methods: [dump]}]", 6, "it has no backup method"),
        ("from: [{source: NewBackup, maxAge: 1d}]", 6, "`maxAge` goes with LatestFullBackup"),
        ("from: [{source: Replica}]\nunsafe: {emptyVolume: It exits.}", 6, "what `unsafe.emptyVolume` forbids"),
        ("from: []\npeers: copies", 7, "did you mean `Copies`?"),
        ("from: []\nproof: {within: 5m}", 7, "exactly one of"),
        ("from: []\nproof: {cel: 'pod.role != \"\"', opsDefinition: a}", 7, "exactly one of"),
        ("from: []\nproof: {cel: node.ready}", 7, "`node`"),
        ("from: []\nproof: {http: {port: 70000, path: /}}", 7, "65535"),
        ("from: []\nproof: {http: {port: 80, path: 'http://elsewhere/'}}", 7, "a path starts with `/`"),
        ("from: []\nproof: {http: {port: 80, path: \"/\\r\\nHost: a\"}}", 7, "percent-encoded"),
        ("from: []\nproof: {http: {port: 80, path: /, matches: '('}}", 7, "not a regular expression"),
        ("from: []\nproof: {http: {port: 80, path: /, signature: '('}}", 7, "not a regular expression"),
        ("from: []\nproof: {http: {port: 80, path: /, passes: reply.peer.ok}}", 7, "there is no `reply.peer`"),
        ("from: []\nproof: {http: {port: 80, path: /, canLead: reply.peer.ok}}", 7, "there is no `reply.peer`"),
        ("from: []\nproof: {opsDefinition: a, within: 0s}", 7, "0"),
        ("from: []\ncheck: {within: 5m}", 7, "exactly one of"),
        ("from: []\ncheck: {http: {port: 80, path: /, passes: reply.primary.ok}}", 7, "only for a proof"),
        ("from: []\ncheck: {http: {port: 80, path: /, passes: reply.peer.ok}}", 7, "there is no `reply.peer`"),
        ("from: []\npeers: Unrelated\ncheck: {opsDefinition: a}", 8, "no copy for a check to find"),
        ("from: []\nbefore: {within: 5m}", 7, "opsDefinition"),
        ("from: []\nafter: {opsDefinition: a, http: {port: 80, path: /}}", 7, "`http`"),
        ("from: []\nafter: {opsDefinition: a, within: 0s}", 7, "0"),
    ] {
        let text = format!("{}---\n{}", recipe("r", "a", lines), policy("p", "when: node.gone"));
        let problems = findings(&text, "problems");
        let is_right = |problem: &String| problem.starts_with(&format!("{line}:")) && problem.contains(cause);
        assert!(problems.len() == 1 && is_right(&problems[0]), "{lines}: {problems:?}");
        assert!(refusal_to_load(&text).is_some_and(|message| message.contains("p.yaml")), "{lines}");
    }
}
