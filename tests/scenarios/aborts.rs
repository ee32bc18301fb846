//! The operator checks an instance once, and would wipe it even if it recovered during the restore.

use kbheal_testbed::*;

use crate::{corruption::MYSQL_CORRUPTION, policy::Policy, world::*};

#[tokio::test]
async fn an_instance_that_recovers_during_the_restore_keeps_its_data() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let daemon = world.run(&[Policy::corruption()]).await;
    let (pod, volume) = (world.get(Kind::Pod, "shop-db-1").await, world.volume_of("shop-db-1").await);
    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.corrupt("shop-db-1", MYSQL_CORRUPTION).await;
    let request = world.wait_for_restore().await;
    assert_eq!(world.volume_of("shop-db-1").await.text(RECLAIM_POLICY), "Retain");

    world.repair("shop-db-1").await;

    world.wait_for_request(request.name(), "Aborted").await;
    daemon.wait_for_record("shop-db-1", "Recovered").await;
    eventually("the temporary claim and its volume are gone", PATIENCE, async || {
        world.temporary_claims().await.is_empty() && world.list(Kind::PersistentVolume).await.len() == 3
    })
    .await;
    let returned = world.wait_for_reclaim_policy(&volume, "Delete").await;
    assert_eq!(returned["metadata"]["annotations"], volume["metadata"]["annotations"]);

    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    stays("the instance is left as it was", A_WHILE, async || {
        world.get(Kind::Pod, "shop-db-1").await.uid() == pod.uid()
            && world.volume_of("shop-db-1").await.uid() == volume.uid()
            && world.temporary_claims().await.is_empty()
    })
    .await;
    assert_eq!(daemon.story_of("shop-db-1"), ["Detected", "RebuildRequested", "RebuildAborted", "Recovered"]);
    assert_eq!(world.list(Kind::OpsRequest).await.len(), 1);
}
