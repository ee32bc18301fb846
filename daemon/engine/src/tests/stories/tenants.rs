//! Someone with full rights in one namespace gets no further.

use super::*;

/// Adds cluster `a` in namespace `tenant`, with `A0` on n4.
fn with_tenant() -> World {
    let mut world = World::new();
    world.add_database(Blueprint { namespace: "tenant", ..Blueprint::on("a", &["n4", "n5", "n6"]) });
    world.load(&[policy("node-gone", json!({})), limits(json!({"maxNodesDown": "2", "maxPerHour": 10}))]);
    world.tick();
    world
}

#[test]
fn a_forged_incident_changes_nothing_in_another_namespace() {
    let outcome = |forgery: Option<Forgery>| {
        let mut world = World::new();
        let retained = volume_name(&world, DB0);
        world.api.edit(&retained, |volume: &mut PersistentVolume| volume.reclaim_policy = RETAIN.into());
        world.delete_node("n2");
        while !world.is_healed(DB1) && world.holds(DB1).is_empty() {
            forgery.into_iter().for_each(|forgery| world.forge(forgery));
            world.tick();
        }
        let policies = Vec::from_iter(world.api.all::<PersistentVolume>().map(|it| it.reclaim_policy.clone()));
        (world.now, world.events(DB1), policies)
    };
    for forgery in Forgery::ALL {
        assert_eq!(outcome(Some(forgery)), outcome(None), "{forgery:?}");
    }
}

#[test]
fn a_namespace_that_refuses_requests_fails_by_itself() {
    let mut world = with_tenant();
    world.forbid("tenant", "create the OpsRequest");
    world.delete_node("n4");
    world.tick();
    world.delete_node("n2");
    world.assert_heals(DB1);
    world.assert_recorded("The API server refused: denied by an admission policy");
    world.assert_held(A0, &[Backoff]);
}

#[test]
fn a_hold_that_protects_others_is_lifted_only_with_cluster_wide_rights() {
    let mut world = World::new();
    world.load(&[policy("node-gone", json!({})), delegation(json!({"namespaces": ["default"], "maxMode": "Enforce"}))]);
    world.start_other_request("elsewhere", true);
    lose_n2(&mut world);
    world.approve(DB1, &[Budget]);
    let backing = world.api.all::<directive::Directive>().next().unwrap().key.name.clone();
    world.api.delete(Kind::Directive, &backing);
    world.pass("5m");
    world.assert_held(DB1, &[Budget]);
    world.back_approval("db-mysql-1.1");
    world.assert_heals(DB1);
}

#[test]
fn a_strangers_rebuild_holds_the_slot_by_name_only_where_swaps_can_race() {
    for (release, holds) in [("1.0.2", vec![Budget]), ("1.0.3-beta.7", vec![])] {
        let mut world = World::new();
        world.api.put(Deployment::labelled(key("kubeblocks"), release));
        world.start_other_request("elsewhere", true);
        let created = Some(world.now);
        world.api.edit("theirs", |request: &mut OpsRequest| request.created = created);
        world.delete_node("n2");
        world.pass("40m");
        world.assert_held(DB1, &holds);
        assert_eq!(
            world
                .records()
                .contains("Held for 30m. Budget: The limit maxConcurrent (1) is reached, by OpsRequest default/theirs"),
            !holds.is_empty()
        );
    }
}

#[test]
fn a_wrong_volume_holds_only_its_own_namespace() {
    let mut world = with_tenant();
    world.fates.push_back(Fate::TakesAnothersVolume);
    world.delete_node("n4");
    world.pass_until(|world| world.holds(A0) == [VolumeMismatch]);
    world.delete_node("n2");
    world.assert_heals(DB1);
}

#[test]
fn the_request_of_a_deleted_incident_is_stopped() {
    let mut world = World::new();
    let order = start_rebuild(&mut world);
    world.api.delete(Kind::Incident, "db-mysql-1.1");
    world.pass("30s");
    assert_eq!(world.api.get::<OpsRequest>(&order.name).unwrap().phase, "Aborted");
    world.assert_heals(DB1);
}
