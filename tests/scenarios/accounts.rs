//! A cluster in which the accounts of copies cannot be stored.

use kbheal_testbed::*;

use crate::{KBHEAL, policy::Policy, world::*};

const CRD: &str = "copyaccounts.kbheal.io";

#[tokio::test]
async fn healing_goes_on_while_accounts_are_refused_and_waits_while_their_kind_is_missing() {
    let world = World::with_nodes(1).await;
    world.create_apart(["shop", "blog"].map(|name| ClusterSpec::new(name).replicas(2))).await;
    world.forbid("CREATE", "copyaccounts").await;
    let daemon = world.run(&[Policy::node_gone(), Policy::roomy_limits()]).await;

    world.delete_node_of("shop-db-1").await;
    world.expect_healed_once(&daemon, "shop-db-1").await;
    assert!(world.list(Kind::CopyAccount).await.is_empty());
    eventually("the refusal is an Event", PATIENCE, async || {
        let words = ["cannot store the account of copies", "the platform team says no"];
        world.list(Kind::Event).await.iter().any(|it| words.iter().all(|words| it.text("/message").contains(words)))
    })
    .await;
    daemon.expect_metrics(&["kbheal_stuck 2"]).await;
    let primary = world.wait_for_copy(world.volume_of("blog-db-0").await.name(), "note", "No daemon has stored").await;
    assert_eq!(primary["standing"], "unknown");
    let doctor = world.kbheal().command(&["doctor", "--lease-namespace", "kbheal", "--as", &Kbheal::user()]).await;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("no CopyAccount can be created"), "{doctor:?}");

    // What was known of the rows is gone with the kind, so nothing is rebuilt until that is back.
    world.delete(Kind::CustomResourceDefinition, CRD).await;
    eventually("the daemon is not ready", PATIENCE, async || !daemon.is_ready().await).await;
    world.delete_node_of("blog-db-1").await;
    let why = world.expect_held("blog-db-1.1", &["StaleView"]).await;
    assert!(why.contains("CopyAccount") && why.contains("serves these kinds"), "{why}");
    world.refused(&["copies"], "CRDs are not installed").await;
    let second = world.kbheal().replica("second").spawn().outcome().await;
    assert!(second.code == Some(1) && second.stderr.contains("CRDs are not installed"), "{second:?}");
    Kbheal::install(&world, KBHEAL).await;
    world.expect_healed_once(&daemon, "blog-db-1").await;
}
