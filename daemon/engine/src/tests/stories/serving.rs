//! The repair of a replica that is Ready.

use super::*;

fn repairing(changes: Value) -> World {
    let mut world = World::new();
    let mut spec = json!({"when": "pod.ready && !pod.passesProof", "rebuild": {"allowReady": true}});
    merge(&mut spec, changes);
    world.load(&[policy("stale", spec), policy("node-gone", json!({})), proving_recipe()]);
    world.pass("2m");
    world
}

fn restoring() -> World {
    let mut world = repairing(json!({}));
    world.set_content(DB1, Content::Stale);
    assert!(world.pass_until_requested().force);
    world.pass("20s");
    world
}

#[test]
fn a_replica_that_fails_its_proof_is_rebuilt_and_no_other_gets_an_incident() {
    let mut world = restoring();
    let old = volume_name(&world, DB1);
    world.restart();
    world.assert_heals(DB1);
    assert!(!world.is_stale(DB1) && world.reclaim_policy(&old) == Some("Retain"));
    world.pass("1h");
    world.assert_requests(1);
    assert_eq!(world.api.all::<Incident>().count(), 1);
}

#[test]
fn what_a_replica_has_proven_says_nothing_of_a_new_claim_that_is_seen_before_the_new_pod() {
    let mut world = repairing(json!({}));
    world.daemon.lag.insert(Kind::Pod, span("2m"));
    world.discard_claims(DB1, Content::Stale);
    world.pass("15m");
    assert_eq!(count(&world, DB1, Event::Recovered), 0, "{}", world.records());
    world.assert_recorded("The instance runs on a volume that kbheal did not make.");
}

#[test]
fn an_alert_ends_with_its_cause_and_does_not_wait_for_the_next_routine_proof() {
    for offset in ["0s", "10s", "20s", "30s", "40s", "50s"] {
        let mut world = repairing(json!({"when": "'stuck' in pod.labels || !pod.passesProof", "for": "0s"}));
        world.pass(offset);
        world.forbid("default", "store the Incident");
        world.api.edit(DB1, |pod: &mut Pod| pod.labels.insert("stuck".into(), "yes".into()));
        world.tick();
        assert_eq!(world.context().stuck(world.now).count(), 1, "{offset}");
        world.api.edit(DB1, |pod: &mut Pod| pod.labels.remove("stuck"));
        world.tick();
        assert_eq!(world.context().stuck(world.now).count(), 0, "{offset}");
    }
}

#[test]
fn without_the_opt_in_it_is_held_as_healthy() {
    let mut world = repairing(json!({"rebuild": {"allowReady": false}}));
    world.set_content(DB1, Content::Stale);
    world.pass("20m");
    assert!(world.holds(DB1).contains(&InstanceHealthy));
    world.assert_requests(0);
}

#[test]
fn what_is_unknown_starts_nothing_however_it_is_negated() {
    for when in ["!pod.passesProof", "pod.passesProof != true", "!('Fine' in pod.alerts)", "size(node.alerts) == 0"] {
        let mut world = World::new();
        world.troubles.unreachable_proofs = true;
        world.load(&[policy("p", json!({"when": when, "rebuild": {"allowReady": true}})), proving_recipe()]);
        world.pass("30m");
        assert_eq!(world.api.all::<Incident>().count(), 0, "{when}");
    }
}

#[test]
fn a_signal_that_goes_stale_holds_and_is_no_recovery() {
    let mut world = repairing(json!({"for": "20m"}));
    world.set_content(DB1, Content::Stale);
    world.pass("10m");
    world.troubles.unreachable_proofs = true;
    world.pass("30m");
    world.assert_held(DB1, &[PolicyError]);
    world.assert_recorded("pod.passesProof, which is unknown");
    world.assert_requests(0);
}

#[test]
fn an_unknown_exemption_keeps_a_lower_policy_from_acting() {
    let mut world = World::new();
    let exemption = policy("spare", json!({"mode": "Observe", "priority": 1, "when": "'Maintenance' in node.alerts"}));
    world.load(&[exemption, policy("node-gone", json!({}))]);
    lose_n2(&mut world);
    world.assert_held(DB1, &[PolicyError]);
    world.alerts = Some(Default::default());
    world.assert_heals(DB1);
}

#[test]
fn the_restore_stops_when_it_is_no_longer_right() {
    let changes: [(Change, &str); 4] = [
        (|world| world.set_content(DB1, Content::Good), "passes its proof again"),
        (
            |world| {
                world.set_role(DB0, "secondary");
                world.set_role(DB1, "primary")
            },
            "has become the primary",
        ),
        (|world| world.cut_off("n3"), "No quorum would be left"),
        (|world| world.cut_off("n2"), "no longer Ready"),
    ];
    for (change, why) in changes {
        let mut world = restoring();
        let old = volume_name(&world, DB1);
        change(&mut world);
        world.pass("5m");
        world.assert_recorded(why);
        assert_eq!((count(&world, DB1, Event::RebuildAborted), volume_name(&world, DB1)), (1, old), "{why}");
    }
}

#[test]
fn the_primary_the_only_copy_and_a_spread_engine_are_never_rebuilt() {
    let always = |name: &str| {
        policy(
            "p",
            json!({"when": format!("pod.name == '{name}'"), "rebuild": {"allowReady": true, "allowDataLoss": true}}),
        )
    };
    for (nodes, name, changes, why) in [
        (&["n1", "n2"][..], DB0, json!({}), "It is the primary"),
        (&["n1"], DB0, json!({}), "only copy"),
        (&["n1", "n2"], DB1, json!({"peers": "Spread"}), "Spread"),
        (&["n1", "n2"], DB1, json!({"quorum": true}), "no quorum"),
    ] {
        let mut world = World::with(Blueprint::on("db", nodes));
        world.load(&[always(name), recipe(changes)]);
        world.pass("10m");
        world.approve(name, Reason::ALL);
        world.pass("10m");
        world.assert_recorded(why);
        world.assert_requests(0);
    }
}

#[test]
fn when_most_replicas_look_broken_the_cause_is_elsewhere() {
    let mut world = repairing(json!({}));
    [DB1, DB2].into_iter().for_each(|name| world.set_content(name, Content::Stale));
    world.pass("20m");
    world.assert_held(DB1, &[MassOutage]);
    [DB1, DB2].into_iter().for_each(|name| world.approve(name, &[MassOutage]));
    world.tick();
    world.assert_requests(1);
    world.pass_until(|world| world.is_healed(DB1) && world.is_healed(DB2));

    let mut world = repairing(json!({}));
    world.add_database(Blueprint::on("a", &["n4", "n5"]));
    world.add_database(Blueprint::on("b", &["n6", "n7"]));
    [DB1, "a-mysql-1", "b-mysql-1"].into_iter().for_each(|name| world.set_content(name, Content::Stale));
    world.pass("20m");
    world.assert_recorded("3 of the 4 replicas that are judged in the fleet look broken");
    world.assert_requests(0);
}

#[test]
fn replicas_that_are_not_judged_do_not_hide_a_common_cause() {
    let stuck = json!({"when": "'stuck' in pod.labels", "match": {"componentDefs": ["mysql-8.0"]}});
    for (changes, others, is_held) in [
        (json!({}), "without-a-proof", true),
        (stuck.clone(), "out-of-scope", true),
        (json!({}), "mysql-8.0", false),
        (stuck, "mysql-8.0", false),
    ] {
        let mut world = World::without_databases();
        let mut spec = json!({"when": "pod.ready && !pod.passesProof", "rebuild": {"allowReady": true}});
        merge(&mut spec, changes);
        world.load(&[policy("stale", spec), proving_recipe()]);
        for cluster in ["x", "y"] {
            world.add_database(Blueprint::on(cluster, &["n3", "n4", "n5"]));
            world.api.edit(&format!("{cluster}-mysql"), |it: &mut Component| it.definition = others.into());
        }
        let broken = ["a", "b", "c", "d"].map(|cluster| {
            world.add_database(Blueprint::on(cluster, &["n1", "n2"]));
            format!("{cluster}-mysql-1")
        });
        world.pass("2m");
        for name in &broken {
            world.set_content(name, Content::Stale);
            world.api.edit(name, |pod: &mut Pod| pod.labels.insert("stuck".into(), "yes".into()));
        }
        world.pass("10m");
        assert_eq!(world.requests.is_empty(), is_held, "{others}\n{}", world.records());
        if is_held {
            broken.iter().for_each(|name| world.assert_held(name, &[MassOutage]));
            world.assert_recorded("4 of the 4 replicas that are judged");
        }
    }
}

#[test]
fn a_backup_of_the_broken_replica_is_not_restored() {
    let mut world = repairing(json!({}));
    world.set_content(DB1, Content::Stale);
    world.pass("4m");
    world.back_up(DB1, "of-the-stale");
    assert_eq!(world.pass_until_requested().backup.unwrap(), "db-b1");
}

#[test]
fn an_operator_that_deletes_claims_at_once_gets_a_backup_or_an_approval() {
    for (from, backup) in [(json!(["Replica", "LatestFullBackup"]), Some("db-b1".into())), (json!(["Replica"]), None)] {
        let mut world = repairing(json!({"rebuild": {"from": from}}));
        world.api.put(Deployment::labelled(key("kubeblocks"), "1.1.0"));
        world.set_content(DB1, Content::Stale);
        if backup.is_none() {
            world.pass("20m");
            world.assert_held(DB1, &[AwaitingApproval]);
            world.approve(DB1, &[]);
        }
        assert_eq!(world.pass_until_requested().backup, backup);
    }
}

#[test]
fn a_request_by_hand_is_dropped_once_the_replica_has_mended() {
    let mut world = with_proof(&["LatestFullBackup"]);
    world.set_content(DB1, Content::Stale);
    world.request_rebuild(DB1, repair_by_hand());
    world.pass_until_requested();
    world.pass("1m");
    world.set_content(DB1, Content::Good);
    world.pass("30m");
    world.assert_recorded("passes its proof again");
    world.assert_requests(1);
}

#[test]
fn a_ready_replica_with_no_role_is_reported() {
    let mut world = World::new();
    world.api.edit(DB1, |pod: &mut Pod| pod.labels.remove(ROLE_LABEL));
    world.pass("16m");
    assert!(matches!(&world.warnings[..], [only] if only.contains("is Ready but has no role")), "{:?}", world.warnings);
}

#[test]
fn a_full_disk_in_the_log_of_a_ready_replica_keeps_it_from_a_repair_for_as_long_as_it_lasts() {
    let mut world = repairing(json!({"logShows": "NoLookAlike"}));
    world.troubles.ready_log = "could not write to log segment: No space left on device".into();
    world.set_content(DB1, Content::Stale);
    world.pass("1h");
    world.assert_requests(0);
    world.troubles.ready_log.clear();
    world.pass_until_requested();
    world.assert_heals(DB1);
}
