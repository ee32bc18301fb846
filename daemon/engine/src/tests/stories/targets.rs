//! Which node gets the new volume.

use super::*;

/// Only n1 to n5 exist. n4 would be chosen, and n5 after it.
fn small_world(needs: impl FnOnce(&mut Needs)) -> World {
    let mut world = World::empty(KubeBlocks::V1_0, 5, parse(&[policy("node-gone", json!({}))]));
    let mut blueprint = Blueprint::default();
    needs(&mut blueprint.needs);
    world.add_database(blueprint);
    world.tick();
    world
}

fn target(world: &mut World) -> String {
    start_rebuild(world).target.unwrap().into()
}

fn local_class(is_static: bool, allowed_topologies: Vec<NodeTerm>) -> StorageClass {
    StorageClass { key: Key::global("local"), is_static, allowed_topologies, ..StorageClass::default() }
}

fn publish_capacity(world: &mut World, node: &str, gibibytes: u64) {
    let nodes = Some(LabelSelector { match_labels: labels(&[(HOSTNAME_LABEL, node)]), ..LabelSelector::default() });
    let largest_volume = gibibytes << 30;
    world.api.put(CSIStorageCapacity {
        key: key(node),
        storage_class: "local".into(),
        nodes,
        largest_volume,
        free: Some(largest_volume),
    });
}

fn add_free_volume(world: &mut World, node: &str, gibibytes: u64) {
    world.api.put(PersistentVolume {
        key: Key::global(format!("free-{node}")),
        affinity: pinned_by(HOSTNAME_LABEL, node),
        storage_class: "local".into(),
        bytes: gibibytes << 30,
        ..PersistentVolume::default()
    });
}

fn fill(world: &mut World, node: &str) {
    let needs =
        Needs { requests: Resources { millicores: 15_500, pods: 1, ..Resources::default() }, ..Needs::default() };
    world.api.put(Pod { key: key(node), uid: node.into(), node: Some(node.into()), needs, ..Pod::default() });
}

#[test]
fn a_node_that_cannot_take_the_instance_is_passed_over() {
    assert_eq!(target(&mut small_world(|_| {})), "n4");
    let obstacles: [Change; 14] = [
        |world| world.api.edit("n4", |node: &mut Node| node.deleting = true),
        |world| world.taint("n4", "DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule"),
        |world| add_free_volume(world, "n5", 10),
        |world| {
            world.label_nodes(&["n1", "n2", "n3", "n5"], PLATFORM_LABELS[0], "arm64");
            world.label_nodes(&["n4"], PLATFORM_LABELS[0], "amd64");
        },
        |world| {
            let provisioner = "local".into();
            world.api.put(StorageClass { provisioner, ..local_class(false, Vec::new()) });
            world.api.put(CSINode { key: Key::global("n5"), drivers: [("local".into(), None)].into() });
        },
        |world| world.cut_off("n4"),
        |world| world.api.edit("n4", |node: &mut Node| node.unschedulable = true),
        |world| world.api.edit("n4", |node: &mut Node| node.paused = true),
        |world| world.taint("n4", "gpu", "NoSchedule"),
        |world| fill(world, "n4"),
        |world| world.api.put(local_class(false, pinned_by(HOSTNAME_LABEL, "n5"))),
        |world| [("n4", 9), ("n5", 10)].into_iter().for_each(|(node, size)| publish_capacity(world, node, size)),
        |world| {
            world.api.put(local_class(true, Vec::new()));
            [("n4", 9), ("n5", 10)].into_iter().for_each(|(node, size)| add_free_volume(world, node, size));
        },
        |world| world.label_nodes(&["n2", "n5"], ZONE_LABEL, "a"),
    ];
    for (row, obstacle) in obstacles.into_iter().enumerate() {
        let mut world = small_world(|_| {});
        obstacle(&mut world);
        assert_eq!(target(&mut world), "n5", "row {row}");
    }
}

#[test]
fn the_pods_selector_and_affinity_are_obeyed() {
    let requests: [fn(&mut Needs); 2] = [
        |needs| needs.node_selector = labels(&[("disk", "ssd")]),
        |needs| needs.node_affinity = pinned_by("disk", "ssd"),
    ];
    for request in requests {
        let mut world = small_world(request);
        world.label_nodes(&["n5"], "disk", "ssd");
        assert_eq!(target(&mut world), "n5");
        world.assert_heals(DB1);
    }
}

#[test]
fn a_host_name_in_the_selector_binds_only_if_the_user_put_it_there() {
    for (selects_hostname, holds) in [(true, vec![NoTargetNode]), (false, vec![])] {
        let mut world = small_world(|needs| needs.node_selector = labels(&[(HOSTNAME_LABEL, "n2")]));
        world.api.edit("db-mysql", |set: &mut InstanceSet| set.selects_hostname = selects_hostname);
        lose_n2(&mut world);
        world.assert_held(DB1, &holds);
        world.assert_requests(usize::from(!selects_hostname));
    }
}

#[test]
fn a_tolerated_or_soft_taint_is_no_obstacle() {
    let toleration = Toleration { key: "db".into(), operator: "Exists".into(), ..Toleration::default() };
    let mut world = small_world(|needs| needs.tolerations.push(toleration));
    world.taint("n4", "db", "NoExecute");
    world.taint("n4", "busy", "PreferNoSchedule");
    assert_eq!(target(&mut world), "n4");
}

#[test]
fn anti_affinity_rules_out_the_domains_of_the_peers() {
    let label_selector = Some(LabelSelector { match_labels: labels(&[(CLUSTER_LABEL, "db")]), ..Default::default() });
    let rule = PodTerm { label_selector, topology_key: "rack".into(), ..PodTerm::default() };
    let mut world = small_world(|needs| needs.anti_affinity.push(rule));
    world.label_nodes(&["n1", "n3", "n4", "n5"], "rack", "a");
    lose_n2(&mut world);
    world.assert_recorded("4 ruled out by pod anti-affinity");
    world.label_nodes(&["n5"], "rack", "b");
    assert_eq!(world.pass_until_requested().target.unwrap(), "n5");
}

#[test]
fn room_that_is_freed_later_is_noticed() {
    let mut world = small_world(|_| {});
    ["n1", "n3", "n4", "n5"].into_iter().for_each(|node| fill(&mut world, node));
    lose_n2(&mut world);
    world.assert_held(DB1, &[NoTargetNode]);
    world.api.delete(Kind::Pod, "n3");
    assert_eq!(world.pass_until_requested().target.unwrap(), "n3");
}

#[test]
fn all_volumes_of_an_instance_must_fit_together() {
    let mut world = World::with(Blueprint { volumes: vec!["data", "log"], ..Blueprint::default() });
    [("n4", 19), ("n5", 20)].into_iter().for_each(|(node, size)| publish_capacity(&mut world, node, size));
    assert_eq!(target(&mut world), "n5");
}

#[test]
fn the_target_is_sent_by_its_host_name() {
    let mut world = small_world(|_| {});
    world.label_nodes(&["n4"], HOSTNAME_LABEL, "four");
    assert_eq!(target(&mut world), "four");
    world.assert_heals(DB1);
}

#[test]
fn the_node_of_a_failed_attempt_is_avoided() {
    let mut world = small_world(|_| {});
    world.fates.push_back(Fate::FindsNoNode);
    assert_eq!(target(&mut world), "n4");
    assert_eq!(world.pass_until_requested().target.unwrap(), "n5");
}

#[test]
fn the_old_node_is_the_last_resort() {
    for (cordoned, expected) in [(&["n3", "n4", "n5"][..], "n1"), (&["n1", "n3", "n4", "n5"], "n2")] {
        let mut world = small_world(|_| {});
        world.change_policy(json!({"when": "pod.crashLooping"}));
        cordoned.iter().for_each(|name| world.api.edit(name, |node: &mut Node| node.unschedulable = true));
        world.set_content(DB1, Content::Corrupt);
        assert_eq!(world.pass_until_requested().target.unwrap(), expected);
    }
}

#[test]
fn with_no_node_left_in_the_old_zone_the_emptiest_of_all_others_is_chosen() {
    let mut world = World::new();
    world.add_database(Blueprint::on("a", &["n4", "n5", "n6"]));
    for (nodes, zone) in [(&["n2"][..], "old"), (&["n1", "n4", "n5"], "a"), (&["n3", "n6", "n8"], "b"), (&["n9"], "c")]
    {
        world.label_nodes(nodes, ZONE_LABEL, zone);
    }
    ["n7", "n10"].into_iter().for_each(|node| world.delete_node(node));
    world.tick();
    assert_eq!(target(&mut world), "n8");
}

#[test]
fn volumes_that_are_each_small_enough_fit() {
    let mut world = World::with(Blueprint { volumes: vec!["data", "log"], ..Blueprint::default() });
    publish_capacity(&mut world, "n5", 10);
    world.api.edit("n5", |capacity: &mut CSIStorageCapacity| capacity.free = None);
    assert_eq!(target(&mut world), "n5");
}

#[test]
fn a_class_that_binds_at_once_cannot_be_steered() {
    let mut world = small_world(|_| {});
    world.api.put(StorageClass { binds_at_once: true, ..local_class(false, Vec::new()) });
    lose_n2(&mut world);
    world.assert_held(DB1, &[NoTargetNode]);
    world.assert_recorded("binds Immediate");
}

fn name_node(world: &mut World, node: &str) {
    world.approve(DB1, &[NoTargetNode]);
    world
        .api
        .edit("db-mysql-1.1", |it: &mut Incident| it.spec.approval.as_mut().unwrap().target_node = Some(node.into()));
    world.back_approval("db-mysql-1.1");
}

/// Only n4 is in the pod's pool, and `obstacle` stands in the way there.
fn held_for_a_node(obstacle: Change) -> World {
    let label_selector = Some(LabelSelector { match_labels: labels(&[(CLUSTER_LABEL, "db")]), ..Default::default() });
    let mut world = small_world(|needs| {
        needs.node_selector = labels(&[("pool", "db")]);
        needs.anti_affinity.push(PodTerm { label_selector, topology_key: "rack".into(), ..PodTerm::default() });
    });
    world.label_nodes(&["n4"], "pool", "db");
    obstacle(&mut world);
    lose_n2(&mut world);
    world.assert_held(DB1, &[NoTargetNode]);
    world
}

fn cordon_n4(world: &mut World) {
    world.api.edit("n4", |node: &mut Node| node.unschedulable = true);
    world.taint("n4", "node.kubernetes.io/unschedulable", "NoSchedule");
}

#[test]
fn a_person_may_name_a_node_that_only_looks_unfit() {
    let obstacles: [Change; 3] = [|world| fill(world, "n4"), cordon_n4, |world| publish_capacity(world, "n4", 1)];
    for obstacle in obstacles {
        let mut world = held_for_a_node(obstacle);
        world.assert_recorded("--override NoTargetNode --target-node NODE");
        name_node(&mut world, "n4");
        let now = world.now;
        world.api.edit("db-mysql-1.1", |it: &mut Incident| _ = it.approve("bo", now, &[Backoff]));
        world.back_approval("db-mysql-1.1");
        assert_eq!(world.pass_until_requested().target.unwrap(), "n4");
    }
}

#[test]
fn a_named_node_that_the_pod_cannot_run_on_is_refused() {
    let rows: [(Change, &str, &str); 6] = [
        (cordon_n4, "n5", "n5, a node outside the pod's node selector"),
        (cordon_n4, "n99", "n99, a node that does not exist"),
        (|world| world.taint("n4", "gpu", "NoSchedule"), "n4", "n4, a node with a taint"),
        (|world| world.label_nodes(&["n1", "n4"], "rack", "a"), "n4", "n4, a node ruled out by pod anti-affinity"),
        (|world| world.cut_off("n4"), "n4", "n4, a node not Ready"),
        (|world| world.evacuate("n4", "ada"), "n4", "n4, a node being emptied"),
    ];
    for (obstacle, node, why) in rows {
        let mut world = held_for_a_node(obstacle);
        name_node(&mut world, node);
        world.pass("5m");
        let holds = &world.incident(DB1).unwrap().status.holds;
        assert!(holds.iter().any(|hold| hold.message.contains(why)), "{why}: {holds:?}");
        world.assert_requests(0);

        world.add_node("n6");
        world.label_nodes(&["n6"], "pool", "db");
        assert_eq!(world.pass_until_requested().target.unwrap(), "n6");
    }
}

#[test]
fn an_instance_whose_own_pod_keeps_the_restore_out_of_its_zone_is_told_what_helps() {
    let label_selector = Some(LabelSelector { match_labels: labels(&[(CLUSTER_LABEL, "db")]), ..Default::default() });
    let by_zone = PodTerm { label_selector, topology_key: ZONE_LABEL.into(), ..PodTerm::default() };
    for (moves, cure) in [(false, "Cordon its node and delete the pod"), (true, "Make that anti-affinity preferred")] {
        let mut world = small_world(|needs| needs.anti_affinity.push(by_zone.clone()));
        for (nodes, zone) in [(&["n1"][..], "a"), (&["n2", "n4", "n5"], "b"), (&["n3"], "c")] {
            world.label_nodes(nodes, ZONE_LABEL, zone);
        }
        world.change_policy(json!({"when": "pod.crashLooping"}));
        if moves {
            world.evacuate("n2", "ada")
        } else {
            world.set_content(DB1, Content::Corrupt)
        }
        world.pass("7m");
        world.assert_recorded("own pod, on n2, keeps the restore out of topology.kubernetes.io/zone=b");
        world.assert_recorded(cure);
        assert!(!world.records().contains("Add or free a node"));
    }
}

#[test]
fn another_platform_is_tried_for_a_replica_that_is_lost_but_not_for_one_that_serves() {
    for (ours, theirs) in [("amd64", "arm64"), ("arm64", "amd64")] {
        let mut world = small_world(|_| {});
        world.label_nodes(&["n1", "n2", "n3", "n5"], PLATFORM_LABELS[0], ours);
        world.label_nodes(&["n4"], PLATFORM_LABELS[0], theirs);
        assert_eq!(target(&mut world), "n5");

        let mut world = small_world(|needs| needs.node_selector = labels(&[("pool", "new")]));
        world.label_nodes(THREE, PLATFORM_LABELS[0], ours);
        world.label_nodes(&["n4"], PLATFORM_LABELS[0], theirs);
        world.label_nodes(&["n4"], "pool", "new");
        world.evacuate("n2", "ada");
        world.pass("5m");
        world.assert_held(DB1, &[NoTargetNode]);
        world.assert_recorded("1 of a platform on which no replica runs");
        assert_eq!(target(&mut world), "n4");
    }
}

#[test]
fn an_unneeded_node_in_the_old_zone_comes_before_another_zone_and_a_target_that_is_being_removed_is_given_up() {
    let mut world = small_world(|_| {});
    world.label_nodes(&["n2", "n5"], ZONE_LABEL, "a");
    world.taint("n5", "DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule");
    assert_eq!(target(&mut world), "n5");
    world.taint("n5", "karpenter.sh/disrupted", "NoSchedule");
    assert_eq!(world.pass_until_requested().target.unwrap(), "n4");
    world.assert_recorded("Its target, node n5, is being removed");
}

#[test]
fn a_policy_that_empties_every_node_has_each_weighed_once_and_not_once_for_each_instance() {
    let mut world = World::empty(KubeBlocks::V1_0, 90, parse(&[policy("node-gone", json!({}))]));
    for first in (1..=90).step_by(3) {
        let nodes = [0, 1, 2].map(|offset| &*format!("n{}", first + offset).leak());
        world.add_database(Blueprint::on(format!("c{first}").leak(), &nodes));
    }
    world.load(&[policy(
        "all",
        json!({"when": "node.ready && volume.local", "rebuild": {"evacuate": true, "force": true}}),
    )]);
    world.tick();
    crate::tests::NODES_WEIGHED.set(0);
    let plan = report::plan(world.context(), report::Detail::Verdict, world.now);
    assert_eq!(plan.decisions.iter().filter(|it| it.holds.iter().any(|hold| hold.reason == NoTargetNode)).count(), 90);
    assert!(crate::tests::NODES_WEIGHED.get() <= 4 * 90, "{}", crate::tests::NODES_WEIGHED.get());
}

#[test]
fn the_first_order_of_a_pool_keeps_instances_off_the_nodes_whose_orders_are_yet_to_come() {
    let mut world = small_world(|_| {});
    world.evacuate("n2", "ada");
    let next = directive::NodeRef::of(world.api.get("n4").unwrap());
    world.api.edit("evacuate-n2", |order: &mut directive::Directive| order.spec.nodes.push(next));
    assert_eq!(world.pass_until_requested().target.unwrap(), "n5");
}

#[test]
fn a_live_cluster_with_no_storage_class_has_only_its_free_volumes() {
    let mut world = small_world(|_| {});
    snapshot::Listing::default().finish(Kind::StorageClass, |_| true, &mut world.context_mut().snapshot);
    lose_n2(&mut world);
    world.assert_held(DB1, &[NoTargetNode]);
    add_free_volume(&mut world, "n5", 10);
    assert_eq!(world.pass_until_requested().target.unwrap(), "n5");
}
