//! Requests that the operator would leave Running for ever, `timeoutSeconds` or not.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn a_request_whose_backup_is_deleted_is_ended_and_an_older_backup_is_used() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    world.backup("shop", "shop-recent", PHYSICAL).await;
    let daemon = world.run(&[Policy::node_gone().without_backoff()]).await;
    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.delete_node_of("shop-db-1").await;
    let hung = world.wait_for_restore().await;
    assert_eq!(hung.text(BACKUP), "shop-recent");

    world.purge(Kind::Backup, "shop-recent").await;

    let failure = daemon.wait_for_record("shop-db-1", "RebuildFailed").await;
    assert!(failure.text("/message").contains("shop-recent has been deleted"), "{failure}");
    // Now and then the real operator fails the request before kbheal has to delete it.
    eventually("the request has ended", PATIENCE, async || {
        let request = world.find(Kind::OpsRequest, hung.name()).await;
        request.is_none_or(|it| world.has_real_operator() && it.phase() == "Failed")
    })
    .await;
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    assert_eq!(world.expect_healed_once(&daemon, "shop-db-1").await.text(BACKUP), "shop-nightly");
    assert_eq!(
        daemon.story_of("shop-db-1"),
        ["Detected", "RebuildRequested", "RebuildFailed", "RebuildRequested", "Healed"]
    );
    eventually("the temporary claims are gone", PATIENCE, async || world.temporary_claims().await.is_empty()).await;
    let has_no_queue = |cluster: &serde_json::Value| cluster.annotation("kubeblocks.io/ops-request").is_empty();
    world.wait_for(Kind::Cluster, "shop", "has no queue", has_no_queue).await;
}
