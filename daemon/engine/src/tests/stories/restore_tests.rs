//! Backups are restored into trial clusters before anyone needs them.

use kbheal_model::restoration::{TestOutcome, TestOutcome::*};

use super::*;
use crate::{report::Trouble, world::Flaw};

fn tested(changes: Value) -> World {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    world.context_mut().set_policies(shipped_with(&[restore_test(changes)]));
    world
}

/// Each with its backup.
fn results(world: &World) -> Vec<(TestOutcome, &str)> {
    let tests = world.api.all::<account::CopyAccount>().filter_map(|it| it.status.tests.as_ref());
    tests.flat_map(|it| &it.results).map(|it| (it.outcome, it.test.of.as_ref().map_or("", |of| &of.backup))).collect()
}

fn alerts(world: &World) -> [usize; 2] {
    let troubles = report::counts(world.context(), world.now).troubles;
    [Trouble::RestoreTestFailed, Trouble::RestoreTestOverdue].map(|trouble| troubles.total(trouble))
}

fn has_a_trial(world: &World) -> bool {
    !world.trial_remains().is_empty()
}

#[test]
fn a_test_waits_for_its_time_runs_once_and_leaves_only_its_result() {
    let mut world = tested(json!({"check": {"query": "select true"}}));
    world.pass("1m");
    assert!(world.trials.ordered.is_empty());
    world.pass("1h");
    assert_eq!((results(&world), world.trials.ordered.len()), (vec![(Passed, "db-b1")], 1));
    assert_eq!(world.trials.ordered[0].0.variables, [("KBHEAL_QUERY", "select true".to_owned())]);
    assert!(!has_a_trial(&world) && world.requests.is_empty() && world.api.all::<Incident>().next().is_none());
    let backup = world.listed_copies().into_iter().find(|copy| copy.name == "db-b1").unwrap();
    assert_eq!((backup.standing, alerts(&world)), (account::Standing::Proven, [0, 0]));
}

#[test]
fn a_backup_that_fails_is_named_and_passed_over_while_another_is_there() {
    for (flaw, words) in [(Flaw::Truncated, "cut short"), (Flaw::Empty, "does not find the data")] {
        let mut world = tested(json!({}));
        world.add_backup("db", "newer", |it| it.method.iter_mut().for_each(|it| it.is_unstated = true));
        world.trials.flaws.insert("newer".into(), flaw);
        world.pass("70m");
        assert_eq!((results(&world), alerts(&world)), (vec![(Failed, "newer"), (Passed, "db-b1")], [1, 0]));
        world.assert_recorded(words);
        TWO.iter().for_each(|node| world.delete_node(node));
        world.restart();
        world.pass("6m");
        assert!(world.card(DB0).source.starts_with("Backup db-b1"));
        world.api.delete(Kind::Backup, "db-b1");
        world.pass("1m");
        assert!(world.card(DB0).source.starts_with("Backup newer"));
    }
}

#[test]
fn a_gap_fails_the_archive_and_not_its_base() {
    let mut world = tested(json!({}));
    world.add_archive("db");
    world.trials.flaws.insert("db-log".into(), Flaw::Gap);
    world.pass("70m");
    assert_eq!(results(&world), [(Failed, "db-b1"), (Passed, "db-b1")]);
    world.assert_recorded("has a gap");
    assert_eq!(
        report::exposure(world.context(), &key("db-mysql"), world.now).unwrap().restorable_from.unwrap(),
        "db-b1"
    );
}

#[test]
fn a_failure_by_a_query_is_forgotten_with_that_query_and_a_person_can_test_any_backup_again() {
    let mut world = tested(json!({"check": {"query": "selec 1"}}));
    world.trials.flaws.insert("db-b1".into(), Flaw::Empty);
    world.pass("65m");
    assert_eq!((results(&world), world.trials.ordered.len()), (vec![(Failed, "db-b1")], 1));
    world.context_mut().set_policies(shipped_with(&[restore_test(json!({"check": {"query": "select 1"}}))]));
    world.pass("1m");
    assert_eq!(results(&world), []);
    world.trials.flaws.insert("db-b1".into(), Flaw::Truncated);
    world.order_restore_test(DB0, "");
    world.pass("10m");
    world.trials.flaws.clear();
    assert_eq!(results(&world), [(Failed, "db-b1")]);
    world.order_restore_test(DB0, "db-b1");
    world.pass("10m");
    assert_eq!(results(&world), [(Passed, "db-b1")]);
}

#[test]
fn what_says_nothing_of_the_backup_is_inconclusive_and_alerts_after_a_day() {
    let troubles: [(Change, &str); 4] = [
        (|world| world.trials.have_no_room = true, "want of room"),
        (|world| world.forbid("default", "create a trial cluster"), "refused the trial cluster"),
        (|world| world.troubles.unreachable_proofs = true, "cannot be taken"),
        (|world| world.context_mut().rights.run_trials = false, "rights.trialClusters"),
    ];
    for (trouble, words) in troubles {
        let mut world = tested(json!({}));
        trouble(&mut world);
        world.pass("70m");
        assert_eq!((results(&world), alerts(&world)), (vec![(Inconclusive, "db-b1")], [0, 0]));
        world.assert_recorded(words);
        assert!(!has_a_trial(&world));
        world.skip("25h");
        assert_eq!(alerts(&world), [0, 1]);
    }
}

#[test]
fn an_observed_test_restores_nothing() {
    let mut world = tested(json!({"mode": "Observe"}));
    world.pass("70m");
    world.assert_recorded("only observes");
    world.skip("25h");
    assert!(world.trials.ordered.is_empty() && alerts(&world) == [0, 0]);
}

#[test]
fn tests_take_turns_and_give_way_to_a_rebuild_and_to_an_outage() {
    let losses: [&[&str]; 2] = [&["n2"], &["n2", "n3", "n4"]];
    for lost in losses {
        let mut world = tested(json!({}));
        world.add_database(Blueprint::on("other", &["n3", "n4", "n5"]));
        world.run_engine(Engine::PostgreSql);
        world.timing.restore = span("8m");
        world.pass_until(has_a_trial);
        world.pass("1m");
        assert_eq!(world.trials.ordered.len(), 1);
        lost.iter().for_each(|node| world.delete_node(node));
        world.pass("6m");
        assert!(!has_a_trial(&world) && results(&world).is_empty(), "{}", world.records());
        lost.iter().skip(1).for_each(|node| world.bring_back(node));
        world.pass("45m");
        assert_eq!(results(&world), [(Passed, "db-b1"), (Passed, "other-b1")], "{}", world.records());
    }
}

#[test]
fn a_restart_carries_a_test_on_and_the_sweep_takes_only_what_nothing_speaks_for() {
    let mut world = tested(json!({}));
    world.pass_until(has_a_trial);
    world.restart();
    world.pass("10m");
    assert_eq!((results(&world), world.trials.ordered.len()), (vec![(Passed, "db-b1")], 1));

    let (mut order, _) = world.trials.ordered[0].clone();
    order.cluster.name = "kbtrial-0badc0de".into();
    world.write(effect::Write::CreateTrial(Box::new(order)));
    world.api.put(Cluster { key: key("kbtrial-12345678"), ..Cluster::default() });
    let claim = PersistentVolumeClaim {
        key: key("data-kbtrial-12345678-db-0"),
        set: Some("kbtrial-12345678-db".into()),
        ..Default::default()
    };
    world.api.put(claim);
    world.restart();
    world.pass("1m");
    assert_eq!(world.trial_remains(), [&key("kbtrial-12345678"), &key("data-kbtrial-12345678-db-0")]);
}

#[test]
fn a_volume_that_has_bypassed_the_restore_is_no_verdict_on_the_backup() {
    for (is_populated, outcome) in [(false, Inconclusive), (true, Passed)] {
        let mut world = World::empty(KubeBlocks::V1_2, 3, shipped_with(&[restore_test(json!({}))]));
        world.add_database(Blueprint::on("db", TWO));
        world.run_engine(Engine::PostgreSql);
        world.pass_until(has_a_trial);
        let claim = world.api.all::<PersistentVolumeClaim>().find(|it| it.trial().is_some()).unwrap().key.clone();
        world.api.edit(&claim.name, |it: &mut PersistentVolumeClaim| it.volume = Some("trial".into()));
        world.api.put(PersistentVolume {
            key: Key::global("trial"),
            claim: Some(claim),
            is_populated,
            ..Default::default()
        });
        world.pass("5m");
        assert_eq!(results(&world), [(outcome, "db-b1")], "{}", world.records());
    }
}
