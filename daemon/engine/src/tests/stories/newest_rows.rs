//! Losses in which the newest rows are not where the pods suggest. All run under the stock policies.

use kbheal_model::account::Standing;

use kbheal_policy::recipe::ProofAnswer;

use super::*;

/// `DB1` has failed its proof for 17 minutes when the primary is lost, and gets its role.
fn fail_over_to_a_stale_replica(world: &mut World, meanwhile: impl FnOnce(&mut World)) {
    world.set_content(DB1, Content::Stale);
    world.pass("17m");
    meanwhile(world);
    world.troubles.favourite = Some(DB1.into());
    world.delete_node("n1");
    world.pass("1h");
}

fn standing(world: &World, name: &str) -> Standing {
    world.listed_copies().into_iter().find(|copy| copy.name == name).unwrap().standing
}

#[test]
fn nothing_is_refilled_from_a_primary_that_is_known_to_be_stale() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    let volumes = [DB0, DB1, DB2].map(|instance| volume_name(&world, instance));
    world.rows.diverges = true;
    fail_over_to_a_stale_replica(&mut world, |_| {});
    pass_four_days(&mut world);
    world.assert_requests(0);
    world.assert_held(DB0, &[StalePrimary]);
    world.assert_recorded("StalePrimary: db-mysql-1 became the primary at 2027-01-15T08:27:10Z, although it lacks the rows written after 2027-01-15T08:09");
    assert_eq!(
        volumes.each_ref().map(|it| standing(&world, it)),
        [Standing::Diverged, Standing::Stale, Standing::Diverged]
    );
    assert_eq!(report::copy_counts(world.context()).stale_primaries, 1);

    world.accept_stale_primaries();
    world.assert_heals(DB0);
    world.assert_recorded("StalePrimaryEnded: ada has accepted");
    pass_four_days(&mut world);
    assert_kept(&world, &volumes[0], "nothing showed that its successor had its rows");
    assert!(world.give_up(&volumes[0]));
    world.pass("20s");
    assert_eq!(world.reclaim_policy(&volumes[0]), None);
    world.assert_recorded("VolumeReleased: ada has given up the rows");
}

#[test]
fn a_replica_that_has_diverged_is_repaired_only_once_its_rows_are_given_up() {
    let mut world = World::shipped(Engine::PostgreSql, &["n1", "n2", "n3", "n4"]);
    world.rows.diverges = true;
    world.troubles.proof_answers.insert(DB1.into(), ProofAnswer::Untaken("no answer".into()));
    world.set_content(DB1, Content::Stale);
    world.set_content("db-mysql-3", Content::Stale);
    world.pass("5m");
    world.promote(DB1);
    ["db-mysql-3", DB1].into_iter().for_each(|follower| world.set_content(follower, Content::Good));
    world.pass("40m");
    assert!(world.holds(DB0).contains(&StalePrimary), "{}", world.records());
    assert!(world.give_up(&volume_name(&world, DB0)));
    world.tick();
    assert!(!world.holds(DB0).contains(&StalePrimary), "{}", world.records());
}

#[test]
fn a_person_can_give_the_role_back_to_the_copy_with_the_rows_and_go_on_from_that() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    world.rows.diverges = true;
    fail_over_to_a_stale_replica(&mut world, |_| {});
    let interim = volume_name(&world, DB1);
    world.promote(DB2);
    world.pass("10m");
    world.assert_held(DB0, &[StalePrimary]);
    world.accept_stale_primaries();
    world.assert_heals(DB0);
    world.assert_recorded("ada has accepted that db-mysql-2 became the primary");
    assert_eq!(standing(&world, &interim), Standing::Diverged);
}

#[test]
fn a_stale_replica_is_no_copy_for_a_fence() {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    let fence = policy("fence", json!({"when": UNREADY, "priority": 1, "nodeFencing": node_fencing()}));
    world.context_mut().set_policies(shipped_with(&[fence]));
    world.set_content(DB1, Content::Stale);
    world.pass("17m");
    world.cut_off("n1");
    world.pass("10m");
    assert!(world.holds(DB0).contains(&RiskyFence) && world.medik8s.asked.is_empty(), "{}", world.records());
}

#[test]
fn what_is_known_of_a_volume_outlives_its_incident_and_a_restart() {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    fail_over_to_a_stale_replica(&mut world, |world| {
        world.back_up(DB1, "of-the-stale");
        world.api.delete(Kind::Incident, &format!("{DB1}.1"));
        world.restart();
    });
    pass_four_days(&mut world);
    world.assert_requests(0);
    world.assert_held(DB0, &[StalePrimary]);
    assert_eq!(standing(&world, "of-the-stale"), Standing::Stale);
}

#[test]
fn what_is_known_counts_while_it_cannot_be_stored() {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    world.forbid("default", "store the account of copies");
    fail_over_to_a_stale_replica(&mut world, |_| {});
    world.assert_held(DB0, &[StalePrimary]);
    assert!(world.warnings.concat().contains("cannot store the account of copies"));
}

#[test]
fn a_rebuild_is_aborted_when_a_stale_replica_becomes_the_primary() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    world.set_content(DB1, Content::Stale);
    world.delete_node("n3");
    world.pass_until_requested();
    world.promote(DB1);
    world.pass("5m");
    world.assert_recorded("RebuildAborted: db-mysql-1 became the primary");
    assert!(world.swapped_out.is_empty());
}

#[test]
fn a_replica_that_was_down_for_long_is_known_to_be_stale() {
    let mut world = World::shipped(Engine::MySql, TWO);
    world.cut_off("n2");
    world.pass("10m");
    world.delete_node("n1");
    world.bring_back("n2");
    world.pass("10m");
    world.assert_held(DB0, &[StalePrimary]);
}

#[test]
fn a_former_primarys_volume_is_kept_if_nothing_showed_its_successor_in_step() {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    let old = volume_name(&world, DB0);
    world.troubles.unreachable_proofs = true;
    world.set_content(DB1, Content::Stale);
    world.skip("3d");
    world.pass("10m");
    world.take_out_of_service("n1");
    world.troubles.unreachable_proofs = false;
    world.assert_heals(DB0);
    world.pass("1h");
    world.bring_back("n1");
    pass_four_days(&mut world);
    assert_kept(&world, &old, "nothing showed that its successor had its rows");
}

#[test]
fn the_old_volume_of_an_ordinary_loss_goes_unattended() {
    for engine in [Engine::PostgreSql, Engine::MySql] {
        for (instance, node) in [(DB0, "n1"), (DB1, "n2")] {
            let mut world = World::shipped(engine, THREE);
            let old = volume_name(&world, instance);
            world.delete_node(node);
            world.assert_heals(instance);
            world.restart();
            pass_four_days(&mut world);
            assert_eq!(world.reclaim_policy(&old), None, "{engine:?} {instance}\n{}", world.records());
        }
    }
}

#[test]
fn a_proof_that_cannot_tell_the_lag_shows_no_successor_in_step() {
    let mut world = World::shipped(Engine::MongoDb, THREE);
    let old = volume_name(&world, DB0);
    world.delete_node("n1");
    world.assert_heals(DB0);
    pass_four_days(&mut world);
    assert_kept(&world, &old, "nothing showed that its successor had its rows");
}

#[test]
fn a_secondarys_volume_is_kept_if_the_primary_that_had_its_rows_is_lost_too() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    let old = volume_name(&world, DB2);
    world.troubles.proof_answers.insert(DB1.into(), ProofAnswer::Untaken("no answer".into()));
    world.set_content(DB1, Content::Stale);
    world.pass("10m");
    world.delete_node("n3");
    world.assert_heals(DB2);
    world.delete_node("n1");
    pass_four_days(&mut world);
    assert_kept(&world, &old, "may hold rows that the present primary lacks");
}

#[test]
fn the_old_volume_of_a_last_copy_or_a_broker_is_kept_and_its_return_is_told() {
    for (engine, nodes, why) in
        [(Engine::PostgreSql, ONE, "It was the primary's"), (Engine::Kafka, THREE, "No other replica")]
    {
        let mut world = World::shipped(engine, nodes);
        let old = volume_name(&world, DB0);
        world.delete_node("n1");
        world.pass("10m");
        world.approve(DB0, &[]);
        world.assert_heals(DB0);
        world.assert_recorded(&format!("VolumeKept: The old volume of db-mysql-0, {old}, is kept."));
        assert_eq!(report::copy_counts(world.context()).kept_in_reach, 0);
        world.restart();
        world.bring_back("n1");
        pass_four_days(&mut world);
        world.assert_recorded(&format!("VolumeBack: The old volume of db-mysql-0, {old}, is back with its node."));
        assert_eq!(report::copy_counts(world.context()).kept_in_reach, 1);
        assert_kept(&world, &old, why);
        let speaks_of_a_primary = |it: &report::CopyReport| it.note.contains("present primary");
        assert!(!world.listed_copies().iter().any(speaks_of_a_primary), "{engine:?}");
    }
}

#[test]
fn a_kept_volume_stays_once_every_present_copy_is_lost_and_is_named_as_a_copy() {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    let old = volume_name(&world, DB1);
    world.evacuate("n2", "ada");
    world.assert_heals(DB1);
    let new_node = world.machine_of(DB1).unwrap().to_owned();
    ["n1", &new_node].into_iter().for_each(|node| world.delete_node(node));
    world.pass("10m");
    pass_four_days(&mut world);
    assert_kept(&world, &old, "does not serve");
    world.assert_recorded(&format!("{old} on node n2"));
    assert!(!world.records().contains("No other copy"), "{}", world.records());
}

#[test]
fn a_restored_replica_that_becomes_the_primary_before_it_has_followed_one_is_unverified() {
    let mut world = World::new();
    let (old, anything) = (volume_name(&world, DB1), recipe(json!({"from": [{"source": "LatestFullBackup"}]})));
    world.context_mut().set_policies(shipped_with(&[anything]));
    world.take_offline(DB2);
    world.evacuate("n2", "ada");
    world.pass_until(|world| !world.swapped_out.is_empty());
    world.delete_node("n1");
    world.pass("1h");
    assert_eq!(world.phase(DB1), Some(Phase::Unverified));
    world.assert_held(DB1, &[StalePrimary]);
    pass_four_days(&mut world);
    world.assert_requests(1);
    assert_kept(&world, &old, "may hold rows that the present primary lacks");
}

#[test]
fn a_volume_that_was_kept_before_the_account_began_stays() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    let old = volume_name(&world, DB1);
    world.delete_node("n2");
    world.assert_heals(DB1);
    world.api.delete(Kind::CopyAccount, "default.db-mysql");
    world.restart();
    pass_four_days(&mut world);
    assert_kept(&world, &old, "may hold rows");
}

#[test]
fn a_volume_gets_its_policy_back_when_its_replica_is_scaled_away_before_the_swap() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    let old = volume_name(&world, DB2);
    world.delete_node("n3");
    world.pass_until_requested();
    assert_eq!(world.reclaim_policy(&old), Some("Retain"));
    world.take_offline(DB2);
    world.api.delete(Kind::PersistentVolumeClaim, "data-db-mysql-2");
    world.pass("10m");
    assert_eq!(world.reclaim_policy(&old), None, "{}", world.records());
}

#[test]
fn components_with_a_costly_proof_take_turns_and_no_policy_rests_on_that() {
    let mut world = World::empty(KubeBlocks::V1_0, 10, shipped());
    ["a", "b", "db"].into_iter().for_each(|cluster| world.add_database(Blueprint::on(cluster, THREE)));
    world.run_engine(Engine::MySql);
    world.pass("1h");
    // Two replicas at a time, each asked twice when its turn begins and then every 90 seconds.
    assert!((60..=110).contains(&world.all_proofs()), "{}", world.all_proofs());
    world.set_content(DB1, Content::Stale);
    world.pass("1h");
    assert_eq!(standing(&world, &volume_name(&world, DB1)), Standing::Stale);
    world.assert_requests(0);

    world.load(&[policy("node-gone", json!({})), limits(json!({"sampledComponents": 0}))]);
    world.set_content(DB1, Content::Good);
    world.pass("10m");
    let before = world.all_proofs();
    world.pass("1h");
    assert_eq!(world.all_proofs(), before);
}

#[test]
fn a_cheap_proof_is_taken_though_no_policy_reads_it_and_costs_no_write() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    world.change_policy(json!({}));
    let (proofs, writes) = (world.all_proofs(), world.daemon.writes);
    world.pass("10m");
    world.restart();
    world.pass("10m");
    assert!(world.all_proofs() >= proofs + 2 * 19, "{}", world.all_proofs() - proofs);
    assert_eq!(world.daemon.writes, writes);
}

#[test]
fn a_replica_that_has_long_called_itself_the_primary_is_stale_when_the_real_one_goes() {
    let mut world = World::shipped(Engine::ApeCloudMySql, THREE);
    world.set_role(DB1, "primary");
    world.pass("10m");
    world.delete_node("n1");
    world.pass("1h");
    world.assert_requests(0);
    world.assert_recorded("StalePrimary: db-mysql-1 became the primary");
}

#[test]
fn the_volumes_of_a_new_cluster_hold_nothing_unless_they_are_older_than_it() {
    for (age, standing_of_primary) in [(0, Standing::Proven), (60, Standing::Unknown)] {
        let mut world = World::empty(KubeBlocks::V1_0, 5, shipped());
        world.add_database(Blueprint::on("db", THREE));
        world.run_engine(Engine::PostgreSql);
        world.troubles.unreachable_proofs = true;
        let bound_at = Some(world.now - chrono::TimeDelta::minutes(age));
        world.api.edit("db", |cluster: &mut Cluster| cluster.phase = "Creating".into());
        for instance in [DB0, DB1, DB2] {
            world.api.edit(&volume_name(&world, instance), |volume: &mut PersistentVolume| volume.bound_at = bound_at);
            world.api.delete(Kind::Pod, instance);
        }
        world.run_daemon();
        world.pass("5m");
        let primary = [DB0, DB1, DB2].into_iter().find(|it| world.is_primary(it)).unwrap();
        assert_eq!(standing(&world, &volume_name(&world, primary)), standing_of_primary);
    }
}

#[test]
fn a_stale_replica_that_takes_over_from_an_offline_primary_is_a_stale_primary() {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    world.set_content(DB1, Content::Stale);
    world.pass("10m");
    world.take_offline(DB0);
    world.pass("2m");
    world.assert_recorded(&format!("StalePrimary: {DB1} became the primary"));
}

#[test]
fn a_request_from_while_its_cluster_was_stopped_lets_the_last_copy_start() {
    let mut world = World::shipped(Engine::MySql, ONE);
    let set_stopped = |world: &mut World, to| world.api.edit("db-mysql", |it: &mut Component| it.stopped = to);
    set_stopped(&mut world, true);
    world.pass("2m");
    let from = vec![Source::LatestFullBackup];
    world.request_rebuild(
        DB0,
        incident::ManualRequest { from, force: true, allow_data_loss: true, ..Default::default() },
    );
    world.pass("10m");
    set_stopped(&mut world, false);
    world.pass("10m");
    world.assert_requests(0);
    world.assert_recorded("so it may only be starting");
}

#[test]
fn an_old_volume_is_kept_if_the_primary_has_followed_one_that_was_lost_unseen() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    let old = volume_name(&world, DB2);
    world.delete_node("n3");
    world.assert_heals(DB2);
    world.troubles.no_failover = true;
    world.daemon.lag.insert(Kind::Pod, kbheal_model::time::Duration::minutes(2));
    world.promote(DB1);
    world.tick();
    world.cut_off("n2");
    world.pass("5m");
    world.promote(DB0);
    world.pass("5m");
    world.assert_recorded(&format!("VolumeKept: The old volume of {DB2}, {old}, is kept."));
}
