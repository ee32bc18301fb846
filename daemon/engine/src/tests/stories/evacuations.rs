//! Emptying a node that still works.

use kbheal_model::directive::Directive;

use super::*;

fn with_recipe(changes: Value) -> World {
    let mut world = World::new();
    let mut spec = json!({"from": [{"source": "Replica"}], "proof": {"opsDefinition": "check"}});
    merge(&mut spec, changes);
    let failing = json!({"when": "node.taints.exists(it, it.key == 'failing')", "rebuild": {"evacuate": true}});
    world.load(&[policy("failing-disk", failing), recipe(spec)]);
    world
}

fn events_of_the_order(world: &World, node: &str) -> Vec<Event> {
    world.api.get::<Directive>(&format!("evacuate-{node}")).unwrap().status.records.iter().map(|it| it.event).collect()
}

#[test]
fn a_primary_hands_over_to_a_proven_replica_and_then_moves() {
    let mut world = with_recipe(json!({}));
    let old = volume_name(&world, DB0);
    world.troubles.proof_answers.insert(DB1.into(), kbheal_policy::recipe::ProofAnswer::Untaken("no answer".into()));
    world.evacuate("n1", "ada");
    world.pass_until_requested();
    assert!(world.heirs == [DB2] && world.is_primary(DB2) && world.is_healthy(DB0));
    world.assert_heals(DB0);
    world.pass("10m");
    assert_eq!((world.machine_of(DB0), world.reclaim_policy(&old)), (Some("n10"), Some("Retain")));
    assert_eq!(events_of_the_order(&world, "n1"), [Event::EvacuationRequested, Event::Evacuated]);
}

#[test]
fn a_kill_around_any_write_leads_to_one_switchover_and_one_rebuild() {
    for (nth, mishap) in
        (0..16).flat_map(|nth| [Mishap::CrashBefore, Mishap::CrashAfter, Mishap::ReplyLost].map(|it| (nth, it)))
    {
        let mut world = with_recipe(json!({}));
        world.daemon.mishaps = [Mishap::None].repeat(nth).into_iter().chain([mishap]).collect();
        world.evacuate("n1", "ada");
        world.assert_heals(DB0);
        assert_eq!((world.heirs.len(), world.requests.len()), (1, 1), "{nth} {mishap:?}\n{}", world.records());
    }
}

#[test]
fn what_cannot_move_stays_and_says_why() {
    let changes: [(Value, Change, Reason, &str); 6] = [
        (
            json!({}),
            |world| world.troubles.no_failover = true,
            InstanceHealthy,
            "still the primary after 3 switchovers",
        ),
        (json!({}), |world| world.troubles.unreachable_proofs = true, StillNeeded, "passes its proof"),
        (json!({}), |world| world.set_content(DB2, Content::Corrupt), StillNeeded, "not well: db-mysql-2"),
        (
            json!({}),
            |world| world.api.edit("mysql-8.0", |it: &mut ComponentDefinition| it.can_switch_over = false),
            InstanceHealthy,
            "no switchover action",
        ),
        (json!({"needsApproval": true}), |_| {}, AwaitingApproval, "unattended"),
        (json!({"peers": "Unrelated"}), |_| {}, InstanceHealthy, "do not have its data"),
    ];
    for (recipe, change, reason, why) in changes {
        let mut world = with_recipe(recipe);
        change(&mut world);
        world.tick();
        world.evacuate("n1", "ada");
        world.pass("1h");
        let holds = &world.incident(DB0).unwrap().status.holds;
        assert!(holds.iter().any(|hold| hold.reason == reason && hold.message.contains(why)), "{why}: {holds:?}");
        assert!(world.requests.is_empty() && world.is_primary(DB0), "{why}");
    }
}

#[test]
fn nodes_that_are_emptied_together_take_one_replica_down_at_a_time_and_get_none() {
    let orders: [fn(&mut World, &str); 2] =
        [|world, node| world.evacuate(node, "ada"), |world, node| world.taint(node, "failing", "PreferNoSchedule")];
    for order in orders {
        let mut world = with_recipe(json!({}));
        let nodes = ["n1", "n2", "n3", "n10", "n4"];
        nodes.into_iter().for_each(|node| order(&mut world, node));
        world.pass_until(|world| {
            let is_out = |name: &&&str| {
                !world.is_healthy(name)
                    || world.incident(name).is_some_and(|it| it.is_open() && it.last_swap().is_some())
            };
            assert!([DB0, DB1, DB2].iter().filter(is_out).count() <= 1, "{}", world.records());
            [DB0, DB1, DB2].iter().all(|name| world.is_healed(name))
        });
        assert!([DB0, DB1, DB2].iter().all(|name| !nodes.contains(&world.machine_of(name).unwrap())));
        assert_eq!((world.heirs.len(), world.requests.len()), (1, 3));
    }
}

#[test]
fn a_move_stops_when_it_is_cancelled_or_a_peer_goes_down() {
    let changes: [Change; 2] =
        [|world| world.cancel_evacuation("n2", "bo"), |world| world.set_content(DB2, Content::Corrupt)];
    for change in changes {
        let mut world = with_recipe(json!({}));
        world.evacuate("n2", "ada");
        world.pass_until_requested();
        change(&mut world);
        world.pass("30m");
        assert_eq!((count(&world, DB1, Event::RebuildAborted), world.machine_of(DB1)), (1, Some("n2")));
        world.assert_requests(1);
    }
}

#[test]
fn a_replica_that_recovers_as_its_backup_ends_is_spared_like_any_that_serves() {
    let mut world = World::new();
    let when = "node.taints.exists(it, it.key == 'failing')";
    let rebuild = json!({"evacuate": true, "from": ["NewBackup"]});
    world.load(&[policy("failing-disk", json!({"when": when, "rebuild": rebuild})), proving_recipe()]);
    world.troubles.misconfigured.push(DB1.into());
    world.tick();
    world.taint("n2", "failing", "PreferNoSchedule");
    world.pass_until(|world| world.api.all::<Backup>().any(|backup| backup.phase != "Completed"));
    world.troubles.misconfigured.clear();
    // A pod that had only restarted would be on probation.
    world.api.delete(Kind::Pod, DB1);
    // The daemon sees both changes at once.
    (0..12).for_each(|_| world.advance(span("10s")));
    assert!(world.is_healthy(DB1) && world.api.all::<Backup>().all(|backup| backup.phase == "Completed"));

    world.pass_until_requested();
    world.set_content(DB2, Content::Corrupt);
    world.pass("30m");
    assert_eq!(world.machine_of(DB1), Some("n2"), "{}", world.records());
    world.assert_recorded("A move needs every other replica");
}

#[test]
fn the_order_is_for_one_node_and_not_for_its_successor() {
    let mut world = with_recipe(json!({}));
    world.evacuate("n9", "ada");
    world.tick();
    world.replace_node("n9");
    world.tick();
    assert!(world.api.get::<Directive>("evacuate-n9").is_none());
}

#[test]
fn a_move_that_waits_for_a_replica_which_nothing_mends_needs_a_person() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    world.troubles.misconfigured = vec![DB1.into(), DB2.into()];
    world.evacuate("n2", "ada");
    world.pass("1m");
    world.evacuate("n3", "ada");
    world.pass("10m");
    for instance in [DB1, DB2] {
        assert_eq!(report::State::of(world.incident(instance).unwrap()), report::State::Held, "{}", world.records());
    }
}
