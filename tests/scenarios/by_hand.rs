//! `kbheal rebuild`

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

#[tokio::test]
async fn a_person_can_have_broken_instances_rebuilt_but_no_others() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop"), ClusterSpec::new("blog").replicas(2)]).await;
    world.backup("blog", "blog-tainted", PHYSICAL).await;
    let daemon = world.run(&[Policy::node_gone()]).await;
    for instance in ["blog-db-1", "shop-db-1", "shop-db-2"] {
        world.corrupt(instance, "a fault that no policy knows\n").await;
    }

    for (other, complaint) in [("shop-db-0", "is healthy"), ("shop-db-7", "no KubeBlocks instance shop-db-7")] {
        let refusal = world.kbheal().command(&["rebuild", "blog-db-1", other]).await;
        assert!(refusal.code == Some(1) && refusal.stderr.contains(complaint), "{refusal:?}");
        assert!(world.list(Kind::Incident).await.is_empty(), "a refused command must ask for nothing");
    }

    world.command(&["rebuild", "blog-db-1", "--backup", "blog-nightly"]).await;
    assert_eq!(world.expect_healed_once(&daemon, "blog-db-1").await.text(BACKUP), "blog-nightly");

    world.command(&["rebuild", "shop-db-1", "shop-db-2"]).await;
    for instance in ["shop-db-1", "shop-db-2"] {
        assert_eq!(world.expect_healed_once(&daemon, instance).await.text(BACKUP), "shop-nightly");
        assert_eq!(daemon.story_of(instance), ["Detected", "RebuildRequested", "Healed"]);
        assert_eq!(daemon.wait_for_record(instance, "Detected").await["message"], "admin asked for a rebuild.");
    }
    assert_eq!(world.list(Kind::OpsRequest).await.len(), 3);
}
