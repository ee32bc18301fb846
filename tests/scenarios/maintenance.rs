//! Replicas that are Ready, and are repaired or moved all the same.

use kbheal_testbed::*;

use crate::{policy::Policy, world::*};

const FROM_BACKUP: &str = "from: [{source: LatestFullBackup}]";

#[tokio::test]
async fn an_evacuation_outlives_the_daemon_moves_what_it_can_and_says_what_stays() {
    let world = World::with_nodes(2).await;
    world.create_backed_up([ClusterSpec::new("shop").replicas(2)]).await;
    let node = world.node_of("shop-db-1").await;
    world.create_backed_up([ClusterSpec::new("blog").replicas(1).on_nodes(&[&node])]).await;
    world.boot("spare").await;
    let (old, cluster) = (world.volume_of("shop-db-1").await, world.get(Kind::Cluster, "shop").await);
    world.refused(&["evacuate", "spar"], "did you mean `spare`").await;
    world.refused(&["evacuate", &node, "--dry-run"], "no daemon is running").await;
    let mut daemon = world.run(&[Policy::node_gone(), Policy::recipe(FROM_BACKUP)]).await;
    let plan = world.command(&["evacuate", &node, "--dry-run"]).await.stdout;
    assert!(plan.contains("blog-db-0: stays") && plan.contains("the only copy"), "{plan}");
    assert!(world.list(Kind::Directive).await.is_empty());

    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.command(&["evacuate", &node]).await;
    world.wait_for_restore().await;
    assert!(world.get(Kind::Pod, "shop-db-1").await.is_ready(), "the old replica serves until the swap");
    daemon.kill().await;
    let daemon = world.run_again().await;
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);

    world.refused(&["evacuate", &node, "--wait"], "1 instance has not left").await;
    assert_eq!(world.expect_healed_once(&daemon, "shop-db-1").await.text(TARGET), "spare");
    world.wait_for_reclaim_policy(&old, "Retain").await;
    // The 0.9 operator spells out empty fields in the rest of the spec whenever it writes a Cluster.
    let is_rewritten = world.has_real_operator() && world.version() == Version::V0_9;
    let part = if is_rewritten { "/spec/componentSpecs" } else { "/spec" };
    assert_eq!(world.get(Kind::Cluster, "shop").await.pointer(part), Some(cluster.pointer(part).expect("a spec")));
    assert_eq!(world.kbheal().requests().await.len(), 1);

    world.command(&["evacuate", &node, "--cancel"]).await;
    eventually("the Directive is gone", PATIENCE, async || world.list(Kind::Directive).await.is_empty()).await;
    let history = world.command(&["audit", "rebuilds", "-o", "json"]).await.json();
    assert_eq!(history["rebuilds"][0]["requestedBy"], "admin");
}

#[tokio::test]
async fn a_ready_replica_is_rebuilt_only_when_that_is_allowed_and_the_primary_never() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let recipe = Policy::recipe(&format!(r#"{FROM_BACKUP}, proof: {{cel: "!('stuck' in pod.annotations)"}}"#));
    let daemon = world.run(&[Policy::stock("replica-stale"), recipe]).await;
    world.refused(&["rebuild", "shop-db-1"], "is healthy").await;
    world.refused(&["rebuild", "shop-db-0", "--allow-ready"], "It is the primary").await;

    world.command(&["rebuild", "shop-db-1", "--allow-ready"]).await;
    assert_eq!(world.expect_healed_once(&daemon, "shop-db-1").await["spec"]["force"], true);

    for instance in ["shop-db-0", "shop-db-2"] {
        world.annotate(Kind::Pod, instance, "stuck", Some("yes")).await;
    }
    world.expect_healed_once(&daemon, "shop-db-2").await;
    assert_eq!(daemon.wait_for_record("shop-db-2", "Healed").await["policy"], "replica-stale");
    assert!(world.requests_for("shop-db-0").await.is_empty());
}

#[tokio::test]
async fn the_only_replica_of_a_drained_node_is_said_to_come_back_with_an_uncordon_and_does() {
    let world = World::with_nodes(2).await;
    world.create_backed_up([ClusterSpec::new("blog").replicas(1)]).await;
    let node = world.node_of("blog-db-0").await;
    let _daemon = world.run(&[Policy::node_gone()]).await;
    world.kubectl(&["drain", &node]).await;

    let plan = world.wait_for_output(&["evacuate", &node, "--dry-run"], "disk is whole").await;
    assert!(plan.contains(&format!("`kubectl uncordon {node}`")) && !plan.contains("kbheal approve"), "{plan}");
    world.kubectl(&["uncordon", &node]).await;
    world.wait_for(Kind::Pod, "blog-db-0", "is ready", Object::is_ready).await;
}

#[tokio::test]
async fn a_pool_is_emptied_as_one_job_and_nothing_moves_twice() {
    let world = World::with_nodes(4).await;
    let clusters = [("shop", ["node-0", "node-1"]), ("blog", ["node-2", "node-3"])];
    let spec = |(name, [one, other]): (_, [_; 2])| {
        ClusterSpec::new(name).replicas(2).on_nodes(&[one, other, "old-empty", "z-new"])
    };
    world.create_backed_up(clusters.map(spec)).await;
    for secondary in ["shop-db-1", "blog-db-1"] {
        world.kubectl(&["label", "node", &world.node_of(secondary).await, "pool=old"]).await;
    }
    // It would be the first choice, and its order is the last.
    world.boot(NodeSpec::new("old-empty").label("pool", "old")).await;
    world.boot("z-new").await;
    world.refused(&["evacuate", "-l", "pool=none"], "no node has the labels").await;
    world.refused(&["evacuate", "-l", "pool in old"], "selector").await;
    world.refused(&["evacuate", "-l", " "], "every node").await;
    let _daemon = world.run(&[Policy::node_gone(), Policy::stock("limits"), Policy::recipe(FROM_BACKUP)]).await;
    let plan = world.wait_for_output(&["evacuate", "-l", "pool=old", "--dry-run"], "last of 2 replicas").await;
    assert!(plan.contains("on node z-new") && !plan.contains("on node old"), "{plan}");
    assert!(world.list(Kind::Directive).await.is_empty());

    let done = world.command(&["evacuate", "-l", "pool=old", "--wait"]).await;
    assert!(done.stderr.contains("0 of 2 have left") && done.stdout.contains("No instance has its data"), "{done:?}");
    let requests = world.kbheal().requests().await;
    assert_eq!(Vec::from_iter(requests.iter().map(|it| it.text(TARGET))), ["z-new"; 2]);
    assert_eq!(world.command(&["evacuate", "-l", "pool=old", "--cancel"]).await.stdout.lines().count(), 3);
}
