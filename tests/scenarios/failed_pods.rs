//! A failed restore leaves its pod behind, with the instance's anti-affinity. The scheduler ignores it.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn the_only_spare_node_is_tried_again_after_a_restore_has_failed_on_it() {
    let world = World::with_nodes(4).await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    world.backup("shop", "shop-recent", PHYSICAL).await;
    let mut daemon = world.run(&[Policy::node_gone()]).await;
    world.set_jobs(JobKind::Restore, JobOutcome::Fail);

    world.delete_node_of("shop-db-1").await;
    world.kbheal().wait_for_hold("shop-db-1.1", "Backoff").await;
    // The failure has to come back from the stored Incident.
    daemon.kill().await;
    let daemon = world.run_again().await;
    world.expect_held("shop-db-1.1", &["Backoff"]).await;

    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.command(&["approve", "shop-db-1.1", "--override", "Backoff"]).await;
    world.wait_for_restore().await;
    let policies = world.kbheal().policy_dir().display().to_string();
    world.wait_for_output(&["plan", "--policies", &policies], "shop-db-1: rebuilding from backup shop-nightly").await;
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);

    assert_eq!(world.expect_healed(&daemon, "shop-db-1.1").await.text(BACKUP), "shop-nightly");
    assert_eq!(world.list(Kind::OpsRequest).await.len(), 2);
}
