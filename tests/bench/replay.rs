//! The planner in process: memory, the cost of one event, and a drill of every node.

use std::{
    env,
    process::{self, Command},
    time::Duration,
};

use anyhow::{anyhow, ensure};
use kbheal_core::{
    Planner,
    model::{Kind, Node},
    planner::{Detail, Options, Outcome},
    policy::{PolicySet, SourceFile},
    snapshot::Snapshot,
    time::Time,
};
use kbheal_k8s::decode;
use serde::{Deserialize, Serialize};

use crate::{
    fleet::{Fleet, NOW},
    meter::{median, resident_mib, timed},
    policies,
};

const RUNS: usize = 3;
const EVENTS: usize = 3000;
const INSTANCES_PER_NODE: usize = 6;

#[derive(Serialize, Deserialize)]
struct Figures {
    bytes_per_instance: f64,
    /// Of a pod, a node and a backup.
    events: [Duration; 3],
    drill: Duration,
}

pub fn compare() -> anyhow::Result<()> {
    let measure = |instances: &str| {
        let output = Command::new(env::current_exe()?).args(["replay-at", instances]).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice::<Figures>(&output.stdout)?)
    };
    // The two sizes take turns, because a shared machine's speed drifts.
    let runs = (0..RUNS).map(|_| Ok([measure("3000")?, measure("30000")?])).collect::<anyhow::Result<Vec<_>>>()?;
    let typical = |figure: &dyn Fn(&[Figures; 2]) -> Duration| median(&runs.iter().map(figure).collect::<Vec<_>>());
    for (nth, kind) in ["pod", "node", "backup"].iter().enumerate() {
        let [small, large] = [0, 1].map(|size| typical(&|run| run[size].events[nth]));
        let ratio = large.div_duration_f64(small);
        println!("one {kind} event: {small:.1?} at 3,000 instances, {large:.1?} at 30,000: {ratio:.2} times");
    }
    let most_memory = runs.iter().map(|[_, large]| large.bytes_per_instance).fold(0.0, f64::max);
    println!("memory at 30,000: {:.2} KiB an instance", most_memory / 1024.0);
    println!("a drill of 5,000 nodes: {:.2?}", typical(&|[_, large]| large.drill));
    Ok(())
}

pub fn at(instances: usize) -> anyhow::Result<()> {
    let (fleet, now): (_, Time) = (Fleet::new(instances / INSTANCES_PER_NODE, instances)?, NOW.parse()?);
    let files = [SourceFile { path: "policies".to_owned(), text: policies::hundred()? }];
    let policies = PolicySet::load("policies", &files).map_err(|problems| anyhow!("{problems:?}"))?;
    ensure!(policies.policies.len() == 100);

    let before = resident_mib(process::id());
    let mut planner = Planner::new(Snapshot::default(), policies, Options::default());
    for json in fleet.objects() {
        let kind = Kind::ALL.iter().find(|kind| json[..json.len().min(120)].contains(&format!(r#""kind":"{kind}""#)));
        planner.snapshot.apply(decode::object(*kind.ok_or_else(|| anyhow!("no kind in {json}"))?, &json)?);
    }
    ensure!(is_at_rest(&mut planner, now) && planner.tally(now).instances == instances);
    let bytes_per_instance = (resident_mib(process::id()) - before) * 1024.0 * 1024.0 / instances as f64;

    // Each changes what policies see, so none is skipped as a repeat.
    let of_cluster = |kind| fleet.cluster(fastrand::usize(..fleet.clusters), Some(kind)).next().unwrap_or_default();
    let labelled =
        |json: String, turn: usize| json.replacen(r#""labels":{"#, &format!(r#""labels":{{"turn":"{turn}","#), 1);
    let mut cost = |kind: Kind, object: &dyn Fn() -> String| {
        let mut costs = Vec::new();
        for json in (0..EVENTS).map(|turn| labelled(object(), turn)) {
            let (cost, is_taken_in) = timed(|| {
                decode::object(kind, &json).is_ok_and(|it| planner.snapshot.apply(it)) && is_at_rest(&mut planner, now)
            });
            ensure!(is_taken_in, "the event changed nothing, or too much");
            costs.push(cost);
        }
        Ok(median(&costs))
    };
    fastrand::seed(1);
    let events = [
        cost(Kind::Pod, &|| of_cluster("Pod"))?,
        cost(Kind::Node, &|| fleet.node(fastrand::usize(..fleet.nodes)))?,
        cost(Kind::Backup, &|| of_cluster("Backup"))?,
    ];

    let mut drills = Vec::new();
    for _ in 0..3 {
        let (time, forecasts) = timed(|| {
            planner.drill(Detail::Verdict, now).lose_each(&planner.snapshot.all::<Node>().collect::<Vec<_>>())
        });
        ensure!(forecasts.iter().filter(|it| it.outcome == Outcome::Healed).count() == instances, "{:?}", forecasts[0]);
        drills.push(time);
    }
    println!("{}", serde_json::to_string(&Figures { bytes_per_instance, events, drill: median(&drills) })?);
    Ok(())
}

/// One turn of the daemon's loop.
fn is_at_rest(planner: &mut Planner, now: Time) -> bool {
    planner.plan(now).is_empty() && planner.plan_post_provision(4, now).is_empty() && planner.next_look(now).is_none()
}
