//! Nodes are deleted, one at a time and then 300 at once.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kbheal_testbed::*;
use kube::{
    api::DynamicObject,
    runtime::{WatchStreamExt, watcher},
};
use serde_json::json;
use tokio::{sync::mpsc, task::JoinSet, time::sleep};

use super::{baselines::resource, calls_beside_watches, load::create_group};
use crate::{
    fleet::Fleet,
    meter::{median, percentile},
    policies::policy,
};

const ROUNDS: usize = 100;
const LOST_AT_ONCE: usize = 300;

pub fn policies() -> String {
    let labelled = |value, wait| {
        format!(
            "priority: 50, match: {{clusterSelector: {{matchLabels: {{bench: {value}}}}}}}, when: node.gone, for: {wait}"
        )
    };
    let document = |kind, spec| {
        format!("{{apiVersion: kbheal.io/v1alpha1, kind: {kind}, metadata: {{name: fleet}}, spec: {{{spec}}}}}\n")
    };
    let limits = document("HealingLimits", "maxPerHour: 1000, spareNodes: {namespace: kbheal-spare, max: 10}");
    let restore_tests = document("RestoreTest", "mode: Enforce, schedule: '0 3 * * 6'");
    [policy("at-once", &labelled("single", "0s")), policy("soon", &labelled("mass", "30s")), limits, restore_tests]
        .join("---\n")
}

/// Does the part of the kubelet and the operator beforehand, so that only kbheal is timed. No label undoes it.
pub async fn prepare(bed: &Bed, cluster: usize, replica: usize, label: Option<&str>) {
    let key = format!("{}/shop{cluster}", Fleet::namespace_of(cluster));
    let phase = json!({"phase": if label.is_some() { "Updating" } else { "Running" }});
    bed.patch(Kind::Cluster, &key, json!({"metadata": {"labels": {"bench": label}}})).await;
    let ready = json!({"type": "Ready", "status": if label.is_some() { "False" } else { "True" }});
    bed.patch_status(Kind::Pod, &format!("{key}-mysql-{replica}"), json!({"conditions": [ready]})).await;
    bed.patch_status(Kind::Cluster, &key, phase.clone()).await;
    bed.patch_status(Kind::Component, &format!("{key}-mysql"), phase).await;
}

/// Sends the moment at which each new OpsRequest is seen.
fn watch_requests(tasks: &mut JoinSet<()>, client: &kube::Client) -> mpsc::UnboundedReceiver<(Instant, DynamicObject)> {
    let api = kube::Api::<DynamicObject>::all_with(client.clone(), &resource(Kind::OpsRequest));
    let ((seen, receiver), mut known) = (mpsc::unbounded_channel(), HashSet::new());
    tasks.spawn(watcher(api, watcher::Config::default()).applied_objects().for_each(move |event| {
        if let Some(request) = event.ok().filter(|request| known.insert(request.metadata.uid.clone())) {
            let _ = seen.send((Instant::now(), request));
        }
        async {}
    }));
    receiver
}

/// Creates this request whenever a node called `bare` is deleted.
fn start_bare_loop(tasks: &mut JoinSet<()>, client: &kube::Client, request: DynamicObject) {
    let only_bare = watcher::Config::default().fields("metadata.name=bare");
    let mut events = watcher(kube::Api::<Node>::all(client.clone()), only_bare).boxed();
    let requests = kube::Api::<DynamicObject>::namespaced_with(client.clone(), "default", &resource(Kind::OpsRequest));
    tasks.spawn(async move {
        while let Some(event) = events.next().await {
            if let Ok(watcher::Event::Delete(_)) = event {
                requests.create(&Default::default(), &request).await.expect("the bare loop's request is valid");
            }
        }
    });
}

pub async fn one_at_a_time(bed: &Bed, fleet: &Fleet, client: &kube::Client) -> anyhow::Result<()> {
    // These end here: a watcher that outlives its client spins, and keeps the runtime from stopping.
    let mut watchers = JoinSet::new();
    let mut requests = watch_requests(&mut watchers, client);
    let rebuild = json!([{"componentName": "mysql", "inPlace": true, "instances": [{"name": "bare-mysql-1"}]}]);
    let spec = json!({"type": "RebuildInstance", "clusterName": "bare", "rebuildFrom": rebuild});
    let kind = resource(Kind::OpsRequest);
    start_bare_loop(
        &mut watchers,
        client,
        serde_json::from_value(
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": "bare"}, "spec": spec}),
        )?,
    );
    let mut lose = async |node: &str| {
        sleep(Duration::from_millis(400)).await;
        let began = Instant::now();
        bed.api().delete(Kind::Node, node, json!({})).await?;
        let (seen, request) = tokio::time::timeout(secs(30), requests.recv()).await?.context("the watch ended")?;
        anyhow::Ok((seen - began, serde_json::to_value(request)?.key()))
    };

    let (mut bare, mut ours, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    for cluster in 0..ROUNDS {
        bed.create(Kind::Node, json!({"metadata": {"name": "bare"}})).await;
        let (delay, request) = lose("bare").await?;
        bare.push(delay);
        bed.delete(Kind::OpsRequest, &request).await;

        let node = fleet.node_of(cluster, 1);
        prepare(bed, cluster, 1, Some("single")).await;
        // The API server's log is long, so it is read for only a few rounds.
        let before = (cluster % 20 == 0).then(|| calls_beside_watches(bed).len());
        let (delay, request) = lose(&format!("node-{node}")).await?;
        ours.push(delay);
        if let Some(before) = before {
            sleep(Duration::from_millis(200)).await;
            let made = calls_beside_watches(bed).split_off(before);
            calls.extend(
                made.iter().position(|call| call.verb == "create" && call.resource == "opsrequests").map(|at| at + 1),
            );
        }
        prepare(bed, cluster, 1, None).await;
        sleep(Duration::from_millis(50)).await;
        create_group(bed.api(), vec![fleet.node(node)]).await?;
        bed.delete(Kind::OpsRequest, &request).await;
        for incident in bed.list(Kind::Incident).await {
            bed.api().delete(Kind::Incident, &incident.key(), json!({})).await?;
        }
    }
    let figures = |delays: &[Duration]| format!("median {:.1?}, p99 {:.1?}", median(delays), percentile(delays, 99));
    let ratio = median(&ours).div_duration_f64(median(&bare));
    println!("fault to OpsRequest: {}; the bare loop: {}; {ratio:.1} times", figures(&ours), figures(&bare));
    println!("the first, with no connection open and no node's load known: {:.1?}", ours[0]);
    println!("requests up to the OpsRequest: {calls:?}");
    Ok(())
}

pub async fn many_at_once(bed: &Bed, fleet: &Fleet, daemon: &Replica) -> anyhow::Result<()> {
    // Spread over the zones, and never two of one cluster.
    let lost: Vec<usize> = (0..LOST_AT_ONCE).map(|nth| nth * fleet.nodes / LOST_AT_ONCE).collect();
    let replicas = (0..fleet.clusters).flat_map(|cluster| (0..3).map(move |replica| (cluster, replica)));
    let struck: Vec<_> =
        replicas.filter(|(cluster, replica)| lost.contains(&fleet.node_of(*cluster, *replica))).collect();
    let instances = struck.len();
    stream::iter(struck)
        .for_each_concurrent(4, |(cluster, replica)| prepare(bed, cluster, replica, Some("mass")))
        .await;
    let lease = async || bed.get(Kind::Lease, "kbheal/kbheal").await["spec"]["acquireTime"].take();
    let (acquired, before, began) = (lease().await, calls_beside_watches(bed).len(), Instant::now());
    stream::iter(&lost)
        .for_each_concurrent(16, async |node| bed.delete(Kind::Node, &format!("node-{node}")).await)
        .await;

    let (mut slowest, mut unready) = (Duration::ZERO, 0);
    let all_held = format!("kbheal_holds{{reason=\"MassOutage\"}} {instances}\n");
    while !daemon.probe("/metrics").await.is_some_and(|(_, text)| text.contains(&all_held)) {
        ensure!(began.elapsed() < secs(600), "the breaker does not hold them all");
        let asked = Instant::now();
        unready += usize::from(!daemon.is_ready().await);
        slowest = slowest.max(asked.elapsed());
        sleep(Duration::from_millis(250)).await;
    }
    let elapsed = began.elapsed();
    let writes: Vec<_> =
        calls_beside_watches(bed).split_off(before).into_iter().filter(AuditedRequest::is_write).collect();
    let rebuilds = writes.iter().filter(|write| write.resource == "opsrequests").count();
    let is_kept = lease().await == acquired && !daemon.stderr().contains("no longer the leader");
    println!(
        "{LOST_AT_ONCE} nodes lost: all {instances} instances held after {elapsed:.0?}, {rebuilds} rebuilds; {} writes, \
         {:.1} a second; Lease kept: {is_kept}; /readyz failed {unready} times and took at most {slowest:.0?}",
        writes.len(),
        writes.len() as f64 / elapsed.as_secs_f64(),
    );
    Ok(())
}
