//! The daemon on a real API server with 1,000 nodes and 3,000 instances. No controller runs, so nothing else is busy.

mod baselines;
pub mod commands;
mod faults;
mod load;
pub mod proofs;
mod teams;

use std::{
    env,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
pub use baselines::reflect;
use kbheal_testbed::*;
use serde_json::json;
use tokio::time::{interval, sleep};

use crate::{
    KBHEAL,
    fleet::Fleet,
    meter::{cpu_time, median, peak_mib},
    policies,
};

const AT_REST: Duration = secs(60);
/// Three times what a thousand kubelets send.
const NODE_UPDATES_PER_SECOND: u32 = 10;

pub async fn measure() -> anyhow::Result<()> {
    let fleet = Fleet::new(1000, 3000)?;
    let bed = Bed::builder().bare().version(Version::V1_0).start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    load::load(&bed, &fleet).await?;
    kbheal.set_policies(&[&policies::hundred()?, &faults::policies(), &teams::load(&bed).await?]);
    let client = baselines::client(&bed).await?;

    open_accounts(&bed, &kbheal, &fleet).await;
    start_up(&kbheal, &client).await?;
    memory(&bed, &kbheal).await?;
    let daemon = kbheal.replica("kbheal").start().await;
    at_rest(&bed, &fleet, &daemon).await?;
    faults::one_at_a_time(&bed, &fleet, &client).await?;
    faults::many_at_once(&bed, &fleet, &daemon).await?;

    let began = Instant::now();
    let (_, page) = daemon.probe("/").await.context("no status page")?;
    println!(
        "the status page then: {} kB in {:.0?}; peak {:.1} MiB",
        page.len() / 1000,
        began.elapsed(),
        peak_mib(daemon.pid())
    );
    Ok(())
}

/// A daemon does this once, when it first sees a fleet.
async fn open_accounts(bed: &Bed, kbheal: &Kbheal<'_>, fleet: &Fleet) {
    let mut daemon = kbheal.replica("first").start().await;
    let began = Instant::now();
    let are_open = async || bed.list(Kind::CopyAccount).await.len() >= fleet.clusters;
    eventually("each component has its account", secs(900), are_open).await;
    println!("the first start stores {} accounts in {:.0?}", fleet.clusters, began.elapsed());
    daemon.terminate().await;
}

async fn start_up(kbheal: &Kbheal<'_>, client: &kube::Client) -> anyhow::Result<()> {
    let (mut lists, mut starts, mut megabytes) = (Vec::new(), Vec::new(), 0);
    for _ in 0..3 {
        let began = Instant::now();
        megabytes = baselines::raw_list(client).await? / 1_000_000;
        lists.push(began.elapsed());
        let began = Instant::now();
        let mut daemon = kbheal.replica("starter").spawn();
        while !daemon.stderr().contains(" ready") {
            ensure!(daemon.exit_status().is_none(), "{}", daemon.stderr());
            sleep(Duration::from_millis(10)).await;
        }
        starts.push(began.elapsed());
        daemon.terminate().await;
    }
    let (list, start) = (median(&lists), median(&starts));
    println!(
        "start to ready: {start:.2?}; a raw list of {megabytes} MB: {list:.2?}; {:.2} times",
        start.div_duration_f64(list)
    );
    Ok(())
}

/// Through the proxy, which can make every watch expire.
async fn memory(bed: &Bed, kbheal: &Kbheal<'_>) -> anyhow::Result<()> {
    let proxy = bed.proxy(&Kbheal::user());
    let mut daemon = kbheal.replica("relister").through(&proxy).start().await;
    let expiry = proxy.inject(Match::watch(""), Fault::WatchExpired);
    eventually("the watches have expired", secs(60), async || !daemon.is_ready().await).await;
    expiry.lift();
    daemon.wait_until_ready().await;
    sleep(secs(2)).await;
    ensure!(daemon.stderr().contains("back in contact kind=Pod\n"), "pods were not listed again");
    let ours = peak_mib(daemon.pid());
    daemon.terminate().await;

    let mut reflectors = bed.daemon(env::current_exe()?).arg("reflectors").start();
    eventually("the reflectors are ready", secs(300), async || reflectors.exit_status()).await;
    let theirs: f64 = reflectors.stdout().trim().parse().with_context(|| reflectors.stderr())?;
    println!(
        "peak memory with a relist: {ours:.1} MiB; plain reflectors without one: {theirs:.0} MiB; 1/{:.0}",
        theirs / ours
    );
    Ok(())
}

async fn at_rest(bed: &Bed, fleet: &Fleet, daemon: &Replica) -> anyhow::Result<()> {
    eventually("it leads", secs(60), async || daemon.stderr().contains("leading")).await;
    eventually("the teams' policies count", secs(120), async || teams::are_in_force(bed).await).await;
    sleep(secs(5)).await;
    rest(bed, fleet, daemon, AT_REST).await.map(drop)
}

/// Returns the daemon's share of a core, in percent.
async fn rest(bed: &Bed, fleet: &Fleet, daemon: &Replica, length: Duration) -> anyhow::Result<f64> {
    let (calls, cpu, began) = (calls_beside_watches(bed).len(), cpu_time(daemon.pid())?, Instant::now());
    let mut beat = interval(secs(1) / NODE_UPDATES_PER_SECOND);
    for number in (0..fleet.nodes).cycle().take_while(|_| began.elapsed() < length) {
        beat.tick().await;
        let now = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        let status = json!({"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": now}]});
        bed.patch_status(Kind::Node, &format!("node-{number}"), status).await;
    }
    let share = (cpu_time(daemon.pid())? - cpu).div_duration_f64(began.elapsed()) * 100.0;
    println!("at rest: {share:.2}% of a core, {} requests in {length:?}", calls_beside_watches(bed).len() - calls);
    println!("peak memory of that leader: {:.1} MiB", peak_mib(daemon.pid()));
    Ok(share)
}

/// And beside the Lease.
fn calls_beside_watches(bed: &Bed) -> Vec<AuditedRequest> {
    let mut calls = bed.requests_by(&Kbheal::user());
    calls.retain(|call| call.verb != "watch" && call.resource != "leases");
    calls
}
