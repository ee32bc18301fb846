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
