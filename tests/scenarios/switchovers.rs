//! A primary's switchover on the real KubeBlocks 0.9, where the action is a Job and many a request never ends.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

const QUEUE: &str = "kubeblocks.io/ops-request";

/// Also returns how to specify a cluster of two replicas that can switch over.
async fn on_the_real_0_9() -> (World, impl Fn(&str) -> ClusterSpec) {
    let world = World::on(Bed::builder().version(Version::V0_9).nodes(1)).await;
    assert!(world.has_real_operator(), "set KUBEBLOCKS_VERSION=0.9 and KUBEBLOCKS_BIN");
    let patch = json!({"componentDef": world.define_switching_engine().await});
    (world, move |name: &str| ClusterSpec::new(name).replicas(2).component_patch(patch.clone()))
}

async fn run(world: &World) -> Replica {
    let failing_disk = Policy(repository_text("examples/failing-disk.yaml")).replace("for: 5m", "for: 2s");
    let recipe = Policy::recipe("from: [{source: Replica}], proof: {cel: pod.role == 'secondary'}")
        .replace(&format!("[{ENGINE}]"), &format!("['{ENGINE}*']"));
    world.run(&[Policy::node_gone(), failing_disk.without_backoff(), Policy::roomy_limits(), recipe]).await
}

async fn taint_node_of(world: &World, instance: &str) {
    let node = world.node_of(instance).await;
    world.kubectl(&["taint", "node", &node, "example.com/failing-disk:PreferNoSchedule"]).await;
}

async fn wait_for_job(world: &World, request: &Value) {
    let has_run = |job: &Value| {
        job.text("/metadata/ownerReferences/0/name") == request.text("/opsRequest") && job["status"]["succeeded"] == 1
    };
    eventually("the request's own Job succeeds", PATIENCE, async || world.list(Kind::Job).await.iter().any(has_run))
        .await;
}

/// The simulated Job succeeds and moves no role, as the PostgreSQL addon's does when Patroni refuses.
#[tokio::test]
#[ignore = "needs the real operator 0.9, and takes eight minutes"]
async fn a_switchover_that_never_ends_leaves_the_queue_free_for_a_rebuild() {
    let (world, switching) = on_the_real_0_9().await;
    world.create_apart(["shop", "blog"].map(switching)).await;
    let daemon = run(&world).await;
    let story = async |cluster: &str, is_cancelled: bool| {
        let [primary, replica] = [0, 1].map(|ordinal| format!("{cluster}-db-{ordinal}"));
        let node = world.node_of(&primary).await;
        world.command(&["evacuate", &node]).await;
        let requested = daemon.wait_for_record(&primary, "SwitchoverRequested").await;
        wait_for_job(&world, &requested).await;
        if is_cancelled {
            world.command(&["evacuate", &node, "--cancel"]).await;
        }
        world.delete_node_of(&replica).await;

        let hung = requested.text("/opsRequest");
        tokio::time::sleep(secs(320)).await;
        assert_eq!(world.get(Kind::OpsRequest, hung).await.phase(), "Running", "its own timeout has passed");
        assert!(world.get(Kind::Cluster, cluster).await.annotation(QUEUE).contains(hung));
        world.wait_until_gone(Kind::OpsRequest, hung).await;
        world.expect_healed_once(&daemon, &replica).await;
        assert!(!world.get(Kind::Cluster, cluster).await.annotation(QUEUE).contains(hung));
    };
    side_by_side!(story("shop", false), story("blog", true));
}

#[tokio::test]
#[ignore = "needs the real operator 0.9"]
async fn a_switchover_runs_after_one_has_failed_and_for_a_shard_and_for_the_longest_name() {
    let (world, switching) = on_the_real_0_9().await;
    let [longest, too_long] = [40, 41].map(|length| "x".repeat(length));
    let gap = switching("gap").replicas(3).component_patch(json!({"offlineInstances": ["gap-db-1", "gap-db-2"]}));
    world.create_apart([switching("shop"), switching(&longest), switching(&too_long), gap]).await;
    for number in 0..5 {
        world.boot(NodeSpec::new(&format!("for-shards-{number}")).label("pool", "shards")).await;
    }
    world.create_cluster(switching("wide").shards(2).node_selector("pool", "shards")).await;
    let daemon = run(&world).await;
    let hands_over = async |primary: &str, requested: Value| {
        wait_for_job(&world, &requested).await;
        world.promote(&format!("{}1", primary.trim_end_matches('0'))).await;
        daemon.wait_for_record(primary, "SwitchedOver").await;
        world.expect_healed_once(&daemon, primary).await;
    };

    world.set_jobs(JobKind::Other, JobOutcome::Fail);
    taint_node_of(&world, "shop-db-0").await;
    daemon.wait_for_record("shop-db-0", "SwitchoverFailed").await;
    world.set_jobs(JobKind::Other, JobOutcome::Succeed);
    let second = async || daemon.records().into_iter().filter(|it| it["event"] == "SwitchoverRequested").nth(1);
    hands_over("shop-db-0", eventually("it is tried again", PATIENCE, second).await).await;

    let moves = async |primary: String| {
        taint_node_of(&world, &primary).await;
        hands_over(&primary, daemon.wait_for_record(&primary, "SwitchoverRequested").await).await;
    };
    let stays = async |primary: String, why: &str| {
        taint_node_of(&world, &primary).await;
        let message = world.expect_held(&format!("{primary}.1"), &["InstanceHealthy"]).await;
        assert!(message.contains(why), "{message}");
    };
    let of_a_shard = world.instances("wide").await.remove(0);
    side_by_side!(
        moves(of_a_shard),
        moves(format!("{longest}-db-0")),
        stays(format!("{too_long}-db-0"), "too long"),
        stays("gap-db-0".into(), "refuses gap-db-3"),
    );
}
