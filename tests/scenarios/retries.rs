//! Restores that fail.

use kbheal_testbed::*;
use serde_json::json;

use crate::{policy::Policy, world::*};

const INCIDENT: &str = "shop-db-1.1";

#[tokio::test]
async fn failed_restores_move_to_older_backups_within_limits_that_survive_a_restart() {
    let world = World::start().await;
    world.create_cluster(ClusterSpec::new("shop")).await;
    for backup in ["day-1", "day-2", "day-3"] {
        world.backup("shop", backup, PHYSICAL).await;
    }
    let mut daemon = world.run(&[Policy::node_gone().with("retry: {maxAttempts: 2}")]).await;
    let old_volume = world.volume_of("shop-db-1").await;
    world.set_jobs(JobKind::Restore, JobOutcome::Fail);

    world.delete_node_of("shop-db-1").await;
    world.kbheal().wait_for_hold(INCIDENT, "Backoff").await;
    daemon.kill().await;
    daemon = world.run_again().await;
    world.expect_held(INCIDENT, &["Backoff"]).await;
    assert_eq!(outcomes(&world).await, ["day-3 Failed"]);

    world.command(&["approve", INCIDENT, "--override", "Backoff"]).await;
    world.kbheal().wait_for_hold(INCIDENT, "AttemptsExhausted").await;
    daemon.kill().await;
    world.set_policies(&[Policy::node_gone().with("retry: {maxAttempts: 2, backoff: 1s}")]);
    daemon = world.run_again().await;
    world.expect_held(INCIDENT, &["AttemptsExhausted"]).await;
    assert_eq!(outcomes(&world).await, ["day-2 Failed", "day-3 Failed"]);
    assert_eq!(world.volume_of("shop-db-1").await.uid(), old_volume.uid());

    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    world.command(&["approve", INCIDENT, "--override", "AttemptsExhausted"]).await;
    world.expect_healed(&daemon, INCIDENT).await;
    assert_eq!(outcomes(&world).await, ["day-1 Succeed", "day-2 Failed", "day-3 Failed"]);
    let mut story = daemon.story_of("shop-db-1");
    story.retain(|event| event.starts_with("Rebuild"));
    assert_eq!(story, ["RebuildRequested", "RebuildFailed", "RebuildRequested", "RebuildFailed", "RebuildRequested"]);
    world.wait_for_reclaim_policy(&world.volume_of("shop-db-1").await, "Delete").await;
}

async fn outcomes(world: &World) -> Vec<String> {
    let requests = world.list(Kind::OpsRequest).await;
    let mut outcomes: Vec<_> = requests.iter().map(|it| format!("{} {}", it.text(BACKUP), it.phase())).collect();
    outcomes.sort();
    outcomes
}

#[tokio::test]
async fn the_only_backup_is_tried_again_and_a_plan_meanwhile_says_rebuilding() {
    let in_zone = |(name, zone): (&str, &str)| NodeSpec::new(name).label("topology.kubernetes.io/zone", zone);
    let world = World::on(Bed::builder().machines([("node-0", "a"), ("node-1", "b")].map(in_zone))).await;
    let peers = json!({"matchLabels": {"app.kubernetes.io/instance": "shop"}});
    let apart = json!([{"topologyKey": "topology.kubernetes.io/zone", "labelSelector": peers}]);
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}});
    // The backup's own pod needs a zone too.
    world.boot(in_zone(("node-2", "c"))).await;
    let spec =
        ClusterSpec::new("shop").replicas(2).component_patch(json!({"schedulingPolicy": {"affinity": affinity}}));
    world.create_backed_up([spec]).await;
    let daemon = world.run(&[Policy::node_gone()]).await;
    world.set_jobs(JobKind::Restore, JobOutcome::Fail);
    world.delete_node_of("shop-db-1").await;
    world.expect_held("shop-db-1.1", &["Backoff"]).await;

    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.command(&["approve", "shop-db-1.1", "--override", "Backoff"]).await;
    world
        .wait_for(Kind::Incident, "shop-db-1.1", "is requested again", |it| attempt(it, 2)["stage"] == "Requested")
        .await;
    world.wait_for_restore().await;
    let plan = world.command(&["plan", "--policies", &world.kbheal().policy_dir().display().to_string()]).await;
    assert!(plan.stdout.contains("shop-db-1: rebuilding from backup shop-nightly"), "{plan:?}");
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    assert_eq!(world.expect_healed(&daemon, "shop-db-1.1").await.text(BACKUP), "shop-nightly");
}
