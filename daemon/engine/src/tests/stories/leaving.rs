//! When a sound replica may leave a node, and when that node is empty. All run under the stock policies.

use super::*;
use crate::Remnant;

/// As `kbheal evacuate --wait` sees it. The daemon has to agree.
fn left_on(world: &World, node: &str) -> Vec<Remnant> {
    let left = Vec::from_iter(world.seen_by_a_command().left_on(world.api.get(node).unwrap()).into_values());
    let records = &world.api.get::<directive::Directive>(&format!("evacuate-{node}")).unwrap().status.records;
    assert_eq!(left.is_empty(), records.iter().any(|record| record.event == Event::Evacuated));
    left
}

#[test]
fn a_move_keeps_its_guards_while_the_pod_is_not_ready() {
    let interruptions: [fn(&mut World, &str); 2] = [
        |world, instance| world.restart_pod(instance),
        |world, instance| world.troubles.misconfigured.push(instance.into()),
    ];
    let orders: [fn(&mut World, &str); 2] =
        [|world, node| world.evacuate(node, "ada"), |world, node| world.taint(node, "failing", "PreferNoSchedule")];
    let rebuild = json!({"from": ["Recommended"], "evacuate": true});
    let failing = policy(
        "failing-disk",
        json!({"when": "node.taints.exists(it, it.key == 'failing')", "for": "1m", "rebuild": rebuild}),
    );
    let policies = shipped_with(&[failing]);
    for (interrupt, order) in interruptions.into_iter().flat_map(|it| orders.map(|order| (it, order))) {
        for (engine, nodes, instance, node) in
            [(Engine::PostgreSql, THREE, DB0, "n1"), (Engine::MongoDb, TWO, DB1, "n2")]
        {
            let mut world = World::shipped(engine, nodes);
            world.context_mut().set_policies(policies.clone());
            world.troubles.misconfigured.push(DB2.into());
            order(&mut world, node);
            world.pass("3m");
            interrupt(&mut world, instance);
            world.pass("10m");
            world.assert_requests(0);
        }
    }
}

#[test]
fn a_policy_for_ready_replicas_does_not_take_a_pod_that_restarts() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    let rebuild = json!({"from": ["Recommended"], "allowReady": true});
    world.change_policy(json!({"when": "pod.name == 'db-mysql-0'", "for": "1m", "rebuild": rebuild}));
    world.pass("5m");
    world.troubles.misconfigured.push(DB0.into());
    world.pass("90s");
    world.assert_held(DB0, &[StillNeeded]);
    world.assert_requests(0);
}

#[test]
fn a_former_primary_moves_only_if_its_successor_had_passed() {
    for has_failed_for_long in [true, false] {
        let mut world = World::shipped(Engine::PostgreSql, THREE);
        world.rows.diverges = true;
        world.change_policy(json!({}));
        world.set_content(DB2, Content::Stale);
        world.pass(if has_failed_for_long { "10m" } else { "70s" });
        world.troubles.favourite = Some(DB2.into());
        world.evacuate("n1", "ada");
        world.pass("20m");
        assert_eq!(world.heirs.is_empty(), has_failed_for_long, "{}", world.records());
        world.assert_requests(0);
    }
}

#[test]
fn a_stale_replica_is_repaired_while_its_primary_waits_to_hand_over() {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    world.troubles.unreachable_proofs = true;
    world.pass("10m");
    world.evacuate("n1", "ada");
    world.pass("1h");
    world.set_content(DB1, Content::Stale);
    world.troubles.unreachable_proofs = false;
    world.pass_until(|world| world.is_healed(DB1) && world.is_healed(DB0));
}

#[test]
fn one_of_two_voters_stays() {
    for engine in [Engine::MongoDb, Engine::ApeCloudMySql] {
        let mut world = World::shipped(engine, TWO);
        world.evacuate("n2", "ada");
        world.pass("10m");
        world.assert_requests(0);
        assert!(world.holds(DB1).contains(&InstanceHealthy));
    }
}

#[test]
fn a_node_with_the_volume_of_a_stopped_or_offline_instance_is_not_empty() {
    for (nodes, instance, node) in [(ONE, DB0, "n1"), (THREE, DB2, "n3")] {
        for has_seen_it_run in [true, false] {
            let mut world = World::shipped(Engine::PostgreSql, nodes);
            let volume = volume_name(&world, instance);
            world.take_offline(instance);
            world.pass("1m");
            if !has_seen_it_run {
                world.api.delete(Kind::CopyAccount, "default.db-mysql");
                world.restart();
            }
            world.evacuate(node, "ada");
            world.pass("1m");
            assert_eq!(left_on(&world, node), [Remnant::Offline(volume.as_str().into())]);
            let forecasts = report::Drill::new(world.context(), report::Detail::Request, world.now)
                .lose(&[world.api.get(node).unwrap()]);
            assert_eq!(forecasts.iter().filter(|it| it.outcome.is_unhealable()).count(), usize::from(nodes == ONE));
            assert!(world.give_up(&volume));
            world.tick();
            assert_eq!((left_on(&world, node), world.reclaim_policy(&volume)), (vec![], Some("Delete")));
        }
    }
}

#[test]
fn a_node_is_not_empty_while_the_replica_that_left_it_is_unproven() {
    let mut world = World::shipped(Engine::PostgreSql, TWO);
    world.troubles.unreachable_proofs = true;
    world.evacuate("n2", "ada");
    world.assert_heals(DB1);
    world.pass("1h");
    assert!(matches!(left_on(&world, "n2")[..], [Remnant::Unproven(_)]));
    world.troubles.unreachable_proofs = false;
    world.pass("10m");
    assert_eq!(left_on(&world, "n2"), []);
}

#[test]
fn a_node_with_an_old_volume_that_may_be_ahead_is_not_empty() {
    let mut world = World::shipped(Engine::PostgreSql, ONE);
    world.delete_node("n1");
    world.pass("10m");
    world.approve(DB0, &[]);
    world.assert_heals(DB0);
    world.bring_back("n1");
    world.evacuate("n1", "ada");
    world.pass("1m");
    assert!(matches!(left_on(&world, "n1")[..], [Remnant::OldVolume(..)]));
}

#[test]
fn a_restore_does_not_land_on_a_node_that_is_being_emptied() {
    let mut world = World::shipped(Engine::PostgreSql, THREE);
    world.evacuate("n2", "ada");
    let target = world.pass_until_requested().target.unwrap();
    world.tick();
    world.evacuate(&target, "ada");
    world.run_daemon();
    assert_eq!(left_on(&world, &target), [Remnant::Arriving]);
    world.assert_heals(DB1);
    assert_ne!(world.machine_of(DB1), Some(target.as_str()));
    assert_eq!(left_on(&world, &target), []);
}

#[test]
fn an_abort_holds_while_the_operator_is_down() {
    let mut world = World::shipped(Engine::MySql, THREE);
    let old = volume_name(&world, DB1);
    world.delete_node("n2");
    world.pass_until_requested();
    world.pass("20s");
    world.troubles.no_operator = true;
    world.pass("3m");
    world.bring_back("n2");
    world.pass_until(|world| world.is_healthy(DB1));
    world.tick();
    world.troubles.no_operator = false;
    world.pass("5m");
    assert_eq!((world.phase(DB1), volume_name(&world, DB1)), (Some(Phase::Recovered), old));
}
