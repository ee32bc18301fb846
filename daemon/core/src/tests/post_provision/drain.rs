//! The operator's attempt as the fence lands.

use super::*;

const FAILED: JobState = JobState::Failed { exit_code: None };

fn after_failed_job() -> Bench {
    let mut bench = Bench::new(KubeBlocks::V0_9, Declaration::default(), json!({"triggers": ["OperatorFailure"]}));
    bench.put_operators_job("first", FAILED);
    bench
}

#[test]
fn the_longest_call_is_waited_out_unless_the_operator_shows_that_it_has_seen_the_fence() {
    for (action, wait) in [(Declaration::default(), "59s"), (selecting("All", ""), "119s")] {
        let mut bench = Bench::new(KubeBlocks::V1_0, action, json!({}));
        bench.pass(wait);
        assert_eq!((bench.run().status.stage, bench.started.len()), (Stage::Draining, 0));
        bench.pass("1s");
        assert_eq!(bench.started, [DB0]);
    }
    let mut bench = Bench::on(KubeBlocks::V1_0);
    bench.pass("1s");
    bench.edit(SET, |component: &mut Component| component.observed_generation += 1);
    bench.settle();
    assert_eq!(bench.started, [DB0]);
}

#[test]
fn a_pod_that_goes_away_with_its_log_leaves_the_outcome_unknown() {
    let losses: [fn(&mut Bench); 2] = [
        |bench| bench.edit(DB2, |pod: &mut Pod| pod.uid = "another".into()),
        |bench| bench.edit(SET, |set: &mut InstanceSet| set.instances = Some(vec![DB0.into()])),
    ];
    for lose in losses {
        let mut bench = Bench::on(KubeBlocks::V1_0);
        bench.pass("1s");
        lose(&mut bench);
        bench.pass("5m");
        assert_eq!((bench.verdict(), bench.started.len()), ((Phase::Unknown, "OutcomeUnknown"), 0));
    }
}

fn set_agent(bench: &mut Bench, running: bool, restarts: u32, stopped_seconds_ago: i64) {
    let stopped_at = Some(bench.now - chrono::TimeDelta::seconds(stopped_seconds_ago));
    bench.edit(DB2, |pod: &mut Pod| pod.agent = Some(Agent { port: 3501, running, restarts, stopped_at }));
}

#[test]
fn an_agent_that_restarts_behind_the_fence_leaves_the_outcome_unknown() {
    let unknown = (Phase::Unknown, 0);
    for (repeatable, clock_lag, log, expected) in [
        (false, 0, String::new(), unknown),
        (false, 3600, String::new(), unknown),
        (true, 0, String::new(), (Phase::Running, 1)),
        (true, 0, log_line("postProvision", ""), (Phase::Done, 0)),
    ] {
        let mut bench = Bench::new(KubeBlocks::V1_0, Declaration::default(), json!({"repeatable": repeatable}));
        bench.log = Some(log);
        bench.pass("10s");
        set_agent(&mut bench, true, 1, clock_lag);
        bench.pass("5m");
        assert_eq!((bench.verdict().0, bench.started.len()), expected, "{repeatable} {clock_lag}");
    }
}

#[test]
fn an_agent_that_stopped_before_the_fence_counts_only_if_the_last_call_could_have_reached_it() {
    let unknown = (Phase::Unknown, 0);
    for (running, seconds_ago, expected) in [(true, 59, unknown), (false, 59, unknown), (true, 60, (Phase::Running, 1))]
    {
        let mut bench = Bench::on(KubeBlocks::V1_0);
        set_agent(&mut bench, running, 3, seconds_ago);
        bench.pass("5m");
        assert_eq!((bench.verdict().0, bench.started.len()), expected, "{running} {seconds_ago}");
    }
}

/// The operator's Job has pods in these phases. `Pending` ones have never started.
fn with_stalling_job(pods: &[&str], repeatable: bool) -> Bench {
    let policy = json!({"triggers": ["OperatorFailure"], "repeatable": repeatable});
    let mut bench = Bench::new(KubeBlocks::V0_9, Declaration::default(), policy);
    bench.put_operators_job("first", JobState::Unfinished);
    let pod = |phase: &&str| Pod { phase: (*phase).into(), never_started: *phase == "Pending", ..Pod::default() };
    bench.job_pods = pods.iter().map(pod).collect();
    bench
}

#[test]
fn a_stalled_job_is_followed_by_a_run_only_if_nothing_was_cut_short_or_the_action_is_repeatable() {
    let (runs, unknown) = ((Phase::Running, 1), (Phase::Unknown, 0));
    for (pods, repeatable, expected) in [
        (&[][..], false, runs),
        (&["Pending"], false, runs),
        (&["Failed", "Failed", "Pending"], false, runs),
        (&["Failed", "Running"], false, unknown),
        (&["Succeeded"], false, unknown),
        (&["Running"], true, runs),
    ] {
        let mut bench = with_stalling_job(pods, repeatable);
        bench.pass("12m");
        assert_eq!((bench.verdict().0, bench.started.len()), expected, "{pods:?} {repeatable}");
        assert_eq!(bench.writes[..3], ["mark", "suspend", "delete"], "the phase must move again");
    }
}

#[test]
fn a_job_that_was_cut_short_is_remembered_through_a_restart_and_a_later_job_until_a_person_retries() {
    let mut bench = with_stalling_job(&["Running"], false);
    bench.pass("10m15s");
    bench.restart();
    bench.put_operators_job("second", FAILED);
    bench.pass("1m");
    assert_eq!((bench.verdict(), bench.started.len()), ((Phase::Unknown, "OutcomeUnknown"), 0));

    bench.ask_for_retry();
    bench.pass("1m");
    assert_eq!(bench.started, [DB0]);
}

#[test]
fn a_pod_that_starts_while_the_stop_is_held_up_is_seen() {
    let mut bench = with_stalling_job(&["Pending"], false);
    bench.pass("9m59s");
    bench.now = span("1s").after(bench.now);
    while let Some(step) = bench.planner.plan_post_provision(1, bench.now).pop()
        && !matches!(step.action, Action::SuspendJob { .. })
    {
        bench.carry_out(&step.subject, step.action);
    }
    assert!(bench.run().status.drain.as_ref().unwrap().idle_job_uid.is_some());

    bench.job_pods = vec![Pod::default()];
    bench.now = span("5s").after(bench.now);
    bench.pass("1m");
    assert_eq!((bench.verdict().0, bench.started.len()), (Phase::Unknown, 0));
}

#[test]
fn a_job_that_someone_else_has_suspended_leaves_the_outcome_unknown() {
    let mut bench = with_stalling_job(&[], false);
    bench.edit(OPERATORS_JOB, |job: &mut Job| (job.suspended, job.live_pods) = (true, 0));
    bench.pass("12m");
    assert_eq!((bench.verdict().0, bench.started.len()), (Phase::Unknown, 0));
}

#[test]
fn a_job_that_succeeds_behind_the_fence_is_the_one_run() {
    let mut bench = Bench::on(KubeBlocks::V0_9);
    bench.put_operators_job("first", JobState::Unfinished);
    bench.pass("1m");
    bench.put_operators_job("first", JobState::Succeeded);
    bench.pass("1m");
    assert_eq!((bench.verdict(), bench.started.len()), ((Phase::Done, "OperatorSucceeded"), 0));
    assert_eq!(bench.mark(), Some("2027-01-15T08:01:10Z"));
}

#[test]
fn a_job_that_vanishes_unfinished_leaves_the_outcome_unknown() {
    let mut bench = Bench::on(KubeBlocks::V0_9);
    bench.put_operators_job("first", JobState::Unfinished);
    bench.pass("1m");
    bench.planner.snapshot.remove(Kind::Job, &key(OPERATORS_JOB));
    bench.pass("1m");
    assert_eq!((bench.verdict().0, bench.started.len()), (Phase::Unknown, 0));
}

#[test]
fn a_recreated_job_gets_its_full_time_before_it_is_stopped() {
    let mut bench = Bench::new(KubeBlocks::V0_9, Declaration::default(), json!({"triggers": ["OperatorFailure"]}));
    bench.put_operators_job("first", JobState::Unfinished);
    bench.pass("10m15s");
    assert_eq!(bench.writes, ["mark", "suspend", "delete"]);

    bench.put_operators_job("second", JobState::Unfinished);
    bench.pass("9m");
    assert_eq!((bench.writes.len(), bench.started.len()), (3, 0));
    bench.pass("2m");
    assert_eq!((&bench.writes[3..], bench.started.len()), (&["suspend", "delete"][..], 1));
}

#[test]
fn a_job_that_kbheal_may_not_delete_ends_the_run_with_the_reason() {
    let mut bench = Bench { refuses_jobs: true, ..after_failed_job() };
    bench.pass("1m");
    assert_eq!(bench.verdict(), (Phase::Failed, "Unsupported"));
    assert!(bench.run().status.message.contains("no rights"));

    bench.refuses_jobs = false;
    bench.ask_for_retry();
    bench.pass("1m");
    assert_eq!(bench.started, [DB0]);
}

#[test]
fn a_retry_after_the_record_was_lost_still_drains_the_operators_job() {
    let mut bench = after_failed_job();
    bench.edit(SET, |component: &mut Component| component.post_provision_mark = Some("kbheal:gone".into()));
    bench.pass("1m");
    assert_eq!(bench.verdict(), (Phase::Unknown, "RecordLost"));

    bench.ask_for_retry();
    bench.pass("1m");
    assert_eq!((bench.writes.last(), bench.started.len()), (Some(&"delete"), 1));
}

#[test]
fn the_operators_job_is_not_stopped_during_a_pause_or_by_a_daemon_that_only_observes() {
    type Switch = fn(&mut Bench, bool);
    let switches: [(&str, Switch); 2] = [
        ("Paused", |bench, on| bench.edit("db", |cluster: &mut Cluster| cluster.paused = on)),
        ("NotEnforced", |bench, on| bench.restart_with(Options { observe_only: on, ..Options::default() })),
    ];
    for (reason, switch) in switches {
        let mut bench = Bench::on(KubeBlocks::V0_9);
        bench.put_operators_job("first", JobState::Unfinished);
        bench.pass("1m");
        switch(&mut bench, true);
        bench.pass("20m");
        assert_eq!((bench.verdict(), &bench.writes[..]), ((Phase::Waiting, reason), &["mark"][..]));
        switch(&mut bench, false);
        bench.pass("1m");
        assert_eq!(bench.started, [DB0]);
    }
}

#[test]
fn a_release_does_not_leave_the_operator_with_a_suspended_job() {
    let mut bench = Bench::on(KubeBlocks::V0_9);
    bench.put_operators_job("first", JobState::Unfinished);
    bench.pass("1m");
    bench.edit(OPERATORS_JOB, |job: &mut Job| job.suspended = true);
    let (name, wish) = (bench.run().key.name.clone(), Wish { by: "ann".into(), at: bench.now });
    bench.edit(&name, |run: &mut PostProvisionRun| run.spec.release = Some(wish));
    bench.pass("1m");
    assert_eq!((bench.mark(), &bench.writes[..]), (None, &["mark", "mark", "delete"][..]));
}
