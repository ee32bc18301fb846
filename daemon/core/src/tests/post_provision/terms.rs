//! When kbheal runs the action, where, and how often.

use super::*;

#[test]
fn each_precondition_waits_for_its_own_sign() {
    type Switch = fn(&mut Bench, bool);
    let switches: [(&str, Switch); 4] = [
        ("Immediately", |bench, on| {
            for name in [DB0, DB1, DB2] {
                bench.edit(name, |pod: &mut Pod| pod.ip = if on { "127.0.0.1" } else { "" }.into());
            }
        }),
        ("RuntimeReady", |bench, on| bench.edit(SET, |set: &mut InstanceSet| set.all_ready = on)),
        ("ComponentReady", |bench, on| bench.edit(SET, |it: &mut Component| it.phase = phase(on).into())),
        ("ClusterReady", |bench, on| bench.edit("db", |it: &mut Cluster| it.phase = phase(on).into())),
    ];
    fn phase(on: bool) -> String {
        if on { "Running" } else { "Creating" }.into()
    }
    let declared = switches.iter().map(|(name, _)| (KubeBlocks::V1_0, Some(*name), *name));
    let defaults = [(KubeBlocks::V1_0, None, "Immediately"), (KubeBlocks::V0_9, None, "ComponentReady")];
    for (version, declared, effective) in declared.chain(defaults) {
        let action = Declaration { precondition: declared.map(Into::into), ..Declaration::default() };
        let mut bench = Bench::new(version, action, json!({}));
        switches.iter().for_each(|(name, switch)| switch(&mut bench, *name != effective));
        bench.pass("2m");
        assert_eq!(bench.run().status.message, format!("The precondition {effective} does not hold yet."));

        switches.iter().for_each(|(name, switch)| switch(&mut bench, [effective, "Immediately"].contains(name)));
        bench.settle();
        assert_eq!(bench.started, [DB0], "{version} {declared:?}");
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
        let mut bench = Bench::new(KubeBlocks::V1_0, action, json!({"retry": retry}));
        bench.pass("1m");
        while bench.run().attempt_in_flight().is_some() {
            bench.answer(Outcome::Failed);
            bench.pass("1m");
        }
        let made = &bench.run().status.attempts;
        assert_eq!((made.len(), (made[1].started_at - made[0].started_at).num_seconds()), (attempts, backoff));
        assert_eq!(bench.verdict(), (Phase::Failed, "AttemptsExhausted"));
    }
}

#[test]
fn a_role_that_moves_is_followed_after_a_failure_and_not_after_a_success() {
    let promote = |bench: &mut Bench, primary: &str| {
        for name in [DB0, DB1, DB2] {
            let role = if name == primary { "primary" } else { "secondary" };
            bench.edit(name, |pod: &mut Pod| pod.labels.insert(ROLE_LABEL.into(), role.into()));
        }
    };
    let mut bench = Bench::new(KubeBlocks::V1_0, selecting("Role", "primary"), json!({}));
    bench.pass("2m");
    promote(&mut bench, DB1);
    bench.answer(Outcome::Failed);
    bench.pass("1m");
    promote(&mut bench, DB2);
    bench.answer(Outcome::Succeeded);
    bench.pass("5m");
    assert_eq!((bench.verdict().0, &bench.started[..]), (Phase::Done, &[DB0, DB1].map(String::from)[..]));
    assert!(bench.run().status.records.iter().any(|record| record.message.contains("has lost its role")));
}

#[test]
fn a_pod_that_has_succeeded_is_left_out_when_another_fails() {
    let mut bench = Bench::new(KubeBlocks::V1_0, selecting("All", ""), json!({}));
    for outcome in [Outcome::Succeeded, Outcome::Failed, Outcome::Succeeded, Outcome::Succeeded] {
        bench.pass("3m");
        bench.answer(outcome);
    }
    assert_eq!(bench.started, [DB0, DB1, DB1, DB2]);
    assert_eq!(bench.verdict().0, Phase::Done);
}

#[test]
fn a_restore_or_a_pause_keeps_the_fence_off_until_it_is_over() {
    let obstacles: [fn(&mut Cluster, bool); 2] =
        [|cluster, on| cluster.restoring = on, |cluster, on| cluster.paused = on];
    for obstacle in obstacles {
        let mut bench = Bench::on(KubeBlocks::V1_0);
        bench.edit("db", |cluster| obstacle(cluster, true));
        bench.pass("20m");
        assert_eq!(bench.mark(), None);
        bench.edit("db", |cluster| obstacle(cluster, false));
        bench.pass("1m");
        assert_eq!(bench.started, [DB0]);
    }
}

#[test]
fn a_pause_holds_the_next_attempt() {
    let mut bench = Bench::on(KubeBlocks::V1_0);
    bench.pass("1s");
    bench.edit("db", |cluster: &mut Cluster| cluster.paused = true);
    bench.pass("5m");
    assert_eq!((bench.verdict(), bench.started.len()), ((Phase::Waiting, "Paused"), 0));
}

#[test]
fn a_dry_run_fences_nothing_and_does_not_take_anothers_fence_for_a_lost_record() {
    let mut bench = Bench::on(KubeBlocks::V1_0);
    bench.restart_with(Options { observe_only: true, ..Options::default() });
    bench.pass("5m");
    bench.edit(SET, |component: &mut Component| component.post_provision_mark = Some("kbheal:another".into()));
    bench.pass("5m");
    assert_eq!((bench.verdict(), bench.writes.len(), bench.started.len()), ((Phase::Waiting, "Fenced"), 0, 0));
}

#[test]
fn a_target_component_that_does_not_exist_fails_in_the_incident_and_runs_nothing() {
    let mut bench = Bench::new(KubeBlocks::V1_0, Declaration::default(), json!({"triggers": ["Rebuild"]}));
    bench.heal("tikv");
    bench.pass("1m");
    let sequel = bench.sequel().unwrap();
    assert_eq!((sequel.phase, sequel.message.as_str()), (Phase::Failed, "The cluster has no component tikv."));
    assert_eq!(bench.started.len(), 0);
}

#[test]
fn a_retry_runs_nothing_where_kbheal_only_observes_and_does_not_lie_in_wait() {
    let mut bench = Bench::new(KubeBlocks::V1_0, Declaration::default(), json!({"mode": "Approve"}));
    bench.restart_with(Options { observe_only: true, ..Options::default() });
    bench.pass("1m");
    bench.ask_for_retry();
    bench.pass("5m");
    assert!(bench.run().status.records.iter().any(|record| record.message.ends_with("this daemon only observes.")));
    bench.restart();
    bench.pass("5m");
    assert_eq!((bench.mark(), bench.started.len()), (None, 0));

    bench.ask_for_retry();
    bench.pass("1s");
    bench.restart_with(Options { observe_only: true, ..Options::default() });
    bench.pass("5m");
    assert_eq!((bench.verdict().1, bench.started.len()), ("AwaitingApproval", 0));
}

#[test]
fn the_runs_after_two_rebuilds_take_turns() {
    for version in [KubeBlocks::V0_9, KubeBlocks::V1_0] {
        let mut bench = Bench::new(version, Declaration::default(), json!({"triggers": ["Rebuild"]}));
        bench.edit("db", |cluster: &mut Cluster| cluster.paused = true);
        bench.heal("mysql");
        let mut other = bench.planner.snapshot.find::<Incident>(&key("incident")).unwrap().clone();
        other.status.post_provision.as_mut().unwrap().ops_request = "another".into();
        bench.planner.snapshot.apply(Incident { key: key("other"), ..other });
        bench.pass("1m");
        bench.edit("db", |cluster: &mut Cluster| cluster.paused = false);
        for step in bench.planner.plan_post_provision(4, bench.now) {
            bench.carry_out(&step.subject, step.action);
        }
        bench.pass("10s");
        assert_eq!(bench.started.len(), 1, "{version}");

        let mut runs = bench.planner.snapshot.all::<PostProvisionRun>();
        let (run, at) = runs.find_map(|run| Some((run.key.clone(), run.attempt_in_flight()?.started_at))).unwrap();
        drop(runs);
        bench.planner.call_ended(&run, at, Answer::new(Outcome::Succeeded, ""));
        bench.pass("10s");
        assert_eq!(bench.started.len(), 2, "{version}");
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
        let mut bench = Bench::new(version, Declaration::default(), changes);
        bench.declare(has_action.then(Declaration::default));
        assert_eq!(bench.planner.namespaces_with_jobs(), Vec::from_iter(is_wanted.then_some("default")), "row {row}");
    }
}
