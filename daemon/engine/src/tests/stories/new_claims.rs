//! The claim that the operator will make, where it differs from the old one.

use super::*;

fn add_class(world: &mut World, name: &str, only_on: Option<&str>, default_since: Option<i64>) {
    world.api.put(StorageClass {
        key: Key::global(name),
        allowed_topologies: only_on.map(|node| pinned_by(HOSTNAME_LABEL, node)).unwrap_or_default(),
        default_since: default_since.and_then(|seconds| time::Time::from_timestamp(seconds, 0)),
        ..StorageClass::default()
    });
}

fn edit_sets_template(world: &mut World, edit: fn(&mut ClaimTemplate)) {
    world.api.edit("db-mysql", |set: &mut InstanceSet| edit(&mut set.volume_templates[0]));
}

fn publish_capacity(world: &mut World, class: &str, node: &str, gibibytes: u64) {
    let nodes = Some(LabelSelector { match_labels: labels(&[(HOSTNAME_LABEL, node)]), ..LabelSelector::default() });
    let (storage_class, bytes) = (class.into(), gibibytes << 30);
    world.api.put(CSIStorageCapacity {
        key: key(node),
        storage_class,
        nodes,
        largest_volume: bytes,
        free: Some(bytes),
    });
}

#[test]
fn a_lost_replica_gets_no_smaller_volume_from_any_source() {
    for source in ["LatestFullBackup", "NewBackup", "Replica"] {
        let mut world = World::new();
        world.change_policy(json!({"rebuild": {"from": [source]}}));
        world.set_template("db", 1, "local");
        lose_n2(&mut world);
        world.assert_held(DB1, &[VolumeTooSmall]);
        world.assert_recorded("requests 10Gi, but the operator would make the new one with 1Gi");
        world.assert_recorded("Raise data in the Cluster's volumeClaimTemplates to 10Gi");
    }
}

#[test]
fn a_healthy_replica_is_not_moved_to_a_smaller_volume() {
    let mut world = World::new();
    world.set_template("db", 1, "local");
    world.evacuate("n2", "ada");
    world.pass("30m");
    world.assert_held(DB1, &[VolumeTooSmall]);
    world.assert_requests(0);
}

#[test]
fn a_disk_that_is_larger_than_its_claim_holds_nothing() {
    let mut world = World::new();
    world.set_template("db", 10, "local");
    world.api.edit(&volume_name(&world, DB1), |volume: &mut PersistentVolume| volume.bytes = 200 << 30);
    lose_n2(&mut world);
    world.assert_requests(1);
}

#[test]
fn an_instance_set_that_lags_behind_counts_only_where_it_makes_the_claims() {
    for (release, holds) in [("1.0.2", vec![]), ("1.1.0", vec![VolumeTooSmall])] {
        let mut world = World::new();
        world.api.put(Deployment::labelled(key("kubeblocks"), release));
        world.set_template("db", 10, "local");
        edit_sets_template(&mut world, |template| template.bytes = 1 << 30);
        lose_n2(&mut world);
        world.assert_held(DB1, &holds);
    }
}

#[test]
fn the_node_is_chosen_for_the_new_claim() {
    let changes: [Change; 6] = [
        |world| world.set_template("db", 10, "fast"),
        |world| add_class(world, "fast", Some("n7"), Some(2)),
        |world| edit_sets_template(world, |template| template.storage_class = "fast".into()),
        |world| {
            world.set_template("db", 20, "local");
            [("n4", 19), ("n7", 20)].into_iter().for_each(|(node, size)| publish_capacity(world, "local", node, size));
        },
        |world| {
            world.set_template("db", 10, "fast");
            // Only the old class's driver needs this label on a node.
            let pin = pinned_by("openebs.io/nodename", "n2");
            world.api.edit(&volume_name(world, DB1), |volume: &mut PersistentVolume| volume.affinity = pin);
        },
        |world| {
            world.api.delete(Kind::StorageClass, "local");
            world.api.delete(Kind::StorageClass, "fast");
            publish_capacity(world, "local", "n7", 10);
        },
    ];
    for (row, change) in changes.into_iter().enumerate() {
        let mut world = World::new();
        add_class(&mut world, "local", None, Some(1));
        add_class(&mut world, "fast", Some("n7"), None);
        world.set_template("db", 10, "");
        change(&mut world);
        assert_eq!(start_rebuild(&mut world).target.unwrap(), "n7", "row {row}");
    }
}

#[test]
fn a_claim_that_would_never_bind_is_held_with_the_cause() {
    for (class, why) in [("", "no class is the default"), ("gone", "The storage class gone does not exist")] {
        let mut world = World::new();
        add_class(&mut world, "local", None, None);
        world.set_template("db", 10, class);
        lose_n2(&mut world);
        world.assert_held(DB1, &[NoTargetNode]);
        world.assert_recorded(why);
    }
}

#[test]
fn a_rebuild_under_way_reserves_the_room_of_its_new_claim() {
    let mut world = World::new();
    world.end_swap_race();
    world.add_database(Blueprint::on("a", &["n1", "n2", "n3"]));
    world.load(&[policy("node-gone", json!({})), limits(json!({"maxConcurrent": 2}))]);
    let grown = ClaimTemplate { storage_class: "local".into(), bytes: 25 << 30, .."data".into() };
    world.api.edit("a-mysql", |component: &mut Component| component.volume_templates = vec![grown]);
    publish_capacity(&mut world, "local", "n7", 30);
    world.delete_node("n2");
    world.pass_until_requested();
    world.assert_requests(1);
    world.assert_held(DB1, &[NoTargetNode]);
}
