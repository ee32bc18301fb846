//! Many failures at once: the outage breaker and the budgets.

use super::*;

#[test]
fn an_outage_holds_everything_then_cools_down_then_heals_one_at_a_time() {
    let mut world = World::without_databases();
    let nodes = ["n1", "n2", "n3", "n4", "n5", "n6", "n7", "n8", "n9", "n10"];
    for (number, cluster) in ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"].into_iter().enumerate() {
        world.add_database(Blueprint::on(cluster, &[0, 3, 6].map(|offset| nodes[(number + offset) % 10])));
    }
    world.tick();
    ["n1", "n2", "n3", "n4"].into_iter().for_each(|node| world.delete_node(node));
    world.pass("8m");
    world.assert_held(A0, &[MassOutage]);
    world.assert_recorded("4 of the 10 nodes");

    ["n3", "n4"].into_iter().for_each(|node| world.bring_back(node));
    world.pass("10m");
    world.assert_requests(0);
    world.pass_until(|world| {
        assert!(world.api.all::<OpsRequest>().filter(|request| !request.is_finished()).count() <= 1);
        world.replicas().all(|replica| world.is_healthy(&replica.name))
    });
    world.assert_requests(6);
}

#[test]
fn a_restart_does_not_cut_the_cooldown_short() {
    for outage in ["6m", "1m"] {
        let mut world = three_clusters(json!({}));
        world.delete_node("n2");
        world.cut_off("n4");
        world.pass(outage);
        world.bring_back("n4");
        world.tick();
        world.restart();
        world.pass("9m");
        world.assert_held(DB1, &[MassOutage]);
        world.assert_heals(DB1);
    }
}

#[test]
fn a_whole_zone_is_an_outage_whatever_its_share() {
    let mut world = three_clusters(json!({"maxNodesDown": "50%"}));
    world.label_nodes(&["n2", "n4"], ZONE_LABEL, "a");
    world.delete_node("n4");
    lose_n2(&mut world);
    world.assert_held(DB1, &[MassOutage]);
    world.assert_recorded("in zone a");

    world.restart();
    world.pass("20m");
    world.assert_requests(0);
}

#[test]
fn nodes_without_instances_make_no_outage() {
    let mut world = World::new();
    ["n5", "n6", "n7", "n8"].into_iter().for_each(|node| world.cut_off(node));
    lose_n2(&mut world);
    world.assert_requests(1);
}

#[test]
fn a_flapping_node_never_lasts_the_timer() {
    let mut world = World::new();
    world.change_policy(json!({"when": UNREADY, "rebuild": {"force": true}}));
    for status in ["Unknown", "True"].repeat(6) {
        world.set_ready("n2", status);
        world.pass("2m");
    }
    world.assert_requests(0);
}

/// The model has no `lastTransitionTime`, so a kubelet's clock cannot move the timer either.
#[test]
fn unknown_and_then_false_is_one_outage_by_the_daemons_own_clock() {
    let mut world = World::new();
    world.change_policy(json!({"when": UNREADY, "rebuild": {"force": true}}));
    world.set_ready("n2", "Unknown");
    world.pass("3m");
    world.set_ready("n2", "False");
    world.pass("2m");
    world.assert_requests(0);
    world.tick();
    world.assert_requests(1);
}

#[test]
fn the_component_with_the_fewest_copies_goes_first() {
    let mut world = three_clusters(json!({"maxNodesDown": "50%"}));
    world.troubles.misconfigured.push(DB2.into());
    world.delete_node("n4");
    lose_n2(&mut world);
    assert_eq!(world.requests[0].instance, DB1);
    world.assert_held(A0, &[Budget]);
    world.assert_heals(A0);
}

#[test]
fn two_may_run_at_once_but_never_in_one_cluster_and_no_number_lets_swaps_race() {
    for (swaps_race, requests) in [(false, 2), (true, 1)] {
        let mut world = three_clusters(json!({"maxNodesDown": "50%", "maxConcurrent": 3}));
        if !swaps_race {
            world.end_swap_race();
        }
        ["n3", "n4"].into_iter().for_each(|node| world.delete_node(node));
        lose_n2(&mut world);
        world.assert_requests(requests);
        assert!(world.holds(DB2).contains(&ClusterBusy));
    }
}

#[test]
fn only_a_hold_that_passes_by_itself_counts_as_queued() {
    use report::State::{Held, Queued};
    let stop: Change = |world| world.api.edit("db-mysql", |it: &mut Component| it.stopped = true);
    let cases: [(Value, Change, _); 4] = [
        (json!({}), |world| world.start_other_request("db", false), Queued),
        (json!({}), stop, Held),
        (json!({"maxConcurrent": 0}), |_| {}, Held),
        (json!({"maxPerHour": 0}), |_| {}, Held),
    ];
    for (limits, change, expected) in cases {
        let mut world = three_clusters(limits);
        world.delete_node("n2");
        world.pass("2m");
        change(&mut world);
        world.pass("10m");
        assert_eq!(report::State::of(world.incident(DB1).unwrap()), expected, "{}", world.records());
    }
}

#[test]
fn the_hourly_budget_survives_a_restart() {
    let mut world = three_clusters(json!({"maxNodesDown": "50%", "maxPerHour": 2}));
    ["n2", "n4", "n7"].into_iter().for_each(|node| world.delete_node(node));
    world.pass("30m");
    world.restart();
    world.tick();
    world.assert_held(DB1, &[Budget]);
    assert!(world.is_healed(A0) && world.is_healed(B0));
    let third = world.pass_until_requested();
    assert_eq!((third.at - world.requests[0].at).num_minutes(), 60);
}

#[test]
fn the_hour_is_counted_from_the_request_not_from_its_record() {
    let mut world = three_clusters(json!({"maxNodesDown": "50%", "maxPerHour": 1}));
    ["n2", "n4"].into_iter().for_each(|node| world.delete_node(node));
    world.step_until(|world| world.stage(A0) == Some(Stage::Recorded));
    world.disconnect(Kind::Node);
    world.pass("40m");
    world.relist(Kind::Node);
    let (first, second) = (world.pass_until_requested(), world.pass_until_requested());
    assert_eq!((second.at - first.at).num_minutes(), 60);
}
