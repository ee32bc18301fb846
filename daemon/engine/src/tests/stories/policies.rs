//! Which policy decides, and what a reload does.

use super::*;
use crate::report::{self, Detail, Verdict};

fn decider(documents: &[Value]) -> Option<String> {
    let mut world = World::new();
    world.api.edit("db", |cluster: &mut Cluster| cluster.labels = labels(&[("tier", "gold")]));
    world.load(documents);
    lose_n2(&mut world);
    world.incident(DB1).map(|incident| incident.status.policy.clone())
}

#[test]
fn the_highest_priority_decides_and_then_the_mildest_mode() {
    let rows = [
        (json!({"mode": "Observe"}), json!({"priority": 1}), "b"),
        (json!({}), json!({"mode": "Approve"}), "b"),
        (json!({"mode": "Approve"}), json!({"mode": "Observe"}), "b"),
        (json!({}), json!({}), "a"),
        (json!({}), json!({"priority": 1, "when": "volume.lost"}), "a"),
    ];
    for (a, b, winner) in rows {
        assert_eq!(decider(&[policy("b", b), policy("a", a)]).unwrap(), winner);
    }
}

#[test]
fn match_limits_a_policy_to_namespaces_labels_and_definitions() {
    let not_gold = json!([{"key": "tier", "operator": "NotIn", "values": ["gold"]}]);
    let rows = [
        (json!({"namespaces": ["prod", "default"]}), true),
        (json!({"namespaces": ["prod"]}), false),
        (json!({"clusterSelector": {"matchLabels": {"tier": "gold"}}}), true),
        (json!({"clusterSelector": {"matchExpressions": not_gold}}), false),
        (json!({"componentDefs": ["redis*", "mysql-*"]}), true),
        (json!({"componentDefs": ["mysql"]}), false),
        (json!({"namespaces": ["default"], "componentDefs": ["redis*"]}), false),
    ];
    for (scope, matches) in rows {
        assert_eq!(decider(&[policy("scoped", json!({"match": scope}))]).is_some(), matches, "{scope}");
    }
}

#[test]
fn no_lower_policy_acts_while_a_higher_one_waits_or_fails() {
    for higher in [json!({"priority": 1, "for": "1h"}), json!({"priority": 1, "when": "cluster.labels.tier == 'x'"})] {
        let mut world = World::new();
        world.load(&[policy("higher", higher), policy("lower", json!({}))]);
        world.delete_node("n2");
        world.pass("30m");
        world.assert_requests(0);
        assert_eq!(world.api.all::<Incident>().count(), 1, "the healthy instances have none");
    }
}

#[test]
fn a_reload_restarts_only_the_timers_of_changed_policies() {
    for (changes, minutes) in [(json!({}), 5), (json!({"retry": {"maxAttempts": 9}}), 9)] {
        let mut world = World::new();
        let start = world.now;
        world.delete_node("n2");
        world.pass("4m");
        world.load(&[policy("node-gone", changes), policy("new", json!({"when": "volume.lost"}))]);
        assert_eq!((world.pass_until_requested().at - start).num_minutes(), minutes);
    }
}

#[test]
fn observing_records_once_and_writes_nothing_else() {
    let mut world = World::new();
    world.change_policy(json!({"mode": "Observe"}));
    lose_n2(&mut world);
    let stored = world.incident(DB1).cloned();
    world.pass("50m");
    assert_eq!(world.events(DB1), [Event::Detected, Event::WouldRebuild]);
    assert_eq!((world.incident(DB1), world.writes.len()), (stored.as_ref(), 0));
}

#[test]
fn what_a_dry_run_rehearsed_is_healed_by_the_real_one() {
    let mut world = World::new();
    world.daemon.options.observe_only = true;
    world.restart();
    lose_n2(&mut world);
    assert_eq!(world.phase(DB1), Some(Phase::WouldRebuild));

    world.daemon.options.observe_only = false;
    world.restart();
    world.assert_heals(DB1);
}

#[test]
fn a_report_looks_past_the_timers_and_spends_the_budget() {
    let mut world = three_clusters(json!({"maxNodesDown": "50%"}));
    world.troubles.misconfigured.push(B0.into());
    ["n2", "n4"].into_iter().for_each(|node| world.delete_node(node));
    world.pass("2m");
    let report = report::plan(world.context(), Detail::Request, world.now);
    let verdicts: Vec<_> = report.decisions.iter().map(|one| (one.instance.name.as_str(), one.verdict)).collect();
    assert_eq!(verdicts, [(A0, Verdict::Rebuild), (DB1, Verdict::Hold)]);
    assert_eq!(report.unmatched[0].instance.name, B0);
    assert_eq!(report.decisions[0].ops_request, Some(world.pass_until_requested().manifest));
}

#[test]
fn a_report_does_not_hold_a_rebuild_for_being_under_way() {
    let mut world = World::new();
    let order = start_rebuild(&mut world);
    let decision = report::plan(world.context(), Detail::Request, world.now).decisions.remove(0);
    assert_eq!((decision.holds, decision.ops_request), (Vec::new(), Some(order.manifest)));
}
