//! What `Recommended` stands for, and what a recipe forbids.

use super::*;

fn with_recipe(from: &str, spec: Value) -> World {
    let mut world = World::new();
    world.load(&[policy("node-gone", json!({"rebuild": {"from": [from]}})), recipe(spec)]);
    world
}

fn recommended(spec: Value) -> World {
    with_recipe("Recommended", spec)
}

fn hold_message(world: &World, instance: &str) -> String {
    kbheal_model::hold::summary(&world.incident(instance).unwrap().status.holds)
}

#[test]
fn recommended_takes_the_first_of_the_recipes_sources_that_is_available() {
    let from = json!([
        {"source": "LatestFullBackup", "methods": ["xtrabackup"], "maxAge": "1h"},
        {"source": "NewBackup"},
        {"source": "Replica"},
    ]);
    let changes: [(Change, Source); 4] = [
        (|_| {}, Source::LatestFullBackup),
        (|world| world.skip("2h"), Source::NewBackup),
        (
            |world| world.api.edit("db-b1", |it: &mut Backup| it.method.as_mut().unwrap().name = "other".into()),
            Source::NewBackup,
        ),
        (|world| (world.skip("2h"), world.context_mut().rights.take_backups = false).0, Source::Replica),
    ];
    for (change, source) in changes {
        let mut world = recommended(json!({"from": from}));
        change(&mut world);
        world.delete_node("n2");
        world.assert_heals(DB1);
        assert_eq!(world.incident(DB1).unwrap().status.attempts[0].source, source);
    }
}

#[test]
fn a_missing_right_is_named_when_it_leaves_no_source() {
    let mut world = recommended(json!({"from": [{"source": "NewBackup"}]}));
    world.context_mut().rights.take_backups = false;
    lose_n2(&mut world);
    world.assert_held(DB1, &[NoUsableBackup]);
    world.assert_recorded("rights.newBackup");
}

#[test]
fn a_policy_that_names_its_source_keeps_its_meaning() {
    let strict = json!({"from": [{"source": "Replica"}], "needsApproval": true, "peers": "Spread", "quorum": true});
    let mut world = with_recipe("LatestFullBackup", strict);
    world.skip("20d");
    world.set_content(DB2, Content::Corrupt);
    world.delete_node("n2");
    assert_eq!(world.pass_until_requested().backup.unwrap(), "db-b1");
}

#[test]
fn without_a_recipe_only_a_post_ready_stage_beside_peers_needs_an_approval() {
    for (has_post_ready, nodes, holds) in
        [(true, &["n1", "n2"][..], &[AwaitingApproval][..]), (false, &["n1", "n2"], &[]), (true, &["n2"], &[])]
    {
        let mut world = World::with(Blueprint::on("db", nodes));
        world.change_policy(json!({"rebuild": {"from": ["Recommended"], "allowDataLoss": true}}));
        world.become_engine("home-made", "home-made");
        world.api.edit("physical", |actions: &mut ActionSet| actions.has_post_ready = has_post_ready);
        lose_n2(&mut world);
        world.assert_held(if nodes.len() == 1 { DB0 } else { DB1 }, holds);
        world.assert_requests(usize::from(holds.is_empty()));
    }
}

#[test]
fn an_engine_that_is_unverified_spread_or_unrelated_asks_first_and_points_to_its_advice() {
    for (field, value) in [("needsApproval", json!(true)), ("peers", json!("Spread")), ("peers", json!("Unrelated"))] {
        let mut world =
            recommended(json!({field: value, "from": [{"source": "Replica"}], "advice": "Count the shards."}));
        lose_n2(&mut world);
        world.assert_held(DB1, &[AwaitingApproval]);
        assert!(!hold_message(&world, DB1).contains("shards"));
        assert_eq!(world.card(DB1).advice.unwrap(), "kbheal explain default/db-mysql-1");
        let explained = report::explain(world.context(), &world.incident(DB1).unwrap().instance(), world.now);
        assert_eq!(explained.unwrap().advice.unwrap(), "Count the shards.");
        world.approve(DB1, &[]);
        world.assert_heals(DB1);
    }
}

#[test]
fn a_persons_job_stays_one_whatever_is_approved() {
    let mut world = recommended(json!({"from": [], "advice": "Remove the member first."}));
    lose_n2(&mut world);
    world.approve(DB1, &[UnsafeForEngine]);
    world.pass("1m");
    world.assert_held(DB1, &[UnsafeForEngine]);
    assert!(!hold_message(&world, DB1).contains("backup"));
    world.assert_recorded("Remove the member first.");
}

#[test]
fn what_does_harm_is_held_even_when_it_is_named_until_someone_overrides_it() {
    for (from, spec) in [
        ("Replica", json!({"unsafe": {"emptyVolume": "It exits."}})),
        ("Replica", json!({"peers": "Unrelated"})),
        ("LatestFullBackup", json!({"unsafe": {"withPeers": {"xtrabackup": "It rolls them back."}}})),
        ("NewBackup", json!({"unsafe": {"withPeers": {"*": "It rolls them back."}}})),
        ("NewBackup", json!({"peers": "Spread"})),
    ] {
        let mut world = with_recipe(from, spec);
        lose_n2(&mut world);
        world.assert_held(DB1, &[UnsafeForEngine]);
        world.approve(DB1, &[UnsafeForEngine]);
        world.assert_heals(DB1);
    }
}

#[test]
fn a_harmless_backup_or_source_comes_before_a_harmful_one() {
    let harms = json!({"unsafe": {"emptyVolume": "It exits.", "withPeers": {"cluster-wide": "It rolls them back."}}});
    let mut world = World::new();
    world.load(&[policy("node-gone", json!({"rebuild": {"from": ["Replica", "LatestFullBackup"]}})), recipe(harms)]);
    world.tick();
    world.add_backup("db", "db-b2", |backup| backup.method.as_mut().unwrap().name = "cluster-wide".into());
    assert_eq!(start_rebuild(&mut world).backup.unwrap(), "db-b1");
}

#[test]
fn only_the_first_instance_is_held_where_it_would_start_a_new_cluster() {
    let mut world = with_recipe("Replica", json!({"unsafe": {"firstInstance": "It starts as the primary."}}));
    world.delete_node("n2");
    world.assert_heals(DB1);
    world.pass("5m");
    world.delete_node("n1");
    world.pass("10m");
    world.assert_held(DB0, &[UnsafeForEngine]);
}

#[test]
fn an_unrelated_replica_is_restored_only_from_its_own_backup() {
    let mut world = recommended(json!({"peers": "Unrelated", "lastCopy": ["xtrabackup"]}));
    world.api.delete(Kind::Backup, "db-b1");
    world.back_up(DB1, "its-own");
    world.tick();
    world.back_up(DB0, "anothers");
    lose_n2(&mut world);
    world.approve(DB1, &[]);
    assert_eq!(world.pass_until_requested().backup.unwrap(), "its-own");
}

#[test]
fn a_member_of_a_quorum_waits_for_all_the_others() {
    for from in ["Recommended", "Replica"] {
        let mut world = with_recipe(from, json!({"quorum": true, "from": [{"source": "Replica"}]}));
        world.set_content(DB2, Content::Corrupt);
        lose_n2(&mut world);
        world.assert_held(DB1, &[UnsafeForEngine]);
        world.set_content(DB2, Content::Good);
        world.assert_heals(DB1);
    }
}

#[test]
fn several_primaries_hold_only_an_engine_that_should_have_one() {
    for (several, holds) in [(true, &[][..]), (false, &[NoPrimary])] {
        let mut world = recommended(json!({"severalPrimaries": several, "from": [{"source": "Replica"}]}));
        world.set_role(DB2, "primary");
        lose_n2(&mut world);
        world.assert_held(DB1, holds);
        world.assert_requests(usize::from(several));
    }
}

#[test]
fn a_last_copy_is_restored_by_the_recipes_methods_for_that() {
    for (last_copy, holds) in
        [(json!(["xtrabackup"]), &[][..]), (json!(["wal-g"]), &[NoUsableBackup]), (json!([]), &[UnsafeForEngine])]
    {
        let mut world = World::with(Blueprint::on("db", &["n2"]));
        let restores = policy("last-copy", json!({"rebuild": {"from": ["Recommended"], "allowDataLoss": true}}));
        world.load(&[restores, recipe(json!({"from": [{"source": "Replica"}], "lastCopy": last_copy}))]);
        lose_n2(&mut world);
        world.assert_held(DB0, holds);
        world.assert_requests(usize::from(holds.is_empty()));
    }
}

#[test]
fn a_hold_advises_only_a_backup_that_the_addon_can_take() {
    for (action_set, is_advised) in [("physical", true), ("logical", false)] {
        let mut world = with_recipe("LatestFullBackup", json!({}));
        world.api.delete(Kind::Backup, "db-b1");
        world.api.edit("db-policy", |policy: &mut BackupPolicy| policy.methods[0].action_set = action_set.into());
        lose_n2(&mut world);
        world.assert_held(DB1, &[NoUsableBackup]);
        assert_eq!(hold_message(&world, DB1).contains("Take a backup with method xtrabackup"), is_advised);
    }
}

#[test]
fn a_member_that_would_start_a_cluster_of_its_own_gets_no_empty_volume() {
    for (engine, node, instance, holds) in
        [("opensearch", "n1", DB0, &[UnsafeForEngine][..]), ("opensearch", "n2", DB1, &[])]
    {
        let mut world = World::new();
        world.change_policy(json!({"rebuild": {"from": ["Replica"]}}));
        world.become_engine(engine, engine);
        world.delete_node(node);
        world.pass("5m10s");
        world.assert_held(instance, holds);
        world.assert_requests(usize::from(holds.is_empty()));
    }
}

#[test]
fn the_last_copy_of_postgresql_is_not_restored_by_wal_g() {
    for (from, method, holds) in [
        ("Recommended", "wal-g", &[NoUsableBackup][..]),
        ("LatestFullBackup", "wal-g", &[UnsafeForEngine]),
        ("Recommended", "pg-basebackup", &[]),
    ] {
        let mut world = World::with(Blueprint::on("db", &["n2"]));
        world.change_policy(json!({"rebuild": {"from": [from], "allowDataLoss": true}}));
        world.become_engine("postgresql-16", "postgresql");
        world.api.edit("db-b1", |it: &mut Backup| it.method.as_mut().unwrap().name = method.into());
        lose_n2(&mut world);
        world.assert_held(DB0, holds);
        world.assert_requests(usize::from(holds.is_empty()));
    }
}

#[test]
fn mysql_takes_a_new_backup_while_a_continuous_one_purges_its_binlog() {
    for (phase, may_take_backups, source) in [
        ("Running", true, Source::NewBackup),
        ("Failed", true, Source::NewBackup),
        ("Completed", true, Source::LatestFullBackup),
        ("Running", false, Source::LatestFullBackup),
    ] {
        let mut world = World::new();
        world.change_policy(json!({"rebuild": {"from": ["Recommended"]}}));
        world.context_mut().rights.take_backups = may_take_backups;
        world.add_backup("db", "db-binlog", |it| {
            (it.backup_type, it.phase, it.taken) = ("Continuous".into(), phase.into(), None);
        });
        world.delete_node("n2");
        world.assert_heals(DB1);
        assert_eq!(world.incident(DB1).unwrap().status.attempts[0].source, source, "{phase}");
    }
}

#[test]
fn a_former_primary_of_mysql_gets_a_backup_from_after_its_last_write() {
    let mut world = World::shipped(Engine::MySql, THREE);
    world.context_mut().rights.take_backups = false;
    world.delete_node("n1");
    world.pass("10m");
    world.assert_held(DB0, &[UnsafeForEngine]);
    world.back_up(DB2, "later");
    assert_eq!(world.pass_until_requested().backup.unwrap(), "later");
}
