//! How long each command takes on a night when one node is lost, on a small fleet and on a large one.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use anyhow::ensure;
use kbheal_testbed::*;

use super::{faults, load, open_accounts};
use crate::{
    KBHEAL,
    fleet::Fleet,
    meter::{median, peak_mib},
    policies,
};

const ROUNDS: usize = 5;

/// Each group leaves the fleet as it found it, and is repeated. POLICIES stands for the daemon's files.
const GROUPS: [&[&str]; 9] = [
    &["status", "status -n team-0", "explain team-0/shop0-mysql-1", "explain team-4/shop4-mysql-2"],
    &["approve team-0/shop0-mysql-1.1 --dry-run", "approve --node node-1 --dry-run"],
    &[
        "pause --cluster team-0/shop0",
        "approve team-0/shop0-mysql-1.1",
        "reject team-0/shop0-mysql-1.1",
        "resume --cluster team-0/shop0",
    ],
    &["pause --node node-5", "resume --node node-5", "write-off --node node-1", "write-off --node node-1 --undo"],
    &[
        "rebuild team-4/shop4-mysql-2 --allow-ready --dry-run",
        "evacuate node-5 --dry-run",
        "evacuate -l kubernetes.io/hostname=node-5 --dry-run",
    ],
    &["pause --all", "evacuate node-5", "evacuate node-5 --cancel", "resume --all"],
    &["copies team-0/shop0", "drill --node node-5", "plan", "audit rebuilds", "post-provision list", "report"],
    &["drill", "copies", "snapshot"],
    &["explain team-0/shop0-mysql-1 --policies POLICIES", "doctor --lease-namespace kbheal"],
];

pub async fn measure() -> anyhow::Result<()> {
    for (nodes, instances) in [(10, 30), (1000, 3000)] {
        let fleet = Fleet::new(nodes, instances)?;
        let bed = Bed::builder().bare().version(Version::V1_0).start().await;
        let kbheal = Kbheal::install(&bed, KBHEAL).await;
        load::load(&bed, &fleet).await?;
        let asking = policies::policy("ask", "priority: 99, when: node.gone, for: 0s").replace("Enforce", "Approve");
        kbheal.set_policies(&[&policies::hundred()?, &asking]);
        open_accounts(&bed, &kbheal, &fleet).await;
        let daemon = kbheal.replica("kbheal").start().await;
        faults::prepare(&bed, 0, 1, Some("night")).await;
        bed.delete(Kind::Node, "node-1").await;
        kbheal.wait_for_hold("team-0/shop0-mysql-1.1", "AwaitingApproval").await;
        println!("{instances} instances:");
        for group in GROUPS {
            let mut times = vec![Vec::<Duration>::new(); group.len()];
            for _ in 0..ROUNDS {
                for (line, times) in group.iter().zip(&mut times) {
                    times.push(time(&bed, &line.replace("POLICIES", &kbheal.policy_dir().to_string_lossy()))?);
                }
            }
            group
                .iter()
                .zip(times)
                .for_each(|(line, times)| println!("{:>8.2} s  {line}", median(&times).as_secs_f64()));
        }
        println!("peak memory of the daemon: {:.1} MiB", peak_mib(daemon.pid()));
    }
    Ok(())
}

fn time(bed: &Bed, line: &str) -> anyhow::Result<Duration> {
    let began = Instant::now();
    let output = Command::new(KBHEAL).args(line.split(' ')).env("KUBECONFIG", bed.kubeconfig()).output()?;
    ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(began.elapsed())
}
