//! A volume whose object is gone.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn a_deleted_volume_object_is_healed_once_the_suggested_placeholder_exists() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let volume = world.volume_of("shop-db-1").await;
    world.delete_node_of("shop-db-1").await;
    world.purge(Kind::PersistentVolume, volume.name()).await;
    world.wait_for_phase(Kind::PersistentVolumeClaim, "data-shop-db-1", "Lost").await;

    let daemon = world.run(&[Policy::node_gone(), Policy::stock("volume-lost")]).await;
    let advice = world.expect_held("shop-db-1.1", &["VolumeObjectMissing", "AwaitingApproval"]).await;
    let (_, placeholder) = advice.lines().next().unwrap().split_once("`kubectl create -f -`: ").unwrap();
    world.apply_yaml(placeholder).await;

    world.expect_healed_once(&daemon, "shop-db-1").await;
    assert_eq!(daemon.wait_for_record("shop-db-1", "Healed").await["policy"], "node-gone");
    // The original reclaim policy went with the object, so the new volume has the placeholder's.
    assert_eq!(world.volume_of("shop-db-1").await.text(RECLAIM_POLICY), "Retain");
}
