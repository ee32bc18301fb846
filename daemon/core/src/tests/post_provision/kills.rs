//! A kill before and after each write, for each trigger and selector on each version.

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Before,
    After,
}

#[derive(Debug, Default)]
struct Course {
    writes: usize,
    /// If the kill came while a call was on record: how many calls had been made.
    lost_after: Option<usize>,
}

#[test]
fn no_kill_makes_an_action_run_twice_and_only_a_lost_answer_keeps_it_from_being_done() {
    let selectors = [
        ("Any", "", &[DB0][..]),
        ("All", "", &[DB0, DB1, DB2]),
        ("Role", "secondary", &[DB1, DB2]),
        ("Ordinal", "2", &[DB2]),
    ];
    for version in [KubeBlocks::V0_9, KubeBlocks::V1_0] {
        for trigger in ["Provision", "OperatorFailure", "Rebuild"] {
            for (selector, matching_key, targets) in selectors {
                let targets = if version == KubeBlocks::V0_9 { &targets[..1] } else { targets };
                let story = |kill| {
                    let mut bench = triggered(version, trigger, selecting(selector, matching_key));
                    let course = play(&mut bench, kill);
                    let context = format!("{version} {trigger} {selector} {kill:?} {course:?}");
                    let phase = if course.lost_after.is_some() { Phase::Unknown } else { Phase::Done };
                    assert_eq!((bench.run().status.stage, bench.verdict().0), (Stage::Finished, phase), "{context}");
                    assert_eq!(bench.started, targets[..course.lost_after.unwrap_or(targets.len())], "{context}");
                    assert_eq!(bench.sequel().map(|it| it.phase), (trigger == "Rebuild").then_some(phase), "{context}");
                    assert_eq!(bench.planner.snapshot.all::<Job>().count(), 0, "{context}");
                    course.writes
                };
                for write in 0..story(None) {
                    story(Some((write, Side::Before)));
                    story(Some((write, Side::After)));
                }
            }
        }
    }
}

fn triggered(version: KubeBlocks, trigger: &str, action: Declaration) -> Bench {
    let mut bench = Bench::new(version, action, json!({"triggers": [trigger], "stalledAfter": "20s"}));
    match (trigger, version) {
        ("Rebuild", _) => bench.heal("mysql"),
        ("OperatorFailure", KubeBlocks::V0_9) => bench.put_operators_job("first", JobState::Unfinished),
        _ => {}
    }
    bench
}

/// Every call and Job of kbheal's succeeds, one tick after its start.
fn play(bench: &mut Bench, kill: Option<(usize, Side)>) -> Course {
    let mut course = Course::default();
    let mut call = None;
    for _ in 0..30 {
        while let Some(step) = bench.planner.plan_post_provision(1, bench.now).into_iter().next() {
            let is_write = !matches!(step.action, Action::ReadAgentLog { .. } | Action::ReadJobPods { .. });
            let side = kill.filter(|(write, _)| is_write && *write == course.writes).map(|(_, side)| side);
            course.writes += usize::from(is_write);
            assert!(course.writes < 100, "the planner spins: {:#?}", bench.run());
            match (side, step.action) {
                (Some(Side::Before), _) => {}
                (Some(Side::After), Action::StoreAndCall(run, _)) => bench.carry_out(&step.subject, Action::Store(run)),
                (_, action) => {
                    if let Action::StoreAndCall(_, made) = &action {
                        call = Some((step.subject.clone(), made.started_at));
                    }
                    bench.carry_out(&step.subject, action);
                }
            }
            if side.is_some() {
                bench.restart();
                call = None;
                let mut runs = bench.planner.snapshot.all::<PostProvisionRun>();
                let is_lost = runs.any(|run| run.attempt_in_flight().is_some_and(|attempt| attempt.job.is_none()));
                course.lost_after = is_lost.then_some(bench.started.len());
            }
        }
        bench.now = span("10s").after(bench.now);
        if let Some((run, started_at)) = call.take() {
            bench.planner.call_ended(&run, started_at, Answer::new(Outcome::Succeeded, ""));
        }
        let own = bench.planner.snapshot.all::<Job>().find(|job| job.key.name != OPERATORS_JOB).cloned();
        if let Some(job) = own {
            bench.planner.snapshot.apply(Job { state: JobState::Succeeded, ..job });
        }
    }
    assert!(kill.is_none_or(|(write, _)| write < course.writes), "{kill:?} never came");
    course
}
