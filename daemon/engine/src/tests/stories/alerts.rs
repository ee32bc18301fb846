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
