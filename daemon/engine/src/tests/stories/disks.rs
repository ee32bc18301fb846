//! Is the disk really gone?

use super::*;

const REPLACED: &str = "node.replaced && node.ready && volume.local && !pod.ready";

#[test]
fn a_deleted_node_is_healed_once_after_five_minutes() {
    let mut world = World::new();
    world.delete_node("n2");
    world.pass("5m");
    world.assert_requests(0);
    assert_eq!(world.api.get::<Pod>(DB1).unwrap().node, None, "only the volume still names the node");

    world.tick();
    let name = &world.requests[0].name;
    let expected = json!({
        "apiVersion": "operations.kubeblocks.io/v1alpha1",
        "kind": "OpsRequest",
        "metadata": {
            "name": name,
            "namespace": "default",
            "labels": {"app.kubernetes.io/managed-by": "kbheal"},
            "annotations": {"kbheal.io/incident": "db-mysql-1.1"},
        },
        "spec": {
            "type": "RebuildInstance",
            "clusterName": "db",
            "timeoutSeconds": 7200,
            "ttlSecondsAfterUnsuccessfulCompletion": 86400,
            "rebuildFrom": [{
                "componentName": "mysql",
                "inPlace": true,
                "backupName": "db-b1",
                "instances": [{"name": DB1, "targetNodeName": "n10"}],
            }],
        },
    });
    assert_eq!(world.requests[0].manifest, expected);

    world.pass("30m");
    world.assert_requests(1);
    assert_eq!(world.events(DB1), [Event::Detected, Event::RebuildRequested, Event::Healed]);
}

#[test]
fn a_node_is_found_by_its_label_not_its_name() {
    let mut world = World::without_databases();
    world.delete_node("n2");
    world.add_node("n2.ec2.internal");
    world.label_nodes(&["n2.ec2.internal"], HOSTNAME_LABEL, "n2");
    world.add_database(Blueprint::on("db", &["n1", "n2.ec2.internal", "n3"]));
    world.troubles.no_new_pods = true;
    world.api.delete(Kind::Pod, DB1);
    world.pass("10m");
    assert_eq!(world.phase(DB1), None);

    world.delete_node("n2.ec2.internal");
    world.tick();
    assert_eq!(world.incident(DB1).unwrap().status.node, "n2.ec2.internal");
}

#[test]
fn each_drivers_way_of_pinning_a_volume_counts_as_local() {
    type Affinity = fn(&Node) -> Vec<NodeTerm>;
    let drivers: [(&str, Affinity); 5] = [
        ("static", |node| pinned_by(HOSTNAME_LABEL, &node.key.name)),
        ("older local-path", |node| {
            vec![NodeTerm {
                match_fields: vec![Requirement::is("metadata.name", &node.key.name)],
                ..NodeTerm::default()
            }]
        }),
        ("TopoLVM", |node| pinned_by("topology.topolvm.io/node", &node.key.name)),
        ("OpenEBS LVM", |node| pinned_by("openebs.io/nodename", &node.key.name)),
        ("OpenEBS ZFS", |node| pinned_by("openebs.io/nodeid", &format!("id-{}", node.key.name))),
    ];
    for (driver, affinity) in drivers {
        let mut world = World::without_databases();
        for node in world.api.all::<Node>().cloned().collect::<Vec<_>>() {
            for rule in &affinity(&node)[0].match_expressions {
                world.label_nodes(&[&node.key.name], &rule.key, &rule.values[0]);
            }
        }
        world.affinity = affinity;
        world.add_database(Blueprint::default());
        world.pass("6m");
        assert_eq!(world.phase(DB1), None, "{driver}");
        world.delete_node("n2");
        world.pass("10m");
        assert!(world.is_healed(DB1), "{driver}");
    }
}

#[test]
fn a_zonal_disk_is_not_lost_with_its_node() {
    let mut world = World::without_databases();
    world.label_nodes(&["n1", "n2", "n3"], ZONE_LABEL, "a");
    world.affinity = |_| pinned_by(ZONE_LABEL, "a");
    world.add_database(Blueprint::default());
    world.troubles.no_new_pods = true;
    lose_n2(&mut world);
    assert_eq!(world.phase(DB1), None);
}

#[test]
fn a_volume_that_two_machines_can_reach_is_not_local() {
    let mut world = World::without_databases();
    world.affinity = |node| [pinned_by(HOSTNAME_LABEL, &node.key.name), pinned_by(HOSTNAME_LABEL, "n0")].concat();
    world.add_database(Blueprint::default());
    lose_n2(&mut world);
    assert_eq!(world.phase(DB1), None);
}

#[test]
fn a_node_that_has_lost_a_label_has_not_lost_its_disk() {
    let mut world = World::new();
    world.api.edit("n2", |node: &mut Node| node.labels = Labels::new());
    world.api.delete(Kind::Pod, DB1);
    world.pass("10m");
    assert!(!world.is_healthy(DB1));
    assert_eq!(world.phase(DB1), None);
}

#[test]
fn another_machine_under_the_old_name_is_healed_by_its_own_policy() {
    let replacements: [Change; 3] = [
        |world| {
            world.delete_node("n2");
            world.pass("1m");
            world.replace_node("n2");
        },
        |world| {
            world.wipe_disks("n2");
            world.api.edit("n2", |node: &mut Node| node.machine_id = "another".into());
        },
        |world| {
            world.replace_node("n2");
            world.restart();
        },
    ];
    for replace in replacements {
        let mut world = World::new();
        replace(&mut world);
        world.pass("10m");
        world.assert_requests(0);

        world.change_policy(json!({"when": REPLACED}));
        world.pass("2m");
        world.restart();
        world.assert_heals(DB1);
    }
}

#[test]
fn a_machine_that_registers_again_with_its_data_is_not_replaced() {
    let mut world = World::new();
    world.change_policy(json!({"when": REPLACED}));
    world.delete_node("n2");
    world.pass("2m");
    world.bring_back("n2");
    world.pass_until(|world| world.is_healthy(DB1));
    world.troubles.misconfigured.push(DB1.into());
    world.pass("10m");
    world.restart();
    world.pass("10m");
    world.assert_requests(0);
}

/// Nothing has touched the pod since its Node was deleted, so it still says that it is Ready.
fn register_again_under_a_ready_pod(register: fn(&mut World, &str)) -> World {
    let mut world = World::new();
    world.change_policy(json!({"when": format!("node.gone || {REPLACED}")}));
    world.troubles.no_controllers = true;
    world.delete_node("n2");
    world.pass("20s");
    register(&mut world, "n2");
    world.pass("40s");
    assert_eq!(world.events(DB1), [Event::Detected]);
    world
}

#[test]
fn readiness_that_another_machine_reported_is_no_recovery() {
    let mut world = register_again_under_a_ready_pod(World::replace_node);
    world.troubles.no_controllers = false;
    world.assert_heals(DB1);
    assert!(!world.events(DB1).contains(&Event::Recovered));
}

#[test]
fn readiness_that_the_new_kubelet_lets_stand_is_a_recovery() {
    let mut world = register_again_under_a_ready_pod(World::bring_back);
    world.pass("1m");
    assert_eq!(world.events(DB1), [Event::Detected, Event::Recovered]);
}

#[test]
fn a_volume_without_affinity_needs_a_policy_that_opts_in() {
    let mut world = World::without_databases();
    world.affinity = |_| Vec::new();
    world.add_database(Blueprint::default());
    world.wipe_disks("n2");
    world.delete_node("n2");
    world.pass("16m");
    assert_eq!(world.phase(DB1), None);
    assert!(world.warnings[0].contains("whether it is local is unknown"), "{:?}", world.warnings);

    world.change_policy(json!({"when": "pod.crashLooping"}));
    world.assert_heals(DB1);
}

#[test]
fn an_unreachable_node_is_gone_only_once_it_is_out_of_service() {
    let mut world = World::new();
    world.cut_off("n2");
    world.pass("16m");
    assert_eq!(world.phase(DB1), None);
    assert!(world.warnings[0].contains("node n2 is not Ready, the pod is terminating"), "{:?}", world.warnings);

    world.take_out_of_service("n2");
    assert!(!world.pass_until_requested().force);
    world.assert_heals(DB1);
}

#[test]
fn a_node_that_returns_in_time_ends_the_incident() {
    let mut world = World::new();
    world.delete_node("n2");
    world.pass("4m");
    world.bring_back("n2");
    world.pass("10m");
    assert_eq!(world.events(DB1), [Event::Detected, Event::Recovered]);
}

fn drain_n2(world: &mut World) {
    world.api.edit("n2", |node: &mut Node| node.unschedulable = true);
    world.troubles.no_new_pods = true;
    world.api.delete(Kind::Pod, DB0);
    world.create_pod(&world.replica(DB0).clone(), None);
    world.troubles.no_controllers = true;
    world.api.edit("db", |cluster: &mut Cluster| cluster.phase = "Updating".into());
    world.api.edit("db-mysql", |component: &mut Component| component.phase = "Updating".into());
}

#[test]
fn the_only_copy_on_a_drained_node_is_to_be_uncordoned_and_not_restored() {
    let causes: [Change; 3] = [
        |world| world.evacuate("n2", "ada"),
        |world| world.change_policy(json!({"when": "pod.unschedulable", "rebuild": {"allowDataLoss": true}})),
        |world| world.change_policy(json!({"when": "pod.unschedulable", "mode": "Approve"})),
    ];
    for cause in causes {
        let mut world = World::with(Blueprint::on("db", &["n2"]));
        drain_n2(&mut world);
        cause(&mut world);
        world.pass("10m");
        world.assert_held(DB0, &[NoHealthyPeer]);
        world.assert_recorded("disk is whole, but its pod cannot start while node n2 is cordoned");
        world.assert_recorded("kubectl uncordon n2");
        assert!(!world.records().contains("kbheal approve"), "{}", world.records());
    }
}

#[test]
fn a_cordoned_machine_that_has_taken_the_old_name_has_no_whole_disk() {
    let mut world = World::with(Blueprint::on("db", &["n2"]));
    world.change_policy(json!({"when": REPLACED}));
    world.replace_node("n2");
    drain_n2(&mut world);
    world.pass("10m");
    world.assert_recorded("No other copy of the data is left");
}
