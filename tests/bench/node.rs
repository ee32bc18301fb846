//! How long the replicas of a whole node take to come back under the real operator, beside one plain rebuild.

use std::time::{Duration, Instant};

use anyhow::ensure;
use kbheal_testbed::*;
use serde_json::Value;

use crate::{KBHEAL, policies::proving_recipe};

const COPY: Duration = secs(60);
const NODE_TAKES: Duration = secs(30);
const PATIENCE: Duration = secs(1200);

pub async fn measure() -> anyhow::Result<()> {
    for (replicas, has_spares) in [(20, true), (6, true), (6, false), (40, true)] {
        let bed = Bed::builder().nodes(2).start().await;
        ensure!(bed.has_real_operator(), "set KUBEBLOCKS_BIN and KUBEBLOCKS_VERSION; see docs/design/contributing.md");
        lose_nodes(&bed, replicas, has_spares).await?;
    }
    Ok(())
}

/// With the swap race only clones can overlap, so there the copy comes after the swap.
async fn lose_nodes(bed: &Bed, replicas: usize, has_spares: bool) -> anyhow::Result<()> {
    let clones = bed.version() < Version::V1_1;
    if !clones {
        bed.name_release(&format!("{}.0", bed.version().as_str())).await;
    }
    let kbheal = Kbheal::install(bed, KBHEAL).await;
    bed.create_backed_up((0..replicas).map(|number| ClusterSpec::new(&format!("shop{number}")).replicas(2))).await;
    for number in 0..replicas / 2 {
        bed.boot(format!("spare-{number}").as_str()).await;
    }
    let plain = ClusterSpec::new("plain").replicas(2).on_nodes(&["spare-0", "spare-1", "spare-2"]);
    bed.create_cluster(plain).await;
    bed.backup("plain", "plain", PHYSICAL).await;

    let take = |time| {
        if clones { bed.set_start_takes(time) } else { bed.set_jobs(JobKind::Restore, JobOutcome::SucceedAfter(time)) }
    };
    take(COPY);
    let (began, request) = (Instant::now(), Rebuild::new("plain", "plain", "plain-db-1").force());
    bed.request_rebuild(if clones { request } else { request.backup("plain") }).await;
    eventually("the plain rebuild ends", PATIENCE, async || {
        bed.get(Kind::OpsRequest, "plain").await.phase() == "Succeed"
    })
    .await;
    let plain = began.elapsed();

    if !has_spares {
        for number in 0..replicas / 2 {
            bed.cordon(&format!("spare-{number}")).await;
        }
    }
    let source = if clones { "Replica" } else { "LatestFullBackup" };
    let (took, volumes) = (lose(bed, &kbheal, "node-1", source, replicas).await, 2 * replicas);
    let ratio = took.div_duration_f64(plain);
    let onto = if has_spares { "spare nodes".to_owned() } else { format!("nodes that take {NODE_TAKES:?} to come") };
    println!(
        "{replicas} replicas from {source} onto {onto}: {took:.0?}; one plain rebuild: {plain:.0?}; {ratio:.2} times"
    );

    take(Duration::ZERO);
    lose(bed, &kbheal, "node-0", "LatestFullBackup", volumes).await;
    check_volumes(bed, volumes).await?;
    println!("{volumes} rebuilds: no volume lost or crossed");
    Ok(())
}

/// From the Node's deletion until so many Incidents are Healed. The policy does not wait, and the pods settle as usual.
async fn lose(bed: &Bed, kbheal: &Kbheal<'_>, node: &str, source: &str, healed: usize) -> Duration {
    let policy = stock_policy("node-gone").replace("for: 2s", "for: 0s").replace("Recommended", source);
    let has_spares = bed.get(Kind::Node, "spare-0").await["spec"]["unschedulable"] != true;
    let limits =
        stock_policy("limits") + if has_spares { "" } else { "  spareNodes: {namespace: kbheal-spare, max: 10}\n" };
    kbheal.set_policies(&[&policy, &limits, &proving_recipe(source)]);
    let mut daemon = kbheal.replica(node).settle(None).start().await;
    let began = Instant::now();
    bed.delete_node(node).await;
    let all_are_healed = eventually("all are healed", PATIENCE, async || {
        tokio::time::sleep(secs(1)).await;
        bed.list(Kind::Incident).await.iter().filter(|incident| incident.phase() == "Healed").count() >= healed
    });
    tokio::select! {
        _ = bed.autoscale(NODE_TAKES), if !has_spares => {}
        () = all_are_healed => {}
    }
    let took = began.elapsed();
    daemon.terminate().await;
    took
}

async fn check_volumes(bed: &Bed, rebuilds: usize) -> anyhow::Result<()> {
    let incidents = bed.list(Kind::Incident).await;
    let attempts =
        incidents.iter().flat_map(|incident| incident.items("/status/attempts").iter().map(move |it| (incident, it)));
    let sent: Vec<(&Value, &Value)> = attempts.filter(|(_, attempt)| attempt["stage"] != "Withdrawn").collect();
    ensure!(sent.len() == rebuilds, "{} requests were sent", sent.len());
    for (incident, attempt) in sent {
        let instance = incident.text("/spec/instance");
        let (old, new) = (
            bed.find(Kind::PersistentVolume, attempt.text("/oldVolumes/0/volume")).await,
            bed.volume_of(instance).await,
        );
        ensure!(
            old.is_some_and(|it| it["spec"]["persistentVolumeReclaimPolicy"] == "Retain"),
            "{instance} lost its old volume"
        );
        let is_own = new.annotation(&bed.version().rebuild_from_annotation()) == attempt.text("/opsRequest")
            && new.text("/spec/claimRef/name") == format!("data-{instance}");
        ensure!(is_own, "{instance} is on {new}");
    }
    Ok(())
}
