//! A last copy comes back from its log archive, and a whole component by one decision.

use kbheal_model::{incident::ManualRequest, time::Duration};

use super::*;
use crate::world::{Flaw, Mishap};

/// Its only full backup is twenty hours old.
fn archived(nodes: &[&'static str]) -> World {
    let mut world = World::shipped(Engine::PostgreSql, nodes);
    world.add_archive("db");
    world.api.edit("db-log", |archive: &mut Backup| archive.source_pods = vec![DB0.into()]);
    world.skip("20h");
    world.pass("12m");
    world
}

fn lose_the_only_copy(world: &mut World) {
    let node = world.machine_of(DB0).unwrap().to_owned();
    world.wipe_disks(&node);
    world.delete_node(&node);
    world.pass("6m");
}

fn at_stake(world: &World, instance: &str) -> Duration {
    world.card(instance).loss.unwrap().length().unwrap()
}

fn sources(world: &World, instance: &str) -> Vec<Source> {
    world.incident(instance).unwrap().status.attempts.iter().map(|attempt| attempt.source).collect()
}

fn limited_to(time: &str) -> Value {
    let rebuild = json!({"from": ["Recommended"], "allowDataLoss": true, "maxDataLoss": time});
    policy("quick", json!({"priority": 20, "when": "node.gone && component.replicas == 1", "rebuild": rebuild}))
}

#[test]
fn every_archived_row_comes_back_twice_and_each_time_a_backup_follows_and_archiving_goes_on() {
    let mut world = archived(ONE);
    let mut bases = Vec::new();
    for _ in 0..2 {
        let before = world.rows_of(DB0);
        lose_the_only_copy(&mut world);
        let mut archived = world.rows_on("db-log");
        archived.intersect_with(&before);
        assert!(at_stake(&world, DB0) <= span("6m") && world.trial_remains().is_empty());
        world.approve(DB0, &[]);
        world.assert_heals(DB0);
        assert!(archived.is_subset(&world.rows_of(DB0)) && archived.count() + 70 > before.count());
        bases.push(world.trials.ordered.last().unwrap().0.restoration.backup.clone());
        world.pass("20m");
        assert!(world.trial_remains().is_empty() && !world.api.get::<Backup>("db-log").unwrap().is_pinned);
    }
    let archive = world.listed_copies().into_iter().find(|copy| copy.name == "db-log").unwrap();
    assert_ne!(archive.standing, account::Standing::Stale);
    assert!(bases[0] == "db-b1" && bases[1].starts_with("restored-"), "{bases:?}");
}

#[test]
fn without_the_right_the_approval_says_what_that_costs() {
    let mut world = archived(ONE);
    world.context_mut().rights.run_trials = false;
    lose_the_only_copy(&mut world);
    let loses = world.card(DB0).loses;
    assert!(
        loses.contains("20 hours of writes") && loses.contains("trialClusters, the log archive would save 20 hours"),
        "{loses}"
    );
}

#[test]
fn a_limit_lets_a_small_loss_through_and_asks_about_a_larger_one() {
    for (limit, may_run_trials, is_healed) in [("15m", true, true), ("1s", true, false), ("15m", false, false)] {
        let mut world = archived(ONE);
        world.context_mut().set_policies(shipped_with(&[limited_to(limit)]));
        world.context_mut().rights.run_trials = may_run_trials;
        lose_the_only_copy(&mut world);
        world.pass("20m");
        assert_eq!(world.is_healed(DB0), is_healed, "{}", world.records());
        assert_eq!(world.holds(DB0), if is_healed { vec![] } else { vec![AwaitingApproval] });
    }
}

#[test]
fn a_recovery_that_fails_asks_again_before_more_is_lost() {
    let troubles: [(Change, &str); 3] = [
        (|world| _ = world.trials.flaws.insert("db-log".into(), Flaw::Gap), "the log archive has a gap"),
        (|world| world.trials.have_no_room = true, "The trial cluster for"),
        (|world| world.forbid("default", "create a trial cluster"), "The API server refused"),
    ];
    for (trouble, words) in troubles {
        let mut world = archived(ONE);
        trouble(&mut world);
        lose_the_only_copy(&mut world);
        world.approve(DB0, &[]);
        world.pass("40m");
        world.assert_recorded(words);
        world.assert_held(DB0, &[AwaitingApproval]);
        assert!(at_stake(&world, DB0) > span("20h") && world.trial_remains().is_empty() && world.requests.is_empty());
        assert!(world.card(DB0).source.contains("an earlier recovery failed"), "{:?}", world.card(DB0));
        world.approve(DB0, &[]);
        world.assert_heals(DB0);
        assert_eq!(sources(&world, DB0), [Source::PointInTime, Source::LatestFullBackup]);
        assert!(world.api.get::<Backup>("db-log").unwrap().is_pinned, "it has rows that the database lacks");
    }
}

#[test]
fn a_recovery_survives_a_kill_at_each_of_its_writes() {
    for writes in 0..14 {
        for mishap in [Mishap::CrashBefore, Mishap::CrashAfter] {
            let mut world = archived(ONE);
            lose_the_only_copy(&mut world);
            world.approve(DB0, &[]);
            world.daemon.mishaps.extend(vec![Mishap::None; writes].into_iter().chain([mishap]));
            world.assert_heals(DB0);
            world.pass("5m");
            assert_eq!((sources(&world, DB0), world.trials.ordered.len()), (vec![Source::PointInTime], 1));
            assert!(world.trial_remains().is_empty());
        }
    }
}

#[test]
fn the_old_volume_that_comes_back_ends_a_recovery_and_its_trial() {
    let mut world = archived(ONE);
    world.delete_node("n1");
    world.pass("6m");
    world.approve(DB0, &[]);
    world.pass_until(|world| !world.trial_remains().is_empty());
    world.bring_back("n1");
    world.pass("10m");
    assert!(world.requests.is_empty() && world.trial_remains().is_empty(), "{}", world.records());
}

#[test]
fn a_chosen_time_must_lie_in_the_archive_and_leaves_the_later_rows_pinned_there() {
    let mut world = archived(ONE);
    let earlier = world.now;
    world.pass("30m");
    lose_the_only_copy(&mut world);
    let to = |time| ManualRequest {
        from: vec![Source::PointInTime],
        to_time: Some(time),
        allow_data_loss: true,
        ..Default::default()
    };
    assert!(world.request_rebuild(DB0, to(world.now)));
    world.tick();
    world.assert_held(DB0, &[NoUsableBackup]);
    world.assert_recorded("it reaches from");
    assert!(world.request_rebuild(DB0, to(earlier)));
    world.assert_heals(DB0);
    assert_eq!(world.trials.ordered[0].0.restoration.until, earlier);
    assert!(world.api.get::<Backup>("db-log").unwrap().is_pinned);
}

#[test]
fn a_base_from_before_a_restore_is_never_replayed_on() {
    let mut world = archived(ONE);
    lose_the_only_copy(&mut world);
    world.approve(DB0, &[]);
    world.pass_until(|world| !world.requests.is_empty());
    world.troubles.failing_backups = true;
    world.assert_heals(DB0);
    world.pass("30m");
    assert_eq!(
        world.api.all::<Backup>().filter(|it| it.phase == "Failed" && it.key.name.starts_with("restored-")).count(),
        3
    );
    assert_eq!(report::counts(world.context(), world.now).troubles.total(report::Trouble::NoBackupSinceRestore), 1);
    lose_the_only_copy(&mut world);
    assert!(world.card(DB0).source.starts_with("Backup db-b1"), "{:?}", world.card(DB0));
}

#[test]
fn a_last_copy_takes_the_newest_increment_whose_chain_is_whole() {
    let mut world = World::shipped(Engine::MySql, ONE);
    for (name, parent) in [("monday", "db-b1"), ("tuesday", "monday"), ("orphan", "expired")] {
        world.pass("1m");
        world.add_backup("db", name, |it| (it.backup_type, it.parent) = ("Incremental".into(), Some(parent.into())));
    }
    lose_the_only_copy(&mut world);
    world.approve(DB0, &[]);
    assert_eq!(world.pass_until_requested().backup.unwrap(), "tuesday");
}

#[test]
fn a_whole_component_takes_one_write_off_and_one_approval_and_its_last_leader_comes_first() {
    let mut world = archived(THREE);
    world.promote(DB1);
    world.pass("10m");
    THREE.iter().for_each(|node| world.delete_node(node));
    world.pass("10m");
    assert!(world.holds(DB1).contains(&MassOutage));
    THREE.iter().for_each(|node| assert!(world.write_off(node, "ada")));
    world.pass("1h");
    world.assert_held(DB1, &[AwaitingApproval]);
    for follower in [DB0, DB2] {
        world.assert_held(follower, &[NoHealthyPeer]);
    }
    world.approve(DB1, &[]);
    for instance in [DB1, DB0, DB2] {
        world.assert_heals(instance);
    }
    assert_eq!(
        [DB1, DB0, DB2].map(|it| sources(&world, it)[0]),
        [Source::PointInTime, Source::Replica, Source::Replica]
    );
    assert!(world.rows_on("db-log").is_subset(&world.rows_of(DB2)));
    for follower in [DB0, DB2] {
        let records = &world.incident(follower).unwrap().status.records;
        assert!(records.iter().flat_map(|it| &it.holds).all(|hold| hold.reason != AwaitingApproval));
    }
}

#[test]
fn members_that_vote_are_not_restored_one_by_one() {
    let mut world = World::shipped(Engine::MongoDb, THREE);
    THREE.iter().for_each(|node| world.delete_node(node));
    world.pass("10m");
    assert!(world.holds(DB0).contains(&UnsafeForEngine), "{}", world.records());
}

#[test]
fn a_replica_is_not_said_to_be_queued_behind_a_leader_that_nothing_restores() {
    let mut world = World::with(Blueprint::on("db", TWO));
    let only_followers = json!({"when": "node.gone && !pod.name.endsWith('-0')", "rebuild": {"allowDataLoss": true}});
    world.load(&[policy("followers", only_followers), limits(json!({"maxNodesDown": "2"}))]);
    TWO.iter().for_each(|node| world.delete_node(node));
    world.pass("40m");
    world.assert_recorded("no policy matches it. Run `kbheal rebuild default/db-mysql-0 --allow-data-loss`");
    assert_eq!(count(&world, DB1, Event::HeldTooLong), 1);
}
