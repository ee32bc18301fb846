//! HealingPolicy objects, and the Delegations that let them count.

use directive::{Action, Directive};
use team_pause::TeamPause;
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

/// What was written is then a team's word.
fn take_backing_away(world: &mut World) {
    let backings = world.api.all::<Directive>().filter(|it| it.action() == Action::Override);
    Vec::from_iter(backings.map(|it| it.key.name.clone()))
        .iter()
        .for_each(|name| world.api.delete(Kind::Directive, name));
}

fn approve_as_the_team(world: &mut World, overrides: &[Reason]) {
    world.approve_as_a_team(DB1, overrides);
    world.pass("1m");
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
        world.request_rebuild(DB1, incident::ManualRequest { allow_ready: false, force, ..repair_by_hand() });
        take_backing_away(&mut world);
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

#[test]
fn no_delegation_permits_as_little_as_an_empty_one() {
    let forced = policy("down", json!({"mode": "Approve", "when": UNREADY, "rebuild": {"force": true}}));
    let mut world = World::new();
    world.load(&[forced.clone(), delegation(json!({"namespaces": ["default"], "maxMode": "Enforce"}))]);
    world.cut_off("n2");
    world.pass("6m");
    approve_as_the_team(&mut world, &[]);
    world.assert_held(DB1, &[NotDelegated]);
    for documents in [vec![forced.clone(), delegation(json!({"namespaces": ["default"]}))], vec![forced]] {
        world.load(&documents);
        world.pass("10m");
        world.assert_held(DB1, &[NotDelegated]);
    }
    world.approve(DB1, &[]);
    world.assert_heals(DB1);
}

#[test]
fn a_team_cannot_add_to_the_platforms_approval_and_keep_its_backing() {
    let mut world = World::with(Blueprint::on("db", TWO));
    world.cut_off("n1");
    lose_n2(&mut world);
    world.approve(DB1, &[MassOutage]);
    world
        .api
        .edit("db-mysql-1.1", |it: &mut Incident| it.spec.approval.as_mut().unwrap().overrides.push(NoHealthyPeer));
    world.pass("10m");
    assert!(world.holds(DB1).contains(&NotDelegated), "{}", world.records());
    world.assert_requests(0);
}

#[test]
fn an_approval_after_a_failed_fence_takes_the_permission_to_force() {
    for (allow, holds) in [(json!([]), &[NotDelegated][..]), (json!(["force"]), &[])] {
        let mut world = World::new();
        let team = delegation(json!({"namespaces": ["default"], "maxMode": "Enforce", "allow": allow}));
        world.load(&[policy("fence", json!({"when": UNREADY, "nodeFencing": node_fencing()})), team]);
        world.medik8s.outcome = kbheal_policy::policy_test::FenceOutcome::Fails;
        world.cut_off("n2");
        world.pass("20m");
        world.assert_held(DB1, &[AwaitingApproval]);
        approve_as_the_team(&mut world, &[]);
        world.assert_held(DB1, holds);
        world.assert_requests(holds.is_empty().into());
    }
}

#[test]
fn a_policy_that_its_delegation_holds_back_switches_no_healing_off() {
    for (max_mode, mode, decides) in [
        ("Observe", "Enforce", "platform"),
        ("Observe", "Observe", "platform"),
        ("Approve", "Enforce", "platform"),
        ("Approve", "Approve", "default/own"),
        ("Enforce", "Observe", "default/own"),
    ] {
        for priority in [0, 10] {
            let mut world = World::new();
            world.load(&[
                policy("platform", json!({})),
                delegation(json!({"namespaces": ["default"], "maxMode": max_mode})),
            ]);
            apply(&mut world, "default", "own", json!({"mode": mode, "priority": priority}));
            lose_n2(&mut world);
            assert_eq!(
                (decider(&world), world.requests.len()),
                (decides, usize::from(decides == "platform")),
                "{max_mode} {mode}"
            );
        }
    }
}

#[test]
fn a_teams_pause_stops_a_restore_outlasts_an_approval_and_is_recorded() {
    let mut world = World::new();
    start_rebuild(&mut world);
    let (old, quiet_until) = (volume_name(&world, DB1), span("1h").after(world.now));
    let spec = team_pause::Spec { by: "team".into(), at: world.now, quiet_until, ..Default::default() };
    world.store(TeamPause { key: key("db"), spec, ..TeamPause::default() });
    world.pass("5m");
    approve_as_the_team(&mut world, &[Paused]);
    world.approve(DB1, &[Paused]);
    world.pass("1h");
    world.assert_held(DB1, &[Paused]);
    world.assert_recorded(
        "team has paused cluster default/db. To end that, run `kbheal resume -n default --cluster db`",
    );
    let records = &world.api.get::<TeamPause>("db").unwrap().status.records;
    assert_eq!(Vec::from_iter(records.iter().map(|it| it.event)), [Event::Paused, Event::PauseOverdue]);
    assert_eq!(volume_name(&world, DB1), old);
    world.api.edit("db", |it: &mut TeamPause| it.spec.undone_by = Some("team".into()));
    world.assert_heals(DB1);
    assert!(world.api.get::<TeamPause>("db").is_none());
}

#[test]
fn a_teams_pause_counts_before_its_watch_has_brought_it() {
    let mut world = about_to_request();
    world.daemon.lag.insert(Kind::TeamPause, span("1h"));
    world.store(TeamPause { key: key("db"), ..TeamPause::default() });
    world.pass("10m");
    world.assert_requests(0);
}

#[test]
fn a_policy_follows_the_labels_of_a_namespace_and_matches_none_that_is_unknown() {
    let not_scratch = json!({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["scratch"]}]});
    let mut world = World::new();
    world.change_policy(json!({"match": {"namespaceSelector": not_scratch}}));
    lose_n2(&mut world);
    for (tier, requests) in [("scratch", 0), ("gold", 1)] {
        world.assert_requests(0);
        world.api.put(Namespace { key: Key::global("default"), labels: labels(&[("tier", tier)]) });
        world.pass("6m");
        world.assert_requests(requests);
    }
}

#[test]
fn a_name_is_unverified_unless_the_api_server_has_vouched_since_before_its_object() {
    for (vouched_minutes_ago, is_verified) in [(None, false), (Some(1), false), (Some(60), true)] {
        let mut world = World::new();
        world.change_policy(json!({"mode": "Approve"}));
        lose_n2(&mut world);
        let ago = |minutes| world.now - chrono::TimeDelta::minutes(minutes);
        let (created, since) = (ago(5), vouched_minutes_ago.map(ago));
        world.api.edit("db-mysql-1.1", |it: &mut Incident| it.created = Some(created));
        world.context_mut().snapshot.names_vouched_since = since;
        world.approve(DB1, &[]);
        world.assert_heals(DB1);
        assert_eq!(world.records().contains("ada approved. The name is unverified."), !is_verified);
        assert_eq!(world.api.all::<rebuild_record::RebuildRecord>().next().unwrap().spec.names_verified, is_verified);
    }
}

#[test]
fn an_incident_whose_status_was_never_written_is_taken_up_or_removed() {
    for is_lost in [true, false] {
        let mut world = World::new();
        let id = InstanceId {
            namespace: "default".into(),
            cluster: "db".into(),
            component: "mysql".into(),
            name: DB1.into(),
        };
        world.store(world.context().incident_for(&id, &world.api.get::<Cluster>("db").unwrap().uid));
        if is_lost {
            lose_n2(&mut world);
        }
        world.tick();
        assert_eq!(
            Vec::from_iter(world.api.all::<Incident>().map(|it| it.is_blank())),
            Vec::from_iter(is_lost.then_some(false))
        );
        world.assert_requests(is_lost.into());
    }
}
