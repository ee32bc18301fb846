//! Volumes and nodes that people and storage drivers replace.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn replicas_whose_driver_deletes_their_claims_have_not_recovered() {
    let world = World::with_nodes(2).await;
    let on_topolvm = |name| ClusterSpec::new(name).storage(Storage::TopoLvm);
    world.create_backed_up([on_topolvm("shop").replicas(2), on_topolvm("blog").replicas(1)]).await;
    world.boot("spare").await;
    let recipe = Policy::recipe("from: [{source: LatestFullBackup}], proof: {cel: pod.restarts > 0, within: 2s}");
    let daemon = world.run(&[Policy::node_gone().replace("for: 2s", "for: 1h"), recipe]).await;

    let node = world.node_of("blog-db-0").await;
    let replica = world.instance_on("shop", &node).await;
    world.delete_node(&node).await;
    for (instance, evidence) in [("blog-db-0", "it may be empty"), (&replica, "says no")] {
        world.delete_claim_and_pod(instance).await;
        let hold = world.kbheal().wait_for_hold(&format!("{instance}.1"), "VolumeReplaced").await;
        assert!(hold.contains(evidence), "{hold}");
        assert_eq!(daemon.story_of(instance), ["Detected"]);
    }
    daemon.expect_metrics(&[r#"kbheal_incidents{phase="Unverified"} 2"#]).await;
}

#[tokio::test]
async fn a_pause_outlives_its_node() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let mut daemon = world.run(&[Policy::node_gone()]).await;
    let node = world.node_of("shop-db-1").await;
    let directive = format!("paused-{node}");
    world.annotate(Kind::Node, &node, "kbheal.io/paused", Some("reinstall")).await;
    world.wait_for(Kind::Directive, &directive, "exists", |_| true).await;

    daemon.terminate().await;
    world.delete_node(&node).await;
    let daemon = world.run_again().await;
    let remedy = world.expect_held("shop-db-1.1", &["Paused"]).await;
    world.kubectl(&remedy.split('`').nth(1).unwrap().split(' ').skip(1).collect::<Vec<_>>()).await;
    world.expect_healed_once(&daemon, "shop-db-1").await;
}
