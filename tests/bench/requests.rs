//! What the daemon asks of the API server between the loss of a node and its OpsRequest.

use anyhow::Context;
use kbheal_testbed::*;

use crate::KBHEAL;

const ROUNDS: usize = 5;
const POLICY: &str = "
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata: {name: gone}
spec:
  mode: Enforce
  when: node.gone
  for: 1s
  rebuild: {from: [LatestFullBackup], keepOldVolume: 1s}
  retry: {maxAttempts: 20, backoff: 1s}
";

pub async fn measure() -> anyhow::Result<()> {
    let bed = Bed::start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    kbheal.set_policies(&[POLICY, &stock_policy("limits")]);
    bed.create_backed_up([ClusterSpec::new("shop")]).await;
    let proxy = bed.proxy(&Kbheal::user());
    let _daemon = kbheal.replica("a").through(&proxy).start().await;
    let calls_so_far = || {
        let mut calls = proxy.requests(&Match::any());
        calls.retain(|call| !call.is_watch() && !call.path.contains("/leases"));
        calls
    };
    for round in 1..=ROUNDS {
        wait_until_steady("the daemon is at rest", secs(120), || calls_so_far().len()).await;
        let before = calls_so_far().len();
        bed.delete_node(&bed.node_of("shop-db-1").await).await;
        bed.wait_for_phase(Kind::Incident, &format!("shop-db-1.{round}"), "Healed").await;

        let mut calls = calls_so_far().split_off(before);
        let create = calls.iter().position(|call| call.method == "POST" && call.path.ends_with("/opsrequests"));
        calls.truncate(create.context("no OpsRequest was created")? + 1);
        let reads = calls.iter().filter(|call| call.method == "GET").count();
        let events = calls.iter().filter(|call| call.path.ends_with("/events")).count();
        println!("{} requests: {reads} reads, {} writes, {events} Events", calls.len(), calls.len() - reads - events);
        bed.boot(NodeSpec::new(&format!("spare-{round}"))).await;
    }
    Ok(())
}
