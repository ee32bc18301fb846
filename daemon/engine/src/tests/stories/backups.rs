//! Which existing backup is restored.

use super::*;

fn method(backup: &mut Backup) -> &mut Method {
    backup.method.as_mut().unwrap()
}

#[test]
fn the_latest_backup_wins_whatever_its_name() {
    let mut world = World::new();
    world.add_backup("db", "db-a", |backup| backup.expires = None);
    assert_eq!(start_rebuild(&mut world).backup.unwrap(), "db-a");
}

#[test]
fn an_unfit_backup_is_passed_over_and_the_hold_says_why() {
    type Spoil = fn(&mut Backup);
    let rows: [(Spoil, &str); 18] = [
        (|backup| backup.coverage.cluster = "other".into(), "the component has no backup"),
        (|backup| backup.cluster_uid = "earlier".into(), "an earlier one of this name"),
        (|backup| backup.coverage.component = "proxy".into(), "the component has no backup"),
        (|backup| backup.coverage.sharding = Some("shard".into()), "the component has no backup"),
        (|backup| backup.backup_type = "Incremental".into(), "not Full"),
        (|backup| backup.phase = "Pending".into(), "not Completed"),
        (|backup| backup.method = None, "lacks the method"),
        (|backup| backup.deleting = true, "being deleted"),
        (|backup| backup.expires = backup.taken.map(|taken| span("2h").after(taken)), "before the rebuild's timeout"),
        (|backup| method(backup).action_set = "gone".into(), "does not exist"),
        (|backup| method(backup).action_set = "logical".into(), "only a single replica"),
        (|backup| method(backup).action_set = "inert".into(), "cannot restore"),
        (|backup| method(backup).snapshots_volumes = true, "volume snapshots"),
        (|backup| method(backup).action_set = "".into(), "would stay empty"),
        (|backup| backup.coverage.every_pod = true, "strategy All"),
        (|backup| backup.repo = Some("gone".into()), "BackupRepo gone is not Ready"),
        (|backup| backup.repo = Some("failed".into()), "BackupRepo failed is not Ready"),
        (|backup| backup.taken = None, "or the time"),
    ];
    for (spoil, why) in rows {
        for has_older in [true, false] {
            let mut world = World::new();
            world.api.put(ActionSet { key: Key::global("inert"), ..ActionSet::default() });
            world.api.put(BackupRepo { key: Key::global("failed"), ..BackupRepo::default() });
            world.add_backup("db", "db-b2", spoil);
            if has_older {
                assert_eq!(start_rebuild(&mut world).backup.unwrap(), "db-b1", "{why}");
            } else {
                world.api.delete(Kind::Backup, "db-b1");
                lose_n2(&mut world);
                world.assert_held(DB1, &[NoUsableBackup]);
                world.assert_recorded(why);
            }
        }
    }
}

#[test]
fn a_policy_narrows_the_choice_by_age_and_by_condition() {
    let rows = [
        (json!({"maxAge": "4m"}), "older than maxAge 4m"),
        (json!({"where": "backup.method == 'other'"}), "backup.where is false"),
        (json!({"where": "backup.labels.checked == 'yes'"}), "backup.where failed"),
    ];
    for (filter, why) in rows {
        let mut world = World::new();
        world.change_policy(json!({"rebuild": {"backup": filter}}));
        lose_n2(&mut world);
        world.assert_held(DB1, &[NoUsableBackup]);
        world.assert_recorded(why);
    }
}

#[test]
fn a_logical_dump_restores_a_single_replica() {
    let mut world = World::with(Blueprint::on("db", &["n2"]));
    world.change_policy(json!({"rebuild": {"allowDataLoss": true}}));
    world.add_backup("db", "dump", |backup| method(backup).action_set = "logical".into());
    assert_eq!(start_rebuild(&mut world).backup.unwrap(), "dump");
}

#[test]
fn an_unsuitable_method_is_used_only_by_a_policy_that_names_it() {
    let rows = [
        ("redis", None, "backup-for-rebuild-instance", true),
        ("falkordb-cluster", Some("shard"), "datafile", false),
        ("redis", None, "datafile", true),
        ("redis", Some("shard"), "backup-for-rebuild-instance", true),
        ("redis", Some("shard"), "datafile", false),
        ("redis-cluster", None, "datafile", false),
        ("MongoDB", None, "pbm-physical", false),
        ("mongodb", None, "datafile", true),
        ("etcd", None, "datafile", false),
        ("mysql", None, "volume-snapshot", false),
    ];
    for (engine, sharding, name, is_suitable) in rows {
        for (condition, is_named) in [("true".to_owned(), false), (format!("backup.method == '{name}'"), true)] {
            let mut world = World::with(Blueprint { sharding, ..Blueprint::default() });
            world.change_policy(json!({"rebuild": {"backup": {"where": condition}}}));
            world.become_engine("renamed", engine);
            world.api.edit("db-b1", |backup: &mut Backup| {
                (method(backup).name, method(backup).snapshots_volumes) = (name.into(), name == "volume-snapshot");
            });
            lose_n2(&mut world);
            assert_eq!(world.requests.len(), usize::from(is_suitable || is_named), "{engine} {name}");
        }
    }
}

#[test]
fn a_backup_whose_restore_failed_is_not_tried_again() {
    let mut world = World::new();
    world.add_backup("db", "db-b2", |_| {});
    world.fates.push_back(Fate::RestoreFails);
    assert_eq!(start_rebuild(&mut world).backup.unwrap(), "db-b2");
    world.pass("5m");
    world.restart();
    assert_eq!(world.pass_until_requested().backup.unwrap(), "db-b1");
}

#[test]
fn a_shard_is_restored_from_its_own_part_of_the_shardings_backup() {
    let shard = |component, nodes| Blueprint { component, sharding: Some("shard"), ..Blueprint::on("db", nodes) };
    let mut world = World::with(shard("shard-abc", &["n1", "n3"]));
    world.add_database(shard("shard-xyz", &["n4", "n2"]));
    lose_n2(&mut world);
    world.assert_recorded("does not cover shard shard-xyz");

    world.api.edit("db-b1", |backup: &mut Backup| backup.coverage.targets.push("shard-xyz".into()));
    let from = &world.pass_until_requested().manifest["spec"]["rebuildFrom"][0];
    assert_eq!((&from["componentName"], &from["sourceBackupTargetName"]), (&json!("shard"), &json!("shard-xyz")));
    world.assert_heals("db-shard-xyz-1");
}

#[test]
fn another_shard_is_no_peer() {
    let shard = |component, nodes| Blueprint { component, sharding: Some("shard"), ..Blueprint::on("db", nodes) };
    let mut world = World::with(shard("shard-abc", &["n2"]));
    world.add_database(shard("shard-xyz", &["n1"]));
    lose_n2(&mut world);
    world.assert_held("db-shard-abc-0", &[NoHealthyPeer]);
}

#[test]
fn a_backup_from_before_a_major_upgrade_is_passed_over() {
    for (version, holds) in [("8.0.30", vec![]), ("5.7.44", vec![NoUsableBackup]), ("8.4.2", vec![NoUsableBackup])] {
        let mut world = World::new();
        world.api.edit("db-mysql", |component: &mut Component| component.service_version = "8.0.39".into());
        world.api.edit("db-b1", |backup: &mut Backup| backup.service_version = version.into());
        lose_n2(&mut world);
        world.assert_held(DB1, &holds);
    }
}

#[test]
fn a_backup_of_a_later_release_gives_way_to_the_one_before() {
    for (running, newest, restored) in [
        ("8.0.33", "8.0.39", "db-b1"),
        ("8.0.34", "8.0.35", "db-b1"),
        ("16.4.0", "16.14.0", "db-b1"),
        ("15.6.1-99", "15.6.1-138", "db-b1"),
        ("8.0.39", "8.0.33", "db-b2"),
        ("16.14.0", "16.4.0", "db-b2"),
        ("8.0", "8.0.39", "db-b2"),
        ("8.0.33", "", "db-b2"),
    ] {
        let mut world = World::new();
        world.api.edit("db-mysql", |component: &mut Component| component.service_version = running.into());
        world.api.edit("db-b1", |backup: &mut Backup| backup.service_version = running.into());
        world.add_backup("db", "db-b2", |backup| backup.service_version = newest.into());
        assert_eq!(start_rebuild(&mut world).backup.unwrap(), restored, "{newest} for {running}");
    }
}

const USUAL: u64 = 15 << 30;

/// With one backup for each size, from `db-b1` on.
fn with_backups_of(sizes: &[u64]) -> World {
    let mut world = World::new();
    for (index, bytes) in sizes.iter().enumerate() {
        world.add_backup("db", &format!("db-b{}", index + 1), |backup| backup.bytes = Some(*bytes));
        world.tick();
    }
    world
}

#[test]
fn a_backup_that_holds_next_to_nothing_gives_way_but_not_for_good() {
    for (sizes, restored) in [
        (&[USUAL, 0][..], "db-b1"),
        (&[USUAL, USUAL / 1000], "db-b1"),
        (&[USUAL, 0, 0, 0], "db-b1"),
        (&[USUAL, 0, 0, 0, 0], "db-b5"),
        (&[USUAL, USUAL / 10], "db-b2"),
        (&[0, 0], "db-b2"),
    ] {
        assert_eq!(start_rebuild(&mut with_backups_of(sizes)).backup.unwrap(), restored, "{sizes:?}");
    }

    let mut world = with_backups_of(&[USUAL, 0]);
    world.api.edit("db-b1", |backup: &mut Backup| method(backup).name = "uncompressed".into());
    assert_eq!(start_rebuild(&mut world).backup.unwrap(), "db-b2");

    let mut world = with_backups_of(&[USUAL, 0]);
    world.set_content(DB1, Content::Corrupt);
    world.tick();
    world.ask_for_rebuild(DB1, Some("db-b2"));
    assert_eq!(world.pass_until_requested().backup.unwrap(), "db-b2");
}

#[test]
fn a_doubtful_backup_that_is_the_only_source_is_left_to_a_person() {
    let doubts: [(Change, &str); 2] = [
        (|_| {}, "Backup db-b2 has only 0 bytes, where the earlier db-b1 has 15Gi"),
        (
            |world| world.api.edit("db-b2", |backup: &mut Backup| backup.service_version = "8.0.39".into()),
            "taken under version 8.0.39, and the component now runs 8.0.33",
        ),
    ];
    for (doubt, why) in doubts {
        let mut world = with_backups_of(&[USUAL, 0]);
        world.api.edit("db-mysql", |component: &mut Component| component.service_version = "8.0.33".into());
        world.api.edit("db-b1", |backup: &mut Backup| backup.repo = Some("gone".into()));
        doubt(&mut world);
        lose_n2(&mut world);
        world.assert_held(DB1, &[UnsafeForEngine]);
        world.assert_recorded(why);
        world.approve(DB1, &[UnsafeForEngine]);
        assert_eq!(world.pass_until_requested().backup.unwrap(), "db-b2");
    }
}

#[test]
fn whoever_approves_is_told_the_size_of_the_backup() {
    let mut world = with_backups_of(&[1536]);
    world.change_policy(json!({"mode": "Approve"}));
    lose_n2(&mut world);
    world.assert_recorded("Backup db-b1 is from 2027-01-15T08:00:10Z, and has 1.5Ki.");
}
