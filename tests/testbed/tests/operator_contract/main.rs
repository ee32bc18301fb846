//! The operator's contract, played by the stand-in, or by the real operator if `KUBEBLOCKS_BIN` names it.

mod cases;

use std::time::Duration;

use cases::Step::{self, *};
use futures::FutureExt;
use kbheal_testbed::*;
use serde_json::{Value, json};

const PATIENCE: Duration = secs(120);
const QUEUE: &str = "kubeblocks.io/ops-request";

#[tokio::test]
async fn the_operator_rebuilds_refuses_and_hangs_as_observed() {
    let bed = &Bed::builder().nodes(1).start().await;
    let cases = cases::cases(bed.version() < Version::V1_1);
    let cluster = |number| format!("case{number}");
    bed.create_apart((0..cases.len()).map(|number| ClusterSpec::new(&cluster(number)).replicas(2))).await;

    // Restores fail either for every cluster or for none.
    for restores_fail in [true, false] {
        let round = cases.iter().enumerate().filter(|(_, (_, steps))| steps.contains(&FailRestore) == restores_fail);
        let plays = round.map(|(number, (name, steps))| (*name, play(bed, cluster(number), steps).boxed_local()));
        play_side_by_side(plays.collect()).await;
        bed.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    }
}

/// The request has the name of its cluster.
async fn play(bed: &Bed, cluster: String, steps: &[Step]) {
    let (instance, spare) = (&format!("{cluster}-db-0"), &format!("{cluster}-spare"));
    let (old, mark) = (bed.volume_of(instance).await, bed.version().rebuild_from_annotation());
    let mut pod = Value::Null;
    for step in steps {
        match *step {
            DeleteNode => {
                bed.delete_node(&bed.node_of(instance).await).await;
                bed.wait_for_phase(Kind::Pod, instance, "Pending").await;
            }
            PowerOffNode => {
                bed.power_off(&bed.node_of(instance).await).await;
                let evicted = bed.wait_for(Kind::Pod, instance, "is evicted", Object::is_terminating).await;
                assert_eq!(evicted.label("kubeblocks.io/role"), "primary");
            }
            Corrupt => bed.corrupt(instance, "").await,
            CorruptPeer => bed.corrupt(&format!("{cluster}-db-1"), "").await,
            Repair => bed.repair(instance).await,
            DeleteVolume => {
                bed.purge(Kind::PersistentVolume, old.name()).await;
                bed.wait_for_phase(Kind::PersistentVolumeClaim, &format!("data-{instance}"), "Lost").await;
            }
            RetainVolume => {
                let retain = json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}});
                bed.patch(Kind::PersistentVolume, old.name(), retain).await;
            }
            PurgePod => bed.purge(Kind::Pod, instance).await,
            FailRestore => bed.set_jobs(JobKind::Restore, JobOutcome::Fail),
            HoldRestore => bed.hold_jobs_on(spare, true),
            ResumeRestore => bed.hold_jobs_on(spare, false),
            Request { backup, force } => {
                pod = bed.get(Kind::Pod, instance).await;
                let request = Rebuild::new(&cluster, &cluster, instance).target_node(spare);
                let request = if backup { request.backup(&format!("{cluster}-nightly")) } else { request };
                bed.request_rebuild(if force { request.force() } else { request }).await;
            }
            ExpireRequest => drop(bed.patch(Kind::OpsRequest, &cluster, json!({"spec": {"timeoutSeconds": 1}})).await),
            DeleteRequest => bed.delete(Kind::OpsRequest, &cluster).await,

            ExpectTemporaryClaim => {
                let is_it = |it: &Value| it.name().starts_with("rebuild-") && it.annotation(&mark) == cluster;
                eventually(&format!("{cluster} has a temporary claim"), PATIENCE, async || {
                    let claims = bed.list(Kind::PersistentVolumeClaim).await;
                    claims.iter().any(|it| is_it(it) && it.phase() == "Bound" && !it.is_terminating())
                })
                .await;
            }
            ExpectHang => {
                eventually(&format!("{cluster} is restored"), PATIENCE, async || {
                    let is_done = |it: &Value| it.name().contains(&format!("-{cluster}-")) && it.phase() == "Completed";
                    bed.list(Kind::Restore).await.iter().any(is_done)
                })
                .await;
                let is_running = async || bed.get(Kind::OpsRequest, &cluster).await.phase() == "Running";
                stays(&format!("{cluster} hangs"), secs(5), is_running).await;
                assert_eq!(bed.get(Kind::Pod, instance).await.uid(), pod.uid());
                assert!(bed.get(Kind::Cluster, &cluster).await.annotation(QUEUE).contains(&cluster));
            }
            ExpectEnd(phase, cause) => {
                let status = bed.wait_for_request(&cluster, phase).await["status"].to_string();
                assert!(status.contains(cause), "{status}");
                bed.wait_for(Kind::Cluster, &cluster, "has no queue", |it| it.annotation(QUEUE).is_empty()).await;
            }
            ExpectOldVolumeInUse => assert_eq!(bed.volume_of(instance).await.uid(), old.uid()),
            ExpectOldVolumeReleased => drop(bed.wait_for_phase(Kind::PersistentVolume, old.name(), "Released").await),
            ExpectOldVolumeGone => {
                let is_gone = async || bed.find(Kind::PersistentVolume, old.name()).await.is_none();
                eventually(&format!("the old volume of {cluster} is deleted"), PATIENCE, is_gone).await;
            }
            ExpectNewVolume { marked, reclaim_policy } => {
                let has_moved = |it: &Value| it.is_ready() && it.text("/spec/nodeName") == spare;
                bed.wait_for(Kind::Pod, instance, "runs on the spare node", has_moved).await;
                let new = bed.volume_of(instance).await;
                assert_eq!(new.annotation(&mark), if marked { &cluster } else { "" });
                assert_eq!(new.text("/spec/persistentVolumeReclaimPolicy"), reclaim_policy);
                bed.wait_for_cluster(&cluster, "Running").await;
            }
        }
        if matches!(step, DeleteNode | PowerOffNode | Corrupt | CorruptPeer) {
            bed.wait_for(Kind::Cluster, &cluster, "shows the loss", |it| it.phase() != "Running").await;
        }
    }
}
