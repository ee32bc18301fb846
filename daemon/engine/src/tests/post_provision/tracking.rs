//! What kbheal only watches, and what makes it let go.

use super::*;

#[test]
fn a_mark_that_is_removed_hands_the_action_back_for_good() {
    let mut world = World::on(KubeBlocks::V1_0);
    world.wait("1m");
    world.answer(AttemptOutcome::Failed);
    world.api.edit(SET, |component: &mut Component| component.post_provision_mark = None);
    world.wait("20m");
    assert_eq!((world.verdict().0, world.mark(), world.started().len()), (RunPhase::Stalled, None, 1));
    let troubles = crate::report::counts(world.context(), world.now).troubles.0;
    assert_eq!(troubles[&crate::report::Trouble::PostProvisionStuck], [((key("db"), "Stalled".into()), 1)].into());
}

#[test]
fn a_recreated_component_is_a_new_occasion() {
    let mut world = World::on(KubeBlocks::V1_0);
    world.wait("1m");
    world.answer(AttemptOutcome::Failed);
    let old = world.run().key.clone();
    world
        .api
        .edit(SET, |component: &mut Component| (component.uid, component.post_provision_mark) = ("new".into(), None));
    world.wait("1m");

    let old = world.api.get::<PostProvisionRun>(&old.name).unwrap();
    assert_eq!((old.status.reason.as_str(), old.holds_marker()), ("ComponentGone", false));
    assert_eq!((world.run().spec.component_uid.as_str(), world.run().status.attempts.len()), ("new", 1));
}

#[test]
fn an_attempt_does_not_stay_open_when_the_action_is_withdrawn() {
    let mut world = World::on(KubeBlocks::V1_0);
    world.wait("1m");
    world.declare(None);
    world.run_daemon();
    assert_eq!((world.verdict().0, world.run().obstacle_to_release()), (RunPhase::Unknown, None));
}

#[test]
fn a_definition_that_cannot_be_decoded_is_not_a_withdrawn_one() {
    let mut world = World::on(KubeBlocks::V1_0);
    world.wait("1s");
    let (key, kind) = (Key::global("mysql-8.0"), Kind::ComponentDefinition);
    let unreadable = Unreadable { key, kind, labels: Labels::new(), cause: String::new() };
    world.api.put(Object::Unreadable(Box::new(unreadable)));
    world.wait("5m");
    assert_eq!(world.run().status.stage, RunStage::Draining);
}

#[test]
fn a_shardings_own_action_is_only_tracked() {
    let mut world = World::on(KubeBlocks::V1_1);
    world.declare(None);
    world.api.edit(SET, |component: &mut Component| component.sharding = Some("shard".into()));
    for (reported, phase) in
        [("Pending", RunPhase::Waiting), ("Failed", RunPhase::Failed), ("Succeeded", RunPhase::Done)]
    {
        world.api.edit("db", |cluster: &mut Cluster| cluster.sharding_actions.insert("shard".into(), reported.into()));
        world.wait("1m");
        assert_eq!((world.run().spec.component.as_str(), world.verdict().0), ("shard", phase));
    }
    assert!(world.interventions().is_empty() && world.run().obstacle_to_retry().is_some());

    world.api.delete(Kind::Cluster, "db");
    world.run_daemon();
    assert_eq!(world.verdict(), (RunPhase::Skipped, "ComponentGone"));
    world.now = span("91d").after(world.now);
    world.run_daemon();
    assert_eq!(world.api.all::<PostProvisionRun>().count(), 0);
}

#[test]
fn a_run_that_kbheal_has_given_up_is_done_once_someone_marks_it() {
    let mut world = World::on(KubeBlocks::V1_0);
    world.wait("1m");
    world.answer(AttemptOutcome::Unknown);
    assert_eq!((world.verdict().0, world.run().holds_marker()), (RunPhase::Unknown, true));
    world.api.edit(SET, |component: &mut Component| component.post_provision_mark = Some("by hand".into()));
    world.run_daemon();
    assert_eq!((world.verdict(), world.run().holds_marker()), ((RunPhase::Done, "Marked"), false));
}

#[test]
fn a_post_start_spec_is_known_by_its_job_and_its_mark() {
    let mut world = World::on(KubeBlocks::V0_9);
    world.api.edit(SET, |component: &mut Component| component.definition = "".into());
    world.put_operators_job("first", JobState::Failed { exit_code: None });
    world.wait("1m");
    assert_eq!(world.verdict(), (RunPhase::Failed, "OperatorFailed"));
    assert!(world.run().status.message.ends_with("postStartSpec."));

    let mark = "kubeblocks.io/db-mysql-poststart-done";
    world.api.edit("db", |cluster: &mut Cluster| cluster.annotations.insert(mark.into(), "true".into()));
    world.run_daemon();
    assert_eq!((world.verdict().0, world.interventions().len()), (RunPhase::Done, 0));
}
