//! Requests that kbheal did not make, in the queue of the operator.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn a_rebuild_waits_for_someone_elses_request_on_the_cluster() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let daemon = world.run(&[Policy::node_gone()]).await;
    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.corrupt("shop-db-2", "out of luck\n").await;
    world.wait_for(Kind::Cluster, "shop", "has noticed", |cluster| cluster.phase() != "Running").await;
    world.request_rebuild(Rebuild::new("theirs", "shop", "shop-db-2").backup("shop-nightly")).await;
    world.wait_for_restore().await;

    world.delete_node_of("shop-db-1").await;
    let why = world.expect_held("shop-db-1.1", &["ClusterBusy", "Budget"]).await;
    assert!(why.starts_with("OpsRequest theirs"), "{why}");
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);

    world.expect_healed_once(&daemon, "shop-db-1").await;
    assert_eq!(world.get(Kind::OpsRequest, "theirs").await.phase(), "Succeed");
}
