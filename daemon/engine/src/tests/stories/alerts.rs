//! Nothing waits in silence, and nothing is said twice.

use super::*;

#[test]
fn a_hold_alerts_once_after_thirty_minutes_whatever_its_reasons_were() {
    let mut world = World::new();
    world.pause("db", true);
    lose_n2(&mut world);
    world.pass("20m");
    world.api.delete(Kind::Backup, "db-b1");
    world.restart();
    world.pass("9m50s");
    assert_eq!(world.events(DB1), [Event::Detected, Event::Held, Event::Held]);
    world.tick();
    assert_eq!(count(&world, DB1, Event::HeldTooLong), 1);

    // The one write keeps the time of the loss.
    let writes = world.daemon.writes + 1;
    world.pass("2h");
    assert_eq!((world.daemon.writes, world.warnings.len()), (writes, 0));
}

#[test]
fn an_unhealthy_instance_that_no_policy_matches_alerts_after_fifteen_minutes_each_time() {
    let mut world = World::new();
    for earlier in 0..2 {
        world.troubles.misconfigured.push(DB1.into());
        world.pass("15m");
        assert_eq!(world.warnings.len(), earlier);
        world.tick();
        assert!(world.warnings[earlier].contains("db-mysql-1 has been unhealthy for 15m"));
        world.pass("1h");
        world.troubles.misconfigured.clear();
        world.pass("30s");
    }
    assert_eq!(world.warnings.len(), 2);
}

#[test]
fn an_incident_whose_policy_stops_matching_is_closed_with_an_alert() {
    let mut world = World::new();
    world.delete_node("n2");
    world.pass("2m");
    world.replace_node("n2");
    world.pass("16m");
    assert_eq!((world.phase(DB1), world.warnings.len()), (Some(Phase::Closed), 1));
}

#[test]
fn an_incident_that_flaps_for_long_stays_small() {
    let mut world = World::new();
    world.change_policy(json!({"mode": "Approve"}));
    lose_n2(&mut world);
    for paused in [true, false].repeat(80) {
        world.pause("db", paused);
        world.tick();
    }
    let incident = world.incident(DB1).unwrap();
    assert_eq!((incident.status.records.len(), incident.last_seq()), (100, 162));
    assert_eq!(world.events(DB1)[0], Event::Detected);
}

fn give_address(world: &mut World, node: &str, address: &str) {
    world.api.edit(node, |node: &mut Node| node.addresses = [address.into()].into());
}

/// n2 has this address, for which an alert fires that a policy reads.
fn alerting_at(address: &str) -> World {
    let mut world = World::new();
    let spec = json!({"when": "'Smart' in node.alerts", "for": "1h", "rebuild": {"allowReady": true}});
    world.load(&[policy("disk", spec)]);
    give_address(&mut world, "n2", address);
    world.alerts = Some([(Key::global(address), ["Smart".into()].into())].into());
    world
}

fn matched(world: &mut World) -> Vec<String> {
    world.pass("20s");
    let found = world.context().findings.iter().filter(|(_, finding)| !finding.candidates.is_empty());
    found.map(|(id, _)| id.name.to_string()).collect()
}

#[test]
fn an_alert_finds_its_node_by_an_address_that_is_no_other_nodes() {
    let mut world = alerting_at("10.0.0.2");
    assert_eq!(matched(&mut world), [DB1]);
    give_address(&mut world, "n3", "10.0.0.2");
    assert_eq!(matched(&mut world), [""; 0]);
    give_address(&mut world, "n3", "10.0.0.3");
    assert_eq!(matched(&mut world), [DB1]);
    world.alerts = Some(Default::default());
    assert_eq!(matched(&mut world), [""; 0]);

    assert_eq!(matched(&mut alerting_at("n1")), [DB0]);
}

#[test]
fn a_prometheus_that_fails_matters_only_while_a_policy_lacks_its_alerts() {
    let mut world = alerting_at("10.0.0.2");
    world.context_mut().prometheus_failure = Some("HTTP 401".into());
    world.tick();
    assert_eq!(world.context().missing_alerts(), None);
    world.alerts = None;
    world.tick();
    assert_eq!(world.context().missing_alerts(), Some("HTTP 401"));
    world.load(&[policy("node-gone", json!({}))]);
    assert_eq!(world.context().missing_alerts(), None);
}

/// Each as `trouble namespace/cluster count`, with the reason right after the trouble.
fn troubles(world: &World) -> Vec<String> {
    let all = report::counts(world.context(), world.now).troubles.0.into_iter();
    all.flat_map(|(it, of)| of.into_iter().map(move |((key, reason), count)| format!("{it:?}{reason} {key} {count}")))
        .collect()
}

#[test]
fn a_trouble_names_its_database_and_no_other() {
    let rows: [(Change, &str); 10] = [
        (|world| drop(world.garble(Kind::Backup, "db-b1")), "ObjectUnreadable"),
        (
            |world| {
                world.order_pause("db", None);
                world.skip("2h");
            },
            "PauseOverdue",
        ),
        (
            |world| {
                world.change_policy(json!({"mode": "Approve"}));
                world.delete_node("n2");
            },
            "AwaitingApproval",
        ),
        (
            |world| {
                world.pause("db", true);
                world.delete_node("n2");
                world.pass("20m");
            },
            "HeldTooLongPaused",
        ),
        (
            |world| {
                world.load(&[policy("node-gone", json!({})), proving_recipe()]);
                world.delete_node("n2");
                world.discard_claims(DB1, Content::Stale);
            },
            "RebuildUnverified StaleReplica InstanceUnmatched",
        ),
        (|world| world.troubles.misconfigured.push(DB1.into()), "InstanceUnmatched"),
        (
            |world| {
                world.change_policy(json!({"mode": "Observe"}));
                world.delete_node("n2");
            },
            "WouldRebuild",
        ),
        (
            |world| {
                world.forbid("default", "store the Incident");
                world.delete_node("n2");
            },
            "Stuck",
        ),
        (
            |world| {
                world.load(&[policy("node-gone", json!({})), proving_recipe()]);
                world.set_content(DB1, Content::Stale);
            },
            "StaleReplica",
        ),
        (
            |world| {
                world.load(&[policy("node-gone", json!({})), proving_recipe()]);
                world.troubles.unreachable_proofs = true;
                world.delete_node("n2");
                world.pass_until(|world| world.phase(DB1) == Some(Phase::Healed));
            },
            "ProofNotTaken",
        ),
    ];
    for (cause, trouble) in rows {
        let mut world = World::new();
        world.add_database(Blueprint { namespace: "tenant", ..Blueprint::on("a", &["n4", "n5", "n6"]) });
        world.pass("1m");
        assert_eq!(troubles(&world), [""; 0]);
        cause(&mut world);
        world.pass("20m");
        assert_eq!(troubles(&world), Vec::from_iter(trouble.split(' ').map(|it| format!("{it} default/db 1"))));
    }
}

#[test]
fn a_failed_rebuild_is_a_trouble_for_half_an_hour_whoever_saw_it() {
    let mut world = World::new();
    world.timing.restore = span("10h");
    world.change_policy(json!({"rebuild": {"timeout": "10m"}, "retry": {"maxAttempts": 1}}));
    world.delete_node("n2");
    world.pass_until(|world| count(world, DB1, Event::RebuildFailed) == 1);
    world.restart();
    world.pass("29m");
    assert_eq!(troubles(&world), ["RebuildFailed default/db 1"]);
    world.pass("2m");
    assert_eq!(troubles(&world), ["HeldTooLongAttemptsExhausted default/db 1"]);
}
