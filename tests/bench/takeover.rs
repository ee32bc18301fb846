//! How long a standby takes to lead once the leader has ended.

use std::time::Instant;

use kbheal_testbed::*;

use crate::KBHEAL;

const ROUNDS: usize = 5;

pub async fn measure() {
    let bed = Bed::builder().bare().start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    let mut leader = kbheal.run(&[&stock_policy("node-gone")]).await;
    wait_until_leading(&leader).await;
    for (name, signal) in [("sigkill", Signal::KILL), ("sigterm", Signal::TERM)] {
        for round in 0..ROUNDS {
            let standby = kbheal.replica(&format!("{name}-{round}")).start().await;
            // The signal falls at a different point between two renewals each time.
            tokio::time::sleep(secs(2).mul_f64(1.0 + round as f64 / ROUNDS as f64)).await;
            let sent = Instant::now();
            leader.signal(signal);
            wait_until_leading(&standby).await;
            println!("take-over after {name}: {:.1?}", sent.elapsed());
            leader.wait().await;
            leader = standby;
        }
    }
}

async fn wait_until_leading(daemon: &Replica) {
    eventually("it leads", secs(90), async || daemon.stderr().contains("leading")).await;
}
