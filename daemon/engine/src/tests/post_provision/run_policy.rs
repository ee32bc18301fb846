//! When kbheal runs the action, where, and how often.

use super::*;

#[test]
fn each_precondition_waits_for_its_own_sign() {
    type Switch = fn(&mut World, bool);
    let switches: [(&str, Switch); 4] = [
        ("Immediately", |world, on| {
            for name in [DB0, DB1, DB2] {
                world.api.edit(name, |pod: &mut Pod| pod.ip = if on { "127.0.0.1" } else { "" }.into());
            }
        }),
        ("RuntimeReady", |world, on| world.api.edit(SET, |set: &mut InstanceSet| set.all_ready = on)),
        ("ComponentReady", |world, on| world.api.edit(SET, |it: &mut Component| it.phase = phase(on).into())),
        ("ClusterReady", |world, on| world.api.edit("db", |it: &mut Cluster| it.phase = phase(on).into())),
    ];
    fn phase(on: bool) -> String {
        if on { "Running" } else { "Creating" }.into()
    }
    let declared = switches.iter().map(|(name, _)| (KubeBlocks::V1_0, Some(*name), *name));
    let defaults = [(KubeBlocks::V1_0, None, "Immediately"), (KubeBlocks::V0_9, None, "ComponentReady")];
    for (version, declared, effective) in declared.chain(defaults) {
        let action = Declaration { precondition: declared.map(Into::into), ..Declaration::default() };
        let mut world = World::with_action(version, action, json!({}));
        switches.iter().for_each(|(name, switch)| switch(&mut world, *name != effective));
        world.wait("2m");
        assert_eq!(world.run().status.message, format!("The precondition {effective} does not hold yet."));

        switches.iter().for_each(|(name, switch)| switch(&mut world, [effective, "Immediately"].contains(name)));
        world.run_daemon();
        assert_eq!(world.started(), [DB0], "{version} {declared:?}");
    }
}

#[test]
fn the_policys_retry_comes_before_the_actions_and_that_before_the_default() {
    let own = Declaration { max_retries: 4, retry_interval_seconds: 7, ..Declaration::default() };
    for (action, retry, attempts, backoff) in [
        (Declaration::default(), json!({}), 3, 30),
        (own.clone(), json!({}), 5, 7),
        (own.clone(), json!({"maxAttempts": 2}), 2, 7),
        (own, json!({"backoff": "3s"}), 5, 3),
        (Declaration::default(), json!({"maxAttempts": 100_000}), 100, 30),
    ] {
        let mut world = World::with_action(KubeBlocks::V1_0, action, json!({"retry": retry}));
        world.wait("1m");
        while world.run().attempt_in_flight().is_some() {
            world.answer(AttemptOutcome::Failed);
            world.wait("1m");
        }
        let made = &world.run().status.attempts;
        assert_eq!((made.len(), (made[1].started_at - made[0].started_at).num_seconds()), (attempts, backoff));
        assert_eq!(world.verdict(), (RunPhase::Failed, "AttemptsExhausted"));
    }
}

#[test]
fn a_role_that_moves_is_followed_after_a_failure_and_not_after_a_success() {
    let promote = |world: &mut World, primary: &str| {
        for name in [DB0, DB1, DB2] {
            let role = if name == primary { "primary" } else { "secondary" };
            world.api.edit(name, |pod: &mut Pod| pod.labels.insert(ROLE_LABEL.into(), role.into()));
        }
    };
    let mut world = World::with_action(KubeBlocks::V1_0, selecting("Role", "primary"), json!({}));
    world.wait("2m");
    promote(&mut world, DB1);
    world.answer(AttemptOutcome::Failed);
    world.wait("1m");
    promote(&mut world, DB2);
    world.answer(AttemptOutcome::Succeeded);
    world.wait("5m");
    assert_eq!((world.verdict().0, world.started()), (RunPhase::Done, vec![DB0, DB1]));
    assert!(world.run().status.records.iter().any(|record| record.message.contains("has lost its role")));
}

#[test]
fn a_pod_that_has_succeeded_is_left_out_when_another_fails() {
    let mut world = World::with_action(KubeBlocks::V1_0, selecting("All", ""), json!({}));
    for outcome in
        [AttemptOutcome::Succeeded, AttemptOutcome::Failed, AttemptOutcome::Succeeded, AttemptOutcome::Succeeded]
    {
        world.wait("3m");
        world.answer(outcome);
    }
    assert_eq!(world.started(), [DB0, DB1, DB1, DB2]);
    assert_eq!(world.verdict().0, RunPhase::Done);
}

#[test]
fn a_restore_or_a_pause_keeps_the_marker_off_until_it_is_over() {
    let obstacles: [fn(&mut Cluster, bool); 2] =
        [|cluster, on| cluster.restoring = on, |cluster, on| cluster.paused = on];
    for obstacle in obstacles {
        let mut world = World::on(KubeBlocks::V1_0);
        world.api.edit("db", |cluster| obstacle(cluster, true));
        world.wait("20m");
        assert_eq!(world.mark(), None);
        world.api.edit("db", |cluster| obstacle(cluster, false));
        world.wait("1m");
        assert_eq!(world.started(), [DB0]);
    }
}

#[test]
fn a_pause_holds_the_next_attempt() {
    let mut world = World::on(KubeBlocks::V1_0);
    world.wait("1s");
    world.api.edit("db", |cluster: &mut Cluster| cluster.paused = true);
    world.wait("5m");
    assert_eq!((world.verdict(), world.started().len()), ((RunPhase::Waiting, "Paused"), 0));
}

#[test]
fn a_pause_by_command_holds_it_too_and_names_its_own_remedy() {
    let mut world = World::on(KubeBlocks::V1_0);
    world.wait("1s");
    world.order_pause("", None);
    world.wait("5m");
    assert_eq!((world.verdict(), world.started().len()), ((RunPhase::Waiting, "Paused"), 0));
    world.assert_recorded("run `kbheal resume --all`");
}

#[test]
fn a_dry_run_marks_nothing_and_does_not_take_anothers_marker_for_a_lost_record() {
    let mut world = World::on(KubeBlocks::V1_0);
    world.restart_observing(true);
    world.wait("5m");
    world.api.edit(SET, |component: &mut Component| component.post_provision_mark = Some("kbheal:another".into()));
    world.wait("5m");
    assert_eq!(
        (world.verdict(), world.interventions().len(), world.started().len()),
        ((RunPhase::Waiting, "Fenced"), 0, 0)
    );
}

#[test]
fn a_target_component_that_does_not_exist_fails_in_the_incident_and_runs_nothing() {
    let mut world = World::with_action(KubeBlocks::V1_0, Declaration::default(), json!({"triggers": ["Rebuild"]}));
    world.heal("tikv");
    world.wait("1m");
    let reference = world.reference().unwrap();
    assert_eq!((reference.phase, reference.message.as_str()), (RunPhase::Failed, "The cluster has no component tikv."));
    assert_eq!(world.started().len(), 0);
}

#[test]
fn a_retry_runs_nothing_where_kbheal_only_observes_and_does_not_lie_in_wait() {
    let mut world = World::with_action(KubeBlocks::V1_0, Declaration::default(), json!({"mode": "Approve"}));
    world.restart_observing(true);
    world.wait("1m");
    world.ask_for_retry();
    world.wait("5m");
    assert!(world.run().status.records.iter().any(|record| record.message.ends_with("this daemon only observes.")));
    world.restart_observing(false);
    world.wait("5m");
    assert_eq!((world.mark(), world.started().len()), (None, 0));

    world.ask_for_retry();
    world.wait("1s");
    world.restart_observing(true);
    world.wait("5m");
    assert_eq!((world.verdict().1, world.started().len()), ("AwaitingApproval", 0));
}

#[test]
fn the_runs_after_two_rebuilds_take_turns() {
    for version in [KubeBlocks::V0_9, KubeBlocks::V1_0] {
        let mut world = World::with_action(version, Declaration::default(), json!({"triggers": ["Rebuild"]}));
        world.api.edit("db", |cluster: &mut Cluster| cluster.paused = true);
        world.heal("mysql");
        let mut other = world.api.get::<Incident>("incident").unwrap().clone();
        other.status.post_provision.as_mut().unwrap().ops_request = "another".into();
        world.api.put(Incident { key: key("other"), ..other });
        world.wait("1m");
        world.api.edit("db", |cluster: &mut Cluster| cluster.paused = false);
        world.wait("10s");
        assert_eq!(world.started().len(), 1, "{version}");

        world.answer(AttemptOutcome::Succeeded);
        world.wait("10s");
        assert_eq!(world.started().len(), 2, "{version}");
    }
}

#[test]
fn the_right_to_write_jobs_is_wanted_only_where_an_action_may_run_as_one() {
    let rows = [
        (KubeBlocks::V0_9, true, json!({}), true),
        (KubeBlocks::V1_0, true, json!({}), false),
        (KubeBlocks::V0_9, true, json!({"mode": "Observe"}), false),
        (KubeBlocks::V0_9, true, json!({"match": {"namespaces": ["other"]}}), false),
        (KubeBlocks::V0_9, true, json!({"triggers": ["Rebuild"], "when": "rebuild.peerSurvived"}), true),
        (KubeBlocks::V0_9, false, json!({}), false),
        (KubeBlocks::V0_9, false, json!({"triggers": ["Rebuild"], "targetComponent": "proxy"}), true),
    ];
    for (row, (version, has_action, changes, is_wanted)) in rows.into_iter().enumerate() {
        let mut world = World::with_action(version, Declaration::default(), changes);
        world.declare(has_action.then(Declaration::default));
        world.deliver_events();
        assert_eq!(
            crate::report::namespaces_with_jobs(world.context()),
            Vec::from_iter(is_wanted.then_some("default")),
            "row {row}"
        );
    }
}
