//! Measurements, not checks: `cargo test --test faults figures -- --ignored --nocapture`.

use std::time::Instant;

use kbheal_testbed::*;

use crate::{KBHEAL, support::*};

const ROUNDS: usize = 5;

#[tokio::test]
#[ignore = "a measurement"]
async fn time_to_take_over() {
    let bed = Bed::builder().bare().start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    let mut leader = kbheal.run(&[POLICIES]).await;
    wait_for_log(&leader, "leading").await;
    for (name, signal) in [("sigkill", Signal::KILL), ("sigterm", Signal::TERM)] {
        for round in 0..ROUNDS {
            let standby = kbheal.replica(&format!("{name}-{round}")).start().await;
            // The signal falls at a different point between two renewals each time.
            tokio::time::sleep(secs(2).mul_f64(1.0 + round as f64 / ROUNDS as f64)).await;
            let sent = Instant::now();
            leader.signal(signal);
            wait_for_log(&standby, "leading").await;
            println!("take-over after {name}: {:.1?}", sent.elapsed());
            leader.wait().await;
            leader = standby;
        }
    }
}

#[tokio::test]
#[ignore = "a measurement"]
async fn requests_from_a_lost_node_to_its_ops_request() {
    let bed = Bed::start().await;
    let kbheal = shop(&bed).await;
    let (_daemon, proxy) = behind_proxy(&bed, &kbheal, "a").await;
    for round in 1..=ROUNDS {
        let before = proxy.requests(&Match::any()).len();
        bed.delete_node(&bed.node_of("shop-db-1").await).await;
        assert_healed_once(&bed, &format!("shop-db-1.{round}")).await;

        let mut calls = proxy.requests(&Match::any()).split_off(before);
        calls.retain(|call| !call.is_watch() && !call.path.contains("/leases"));
        let create = calls.iter().position(|call| call.method == "POST" && call.path.ends_with("/opsrequests"));
        calls.truncate(create.unwrap() + 1);
        let reads = calls.iter().filter(|call| call.method == "GET").count();
        let events = calls.iter().filter(|call| call.path.ends_with("/events")).count();
        println!("{} requests: {reads} reads, {} writes, {events} Events", calls.len(), calls.len() - reads - events);
        bed.boot(NodeSpec::new(&format!("spare-{round}"))).await;
    }
}
