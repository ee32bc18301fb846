//! Switchovers that the operator or the engine would refuse, or that never end.

use kbheal_policy::recipe::ProofAnswer;

use super::*;

fn on(version: KubeBlocks, blueprint: Blueprint) -> World {
    let mut world = World::empty(version, 10, shipped());
    world.add_database(blueprint);
    world.run_engine(Engine::PostgreSql);
    world.pass("2m");
    world
}

fn on_0_9() -> World {
    on(KubeBlocks::V0_9, Blueprint::default())
}

/// Empties the primary's node, and returns the name of the Switchover.
fn hand_over(world: &mut World) -> Text {
    world.evacuate("n1", "ada");
    world.step_until(|world| world.api.all::<OpsRequest>().next().is_some());
    world.api.all::<OpsRequest>().next().unwrap().key.name.clone()
}

#[track_caller]
fn assert_stays(world: &World, instance: &str, why: &str) {
    let holds = &world.incident(instance).unwrap().status.holds;
    assert!(holds.iter().any(|hold| hold.message.contains(why) && !hold.passes_by_itself()), "{holds:?}");
    assert!(world.heirs.is_empty(), "{}", world.records());
}

#[test]
fn a_switchover_that_hangs_is_taken_back_and_tried_again() {
    let mut world = on_0_9();
    world.troubles.no_failover = true;
    let hung = hand_over(&mut world);
    world.restart();
    world.troubles.no_failover = false;
    world.pass("5m");
    assert!(world.api.get::<OpsRequest>(&hung).is_some());
    world.pass("1m30s");
    world.assert_recorded(&format!("SwitchoverFailed: Switchover {hung} did not complete in time."));
    assert!(world.api.get::<OpsRequest>(&hung).is_none());
    world.pass("30m");
    assert!(world.heirs.len() == 2 && !world.is_primary(DB0), "{}", world.records());
}

#[test]
fn a_switchover_that_hangs_and_outlives_its_incident_keeps_no_rebuild_waiting() {
    for is_deleted in [false, true] {
        let mut world = on_0_9();
        world.troubles.no_failover = true;
        let hung = hand_over(&mut world);
        world.cancel_evacuation("n1", "bo");
        world.pass("5m");
        let incident = world.incident(DB0).filter(|it| !it.is_open()).unwrap().key.name.clone();
        if is_deleted {
            world.api.delete(Kind::Incident, &incident);
        }
        assert!(world.api.get::<OpsRequest>(&hung).is_some(), "it may still succeed");
        world.delete_node("n2");
        world.assert_heals(DB1);
    }
}

#[test]
fn a_request_that_is_not_kbheals_switchover_is_left_alone_whatever_the_incident_says() {
    let mut world = on_0_9();
    world.troubles.no_failover = true;
    let theirs = hand_over(&mut world);
    world.api.edit(&theirs, |request: &mut OpsRequest| request.is_own_switchover = false);
    world.pass("30m");
    assert!(world.api.get::<OpsRequest>(&theirs).is_some_and(|request| !request.deleting));
}

#[test]
fn a_failed_switchover_is_deleted_only_where_its_job_would_fail_the_next() {
    for (version, is_kept) in [(KubeBlocks::V0_9, false), (KubeBlocks::V1_0, true)] {
        let mut world = on(version, Blueprint::default());
        world.troubles.failing_switchovers = true;
        let failed = hand_over(&mut world);
        world.troubles.failing_switchovers = false;
        world.assert_heals(DB0);
        world.assert_recorded("SwitchoverFailed: The switchover ended as Failed. the ");
        assert_eq!((world.heirs.len(), world.api.get::<OpsRequest>(&failed).is_some()), (2, is_kept));
    }
}

/// Cluster `db` with the primary `DB0`, and peers of these names.
fn with_peers(version: KubeBlocks, peers: [&'static str; 2]) -> World {
    on(version, Blueprint { names: [DB0].into_iter().chain(peers).collect(), ..Blueprint::default() })
}

#[test]
fn an_heir_that_0_9_refuses_is_passed_over() {
    for (version, peers, heir) in [
        (KubeBlocks::V0_9, ["db-mysql-10", DB2], DB2),
        (KubeBlocks::V0_9, ["db-mysql-0a-0", DB2], DB2),
        (KubeBlocks::V1_0, ["db-mysql-3", "db-mysql-big-0"], "db-mysql-3"),
    ] {
        let mut world = with_peers(version, peers);
        world.evacuate("n1", "ada");
        world.assert_heals(DB0);
        assert_eq!(world.heirs, [heir]);
    }
    let mut world = with_peers(KubeBlocks::V0_9, ["db-mysql-3", "db-mysql-big-0"]);
    world.evacuate("n1", "ada");
    world.pass("10m");
    assert_stays(&world, DB0, "refuses db-mysql-3 for its instance template or its ordinal, and");
}

#[test]
fn a_name_that_is_too_long_for_the_job_of_0_9_gets_no_switchover() {
    // With `-mysql` it has 43 characters.
    let cluster = "a-cluster-with-thirty-seven-character";
    let primary = format!("{cluster}-mysql-0");
    for (version, generation, fits) in
        [(KubeBlocks::V0_9, 8, true), (KubeBlocks::V0_9, 9, false), (KubeBlocks::V1_0, 10, true)]
    {
        let mut world = on(version, Blueprint::on(cluster, THREE));
        world.api.edit(cluster, |cluster: &mut Cluster| cluster.generation = generation);
        world.evacuate("n1", "ada");
        world.pass("10m");
        match fits {
            true => assert!(world.is_healed(&primary), "{}", world.records()),
            false => assert_stays(&world, &primary, "too long for the switchover Job"),
        }
    }
}

#[test]
fn the_primary_of_a_shard_hands_over_on_every_release_that_rebuilds_shards() {
    for version in [KubeBlocks::V0_9, KubeBlocks::V1_0, KubeBlocks::V1_1] {
        let mut world = on(version, Blueprint { sharding: Some("shard"), ..Blueprint::default() });
        let request = hand_over(&mut world);
        assert!(world.api.get(&request).is_some_and(OpsRequest::has_succeeded), "{version}");
    }
}

#[test]
fn a_switchover_waits_while_another_component_keeps_the_cluster_updating() {
    let mut world = on(KubeBlocks::V1_0, Blueprint::default());
    world.add_database(Blueprint { component: "proxy", ..Blueprint::on("db", &["n4"]) });
    world.troubles.no_new_pods = true;
    world.restart_pod("db-proxy-0");
    world.tick();
    world.evacuate("n1", "ada");
    world.pass("5m");
    assert!(world.incident(DB0).unwrap().status.holds.iter().all(hold::Hold::passes_by_itself));
    world.pass("1h");
    assert_stays(&world, DB0, r#"while the cluster's phase is "Updating""#);
    world.troubles.no_new_pods = false;
    world.assert_heals(DB0);
    assert_eq!(world.heirs.len(), 1);
}

#[test]
fn the_role_goes_only_to_a_replica_that_the_engine_lets_lead() {
    let mut world = on(KubeBlocks::V1_0, Blueprint::default());
    world.troubles.proof_answers.extend([DB1, DB2].map(|peer| (peer.into(), ProofAnswer::YesButCannotLead)));
    world.pass("2m");
    world.evacuate("n1", "ada");
    world.pass("30m");
    assert_stays(&world, DB0, "canLead is not true for db-mysql-1, and");
    assert!(world.incident(DB1).is_none(), "it passes its proof all the same");
    world.troubles.proof_answers.remove(DB2);
    world.assert_heals(DB0);
    assert_eq!(world.heirs, [DB2]);
}

#[test]
fn a_rebuilt_replica_that_cannot_lead_is_proven() {
    let mut world = on(KubeBlocks::V1_0, Blueprint::default());
    world.troubles.proof_answers.insert(DB1.into(), ProofAnswer::YesButCannotLead);
    world.delete_node("n2");
    world.assert_heals(DB1);
    assert_eq!(world.incident(DB1).unwrap().proof_result(), Some(ProofResult::Proven));
}
