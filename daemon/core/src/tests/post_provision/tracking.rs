//! What kbheal only watches, and what makes it let go.

use super::*;

#[test]
fn a_mark_that_is_removed_hands_the_action_back_for_good() {
    let mut bench = Bench::on(KubeBlocks::V1_0);
    bench.pass("1m");
    bench.answer(Outcome::Failed);
    bench.edit(SET, |component: &mut Component| component.post_provision_mark = None);
    bench.pass("20m");
    assert_eq!((bench.verdict().0, bench.mark(), bench.started.len()), (Phase::Stalled, None, 1));
}

#[test]
fn a_recreated_component_is_a_new_occasion() {
    let mut bench = Bench::on(KubeBlocks::V1_0);
    bench.pass("1m");
    bench.answer(Outcome::Failed);
    let old = bench.run().key.clone();
    bench.edit(SET, |component: &mut Component| (component.uid, component.post_provision_mark) = ("new".into(), None));
    bench.pass("1m");

    let old = bench.planner.snapshot.find::<PostProvisionRun>(&old).unwrap();
    assert_eq!((old.status.reason.as_str(), old.holds_fence()), ("ComponentGone", false));
    assert_eq!((bench.run().spec.component_uid.as_str(), bench.run().status.attempts.len()), ("new", 1));
}

#[test]
fn an_attempt_does_not_stay_open_when_the_action_is_withdrawn() {
    let mut bench = Bench::on(KubeBlocks::V1_0);
    bench.pass("1m");
    bench.declare(None);
    bench.settle();
    assert_eq!((bench.verdict().0, bench.run().obstacle_to_release()), (Phase::Unknown, None));
}

#[test]
fn a_definition_that_cannot_be_decoded_is_not_a_withdrawn_one() {
    let mut bench = Bench::on(KubeBlocks::V1_0);
    bench.pass("1s");
    let (key, kind) = (Key::global("mysql-8.0"), Kind::ComponentDefinition);
    let unreadable = Unreadable { key, kind, labels: Labels::new(), cause: String::new() };
    bench.planner.snapshot.apply(Object::Unreadable(Box::new(unreadable)));
    bench.pass("5m");
    assert_eq!(bench.run().status.stage, Stage::Draining);
}

#[test]
fn a_shardings_own_action_is_only_tracked() {
    let mut bench = Bench::on(KubeBlocks::V1_1);
    bench.declare(None);
    bench.edit(SET, |component: &mut Component| component.sharding = Some("shard".into()));
    for (reported, phase) in [("Pending", Phase::Waiting), ("Failed", Phase::Failed), ("Succeeded", Phase::Done)] {
        bench.edit("db", |cluster: &mut Cluster| cluster.sharding_actions.insert("shard".into(), reported.into()));
        bench.pass("1m");
        assert_eq!((bench.run().spec.component.as_str(), bench.verdict().0), ("shard", phase));
    }
    assert!(bench.writes.is_empty() && bench.run().obstacle_to_retry().is_some());

    bench.planner.snapshot.remove(Kind::Cluster, &key("db"));
    bench.settle();
    assert_eq!(bench.verdict(), (Phase::Skipped, "ComponentGone"));
    bench.now = span("91d").after(bench.now);
    bench.settle();
    assert_eq!(bench.planner.snapshot.all::<PostProvisionRun>().count(), 0);
}

#[test]
fn a_run_that_kbheal_has_given_up_is_done_once_someone_marks_it() {
    let mut bench = Bench::on(KubeBlocks::V1_0);
    bench.pass("1m");
    bench.answer(Outcome::Unknown);
    assert_eq!((bench.verdict().0, bench.run().holds_fence()), (Phase::Unknown, true));
    bench.edit(SET, |component: &mut Component| component.post_provision_mark = Some("by hand".into()));
    bench.settle();
    assert_eq!((bench.verdict(), bench.run().holds_fence()), ((Phase::Done, "Marked"), false));
}

#[test]
fn a_post_start_spec_is_known_by_its_job_and_its_mark() {
    let mut bench = Bench::on(KubeBlocks::V0_9);
    bench.edit(SET, |component: &mut Component| component.definition = "".into());
    bench.put_operators_job("first", JobState::Failed { exit_code: None });
    bench.pass("1m");
    assert_eq!(bench.verdict(), (Phase::Failed, "OperatorFailed"));
    assert!(bench.run().status.message.ends_with("postStartSpec."));

    let mark = "kubeblocks.io/db-mysql-poststart-done";
    bench.edit("db", |cluster: &mut Cluster| cluster.annotations.insert(mark.into(), "true".into()));
    bench.settle();
    assert_eq!((bench.verdict().0, bench.writes.len()), (Phase::Done, 0));
}
