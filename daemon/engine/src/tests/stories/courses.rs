//! Incidents from their beginning to their end: what is requested, what is recorded, and what is left.

use Event::{Approved, BackupRequested, Closed, Detected, Healed, RebuildAborted, RebuildFailed, RebuildRequested};

use super::*;

/// The incident's events, without those that only say that it waits or keeps a volume.
#[track_caller]
fn assert_course(world: &World, instance: &str, expected: &[Event]) {
    let mut events = world.events(instance);
    events.retain(|event| !matches!(event, Event::Held | Event::VolumeKept));
    assert_eq!(events, expected, "\n{}", world.records());
}

/// Of each request, in order. It is empty for a request with no backup.
fn backups(world: &World) -> Vec<&str> {
    world.requests.iter().map(|order| order.backup.as_deref().unwrap_or_default()).collect()
}

fn reclaim_policy_in_use<'a>(world: &'a World, instance: &str) -> Option<&'a str> {
    world.reclaim_policy(&volume_name(world, instance))
}

#[test]
fn a_closed_window_and_then_a_pause_leave_the_volume_alone_and_are_both_on_record() {
    let mut world = World::new();
    let window = |cron| json!({"windows": [{"cron": cron, "duration": "2m"}]});
    world.change_policy(window("0 3 29 2 *"));
    lose_n2(&mut world);
    world.assert_held(DB1, &[OutsideWindow]);
    world.pause("db", true);
    world.change_policy(window("* * * * *"));
    world.pass("10m");
    world.assert_held(DB1, &[Paused]);
    assert_eq!((world.requests.len(), reclaim_policy_in_use(&world, DB1)), (0, Some("Delete")));

    world.pause("db", false);
    world.assert_heals(DB1);
    world.assert_requests(1);
    let held = world.incident(DB1).unwrap().status.records.iter().filter(|record| record.event == Event::Held);
    let mut recorded = Vec::from_iter(held.flat_map(|record| &record.holds).map(|hold| hold.reason));
    recorded.dedup();
    assert_eq!(recorded, [OutsideWindow, Paused]);
}

#[test]
fn a_lost_primary_is_rebuilt_once_after_the_failover() {
    let mut world = World::new();
    world.troubles.no_failover = true;
    world.delete_node("n1");
    world.pass("10m");
    world.assert_held(DB0, &[NoPrimary]);
    world.assert_requests(0);
    world.troubles.no_failover = false;
    world.assert_heals(DB0);
    assert_course(&world, DB0, &[Detected, RebuildRequested, Healed]);
}

#[test]
fn the_only_replica_is_restored_from_either_kind_of_backup_once_a_person_agrees() {
    for action_set in ["physical", "logical"] {
        let mut world = World::with(Blueprint::on("db", &["n2"]));
        world.become_engine("home-made", "home-made");
        world.api.edit("db-b1", |backup: &mut Backup| backup.method.as_mut().unwrap().action_set = action_set.into());
        lose_n2(&mut world);
        assert!(world.holds(DB0).contains(&NoHealthyPeer), "{}", world.records());

        world.context_mut().set_policies(shipped());
        world.pass("10m");
        world.assert_held(DB0, &[AwaitingApproval]);
        world.assert_requests(0);
        world.approve(DB0, &[]);
        world.assert_heals(DB0);
        assert_eq!(backups(&world), ["db-b1"]);
        assert_course(&world, DB0, &[Detected, Detected, Approved, RebuildRequested, Healed]);
        let healed = world.incident(DB0).unwrap().status.records.iter().find(|record| record.event == Healed);
        assert_eq!(healed.unwrap().policy.as_deref(), Some("last-copy"));
    }
}

#[test]
fn an_empty_replica_is_made_when_it_comes_first_or_a_new_backup_fails() {
    for (from, course) in [
        (["Replica", "LatestFullBackup"], &[Detected, RebuildRequested, Healed][..]),
        (["NewBackup", "Replica"], &[Detected, BackupRequested, RebuildFailed, RebuildRequested, Healed]),
    ] {
        let mut world = World::new();
        world.change_policy(json!({"rebuild": {"from": from}}));
        world.troubles.failing_backups = true;
        world.delete_node("n2");
        world.assert_heals(DB1);
        assert_course(&world, DB1, course);
        assert_eq!((backups(&world), reclaim_policy_in_use(&world, DB1)), (vec![""], Some("Delete")));
    }
}

#[test]
fn a_rebuild_waits_for_a_usable_backup_and_restores_it_with_the_policys_variables() {
    let mut world = World::new();
    world.change_policy(json!({"rebuild": {"restoreEnv": {"STANDBY": "true"}}}));
    world.api.edit("db-b1", |backup: &mut Backup| backup.method.as_mut().unwrap().action_set = "logical".into());
    lose_n2(&mut world);
    world.assert_held(DB1, &[NoUsableBackup]);
    world.assert_recorded("db-b1: a logical dump");

    world.add_backup("db", "at-last", |_| {});
    world.assert_heals(DB1);
    assert_eq!(backups(&world), ["at-last"]);
    let variables = &world.requests[0].manifest["spec"]["rebuildFrom"][0]["restoreEnv"];
    assert_eq!(*variables, json!([{"name": "STANDBY", "value": "true"}]));
}

#[test]
fn failed_restores_move_to_older_backups_within_limits_that_survive_a_restart() {
    let mut world = World::new();
    let old = volume_name(&world, DB1);
    for name in ["db-b2", "db-b3"] {
        world.tick();
        world.add_backup("db", name, |_| {});
    }
    world.change_policy(json!({"retry": {"maxAttempts": 2}}));
    world.fates.extend([Fate::RestoreFails; 2]);
    world.delete_node("n2");
    world.pass_until(|world| world.holds(DB1) == [Backoff]);
    world.restart();
    world.pass("1m");
    world.assert_held(DB1, &[Backoff]);
    assert_eq!(backups(&world), ["db-b3"]);

    world.approve(DB1, &[Backoff]);
    world.tick();
    assert_eq!(backups(&world), ["db-b3", "db-b2"]);
    world.pass_until(|world| world.holds(DB1).contains(&AttemptsExhausted));
    world.change_policy(json!({"retry": {"maxAttempts": 2, "backoff": "1s"}}));
    world.restart();
    world.pass("10m");
    world.assert_held(DB1, &[AttemptsExhausted]);
    assert_eq!((world.requests.len(), volume_name(&world, DB1)), (2, old));

    world.approve(DB1, &[AttemptsExhausted]);
    world.assert_heals(DB1);
    assert_eq!(backups(&world), ["db-b3", "db-b2", "db-b1"]);
    assert_eq!([RebuildRequested, RebuildFailed].map(|event| count(&world, DB1, event)), [3, 2]);
    assert_eq!(reclaim_policy_in_use(&world, DB1), Some("Delete"));
}

#[test]
fn a_plan_says_rebuilding_though_the_restore_has_the_last_zone_that_its_replica_may_use() {
    let label_selector = Some(LabelSelector { match_labels: labels(&[(CLUSTER_LABEL, "db")]), ..Default::default() });
    let mut blueprint = Blueprint::on("db", TWO);
    blueprint.needs.anti_affinity.push(PodTerm {
        label_selector,
        topology_key: ZONE_LABEL.into(),
        ..Default::default()
    });
    let needs = blueprint.needs.clone();
    let mut world = World::empty(KubeBlocks::V1_0, 3, parse(&[policy("node-gone", json!({}))]));
    THREE.iter().for_each(|node| world.label_nodes(&[node], ZONE_LABEL, node));
    world.add_database(blueprint);
    world.fates.push_back(Fate::RestoreFails);
    start_rebuild(&mut world);
    world.pass_until_requested();
    let (node, labels) = (Some("n3".into()), labels(&[(CLUSTER_LABEL, "db")]));
    world.api.put(Pod { key: key("restore"), uid: "restore".into(), node, labels, needs, ..Pod::default() });
    world.pass("20s");

    let decision = report::plan(world.context(), report::Detail::Request, world.now).decisions.remove(0);
    assert_eq!((decision.verdict, decision.holds), (report::Verdict::Rebuilding, vec![]));
    world.assert_heals(DB1);
    assert_eq!(backups(&world), ["db-b1", "db-b1"]);
}

#[test]
fn a_request_that_hangs_until_its_deadline_is_deleted_and_leaves_the_old_volume() {
    let mut world = three_clusters(json!({}));
    let impatient = policy("node-gone", json!({"rebuild": {"timeout": "20m"}}));
    world.load(&[impatient, limits(json!({"maxNodesDown": "2"}))]);
    let old = volume_name(&world, DB1);
    world.fates.push_back(Fate::Hangs);
    let hung = start_rebuild(&mut world);
    world.delete_node("n4");
    world.pass("10m");
    world.assert_held(A0, &[Budget]);

    world.assert_heals(A0);
    world.assert_recorded("by its deadline");
    assert!(world.api.get::<OpsRequest>(&hung.name).is_none());
    assert_eq!(volume_name(&world, DB1), old);
}

#[test]
fn eight_clusters_that_shared_a_node_are_healed_one_at_a_time_each_from_its_own_backup() {
    let clusters = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let mut world = World::without_databases();
    clusters.into_iter().for_each(|cluster| world.add_database(Blueprint::on(cluster, TWO)));
    world.load(&[policy("node-gone", json!({})), limits(json!({"maxConcurrent": 1, "maxPerHour": 10}))]);
    world.tick();
    world.delete_node("n2");
    world.step_until(|world| {
        let healed = world.api.all::<Incident>().filter(|it| world.is_healed(&it.spec.instance)).count();
        assert!(world.api.all::<OpsRequest>().filter(|it| !it.is_finished()).count() <= 1, "{}", world.records());
        healed == clusters.len()
    });
    let sent = world
        .requests
        .iter()
        .map(|order| order.instance.to_string())
        .zip(backups(&world).into_iter().map(String::from));
    assert_eq!(Vec::from_iter(sent), clusters.map(|it| (format!("{it}-mysql-1"), format!("{it}-b1"))));
}

#[test]
fn a_mass_outage_holds_all_but_what_is_overridden_until_it_has_cooled_down() {
    let mut world = World::with(Blueprint::on("db", TWO));
    world.add_database(Blueprint::on("a", &["n3", "n4"]));
    let other = "a-mysql-1";
    let cooling_for = |time| [policy("node-gone", json!({})), limits(json!({"outageCooldown": time}))];
    world.load(&cooling_for("10h"));
    world.delete_node("n4");
    lose_n2(&mut world);
    world.assert_held(DB1, &[MassOutage]);
    world.assert_recorded("2 of the 4 nodes");
    world.approve(DB1, &[MassOutage]);
    world.assert_heals(DB1);
    assert_course(&world, DB1, &[Detected, Approved, RebuildRequested, Healed]);

    // Only one node that holds an instance is down now.
    world.pass("5m");
    world.assert_held(other, &[MassOutage]);
    assert!(hold::summary(&world.incident(other).unwrap().status.holds).contains("cooldown"));
    world.load(&cooling_for("2s"));
    world.assert_heals(other);
    assert_course(&world, other, &[Detected, RebuildRequested, Healed]);
}

#[test]
fn a_stale_replica_gets_the_next_source_by_force_and_then_a_person() {
    let mut world = with_proof(&["LatestFullBackup", "Replica"]);
    world.usual_fate = Fate::RestoresStale;
    world.delete_node("n2");
    world.pass_until(|world| world.phase(DB1) == Some(Phase::Unverified));
    world.pass("15m");
    world.assert_held(DB1, &[ProofFailed]);
    assert!(hold::summary(&world.incident(DB1).unwrap().status.holds).contains("says no"));
    assert_eq!(backups(&world), ["db-b1", ""]);
    assert_eq!(Vec::from_iter(world.requests.iter().map(|order| order.force)), [false, true]);
    assert_course(&world, DB1, &[Detected, RebuildRequested, RebuildFailed, RebuildRequested, RebuildFailed]);

    world.set_content(DB1, Content::Good);
    world.assert_heals(DB1);
    assert_eq!(world.incident(DB1).unwrap().proof_result(), Some(ProofResult::Proven));
}

#[test]
fn a_rebuild_by_hand_follows_the_recipe_unless_it_names_a_backup() {
    for (source, named, restored) in
        [("Replica", None, ""), ("Replica", Some("db-b1"), "db-b1"), ("LatestFullBackup", None, "db-b1")]
    {
        let mut world = World::new();
        world.load(&[policy("node-gone", json!({})), recipe(json!({"from": [{"source": source}]}))]);
        world.set_content(DB1, Content::Corrupt);
        world.tick();
        match named {
            Some(_) => world.ask_for_rebuild(DB1, named),
            None => {
                let request = incident::ManualRequest { from: vec![Source::Recommended], ..Default::default() };
                assert!(world.request_rebuild(DB1, request));
            }
        }
        world.assert_heals(DB1);
        assert_eq!(backups(&world), [restored]);
    }
}

#[test]
fn a_replica_with_no_proof_that_is_mended_by_hand_during_its_restore_keeps_its_volume_and_is_called_unproven() {
    let mut world = World::new();
    world.load(&[policy("node-gone", json!({})), recipe(json!({}))]);
    world.timing.restore = span("10m");
    let order = start_rebuild(&mut world);
    world.discard_claims(DB1, Content::Good);
    world.pass_until(|world| world.is_healthy(DB1));
    let mended = volume_name(&world, DB1);
    world.pass("15m");
    assert_eq!(world.api.get::<OpsRequest>(&order.name).unwrap().phase, "Aborted");
    world.assert_recorded("kbheal did not make. It is unproven");
    assert_course(&world, DB1, &[Detected, RebuildRequested, RebuildAborted, Closed]);
    assert_eq!((volume_name(&world, DB1), reclaim_policy_in_use(&world, DB1)), (mended, Some("Delete")));
}

#[test]
fn a_volume_that_was_mixed_up_while_no_daemon_ran_holds_its_namespace_until_someone_has_looked_and_is_retained() {
    let mut world = three_clusters(json!({"maxNodesDown": "50%"}));
    world.fates.push_back(Fate::TakesAnothersVolume);
    let order = start_rebuild(&mut world);
    world.delete_node("n4");
    (0..30).for_each(|_| world.advance(span("10s")));
    assert!(world.api.get::<OpsRequest>(&order.name).unwrap().has_succeeded());
    world.restart();
    world.pass("10m");
    assert_eq!(world.phase(DB1), Some(Phase::Unverified));
    world.assert_held(A0, &[VolumeMismatch]);
    world.assert_requests(1);

    world.approve(DB1, &[]);
    world.assert_heals(A0);
    assert_course(&world, DB1, &[Detected, RebuildRequested, RebuildFailed, Approved, Closed]);
    assert_eq!(reclaim_policy_in_use(&world, DB1), Some(RETAIN));
}

#[test]
fn the_old_volume_and_then_the_incident_go_when_their_time_is_up_and_the_new_volume_stays() {
    let mut world = World::new();
    let old = volume_name(&world, DB1);
    world.delete_node("n2");
    world.assert_heals(DB1);
    let new = volume_name(&world, DB1);
    world.pass("1h");
    assert_eq!(world.reclaim_policy(&old), Some(RETAIN));

    pass_four_days(&mut world);
    assert_eq!(world.reclaim_policy(&old), None);
    assert_course(&world, DB1, &[Detected, RebuildRequested, Healed, Event::VolumeReleased]);
    world.skip("100d");
    assert_eq!((world.phase(DB1), world.reclaim_policy(&new)), (None, Some("Delete")));
}

#[test]
fn a_rebuild_waits_for_a_node_that_both_matches_the_selector_and_has_room() {
    let mut blueprint = Blueprint::default();
    blueprint.needs.node_selector = labels(&[("pool", "databases")]);
    let mut world = World::with(blueprint);
    world.label_nodes(&["n4"], "pool", "databases");
    let requests = Resources { millicores: 15_500, pods: 1, ..Resources::default() };
    let needs = Needs { requests, ..Needs::default() };
    world.api.put(Pod { key: key("hog"), uid: "hog".into(), node: Some("n4".into()), needs, ..Pod::default() });
    lose_n2(&mut world);
    world.assert_held(DB1, &[NoTargetNode]);

    world.label_nodes(&["n7"], "pool", "databases");
    world.assert_heals(DB1);
    assert_eq!((world.requests.len(), world.machine_of(DB1)), (1, Some("n7")));
}

#[test]
fn a_rebuild_that_a_recipe_leaves_to_a_person_goes_on_once_the_recipe_names_a_source() {
    let with_recipe = |spec| [policy("node-gone", json!({"rebuild": {"from": ["Recommended"]}})), recipe(spec)];
    let mut world = World::new();
    world.load(&with_recipe(json!({"advice": "Call the DBA."})));
    lose_n2(&mut world);
    world.assert_held(DB1, &[UnsafeForEngine]);
    world.assert_recorded("Call the DBA.");

    world.load(&with_recipe(json!({"from": [{"source": "Replica"}]})));
    world.assert_heals(DB1);
    assert_eq!(backups(&world), [""]);
}
