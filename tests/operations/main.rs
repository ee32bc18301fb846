//! What people who operate the daemon see and do: its page, metrics, notifications and records, and `doctor`.

mod browser;
mod doctor;
mod healing;
mod namespaces;
mod outlets;
mod page;
mod receiver;
mod reload;

use kbheal_testbed::{Replica, eventually, secs};

const KBHEAL: &str = env!("CARGO_BIN_EXE_kbheal");

/// Waits until `/metrics` has each of these lines.
async fn expect_metrics(daemon: &Replica, lines: &[&str]) {
    eventually("the metrics say so", secs(60), async || {
        let (_, text) = daemon.probe("/metrics").await.unwrap_or_default();
        match lines.iter().find(|wanted| !text.lines().any(|line| line == **wanted)) {
            Some(missing) => {
                Err(format!("no {missing} in {:?}", text.lines().filter(|it| !it.ends_with(" 0")).collect::<Vec<_>>()))
            }
            None => Ok(()),
        }
    })
    .await;
}
