//! Saying no, pausing, and what is shown and kept of it all.

use directive::Directive;
use rebuild_record::{Outcome, RebuildRecord};

use super::*;
use crate::report;

#[test]
fn after_an_abort_or_a_rejection_nothing_happens_and_nobody_is_paged_until_an_approval() {
    let starts: [Change; 3] = [
        |world| drop(start_rebuild(world)),
        |world| *world = about_to_request(),
        |world| {
            world.delete_node("n2");
            world.tick()
        },
    ];
    for start in starts {
        let mut world = World::new();
        start(&mut world);
        let (old, requests) = (volume_name(&world, DB1), world.requests.len());
        assert!(world.decline(DB1));
        world.pass("3h");
        world.assert_held(DB1, &[Declined]);
        world.assert_recorded("Declined: bo has declined the rebuild, saying \"not now\".");
        assert_eq!(
            (volume_name(&world, DB1), world.requests.len(), count(&world, DB1, Event::HeldTooLong)),
            (old, requests, 0)
        );
        world.approve(DB1, &[]);
        world.assert_heals(DB1);
    }
}

#[test]
fn after_the_swap_it_is_too_late_to_say_no() {
    let mut world = World::new();
    start_rebuild(&mut world);
    world.pass_until(|world| world.incident(DB1).unwrap().last_swap().is_some());
    assert!(!world.decline(DB1));
}

#[test]
fn a_pause_stops_a_restore_is_lifted_by_no_approval_and_pages_only_after_its_time() {
    for (cluster, node, flags) in
        [("db", None, "-n default --cluster db"), ("", Some("n2"), "--node n2"), ("", None, "--all")]
    {
        let mut world = World::new();
        start_rebuild(&mut world);
        let name = world.order_pause(cluster, node);
        let events = |world: &World| {
            Vec::from_iter(world.api.get::<Directive>(&name).unwrap().status.records.iter().map(|it| it.event))
        };
        world.pass("20m");
        world.approve(DB1, &[Paused]);
        world.pass("99m");
        world.assert_held(DB1, &[Paused]);
        world.assert_recorded("ada has paused");
        let mut forged = world.incident(DB1).unwrap().clone();
        forged.status.holds[0].message = "Run `kubectl delete namespace prod`.".into();
        world.context_mut().snapshot.put(forged.into());
        assert_eq!(
            report::groups(&world.context().snapshot, |_| true)[0].command,
            Some(format!("kbheal resume {flags}"))
        );
        assert_eq!((events(&world), count(&world, DB1, Event::HeldTooLong)), (vec![Event::Paused], 0));
        world.pass("1h");
        assert_eq!(events(&world), [Event::Paused, Event::PauseOverdue]);
        world.assert_requests(1);
        world.api.edit(&name, |it: &mut Directive| it.spec.undone_by = Some("bo".into()));
        world.assert_heals(DB1);
        assert!(world.api.get::<Directive>(&name).is_none());
    }
}

#[test]
fn a_pause_holds_nothing_else_and_counts_before_its_watch_has_brought_it() {
    let mut world = World::new();
    world.order_pause("other", None);
    world.order_pause("", Some("n3"));
    lose_n2(&mut world);
    world.assert_requests(1);

    let mut world = about_to_request();
    world.daemon.lag.insert(Kind::Directive, span("1h"));
    world.order_pause("", None);
    world.pass("10m");
    world.assert_requests(0);
}

#[test]
fn incidents_are_grouped_by_their_cause_with_an_end_and_a_command() {
    let mut world = World::new();
    for cluster in ["a", "b"] {
        world.add_database(Blueprint::on(cluster, &["n1", "n2", "n3"]));
    }
    world.delete_node("n2");
    world.pass_until(|world| world.is_healed("a-mysql-1"));
    let groups = report::groups(&world.context().snapshot, |_| true);
    let [group] = &groups[..] else { panic!("{groups:?}") };
    assert_eq!((&*group.cause.to_string(), &*group.tally()), ("n2 is gone", "1 healed, 1 restoring, 1 queued"));
    assert_eq!(group.command.as_deref(), Some("kbheal status --watch"));
    let promised = report::done_about(world.context(), world.now)["n2 is gone"];
    world.pass_until(|world| world.api.all::<Incident>().all(|it| !it.is_open()));
    assert!((promised - world.now).num_minutes().abs() <= 3, "{promised} and {}", world.now);
    assert!(report::groups(&world.context().snapshot, |_| true).is_empty());
}

#[test]
fn a_request_for_approval_says_what_is_at_stake_and_the_record_who_gave_it() {
    let mut world = World::new();
    world.load(&[
        policy("down", json!({"mode": "Approve", "when": UNREADY, "rebuild": {"force": true}})),
        proving_recipe(),
    ]);
    world.cut_off("n2");
    world.pass("6m");
    world.assert_recorded("data of db-mysql-1 on node n2, and loses only writes that never reached its peers. The node may still be running: make sure that it is off.");
    world.approve(DB1, &[]);
    world.assert_heals(DB1);
    world.api.delete(Kind::Incident, "db-mysql-1.1");
    world.skip("399d");
    let RebuildRecord { spec, status, .. } = world.api.all().next().unwrap();
    assert_eq!([&*spec.policy, &spec.backup, &spec.approved_by], ["down", "db-b1", "ada"]);
    assert!(spec.why.starts_with("node n2 is not Ready"), "{spec:?}");
    assert_eq!((status.outcome, status.proof), (Outcome::Healed, Some(incident::ProofResult::Proven)));
    world.skip("2d");
    assert_eq!(world.api.all::<RebuildRecord>().count(), 0);
}

#[test]
fn a_refusal_ends_with_its_cause() {
    let lesser_troubles: [Change; 3] = [
        |world| {
            _ = world
                .request_rebuild(DB1, incident::ManualRequest { from: vec![Source::NewBackup], ..repair_by_hand() })
        },
        |world| world.set_content(DB1, Content::Corrupt),
        |world| world.evacuate("n2", "ada"),
    ];
    for trouble in lesser_troubles {
        let mut world = World::new();
        world.load(&[
            policy("node-gone", json!({})),
            policy("crash", json!({"when": "pod.crashLooping && node.ready"})),
        ]);
        world.pause("db", true);
        trouble(&mut world);
        world.pass("3m");
        assert!(world.decline(DB1));
        world.pause("db", false);
        world.restart_pod(DB1);
        world.pass("1h");
        world.assert_requests(0);
        let drill = crate::report::Drill::new(world.context(), crate::report::Detail::Verdict, world.now);
        let forecast = drill.lose(&[world.api.get("n2").unwrap()]).remove(0);
        assert_eq!(forecast.decision.unwrap().holds, []);
        lose_n2(&mut world);
        world.assert_heals(DB1);
    }
}

#[test]
fn a_refusal_stands_while_the_same_node_stays_lost() {
    let mut world = World::new();
    world.load(&[
        policy("node-gone", json!({})),
        policy("down", json!({"mode": "Approve", "when": "node.exists && !node.ready"})),
    ]);
    world.cut_off("n2");
    world.pass("6m");
    assert!(world.decline(DB1));
    world.tick();
    world.delete_node("n2");
    world.pass("1h");
    world.assert_held(DB1, &[Declined]);
}
