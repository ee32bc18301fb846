//! The log archive of a last copy, which the operator deletes within the hour once no pod feeds it.

use kbheal_model::time::Duration;

use super::*;

fn with_archive() -> World {
    let mut world = World::shipped(Engine::PostgreSql, ONE);
    world.add_archive("db");
    world.pass("10m");
    world
}

fn pinned(world: &World) -> Vec<&str> {
    world.api.all::<Backup>().filter(|it| it.is_safe_from_expiry()).map(|it| it.key.name.as_str()).collect()
}

fn is_archiving(world: &World) -> bool {
    world.api.get::<Backup>("db-log").is_some_and(|archive| !archive.is_pinned && archive.phase == "Running")
}

#[test]
fn it_is_pinned_with_its_base_before_anyone_approves_and_resumes_with_the_old_volume() {
    let losses: [Change; 3] = [
        |world| world.delete_node("n1"),
        |world| world.cut_off("n1"),
        |world| world.troubles.misconfigured.push(DB0.into()),
    ];
    for lose in losses {
        let mut world = with_archive();
        let expires = world.api.get::<Backup>("db-b1").unwrap().expires;
        lose(&mut world);
        world.pass("2h");
        assert_eq!(pinned(&world), ["db-b1", "db-log"]);
        world.assert_requests(0);
        world.restart();
        world.bring_back("n1");
        world.troubles.misconfigured.clear();
        world.pass("2m");
        assert!(is_archiving(&world) && pinned(&world).is_empty(), "{}", world.records());
        assert_eq!(world.api.get::<Backup>("db-b1").unwrap().expires, expires);
    }
}

#[test]
fn a_plain_restart_or_the_loss_of_one_of_two_does_not_stop_archiving() {
    let mut alone = with_archive();
    alone.restart_pod(DB0);
    let mut pair = World::shipped(Engine::PostgreSql, TWO);
    pair.add_archive("db");
    pair.delete_node("n1");
    for mut world in [alone, pair] {
        world.pass("20m");
        assert!(is_archiving(&world) && pinned(&world).is_empty());
    }
}

#[test]
fn a_short_outage_pins_only_an_archive_that_is_about_to_expire() {
    for (expires_in, expected) in [(1, vec!["db-b1", "db-log"]), (600, vec![])] {
        let mut world = with_archive();
        let expires = Some(Duration::minutes(expires_in).after(world.now));
        world.troubles.misconfigured.push(DB0.into());
        world.api.edit("db-log", |archive: &mut Backup| (archive.phase, archive.expires) = ("Failed".into(), expires));
        world.pass("2m");
        assert_eq!(pinned(&world), expected);
        world.troubles.misconfigured.clear();
        world.pass("2m");
        assert!(is_archiving(&world) && pinned(&world).is_empty(), "{}", world.records());
    }
}

#[test]
fn after_a_plain_restore_it_stays_until_a_person_releases_it() {
    let mut world = with_archive();
    world.context_mut().rights.run_trials = false;
    world.delete_node("n1");
    world.pass("10m");
    world.approve(DB0, &[]);
    world.assert_heals(DB0);
    pass_four_days(&mut world);
    assert_eq!(pinned(&world), ["db-b1", "db-log"]);
    assert!(world.api.get::<Backup>("db-log").unwrap().is_stopped);
    assert_eq!(report::copy_counts(world.context()).archives_stopped, 1);
    assert!(world.give_up("db-log"));
    world.pass("1m");
    assert!(is_archiving(&world) && pinned(&world).is_empty());
    world.assert_recorded("ArchiveReleased: ada has given up the rows in the log archive");
}

#[test]
fn without_the_right_or_while_only_observing_it_is_an_alert() {
    let hindrances: [Change; 2] = [
        |world| world.forbid("default", "keep a backup from expiring"),
        |world| {
            world.daemon.options.observe_only = true;
            world.restart();
        },
    ];
    for hinder in hindrances {
        let mut world = with_archive();
        hinder(&mut world);
        world.delete_node("n1");
        world.pass("2m");
        assert!(pinned(&world).is_empty());
        assert_eq!(report::copy_counts(world.context()).archives_at_risk, 1);
    }
}

#[test]
fn a_pinned_backup_that_someone_deletes_is_let_go() {
    let mut world = with_archive();
    world.delete_node("n1");
    world.pass("2m");
    world.api.edit("db-b1", |backup: &mut Backup| backup.deleting = true);
    world.tick();
    assert_eq!(pinned(&world), ["db-log"]);
}

#[test]
fn it_is_pinned_when_the_last_primary_is_offline_and_its_peer_is_lost() {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    world.add_archive("db");
    world.pass("10m");
    world.take_offline(DB0);
    world.delete_node("n2");
    world.pass("2h");
    assert_eq!(pinned(&world), ["db-b1", "db-log"]);
}

#[test]
fn it_is_pinned_while_a_failover_is_stuck_and_resumes_with_the_successor() {
    for engine in [Engine::PostgreSql, Engine::MySql] {
        let mut world = World::shipped(engine, TWO);
        world.add_archive("db");
        world.pass("10m");
        world.troubles.no_failover = true;
        world.delete_node("n1");
        world.pass("2h");
        assert_eq!(pinned(&world), ["db-b1", "db-log"]);
        world.promote(DB1);
        world.pass("2m");
        assert!(is_archiving(&world) && pinned(&world).is_empty(), "{}", world.records());
    }
}

#[test]
fn a_stop_pins_it_only_if_a_lost_volume_may_have_had_newer_rows() {
    for (successor, expected) in [(Content::Stale, vec!["db-b1", "db-log"]), (Content::Good, vec![])] {
        let mut world = World::shipped(Engine::PostgreSql, TWO);
        world.add_archive("db");
        world.set_content(DB1, successor);
        world.pass("10m");
        world.delete_node("n1");
        world.promote(DB1);
        world.pass("2m");
        assert!(is_archiving(&world), "{}", world.records());
        world.stop("db", true);
        world.pass("2m");
        assert_eq!(pinned(&world), expected, "{}", world.records());
        world.stop("db", false);
        world.pass("5m");
        assert!(is_archiving(&world) && pinned(&world).is_empty(), "{}", world.records());
    }
}
