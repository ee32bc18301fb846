//! What the real operator was seen to do. The stand-in must do the same, so this runs on both.

use kbheal_testbed::*;
use serde_json::{Value, json};

#[tokio::test]
async fn the_operator_rebuilds_refuses_and_hangs_as_observed() {
    let bed = Bed::builder().nodes(6).start().await;
    bed.create_cluster(ClusterSpec::new("shop")).await;
    bed.backup("shop", "nightly", PHYSICAL).await;

    a_running_cluster_is_refused(&bed).await;

    let old_volume = bed.volume_of("shop-db-1").await;
    bed.delete_node(&bed.node_of("shop-db-1").await).await;
    bed.wait_for_phase(Kind::Pod, "shop-db-1", "Pending").await;
    bed.wait_for_cluster("shop", "Updating").await;
    a_failed_restore_leaves_the_old_volume(&bed, &old_volume).await;
    a_timeout_aborts_and_leaves_the_old_volume(&bed, &old_volume).await;
    a_rebuild_replaces_the_volume(&bed, &old_volume).await;

    an_unreachable_node_hangs_an_unforced_rebuild(&bed).await;
    force_gets_past_an_unreachable_node(&bed).await;
}

fn from_backup(name: &str, instance: &str) -> Rebuild {
    Rebuild::new(name, "shop", instance).backup("nightly")
}

async fn a_running_cluster_is_refused(bed: &Bed) {
    bed.request_rebuild(from_backup("early", "shop-db-1")).await;
    let request = bed.wait_for_request("early", "Failed").await;
    let refusal = request.condition("Validated").expect("a verdict").text("/message");
    assert!(refusal.contains("forbidden when Cluster.status.phase=Running"), "{refusal}");
}

async fn a_failed_restore_leaves_the_old_volume(bed: &Bed, old_volume: &Value) {
    bed.set_jobs(JobKind::Restore, JobOutcome::Fail);
    bed.request_rebuild(from_backup("doomed", "shop-db-1")).await;
    let request = bed.wait_for_request("doomed", "Failed").await;
    let cause = request.text("/status/components/db/progressDetails/0/message");
    assert!(cause.contains("due to the Restore"), "{cause}");
    assert_eq!(bed.volume_of("shop-db-1").await.uid(), old_volume.uid());
    // A failure cancels whatever is queued before the operator has tidied up.
    bed.wait_for(Kind::Cluster, "shop", "has no queue", |it| it.annotation("kubeblocks.io/ops-request").is_empty())
        .await;
}

async fn a_timeout_aborts_and_leaves_the_old_volume(bed: &Bed, old_volume: &Value) {
    bed.set_jobs(JobKind::Restore, JobOutcome::Hold);
    bed.request_rebuild(from_backup("slow", "shop-db-1")).await;
    let temporary = eventually("the restore has a volume", secs(60), async || {
        let ours = |claim: &Value| claim.annotation(&bed.version().rebuild_from_annotation()) == "slow";
        bed.list(Kind::PersistentVolumeClaim).await.into_iter().find(|claim| ours(claim) && claim.phase() == "Bound")
    })
    .await;
    assert!(bed.get(Kind::Cluster, "shop").await.annotation("kubeblocks.io/ops-request").contains("slow"));

    bed.patch(Kind::OpsRequest, "slow", json!({"spec": {"timeoutSeconds": 1}})).await;
    bed.wait_for_request("slow", "Aborted").await;
    assert_eq!(bed.volume_of("shop-db-1").await.uid(), old_volume.uid());
    assert!(!bed.get(Kind::PersistentVolumeClaim, temporary.name()).await.is_terminating());
}

async fn a_rebuild_replaces_the_volume(bed: &Bed, old_volume: &Value) {
    bed.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    bed.boot(NodeSpec::new("spare").hostname("spare-host")).await;
    let retain = json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}});
    bed.patch(Kind::PersistentVolume, old_volume.name(), retain).await;

    bed.request_rebuild(from_backup("cure", "shop-db-1").target_node("spare-host")).await;
    bed.wait_for_request("cure", "Succeed").await;
    let volume = bed.volume_of("shop-db-1").await;
    assert_eq!(volume.annotation(&bed.version().rebuild_from_annotation()), "cure");
    assert_eq!(volume.text("/spec/persistentVolumeReclaimPolicy"), "Retain");
    assert_eq!(bed.node_of("shop-db-1").await, "spare");
    bed.wait_for_phase(Kind::PersistentVolume, old_volume.name(), "Released").await;
    bed.wait_for_cluster("shop", "Running").await;
}

async fn an_unreachable_node_hangs_an_unforced_rebuild(bed: &Bed) {
    let old_volume = bed.volume_of("shop-db-0").await;
    bed.power_off(&bed.node_of("shop-db-0").await).await;
    let pod = bed.wait_for(Kind::Pod, "shop-db-0", "is evicted", Object::is_terminating).await;
    assert_eq!(pod.label("kubeblocks.io/role"), "primary");
    bed.wait_for_cluster("shop", "Updating").await;

    bed.request_rebuild(from_backup("stuck", "shop-db-0")).await;
    eventually("the old volume is deleted", secs(60), async || {
        bed.find(Kind::PersistentVolume, old_volume.name()).await.is_none()
    })
    .await;
    stays("the request hangs", secs(5), async || bed.get(Kind::OpsRequest, "stuck").await.phase() == "Running").await;
    assert_eq!(bed.get(Kind::Pod, "shop-db-0").await.uid(), pod.uid());

    bed.purge(Kind::Pod, "shop-db-0").await;
    bed.wait_for_request("stuck", "Succeed").await;
}

async fn force_gets_past_an_unreachable_node(bed: &Bed) {
    bed.power_off(&bed.node_of("shop-db-2").await).await;
    bed.wait_for(Kind::Pod, "shop-db-2", "is evicted", Object::is_terminating).await;
    bed.request_rebuild(from_backup("forced", "shop-db-2").force()).await;
    bed.wait_for_request("forced", "Succeed").await;
    assert_eq!(bed.volume_of("shop-db-2").await.annotation(&bed.version().rebuild_from_annotation()), "forced");
}
