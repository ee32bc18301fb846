//! Losses that touch many clusters.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn without_the_swap_race_restores_run_side_by_side_and_share_out_the_nodes() {
    let world = World::on(Bed::builder().version(Version::V1_1).nodes(2)).await;
    world.name_release("1.1.0").await;
    let clusters = ["a", "b", "c", "d"];
    world.create_backed_up(clusters.map(|name| ClusterSpec::new(name).replicas(2))).await;
    world.boot("spare-1").await;
    world.boot("spare-2").await;
    let daemon = world.run(&[Policy::node_gone(), Policy::stock("limits")]).await;
    let lost = futures::future::join_all(clusters.map(|cluster| world.instance_on(cluster, "node-1"))).await;

    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.delete_node("node-1").await;
    eventually("four restores run", PATIENCE, async || world.temporary_claims().await.len() == 4).await;
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    let mut targets = vec![];
    for instance in &lost {
        targets.push(world.expect_healed_once(&daemon, instance).await.text(TARGET).to_owned());
    }
    targets.sort();
    assert_eq!(targets, ["spare-1", "spare-1", "spare-2", "spare-2"]);
}

#[tokio::test]
async fn with_the_swap_race_clones_overlap() {
    let world = World::on(Bed::builder().version(Version::V1_0).nodes(2)).await;
    let clusters = ["a", "b", "c"];
    world.create_backed_up(clusters.map(|name| ClusterSpec::new(name).replicas(2))).await;
    world.boot("spare").await;
    let _daemon = world.run(&[Policy::node_gone().sources("Replica"), Policy::stock("limits")]).await;

    world.set_start_takes(secs(3600));
    world.delete_node("node-1").await;
    eventually("three requests are unfinished", PATIENCE, async || {
        let staged = world.temporary_claims().await;
        assert!(staged.len() <= 1, "several are before their swap: {staged:#?}");
        world.list(Kind::OpsRequest).await.iter().filter(|request| request.phase() == "Running").count() == 3
    })
    .await;
}
