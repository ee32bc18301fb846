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
}

#[tokio::test]
async fn a_hung_request_is_ended_at_its_deadline_and_frees_its_slot_and_the_queue() {
    let world = World::with_nodes(2).await;
    world.create_backed_up(["shop", "blog"].map(|name| ClusterSpec::new(name).replicas(2))).await;
    world.boot("spare").await;
    let impatient = || Policy::node_gone().only_for("shop").with_rebuild("timeout: 25s");
    let daemon = world.run(&[impatient()]).await;
    let (shop, blog) = (world.instance_on("shop", "node-1").await, world.instance_on("blog", "node-1").await);
    let old_volume = world.volume_of(&shop).await;
    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.delete_node("node-1").await;
    let hung = world.wait_for_restore().await;

    world.purge(Kind::ActionSet, &format!("{ENGINE}-{PHYSICAL}")).await;
    world.set_policies(&[impatient(), Policy::node_gone().only_for("blog").sources("Replica")]);
    world.kbheal().wait_for_hold(&format!("{blog}.1"), "Budget").await;

    let failure = daemon.wait_for_record(&shop, "RebuildFailed").await;
    assert!(failure.text("/message").contains("deadline"), "{failure}");
    world.wait_until_gone(Kind::OpsRequest, hung.name()).await;
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    world.expect_healed_once(&daemon, &blog).await;
    assert_eq!(world.volume_of(&shop).await.uid(), old_volume.uid());
    world
        .wait_for(Kind::Cluster, "shop", "has no queue", |it| it.annotation("kubeblocks.io/ops-request").is_empty())
        .await;
}
