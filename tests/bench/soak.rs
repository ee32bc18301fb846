//! Losses, healings and reloads without a pause, while the daemon's use of resources is sampled.

use std::{env, fs, time::Instant};

use anyhow::Context;
use kbheal_testbed::*;
use serde_json::json;

use crate::{KBHEAL, meter, policies::proving_recipe};

const CLUSTERS: [&str; 3] = ["a", "b", "c"];

fn policies(turn: usize) -> String {
    let (head, recipe) = ("apiVersion: kbheal.io/v1alpha1\nkind: Healing", proving_recipe("LatestFullBackup"));
    format!(
        "{head}Policy\nmetadata: {{name: gone}}\nspec: {{mode: Enforce, when: node.gone, for: 0s, \
         retry: {{maxAttempts: 10000, backoff: 0s}}, rebuild: {{from: [LatestFullBackup], keepOldVolume: 0s}}}}
---\n{head}Limits\nmetadata: {{name: fleet}}\nspec: {{maxPerHour: 10000}}
---\n{recipe}
---\n{head}Policy\nmetadata: {{name: other-{turn}}}\nspec: {{when: pod.exitCode == {turn} && volume.lost, rebuild: {{from: [Replica]}}}}"
    )
}

/// `KBHEAL_SOAK_MINUTES` sets the length.
pub async fn measure() -> anyhow::Result<()> {
    let length = secs(60 * env::var("KBHEAL_SOAK_MINUTES").map_or(Ok(30), |minutes| minutes.parse())?);
    let bed = Bed::start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    for name in CLUSTERS {
        bed.create_cluster(ClusterSpec::new(name)).await;
        bed.backup(name, &format!("{name}-nightly"), PHYSICAL).await;
    }
    kbheal.set_policies(&[&policies(0)]);
    let daemon = kbheal.replica("soak").args(&["--audit-log-max-size", "64Ki", "--audit-log-keep", "3"]).start().await;
    let (began, mut samples) = (Instant::now(), 0);
    println!("minute  losses  healed  reloads  resident MiB  heap MiB  files  threads  tasks  volumes");
    for loss in 1.. {
        bed.delete_node(&bed.node_of(&format!("{}-db-{}", CLUSTERS[loss % 3], loss / 3 % 3)).await).await;
        bed.boot(NodeSpec::new(&format!("spare-{loss}"))).await;
        kbheal.set_policies(&[&policies(loss)]);
        let is_healed = async || {
            let (incidents, pods) = (bed.list(Kind::Incident).await, bed.list(Kind::Pod).await);
            !incidents.is_empty()
                && incidents.iter().all(|incident| incident.phase() == "Healed")
                && pods
                    .iter()
                    .filter(|pod| pod.name().contains("-db-") && pod.phase() != "Succeeded")
                    .all(Object::is_ready)
        };
        eventually("all is healed", secs(600), is_healed).await;
        // The recipe's proof cannot measure the lag, so a former primary's volume is kept until a person gives it up.
        let are_released = async || {
            let mut kept = bed.list(Kind::PersistentVolume).await;
            kept.retain(|volume| volume.text("/spec/persistentVolumeReclaimPolicy") == "Retain");
            let Some(volume) = kept.first() else { return Ok(()) };
            Err(format!("{:?}", kbheal.command(&["copies", "release", volume.name()]).await))
        };
        eventually("every old volume is released", secs(120), are_released).await;
        // In place of their expiry, which takes days.
        for kind in [Kind::Incident, Kind::OpsRequest] {
            for object in bed.list(kind).await {
                bed.delete(kind, object.name()).await;
            }
        }

        // As whoever removes a machine would, since the daemon rightly keeps every volume that exists in mind.
        for volume in bed.list(Kind::PersistentVolume).await.iter().filter(|volume| volume.phase() == "Released") {
            bed.api()
                .patch(Kind::PersistentVolume, volume.name(), json!({"metadata": {"finalizers": null}}))
                .await
                .ok();
            bed.api().delete(Kind::PersistentVolume, volume.name(), json!({})).await.ok();
        }

        if began.elapsed() >= length / 10 * samples {
            samples += 1;
            let (_, metrics) = daemon.probe("/metrics").await.context("no metrics")?;
            let metric = |name: &str| metrics.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("?").trim();
            let (pid, minute) = (daemon.pid(), began.elapsed().as_secs() / 60);
            println!(
                "{minute:>6}  {loss:>6}  {:>6}  {:>7}  {:>12.1}  {:>8.2}  {:>5}  {:>7}  {:>5}  {:>7}",
                metric("kbheal_rebuilds_total{outcome=\"healed\"}"),
                metric("kbheal_policy_reloads_total{result=\"loaded\"}"),
                meter::resident_mib(pid),
                meter::status(pid, "RssAnon").unwrap_or_default() / 1024.0,
                fs::read_dir(format!("/proc/{pid}/fd"))?.count(),
                meter::status(pid, "Threads").unwrap_or_default(),
                metric("kbheal_tasks "),
                bed.list(Kind::PersistentVolume).await.len(),
            );
            if began.elapsed() >= length {
                break;
            }
        }
    }
    Ok(())
}
