//! A rebuilt replica that is Ready and fails its proof.

use super::*;

/// `DB1` has been restored from `db-b1`, and has used up its ten minutes.
fn stale(from: &[&str]) -> World {
    let mut world = with_proof(from);
    world.fates.push_back(Fate::RestoresStale);
    start_rebuild(&mut world);
    world.pass_until(|world| count(world, DB1, Event::RebuildFailed) == 1);
    world
}

fn promote(world: &mut World) {
    world.set_role(DB0, "secondary");
    world.set_role(DB1, "primary");
}

#[test]
fn the_next_source_is_a_further_attempt_with_a_force_that_needs_no_permission() {
    let mut world = stale(&["LatestFullBackup", "Replica"]);
    world.restart();
    let redo = world.pass_until_requested();
    assert_eq!((redo.backup, redo.force), (None, true));
    world.assert_heals(DB1);
    assert_eq!((count(&world, DB1, Event::Healed), world.incident(DB1).unwrap().attempt_number()), (1, 3));
    assert_eq!(world.incident(DB1).unwrap().status.kept_volumes.len(), 2);
}

#[test]
fn with_no_source_left_it_is_unverified_until_it_catches_up() {
    let mut world = stale(&["LatestFullBackup"]);
    world.pass("2h");
    assert_eq!(world.phase(DB1), Some(Phase::Unverified));
    world.assert_held(DB1, &[ProofFailed]);
    assert_eq!(count(&world, DB1, Event::HeldTooLong), 1);
    world.set_content(DB1, Content::Good);
    world.assert_heals(DB1);
    world.assert_requests(1);
}

#[test]
fn a_source_from_the_policy_or_from_a_person_takes_it_up_again() {
    let helps: [Change; 2] = [
        |world| world.load(&[policy("node-gone", json!({"rebuild": {"from": ["Replica"]}})), proving_recipe()]),
        |world| world.ask_for_rebuild(DB1, None),
    ];
    for help in helps {
        let mut world = stale(&["LatestFullBackup"]);
        world.pass("1m");
        help(&mut world);
        world.assert_heals(DB1);
        world.assert_requests(2);
    }
}

#[test]
fn a_plain_approval_vouches_for_the_data_and_one_with_an_override_asks_for_an_attempt() {
    for (overrides, phase, requests) in [(&[][..], Phase::Closed, 1), (&[AttemptsExhausted], Phase::Healed, 2)] {
        let mut world = stale(&["LatestFullBackup", "Replica"]);
        let once = json!({"rebuild": {"from": ["LatestFullBackup", "Replica"]}, "retry": {"maxAttempts": 1}});
        world.load(&[policy("node-gone", once), proving_recipe()]);
        world.pass("15m");
        world.assert_held(DB1, &[ProofFailed, AttemptsExhausted]);
        world.approve(DB1, overrides);
        world.pass("10m");
        assert_eq!((world.phase(DB1), world.requests.len()), (Some(phase), requests));
    }
}

#[test]
fn a_no_followed_by_silence_is_still_a_no() {
    let mut world = with_proof(&["LatestFullBackup"]);
    world.fates.push_back(Fate::RestoresStale);
    start_rebuild(&mut world);
    world.pass_until(|world| world.proofs_of(DB1) > 0);
    world.troubles.unreachable_proofs = true;
    world.restart();
    world.pass("30m");
    world.assert_held(DB1, &[ProofFailed]);
}

#[test]
fn the_primary_is_never_rebuilt_again() {
    let mut world = stale(&["LatestFullBackup", "Replica"]);
    promote(&mut world);
    world.pass("15m");
    world.approve(DB1, &[NoPrimary, ProofFailed]);
    world.pass("15m");
    world.assert_held(DB1, &[ProofFailed, StalePrimary]);
    world.assert_requests(1);
}

#[test]
fn the_rows_that_an_accepted_primary_has_taken_are_not_overwritten_when_the_role_goes_back() {
    let mut world = stale(&["LatestFullBackup", "Replica"]);
    world.promote(DB1);
    world.pass("30m");
    world.accept_stale_primaries();
    world.pass("20s");
    world.promote(DB0);
    world.pass("30m");
    world.assert_held(DB1, &[StalePrimary]);
    world.assert_requests(1);
    world.assert_recorded(&format!("StalePrimary: {DB0} became the primary"));
}

#[test]
fn a_stale_replica_that_outlives_its_peers_is_kept_whatever_the_policy_allows() {
    let mut world = stale(&["LatestFullBackup", "Replica"]);
    world.add_backup("db", "db-b2", |_| {});
    let reckless = json!({"rebuild": {"from": ["LatestFullBackup"], "allowDataLoss": true}, "when": "false"});
    world.load(&[policy("node-gone", reckless), proving_recipe(), limits(json!({"maxNodesDown": "100%"}))]);
    world.troubles.no_failover = true;
    ["n1", "n3"].into_iter().for_each(|node| world.delete_node(node));
    world.ask_for_rebuild(DB1, None);
    world.pass("30m");
    world.assert_held(DB1, &[ProofFailed, NoHealthyPeer]);
}

#[test]
fn the_further_attempt_is_aborted_if_the_replica_catches_up_or_becomes_the_primary() {
    let changes: [(Change, Phase); 2] =
        [(|world| world.set_content(DB1, Content::Good), Phase::Healed), (promote, Phase::Unverified)];
    for (change, phase) in changes {
        let mut world = stale(&["LatestFullBackup", "Replica"]);
        let volume = volume_name(&world, DB1);
        world.pass_until_requested();
        change(&mut world);
        world.pass("15m");
        assert_eq!((count(&world, DB1, Event::RebuildAborted), world.phase(DB1)), (1, Some(phase)));
        assert_eq!(volume_name(&world, DB1), volume);
    }
}

#[test]
fn a_stale_replica_is_no_healthy_peer() {
    let mut world = with_proof(&["LatestFullBackup"]);
    world.load(&[policy("node-gone", json!({})), proving_recipe(), limits(json!({"maxNodesDown": "100%"}))]);
    world.fates.push_back(Fate::RestoresStale);
    start_rebuild(&mut world);
    world.pass_until(|world| world.is_healthy(DB1));
    world.troubles.no_failover = true;
    ["n1", "n3"].into_iter().for_each(|node| world.delete_node(node));
    world.pass("30m");
    world.assert_held(DB2, &[NoHealthyPeer]);
    world.assert_requests(1);
}

#[test]
fn a_backup_from_the_time_when_it_was_stale_is_never_used() {
    let mut world = stale(&["LatestFullBackup", "Replica"]);
    world.api.edit("db-b1", |backup: &mut Backup| backup.expires = None);
    world.back_up(DB1, "of-the-stale");
    world.api.edit("of-the-stale", |backup: &mut Backup| backup.expires = None);
    world.assert_heals(DB1);
    // Past the time for which incidents are kept.
    world.skip("100d");
    world.restart();
    world.delete_node("n3");
    assert_eq!(world.pass_until_requested().backup.unwrap(), "db-b1");
    world.assert_heals(DB2);

    world.api.delete(Kind::Backup, "of-the-stale");
    world.skip("2d");
    assert!(world.incident(DB1).is_none());
}

#[test]
fn a_backup_from_after_the_proof_is_used() {
    let mut world = stale(&["LatestFullBackup", "Replica"]);
    world.assert_heals(DB1);
    world.tick();
    world.back_up(DB1, "of-the-healed");
    world.delete_node("n3");
    assert_eq!(world.pass_until_requested().backup.unwrap(), "of-the-healed");
}

#[test]
fn no_new_backup_is_taken_when_the_operator_would_read_it_from_the_stale_replica() {
    for (role, phase, backups) in [("secondary", Phase::Unverified, 1), ("primary", Phase::Healed, 2)] {
        let mut world = stale(&["LatestFullBackup", "NewBackup"]);
        world.api.edit("db-policy", |policy: &mut BackupPolicy| policy.role = Some(role.into()));
        world.pass("30m");
        assert_eq!((world.phase(DB1), world.api.all::<Backup>().count()), (Some(phase), backups));
    }
}

#[test]
fn a_further_attempt_is_aborted_when_the_replica_comes_up_on_volumes_that_a_person_gave_it() {
    let mut world = stale(&["LatestFullBackup", "Replica"]);
    world.discard_claims(DB1, Content::Blank);
    world.pass_until_requested();
    world.troubles.unreachable_proofs = true;
    world.set_content(DB1, Content::Good);
    world.pass("5m");
    world.assert_recorded("The replica runs on other volumes");
    assert_eq!((count(&world, DB1, Event::RebuildAborted), world.swapped_out.len()), (1, 1));
}
