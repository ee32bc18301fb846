//! People and storage drivers delete claims too.

use super::*;

#[test]
fn a_replica_that_is_mended_by_hand_during_its_restore_is_kept_and_the_rebuild_aborted() {
    let mut world = with_proof(&["LatestFullBackup"]);
    world.timing.restore = span("10m");
    start_rebuild(&mut world);
    world.discard_claims(DB1, Content::Good);
    world.pass_until(|world| world.is_healthy(DB1));
    let mended = volume_name(&world, DB1);
    world.pass("15m");
    assert_eq!(world.events(DB1), [Event::Detected, Event::RebuildRequested, Event::RebuildAborted, Event::Recovered]);
    assert_eq!((volume_name(&world, DB1), world.swapped_out.len()), (mended.clone(), 0));
    assert_eq!(world.reclaim_policy(&mended), Some("Delete"));
}

#[test]
fn a_mended_volume_that_is_swapped_out_all_the_same_is_kept_and_nothing_is_called_healed() {
    let mut world = World::new();
    start_rebuild(&mut world);
    for task in ["stop the OpsRequest", "delete the OpsRequest", "discard the restore"] {
        world.forbid("default", task);
    }
    world.discard_claims(DB1, Content::Good);
    world.pass_until(|world| world.is_healthy(DB1));
    let mended = volume_name(&world, DB1);
    world.pass("10m");
    world.skip("30d");
    world.assert_held(DB1, &[VolumeReplaced]);
    assert_eq!(world.reclaim_policy(&mended), Some("Retain"));
    let counts = [Event::AbortFailed, Event::RebuildAborted, Event::Healed].map(|event| count(&world, DB1, event));
    assert_eq!(counts, [1, 0, 0]);
}

#[test]
fn another_volume_is_a_recovery_only_once_it_is_proven() {
    for (content, phase) in [(Content::Good, Phase::Recovered), (Content::Stale, Phase::Unverified)] {
        // A driver can be so quick that no policy has matched yet.
        for wait in ["0s", "1m"] {
            let mut world = with_proof(&["LatestFullBackup"]);
            world.delete_node("n2");
            world.pass(wait);
            world.discard_claims(DB1, content);
            world.pass("15m");
            assert_eq!(world.phase(DB1), Some(phase), "{}", world.records());
            assert!(world.proofs_of(DB1) > 0);
            world.assert_requests(0);
        }
    }
}

#[test]
fn a_last_copy_that_comes_up_on_a_new_volume_waits_for_a_person() {
    let mut world = World::with(Blueprint::on("db", &["n2"]));
    world.delete_node("n2");
    world.discard_claims(DB0, Content::Good);
    world.pass("2m");
    assert_eq!(world.phase(DB0), Some(Phase::Unverified));
    world.assert_held(DB0, &[VolumeReplaced]);
    world.approve(DB0, &[]);
    world.tick();
    assert_eq!(world.phase(DB0), Some(Phase::Closed));
}

#[test]
fn a_volume_that_has_worked_on_a_newer_node_is_not_taken_for_lost_after_a_restart() {
    for is_pod_deleted in [false, true] {
        let mut world = World::new();
        world.change_policy(json!({"when": "node.replaced && volume.local"}));
        world.delete_node("n2");
        world.pass("2m");
        world.bring_back("n2");
        world.pass("5m");
        world.troubles.misconfigured.push(DB1.into());
        if is_pod_deleted {
            world.api.delete(Kind::Pod, DB1);
        }
        world.pass("1m");
        world.restart();
        world.pass("20m");
        assert_eq!(world.phase(DB1), Some(Phase::Recovered), "{}", world.records());
    }
}

#[test]
fn a_stop_before_the_last_stage_of_a_restore_leaves_it_unfinished() {
    let mut world = World::with(Blueprint::on("db", &["n2"]));
    world.change_policy(json!({"rebuild": {"allowDataLoss": true}}));
    world.fates.push_back(Fate::PostReadyFails);
    world.delete_node("n2");
    world.pass_until(|world| world.volume_of(DB0).is_some_and(|volume| volume.rebuilt_by.is_some()));
    world.stop("db", true);
    world.pass("45s");
    world.stop("db", false);
    world.pass("5m");
    assert_eq!(world.phase(DB0), Some(Phase::Unverified));
    world.assert_held(DB0, &[RestoreUnfinished]);
}

#[test]
fn a_pause_outlives_its_node_and_the_daemon() {
    let mut world = World::new();
    world.api.edit("n2", |node: &mut Node| node.paused = true);
    world.tick();
    world.delete_node("n2");
    world.restart();
    world.pass("10m");
    world.assert_held(DB1, &[Paused]);
    world.api.delete(Kind::Directive, "paused-n2");
    world.assert_heals(DB1);
}

#[test]
fn a_taint_does_not_prove_a_peers_disk_gone() {
    let mut world = World::with(Blueprint::on("db", &["n1", "n2"]));
    let changes = json!({"when": "!node.exists", "rebuild": {"allowDataLoss": true}});
    world.load(&[policy("node-gone", changes), limits(json!({"maxNodesDown": "2"}))]);
    world.take_out_of_service("n1");
    lose_n2(&mut world);
    world.assert_held(DB1, &[NoHealthyPeer]);
}

#[test]
fn a_paused_cluster_keeps_its_old_volume_past_its_time() {
    let mut world = World::new();
    let old = volume_name(&world, DB1);
    start_rebuild(&mut world);
    world.assert_heals(DB1);
    world.pause("db", true);
    world.skip("30d");
    assert_eq!(world.reclaim_policy(&old), Some("Retain"));
    world.pause("db", false);
    world.pass("20s");
    assert_eq!(world.reclaim_policy(&old), None);
}

#[test]
fn a_pod_that_runs_on_a_new_claim_which_is_not_bound_has_to_pass_its_proof() {
    let mut world = World::new();
    world.delete_node("n2");
    world.pass("2m");
    world.discard_claims(DB1, Content::Good);
    while !world.is_healthy(DB1) {
        world.advance(span("10s"));
    }
    world.troubles.no_controllers = true;
    world.api.edit("data-db-mysql-1", |claim: &mut PersistentVolumeClaim| claim.phase = "Lost".into());
    world.pass("5m");
    world.assert_recorded("on a volume that kbheal did not make. It has passed its proof");
}

#[test]
fn a_volume_that_was_replaced_while_no_daemon_ran_is_noticed() {
    let mut world = World::with(Blueprint::on("db", &["n1"]));
    world.discard_claims(DB0, Content::Good);
    (0..6).for_each(|_| world.advance(span("10s")));
    assert!(world.is_healthy(DB0));
    world.restart();
    world.pass("2m");
    world.assert_held(DB0, &[VolumeReplaced]);
}
