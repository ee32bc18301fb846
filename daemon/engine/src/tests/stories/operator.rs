//! The ways in which KubeBlocks refuses, hangs and fails.

use super::*;

#[test]
fn a_deleted_backup_ends_the_request_before_a_second_is_made() {
    let mut world = World::new();
    world.add_backup("db", "db-b2", |_| {});
    let first = start_rebuild(&mut world);
    world.api.delete(Kind::Backup, "db-b2");
    let second = world.pass_until_requested();
    world.assert_recorded("Backup db-b2 has been deleted");
    assert!(world.api.get::<OpsRequest>(&first.name).is_none());
    assert_eq!(second.backup.unwrap(), "db-b1");
    world.assert_heals(DB1);
}

#[test]
fn a_swap_that_lost_the_claim_is_retried_though_the_policy_no_longer_matches() {
    let mut world = World::new();
    world.fates.push_back(Fate::LosesTheClaim);
    world.troubles.no_new_volumes = true;
    start_rebuild(&mut world);
    world.pass("40m");
    world.assert_held(DB1, &[VolumeObjectMissing]);

    world.troubles.no_new_volumes = false;
    world.assert_heals(DB1);
    world.assert_requests(2);
    assert_eq!(world.volume_of(DB1).unwrap().reclaim_policy, "Delete");
}

#[test]
fn a_swap_that_never_hands_its_volume_over_is_retried_and_that_volume_is_given_up_with_the_old_one() {
    let mut world = World::new();
    world.fates.push_back(Fate::StrandsTheVolume);
    start_rebuild(&mut world);
    world.pass_until(|world| world.is_stranded(world.replica(DB1)));
    let stranded = volume_name(&world, DB1);
    world.assert_heals(DB1);
    world.assert_requests(2);
    assert_eq!(world.reclaim_policy(&stranded), Some(RETAIN));
    world.skip("4d");
    world.tick();
    assert_eq!((world.reclaim_policy(&stranded), &*world.volume_of(DB1).unwrap().reclaim_policy), (None, "Delete"));
}

#[test]
fn a_claim_that_waits_for_the_volume_of_someone_elses_rebuild_is_left_alone() {
    let mut world = World::new();
    world.fates.push_back(Fate::StrandsTheVolume);
    start_rebuild(&mut world);
    world.pass_until(|world| world.stage(DB1) == Some(Stage::Ended));
    let stranded = volume_name(&world, DB1);
    world.api.edit(&stranded, |volume: &mut PersistentVolume| volume.rebuilt_by = Some("by-hand".into()));
    world.pass("1h");
    world.assert_requests(1);
}

#[test]
fn an_unfinished_swap_stays_open_when_its_policy_is_removed() {
    let mut world = World::new();
    world.fates.push_back(Fate::LosesTheClaim);
    start_rebuild(&mut world);
    world.pass("4m");
    world.load(&[policy("another", json!({}))]);
    world.pass("30m");
    world.assert_held(DB1, &[PolicyError]);
    world.ask_for_rebuild(DB1, None);
    world.assert_heals(DB1);
}

#[test]
fn a_stopped_cluster_is_healed_only_after_its_start() {
    let mut world = World::new();
    world.api.edit("db-mysql", |component: &mut Component| component.stopped = true);
    lose_n2(&mut world);
    assert!(world.holds(DB1).contains(&ClusterBusy));
    world.api.edit("db-mysql", |component: &mut Component| component.stopped = false);
    world.assert_heals(DB1);
    world.assert_requests(1);
}

#[test]
fn force_is_sent_only_when_nothing_else_works() {
    let losses: [(Change, bool); 3] = [
        (|world| world.delete_node("n2"), false),
        (|world| world.take_out_of_service("n2"), false),
        (|world| world.cut_off("n2"), true),
    ];
    for (lose, is_forced) in losses {
        let mut world = World::new();
        world.change_policy(json!({"when": UNREADY, "rebuild": {"force": true}}));
        lose(&mut world);
        assert_eq!(world.pass_until_requested().force, is_forced);
        world.assert_heals(DB1);
    }
}

#[test]
fn a_pod_that_outlives_its_node_is_waited_for() {
    let mut world = World::new();
    world.change_policy(json!({"for": "0s", "rebuild": {"force": true}}));
    world.delete_node("n2");
    world.pass("30s");
    world.assert_held(DB1, &[WaitingForOperator]);
    assert!(!world.pass_until_requested().force);
}

#[test]
fn force_overrides_a_phase_frozen_for_two_minutes() {
    let mut world = World::new();
    world.change_policy(json!({"for": "0s", "rebuild": {"force": true}}));
    world.troubles.frozen_phases = true;
    world.delete_node("n2");
    world.pass("2m");
    world.assert_requests(0);
    world.tick();
    assert!(world.requests[0].force);
}

#[test]
fn the_placeholder_for_a_missing_volume_lets_the_rebuild_go_on() {
    let mut world = World::new();
    world.load(&[policy("node-gone", json!({})), policy("volume-lost", json!({"when": "volume.lost"}))]);
    let lost = world.delete_volume(DB1).unwrap();
    lose_n2(&mut world);
    let message = &world.incident(DB1).unwrap().status.holds[0].message;
    let placeholder: Value = serde_json::from_str(&message[message.find('{').unwrap()..]).unwrap();
    assert_eq!(placeholder["metadata"]["name"], lost.key.name.as_str());

    let terms = placeholder["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"].clone();
    let affinity = serde_json::from_value(terms).unwrap();
    world.api.put(PersistentVolume { uid: "new".into(), affinity, reclaim_policy: RETAIN.into(), ..lost });
    world.assert_heals(DB1);
}

#[test]
fn only_1_1_gets_past_a_missing_volume_and_only_without_a_backup() {
    let rows =
        [(KubeBlocks::V1_1, "Replica", 1), (KubeBlocks::V1_1, "LatestFullBackup", 0), (KubeBlocks::V1_0, "Replica", 0)];
    for (version, source, requests) in rows {
        let mut world = World::new();
        world.context_mut().snapshot.version = version;
        world.change_policy(json!({"when": "volume.lost", "rebuild": {"from": [source]}}));
        world.delete_volume(DB1);
        lose_n2(&mut world);
        world.assert_requests(requests);
    }
}

#[test]
fn a_request_for_0_9_has_its_group_and_no_empty_value() {
    let mut world = World::new();
    world.context_mut().snapshot.version = KubeBlocks::V0_9;
    world.change_policy(json!({"rebuild": {"restoreEnv": {"EMPTY": "", "STANDBY": "true"}}}));
    let manifest = start_rebuild(&mut world).manifest;
    assert_eq!(manifest["apiVersion"], "apps.kubeblocks.io/v1alpha1");
    let expected = json!([{"name": "EMPTY"}, {"name": "STANDBY", "value": "true"}]);
    assert_eq!(manifest["spec"]["rebuildFrom"][0]["restoreEnv"], expected);
}

#[test]
fn an_incident_ends_with_its_instance_and_is_not_passed_to_a_namesake() {
    let ends: [Change; 3] = [
        |world| world.api.delete(Kind::Cluster, "db"),
        |world| world.api.edit("db", |cluster: &mut Cluster| cluster.uid = "another".into()),
        |world| world.api.edit("db-mysql", |set: &mut InstanceSet| set.offline.push(DB1.into())),
    ];
    for end in ends {
        let mut world = World::new();
        world.delete_node("n2");
        world.pass("4m");
        end(&mut world);
        world.pass("3m");
        assert_eq!(world.api.get::<Incident>("db-mysql-1.1").unwrap().status.phase(), Phase::Closed);
        world.assert_requests(0);
    }
}

#[test]
fn a_volume_that_was_never_handed_over_is_replaced_after_a_stop_or_the_loss_of_the_incident() {
    let changes: [Change; 2] = [
        |world| {
            world.api.delete(Kind::Incident, "db-mysql-1.1");
            world.request_rebuild(
                DB1,
                kbheal_model::incident::ManualRequest { from: vec![Source::Recommended], ..Default::default() },
            );
        },
        |world| {
            world.take_offline(DB1);
            world.pass("20m");
            world.bring_online("db");
        },
    ];
    for change in changes {
        let mut world = World::new();
        world.fates.push_back(Fate::StrandsTheVolume);
        start_rebuild(&mut world);
        world.pass_until(|world| world.stage(DB1) == Some(Stage::Ended));
        world.pass("6m");
        change(&mut world);
        world.assert_heals(DB1);
    }
}
