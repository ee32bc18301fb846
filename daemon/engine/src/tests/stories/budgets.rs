//! The hourly budgets: what counts as one cause, and how moves give way to losses.

use super::*;
use crate::report::Detail;

fn name(number: usize) -> &'static str {
    format!("c{number}").leak()
}

/// So many clusters have their second instance on n2, and there is an empty node for every two. The stock policies
/// apply, with these limits in place of theirs if there are any.
fn full_node(replicas: usize, limit: Option<Value>) -> World {
    let mut world = World::empty(KubeBlocks::V1_2, 3 + replicas / 2, shipped());
    for number in 0..replicas {
        let mut blueprint = Blueprint::on(name(number), &["n1", "n2", "n3"]);
        blueprint.needs.requests.millicores = 100;
        world.add_database(blueprint);
    }
    world.run_engine(Engine::MySql);
    limit.into_iter().for_each(|limit| world.load(&[policy("node-gone", json!({})), limits(limit)]));
    world.timing.restore = span("10m");
    world.pass("3m");
    world
}

#[test]
fn the_replicas_of_a_node_that_is_gone_are_one_cause_under_the_stock_files() {
    let mut world = full_node(40, None);
    world.delete_node("n2");
    world.pass("2m");
    let estimate = report::plan(world.context(), Detail::Verdict, world.now).estimate.unwrap();
    assert!(estimate.replicas == 40 && estimate.last_back_in_seconds < 3600, "{estimate:?}");
    world.pass("10m");
    world.restart();
    world.pass("18m");
    assert!((0..40).all(|number| world.is_healed(&format!("c{number}-mysql-1"))), "{}", world.records());
    world.assert_requests(40);
}

#[test]
fn max_per_hour_counts_rebuilds_where_it_is_set_or_nothing_is() {
    let rows = [
        (json!({}), 10),
        (json!({"maxPerHour": 3}), 3),
        (json!({"maxCausesPerHour": 1}), 12),
        (json!({"maxCausesPerHour": 1, "maxPerHour": 4}), 4),
        (json!({"maxCausesPerHour": 0}), 0),
    ];
    for (mut limit, requests) in rows {
        limit["maxConcurrent"] = json!("Auto");
        let mut world = full_node(12, Some(limit));
        world.delete_node("n2");
        world.pass("30m");
        world.assert_requests(requests);
    }
}

#[test]
fn each_node_is_a_cause_and_so_is_each_rebuild_on_a_node_that_is_there() {
    let limit = || json!({"maxNodesDown": "50%", "maxCausesPerHour": 2});
    let mut world = three_clusters(limit());
    ["n2", "n5", "n8"].into_iter().for_each(|node| world.delete_node(node));
    world.pass("50m");
    world.assert_requests(2);
    assert!(world.incident(DB1).unwrap().status.holds[0].message.contains("maxCausesPerHour (2) is reached"));
    world.pass("20m");
    world.assert_requests(3);

    let mut world = full_node(4, None);
    world.load(&[policy("wrong", json!({"when": "pod.crashLooping"})), limits(limit())]);
    (0..4).for_each(|number| world.set_content(&format!("c{number}-mysql-1"), Content::Corrupt));
    world.pass("50m");
    world.assert_requests(2);
}

#[test]
fn a_loss_comes_before_every_move_and_moves_cannot_use_up_its_budget() {
    for limit in [json!({"maxPerHour": 2}), json!({"maxCausesPerHour": 1})] {
        let mut world = full_node(24, Some(limit));
        // It keeps more healthy replicas than the others have, which is all that would put it last.
        world.add_database(Blueprint::on("wide", &["n4", "n5", "n6", "n7", "n8"]));
        world.evacuate("n2", "ada");
        world.pass("19m");
        world.assert_requests(2);
        world.delete_node("n5");
        let (lost_at, next) = (world.now, world.pass_until_requested());
        assert_eq!(next.instance, "wide-mysql-1", "{}", world.records());
        assert!(next.at <= span("6m").after(lost_at));
    }
}

#[test]
fn a_replica_that_only_settles_holds_no_slot() {
    let mut world = full_node(2, Some(json!({"maxConcurrent": 1})));
    world.delete_node("n2");
    world.pass_until(|world| world.requests.len() == 2);
    assert_eq!(world.stage(&world.requests[0].instance), Some(Stage::Verifying));
}
