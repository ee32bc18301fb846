//! HealingPolicy objects, and the Delegations that let them count.

use team_policy::{Namespace, TeamPolicy};

use super::*;

fn apply(world: &mut World, namespace: &str, name: &str, changes: Value) {
    world.apply_team_policy(namespace, name, changes);
    world.tick();
}

fn standing(world: &World, name: &str) -> String {
    let ready = &world.api.get::<TeamPolicy>(name).unwrap().status.conditions[0];
    format!("{} {}: {}", ready.status, ready.reason, ready.message)
}

fn delegated(changes: Value) -> World {
    let (mut world, mut spec) = (World::new(), json!({"namespaces": ["default", "other"], "maxMode": "Enforce"}));
    merge(&mut spec, changes);
    world.load(&[policy("platform", json!({"mode": "Approve"})), delegation(spec)]);
    world
}

fn decider(world: &World) -> &str {
    &world.incident(DB1).unwrap().status.policy
}

#[test]
fn a_teams_policy_counts_only_where_it_is_delegated_and_only_in_its_namespace() {
    for (namespaces, home, decides) in
        [(["default"], "default", "default/own"), (["other"], "default", "platform"), (["other"], "other", "platform")]
    {
        let mut world = delegated(json!({"namespaces": namespaces}));
        apply(&mut world, home, "own", json!({"priority": 1000}));
        lose_n2(&mut world);
        assert_eq!((decider(&world), world.requests.len()), (decides, usize::from(decides != "platform")));
        assert!(standing(&world, "own").starts_with(if namespaces == [home] {
            "True InForce"
        } else {
            "False NotDelegated"
        }));
    }
}

#[test]
fn a_selector_follows_the_namespaces_labels_and_its_end_stops_a_restore() {
    let mut world = World::new();
    world.load(&[delegation(json!({"namespaceSelector": {"matchLabels": {"team": "shop"}}, "maxMode": "Enforce"}))]);
    world.api.put(Namespace { key: Key::global("default"), labels: labels(&[("team", "shop")]) });
    apply(&mut world, "default", "own", json!({"when": UNREADY, "rebuild": {"from": ["LatestFullBackup"]}}));
    start_rebuild(&mut world);
    world.restart();
    world.tick();
    assert_eq!(world.stage(DB1), Some(Stage::Requested));
    world.api.edit("default", |it: &mut Namespace| it.labels.remove("team"));
    world.pass("1m");
    world.assert_recorded("RebuildAborted: The policy no longer calls");
}

#[test]
fn what_a_team_may_not_have_is_said_and_stops_no_other_policy() {
    let mut world = delegated(json!({"allow": ["allowDataLoss"]}));
    let nested = "pod.labels.all(a, node.labels.all(b, a != b))";
    for (changes, why) in [
        (json!({"when": "node.gonee"}), "there is no `node.gonee`: did you mean `node.gone`?"),
        (json!({"rebiuld": 1}), "unknown field `rebiuld`"),
        (json!({"match": {"namespaces": ["other"]}}), "only its own namespace"),
        (json!({"nodeFencing": node_fencing()}), "cannot fence"),
        (json!({"queuePriority": 1}), "queue"),
        (json!({"final": true}), "only a policy of the platform"),
        (json!({"when": nested}), "2,000 steps"),
        (json!({"when": "pod.name.matches('a')"}), "cannot call `matches`"),
        (json!({"logMatches": r"\w{40}"}), "64 KiB"),
        (json!({"rebuild": {"restoreEnv": {"A": "a".repeat(9000)}}}), "8 KiB"),
        (json!({"rebuild": {"force": true}}), "does not allow force"),
        (json!({"rebuild": {"evacuate": true}}), "does not allow allowReady"),
    ] {
        apply(&mut world, "default", "broken", changes);
        let said = standing(&world, "broken");
        assert!(said.starts_with("False Invalid") && said.contains(why), "{said}");
    }
    for number in 1..=10 {
        apply(
            &mut world,
            "default",
            &format!("p{number}"),
            json!({"priority": number, "rebuild": {"allowDataLoss": true}}),
        );
    }
    assert!(standing(&world, "p10").starts_with("False TooMany"));
    lose_n2(&mut world);
    assert_eq!(decider(&world), "default/p9");
}

#[test]
fn max_mode_caps_a_policy_and_a_final_one_comes_first() {
    let mut world = delegated(json!({"maxMode": "Approve"}));
    apply(&mut world, "default", "own", json!({"priority": 1}));
    lose_n2(&mut world);
    world.assert_held(DB1, &[AwaitingApproval]);
    assert!(decider(&world) == "default/own" && standing(&world, "own").contains("it runs as Approve"));
    world.load(&[
        policy("platform", json!({"final": true, "priority": -5})),
        delegation(json!({"namespaces": ["default"]})),
    ]);
    world.assert_heals(DB1);
    assert_eq!(decider(&world), "platform");
}

#[test]
fn a_delegation_binds_what_its_team_approves_but_not_the_platforms_people() {
    for (allow, is_bound) in [(json!([]), true), (json!(["force"]), false)] {
        let mut world = World::new();
        let forced = policy("down", json!({"mode": "Approve", "when": UNREADY, "rebuild": {"force": true}}));
        world.load(&[forced, delegation(json!({"namespaces": ["default"], "maxMode": "Approve", "allow": allow}))]);
        world.cut_off("n2");
        world.pass("6m");
        // It can write the override into its Incident, but not the Directive that has to back it.
        let now = world.now;
        world.api.edit("db-mysql-1.1", |it: &mut Incident| _ = it.approve("team", now, &[NotDelegated]));
        world.pass("1m");
        if is_bound {
            world.assert_held(DB1, &[NotDelegated]);
            world.back_approval("db-mysql-1.1");
        }
        world.assert_heals(DB1);
    }
}

#[test]
fn a_delegation_binds_a_rebuild_by_hand() {
    for (max_mode, force, holds) in
        [("Observe", false, &[NotDelegated][..]), ("Approve", true, &[NotDelegated]), ("Approve", false, &[])]
    {
        let mut world = delegated(json!({"maxMode": max_mode}));
        world.set_content(DB1, Content::Corrupt);
        world.tick();
        world.ask_for_rebuild(DB1, None);
        world.api.edit("db-mysql-1.1", |it: &mut Incident| it.spec.request.as_mut().unwrap().force = force);
        world.tick();
        world.assert_held(DB1, holds);
        world.assert_requests(holds.is_empty().into());
    }
}

#[test]
fn a_swap_that_a_team_has_made_up_does_not_get_it_a_stronger_policy() {
    let mut world = World::new();
    let strong = policy("strong", json!({"when": "node.name == 'nowhere'", "rebuild": {"force": true}}));
    world.load(&[
        strong,
        policy("ask", json!({"mode": "Approve", "when": UNREADY})),
        delegation(json!({"namespaces": ["default"]})),
    ]);
    world.cut_off("n2");
    world.pass("6m");
    let long_ago = "2020-01-01T00:00:00Z";
    let swap = json!({
        "number": 1, "opsRequest": "made-up", "stage": "Ended", "swapped": true, "startedAt": long_ago, "since": long_ago,
        "deadline": long_ago, "scheduleTimeout": "5m", "keepOldVolume": "0s", "source": "Replica",
    });
    world.api.edit("db-mysql-1.1", |it: &mut Incident| {
        (it.status.policy, it.status.attempts) = ("strong".into(), vec![serde_json::from_value(swap).unwrap()]);
    });
    world.pass("30m");
    world.assert_requests(0);
}
