//! Clusters and storage of other shapes than three replicas on local-path.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn a_shard_is_restored_from_its_own_part_of_the_backup() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop").shards(2).replicas(2)]).await;
    let daemon = world.run(&[Policy::node_gone()]).await;
    let instance = world.instances("shop").await.pop().unwrap();
    let pod = world.get(Kind::Pod, &instance).await;

    world.delete_node_of(&instance).await;
    if world.version() == Version::V1_2 {
        world.expect_held(&format!("{instance}.1"), &["Unsupported"]).await;
        world.command(&["approve", &format!("{instance}.1"), "--override", "Unsupported"]).await;
        // Should this operator ever heal a shard, the hold has to go.
        if world.has_real_operator() {
            daemon.wait_for_record(&instance, "RebuildFailed").await;
            return;
        }
    }
    let request = world.expect_healed_once(&daemon, &instance).await;
    let source = &request["spec"]["rebuildFrom"][0];
    assert_eq!(source["componentName"], "db");
    assert_eq!(source["sourceBackupTargetName"], pod.label("apps.kubeblocks.io/component-name"));
    assert_eq!(daemon.story_of(&instance), ["Detected", "RebuildRequested", "Healed"]);
    assert_eq!(world.list(Kind::Incident).await.len(), 1);
}

#[tokio::test]
async fn an_instance_from_a_template_gets_all_its_volumes_replaced() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop").instance_template("reports", 1).volume("wal")]).await;
    let daemon = world.run(&[Policy::node_gone()]).await;
    let instance = "shop-db-reports-0";
    let old_volumes = world.volumes_of(instance).await;
    assert_eq!(old_volumes.len(), 2);

    world.delete_node_of(instance).await;

    world.expect_healed_once(&daemon, instance).await;
    assert_eq!(daemon.story_of(instance), ["Detected", "RebuildRequested", "Healed"]);
    for new in world.volumes_of(instance).await {
        world.wait_for_reclaim_policy(&new, "Delete").await;
    }
    for old in old_volumes {
        let kept = world.wait_for_phase(Kind::PersistentVolume, old.name(), "Released").await;
        assert_eq!(kept.text(RECLAIM_POLICY), "Retain");
    }
}

#[tokio::test]
async fn the_volumes_of_every_local_provisioner_are_healed_and_then_given_up() {
    let world = World::with_nodes(2).await;
    let cluster = |storage: Storage| ClusterSpec::new(storage.class_name()).replicas(2).storage(storage);
    world.create_backed_up(Storage::ALL.map(cluster)).await;
    world.boot("spare").await;
    let daemon = world.run(&[Policy::node_gone().with_rebuild("keepOldVolume: 2s")]).await;
    let mut lost = vec![];
    for class in Storage::ALL.map(Storage::class_name) {
        let instance = world.instance_on(class, "node-1").await;
        lost.push((class, world.volume_of(&instance).await, world.role_of(&instance).await, instance));
    }

    world.delete_node("node-1").await;

    for (class, old_volume, role, instance) in lost {
        world.expect_healed_once(&daemon, &instance).await;
        assert_eq!(world.volume_of(&instance).await.text("/spec/storageClassName"), class);
        // Without a proof, nothing shows that a primary's successor had its rows.
        if role == "primary" {
            world.command(&["copies", "release", old_volume.name()]).await;
        }
        world.wait_until_gone(Kind::PersistentVolume, old_volume.name()).await;
        daemon.wait_for_message("VolumeReleased", old_volume.name()).await;
        assert_eq!(daemon.story_of(&instance)[..3], ["Detected", "RebuildRequested", "Healed"]);
    }
}
