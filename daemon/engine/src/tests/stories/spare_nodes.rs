//! The placeholders that ask an autoscaler for a node, and keep it. Each story plays the scheduler itself.

use kbheal_model::hold::Class;

use super::*;
use crate::report::{Detail, Drill, DrillOutcome};

fn with_spares(changes: Value, max: u32) -> [Value; 2] {
    let limit = json!({"maxConcurrent": "Auto", "spareNodes": {"namespace": "spare", "max": max}});
    [policy("node-gone", changes), limits(limit)]
}

/// Each of the three nodes has an instance of each cluster, and those repel their own kind.
fn full(clusters: &[&'static str], adjust: impl Fn(&mut Needs)) -> World {
    let mut world = World::empty(KubeBlocks::V1_2, 3, parse(&with_spares(json!({}), 2)));
    for cluster in clusters {
        let mut blueprint = Blueprint::on(cluster, THREE);
        blueprint.needs.anti_affinity.push(away_from(cluster, HOSTNAME_LABEL));
        adjust(&mut blueprint.needs);
        world.add_database(blueprint);
    }
    world.tick();
    world
}

fn away_from(cluster: &str, topology_key: &str) -> PodTerm {
    let label_selector =
        Some(LabelSelector { match_labels: labels(&[(CLUSTER_LABEL, cluster)]), ..Default::default() });
    PodTerm { label_selector, topology_key: topology_key.into(), ..PodTerm::default() }
}

fn purposes(world: &World) -> Vec<&str> {
    world.placeholders.values().map(|(pod, _)| pod.labels.get(PLACEHOLDER_LABEL).unwrap().as_str()).collect()
}

fn edit_all(world: &mut World, edit: impl Fn(&mut Pod)) {
    world.placeholders.values_mut().for_each(|(pod, _)| edit(pod));
}

fn bring(world: &mut World, node: &str) {
    world.add_node(node);
    edit_all(world, |pod| pod.node = Some(node.into()));
}

fn asking() -> World {
    let mut world = full(&["db"], |_| {});
    lose_n2(&mut world);
    assert_eq!(purposes(&world), ["ask"]);
    world
}

#[track_caller]
fn assert_hold(world: &World, class: Class, words: &str) {
    let holds = &world.incident(DB1).unwrap().status.holds;
    assert!(matches!(&holds[..], [hold] if hold.class == class && hold.message.contains(words)), "{holds:?}");
}

#[test]
fn a_placeholder_asks_waits_for_the_storage_holds_the_room_and_then_only_the_node() {
    let mut world = asking();
    assert_hold(&world, Class::Wait, "asks an autoscaler");
    world.api.put(StorageClass { key: Key::global("local"), provisioner: "lvm".into(), ..StorageClass::default() });
    world.api.put(CSIDriver { key: Key::global("lvm"), publishes_capacity: false });
    world.api.put(CSINode { key: Key::global("new"), drivers: [].into() });
    bring(&mut world, "new");
    world.pass("3m");
    world.assert_requests(0);
    assert_eq!(purposes(&world), ["ask"]);

    world.api.put(CSINode { key: Key::global("new"), drivers: [("lvm".into(), None)].into() });
    let order = world.pass_until_requested();
    world.restart();
    world.tick();
    assert_eq!((order.target.unwrap().as_str(), purposes(&world)), ("new", vec!["reserve"]));
    world.pass_until(|world| world.stage(DB1) == Some(Stage::Verifying));
    assert_eq!(purposes(&world), ["keep"]);
    world.assert_heals(DB1);
    assert!(world.placeholders.is_empty());
}

#[test]
fn it_asks_for_the_instances_node_and_has_no_rule_that_would_repel_the_instance() {
    let mut world = full(&["db"], |needs| {
        needs.node_selector = labels(&[("disk", "ssd"), (HOSTNAME_LABEL, "n2")]);
        needs.node_affinity = [pinned_by("pool", "db"), pinned_by(HOSTNAME_LABEL, "n1")].concat();
        needs.anti_affinity.push(away_from("db", "rack"));
        needs.requests.others = [("hugepages-2Mi".into(), 4 << 20)].into();
    });
    THREE.iter().for_each(|node| world.label_nodes(&[node], "rack", node));
    world.label_nodes(THREE, PLATFORM_LABELS[0], "arm64");
    let allowed_topologies = pinned_by(ZONE_LABEL, "a");
    world.api.put(StorageClass { key: Key::global("local"), allowed_topologies, ..StorageClass::default() });
    lose_n2(&mut world);
    let spec = &world.placeholders.values().next().unwrap().1["spec"];
    let terms =
        &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    let not = |rack| Requirement { operator: Operator::NotIn, ..Requirement::is("rack", rack) };
    let rules = [
        not("n1"),
        not("n3"),
        Requirement::is(PLATFORM_LABELS[0], "arm64"),
        Requirement::is("pool", "db"),
        Requirement::is(ZONE_LABEL, "a"),
    ];
    assert_eq!((terms, &spec["nodeSelector"]), (&json!([{"matchExpressions": rules}]), &json!({"disk": "ssd"})));
    assert_eq!(spec["containers"][0]["resources"]["limits"], json!({"hugepages-2Mi": "4194304"}));
    assert!(!spec["affinity"]["podAntiAffinity"].to_string().contains("rack"));
}

#[test]
fn none_is_made_unless_a_new_node_is_all_that_is_missing() {
    let rows: [Change; 8] = [
        |world| world.load(&[policy("node-gone", json!({}))]),
        |world| world.load(&with_spares(json!({"mode": "Observe"}), 2)),
        |world| world.load(&with_spares(json!({"mode": "Approve"}), 2)),
        |world| world.pause("db", true),
        |world| world.cut_off("n3"),
        |world| world.set_template("db", 10, "missing"),
        |world| world.api.edit("db-mysql", |set: &mut InstanceSet| set.selects_hostname = true),
        |world| {
            world.daemon.options.observe_only = true;
            world.restart();
        },
    ];
    for (row, change) in rows.into_iter().enumerate() {
        let mut world = full(&["db"], |needs| needs.node_selector.extend((row == 6).then_some((HOSTNAME_LABEL, "n2"))));
        world.api.put(StorageClass { key: Key::global("local"), ..StorageClass::default() });
        change(&mut world);
        lose_n2(&mut world);
        world.pass("5m");
        let would_ask = world.records().contains("Would rebuild from backup db-b1 on a node that an autoscaler adds");
        let is_held = world.holds(DB1).contains(&NoTargetNode);
        assert!(if [1, 7].contains(&row) { would_ask } else { is_held }, "row {row}\n{}", world.records());
        assert!(!world.writes.iter().any(|it| matches!(it, effect::Write::CreatePlaceholder(_))), "row {row}");
    }
}

#[test]
fn it_goes_on_every_ending_even_one_that_no_daemon_saw() {
    let endings: [Change; 6] = [
        |world| world.bring_back("n2"),
        |world| world.pause("db", true),
        |world| _ = world.decline(DB1),
        |world| world.cut_off("n3"),
        |world| world.load(&[policy("node-gone", json!({}))]),
        |world| world.api.delete(Kind::Cluster, "db"),
    ];
    for (row, end) in endings.into_iter().enumerate() {
        for restarts in [false, row != 4] {
            let mut world = asking();
            end(&mut world);
            if restarts {
                world.restart();
            }
            world.pass("2m");
            assert!(world.placeholders.is_empty(), "row {row}\n{}", world.records());
        }
    }
}

#[test]
fn no_more_ask_than_the_limit_and_one_whose_node_is_taken_asks_again() {
    let mut world = full(&["a", "b", "c"], |needs| needs.requests.memory = 40 << 30);
    lose_n2(&mut world);
    assert_eq!(purposes(&world), ["ask", "ask"]);
    let lane = |(pod, _): &(Pod, Value)| pod.labels.get("kbheal.io/lane").cloned();
    assert_ne!(world.placeholders.values().next().map(lane), world.placeholders.values().last().map(lane));
    bring(&mut world, "new");
    world.pass("30s");
    assert_eq!(purposes(&world), ["ask", "ask", "reserve"]);
    assert!(world.placeholders.values().all(|(pod, _)| pod.node.is_none()));
}

#[test]
fn a_person_hears_why_no_node_comes() {
    let mut world = asking();
    edit_all(&mut world, |pod| pod.message = "0/2 nodes are available".into());
    world.pass("16m");
    assert_hold(&world, Class::Remedy, "The scheduler says: \"0/2 nodes are available\"");
    bring(&mut world, "new");
    world.taint("new", "gpu", "NoSchedule");
    world.tick();
    assert_hold(&world, Class::Remedy, "It is on new, a node with a taint");

    let mut world = full(&["db"], |_| {});
    world.forbid("spare", "create a placeholder");
    lose_n2(&mut world);
    world.pass("1m");
    assert_hold(&world, Class::Remedy, "denied by an admission policy");
    world.add_node("by-hand");
    world.assert_heals(DB1);
}

#[test]
fn a_move_asks_too_and_is_aborted_if_other_pods_take_its_room() {
    let mut world = full(&["db"], |_| {});
    world.timing.restore = span("30m");
    world.evacuate("n2", "ada");
    world.pass("1m");
    assert_eq!(purposes(&world), ["ask"]);
    bring(&mut world, "new");
    let order = world.pass_until_requested();
    world.tick();
    edit_all(&mut world, |pod| pod.unschedulable = true);
    world.pass("4m");
    world.assert_recorded("Other pods have taken the instance's room");
    assert!(!world.has_swapped(&order.name) && world.is_healthy(DB1));
}

#[test]
fn a_drill_counts_on_the_autoscaler() {
    let mut world = full(&["db"], |_| {});
    let outcome = |world: &World| {
        Drill::new(world.context(), Detail::Verdict, world.now).lose(&[world.api.get("n2").unwrap()])[0].outcome
    };
    assert_eq!(outcome(&world), DrillOutcome::Healed);
    world.load(&[policy("node-gone", json!({}))]);
    assert_eq!(outcome(&world), DrillOutcome::Held);
}
