//! Admission policies and quotas that stand in the way.

use kbheal_testbed::*;
use serde_json::json;

use crate::{corruption::MYSQL_CORRUPTION, policy::Policy, world::*};

#[tokio::test]
async fn an_abort_whose_patch_is_forbidden_is_carried_out_in_another_way() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    world.forbid("UPDATE", "opsrequests").await;
    let daemon = world.run(&[Policy::corruption()]).await;
    let volume = world.volume_of("shop-db-1").await;
    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.corrupt("shop-db-1", MYSQL_CORRUPTION).await;
    let request = world.wait_for_restore().await;

    world.repair("shop-db-1").await;
    eventually("the refusal is an Event", PATIENCE, async || {
        let events = world.list(Kind::Event).await;
        events
            .iter()
            .any(|event| event["reason"] == "Stuck" && event.text("/message").contains("the platform team says no"))
    })
    .await;
    assert_eq!(daemon.story_of("shop-db-1"), ["Detected", "RebuildRequested"]);
    let is_discarded = async || {
        world
            .requests_by(&Kbheal::user())
            .iter()
            .any(|it| it.verb == "delete" && it.resource == "persistentvolumeclaims")
    };
    eventually("the restore is thrown away", PATIENCE, is_discarded).await;

    world.kubectl(&["delete", "validatingadmissionpolicybinding", "opsrequests"]).await;
    daemon.wait_for_record("shop-db-1", "Recovered").await;
    assert!(world.find(Kind::OpsRequest, request.name()).await.is_none_or(|it| it.phase() != "Running"));
    assert_eq!(world.volume_of("shop-db-1").await.uid(), volume.uid());
    daemon.expect_metrics(&["kbheal_stuck 0"]).await;
}

#[tokio::test]
async fn incidents_that_cannot_be_created_or_read_alert_and_fail_the_doctor() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let attempt = json!({
        "number": 1, "opsRequest": "old", "stage": "Ended", "source": "Replica", "scheduleTimeout": "5m", "keepOldVolume": "forever",
        "startedAt": "2020-01-01T00:00:00Z", "since": "2020-01-01T00:00:00Z", "deadline": "2020-01-01T00:00:00Z",
    });
    let spec = json!({"cluster": "shop", "clusterUID": "", "component": "db", "instance": "shop-db-2"});
    world.apply_incident("default/shop-db-2.1", spec, json!({"phase": "Healed", "attempts": [attempt]})).await;
    world.forbid("CREATE", "incidents").await;
    let daemon = world.run(&[Policy::node_gone()]).await;

    world.delete_node_of("shop-db-1").await;
    daemon.expect_metrics(&["kbheal_stuck 1", "kbheal_unreadable_objects 1"]).await;
    let is_told = async || {
        world.list(Kind::Event).await.iter().any(|it| it.text("/message").contains("cannot store the Incident"))
    };
    eventually("the refusal is an Event", PATIENCE, is_told).await;
    let doctor =
        async || world.kbheal().command(&["doctor", "--lease-namespace", "kbheal", "--as", &Kbheal::user()]).await;
    let report = doctor().await;
    assert_eq!(report.code, Some(1));
    for cause in ["the platform team says no", "shop-db-2.1 cannot be decoded"] {
        assert!(report.stdout.contains(cause), "{report:?}");
    }
}

#[tokio::test]
async fn an_attempt_that_a_quota_or_a_lost_target_stalls_is_ended_and_tried_again() {
    let world = World::with_nodes(2).await;
    world.create_backed_up([ClusterSpec::new("shop").replicas(2)]).await;
    world.boot("a-doomed").await;
    // No controller counts for it here, so its status says that it is used up.
    let hard = json!({"persistentvolumeclaims": "2"});
    let quota = json!({"metadata": {"name": "claims"}, "spec": {"hard": hard}, "status": {"hard": hard, "used": hard}});
    world.create(Kind::ResourceQuota, quota).await;
    let policy = || Policy::node_gone().with_rebuild("scheduleTimeout: 15s");
    let daemon = world.run(&[policy()]).await;

    world.delete_node_of("shop-db-1").await;
    let failure = daemon.wait_for_record("shop-db-1", "RebuildFailed").await;
    assert!(failure.text("/message").contains("No restore has been running for 15s"), "{failure}");
    world.kbheal().wait_for_hold("shop-db-1.1", "Backoff").await;

    world.delete(Kind::ResourceQuota, "claims").await;
    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.command(&["approve", "shop-db-1.1", "--override", "Backoff"]).await;
    world.wait_for_restore().await;
    // The restore has its node already, and the instance will not get it.
    world.cordon("a-doomed").await;
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    world.wait_for(Kind::Incident, "shop-db-1.1", "is swapped", |it| attempt(it, 2)["swapped"] == true).await;
    world.delete_node("a-doomed").await;
    let ended = world
        .wait_for(Kind::Incident, "shop-db-1.1", "has ended its attempt", |it| attempt(it, 2)["stage"] == "Ended")
        .await;
    assert!(attempt(&ended, 2).text("/message").contains("has not run on its new volumes for 15s"), "{ended}");

    world.boot("b-sound").await;
    world.set_policies(&[policy().without_backoff()]);
    assert_eq!(world.expect_healed(&daemon, "shop-db-1.1").await.text(TARGET), "b-sound");
}

/// A busy 0.9 leaves the same behind if the InstanceSet makes the claim again in the middle of the swap.
#[tokio::test]
async fn a_swap_that_never_hands_its_volume_over_is_ended_and_tried_again() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let claim_of = |volume: &str| format!("{volume}.spec.?claimRef.name.orValue('')");
    let (before, after) = (claim_of("oldObject"), claim_of("object"));
    world
        .forbid_if("UPDATE", "persistentvolumes", &format!("{before}.startsWith('rebuild-') && {before} != {after}"))
        .await;
    let policy = || Policy::node_gone().with_rebuild("scheduleTimeout: 30s");
    let daemon = world.run(&[policy()]).await;

    world.delete_node_of("shop-db-1").await;
    let failure = daemon.wait_for_record("shop-db-1", "RebuildFailed").await;
    world.kbheal().wait_for_hold("shop-db-1.1", "Backoff").await;
    // From 1.1 on, the operator hands the volume over before it touches the old claim.
    if world.version() < Version::V1_1 {
        assert_ne!(world.get(Kind::PersistentVolumeClaim, "data-shop-db-1").await.phase(), "Bound");
    }

    world.kubectl(&["delete", "validatingadmissionpolicybinding", "persistentvolumes"]).await;
    world.set_policies(&[policy().without_backoff()]);
    assert_ne!(world.expect_healed(&daemon, "shop-db-1.1").await.name(), failure.text("/opsRequest"));
    world.wait_for_reclaim_policy(&world.volume_of("shop-db-1").await, "Delete").await;
}
