//! `kbheal plan`

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use chrono::Utc;
use clap::Args;
use kbheal_core::{
    Planner,
    model::{Cluster, Kind},
    planner::{Decision, Options, Report},
    policy::{Mode, PolicySet},
    time::Time,
};
use kbheal_k8s::{Api, discovery, dump, live, rights};

use crate::{
    args::{ClusterArgs, PolicyPaths},
    input,
    output::{Format, count},
    policies,
};

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub policies: PolicyPaths,
    /// Read the output of `kubectl get` from this file, or `-` for stdin, instead of the cluster
    #[arg(long, value_name = "SNAPSHOT")]
    pub from: Option<PathBuf>,
    /// The time to plan for, like 2026-03-01T09:00:00Z [default: the present]
    #[arg(long, value_name = "TIME")]
    pub now: Option<Time>,
}

pub async fn plan(args: &PlanArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let policies = policies::load(&args.policies.paths)?;
    let now = args.now.unwrap_or_else(Utc::now);
    let (planner, mut report) = match &args.from {
        Some(path) => {
            let mut planner = from_file(path, policies, now).with_context(|| format!("snapshot {}", path.display()))?;
            let report = planner.report(now);
            (planner, report)
        }
        None => {
            let api = cluster.connect().await?;
            let mut planner = live_planner(&api, policies).await?;
            let report = live_report(&api, &mut planner, now).await?;
            (planner, report)
        }
    };
    // The whole fleet is planned even so, because the limits count across namespaces.
    let is_shown = |namespace: &String| cluster.namespace.as_ref().is_none_or(|only| only == namespace);
    report.decisions.retain(|decision| is_shown(&decision.instance.namespace));
    report.unmatched.retain(|unmatched| is_shown(&unmatched.instance.namespace));
    report.post_provision.retain(|standing| is_shown(&standing.namespace));
    format.print(&report, || {
        let mut lines: Vec<String> = report.decisions.iter().flat_map(describe).collect();
        let unmatched = report.unmatched.iter();
        lines.extend(
            unmatched.map(|one| format!("{}: unhealthy, and no policy matches: {}", one.instance, one.symptoms)),
        );
        if report.decisions.is_empty() {
            let clusters = planner.snapshot.all::<Cluster>().filter(|one| is_shown(&one.key.namespace)).count();
            lines.push(format!(
                "Nothing to do: no policy matches an instance of {}.",
                count(clusters, "cluster", "clusters")
            ));
        }
        lines.extend(report.post_provision.iter().map(|one| {
            format!(
                "{}/{}-{}: postProvision ({}) {:?}. {}",
                one.namespace, one.cluster, one.component, one.occasion, one.phase, one.message
            )
        }));
        lines
    })
}

fn from_file(path: &Path, policies: PolicySet, now: Time) -> anyhow::Result<Planner> {
    let mut bytes = Vec::new();
    match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes)?,
        _ => std::fs::File::open(path)?.read_to_end(&mut bytes)?,
    };
    let dump = input::decode(&bytes).and_then(|text| dump::parse(&text)).map_err(|cause| anyhow!(cause))?;
    let mut planner = Planner::new(dump.snapshot, policies, Options::default());
    for (node, requests) in dump.loads {
        planner.load_read(&node, requests, now);
    }
    Ok(planner)
}

/// Works before kbheal is installed; where it is, its incidents count too.
pub(super) async fn live_planner(api: &Api, policies: PolicySet) -> anyhow::Result<Planner> {
    let has_crds = discovery::has_crds(api).await?;
    let kinds: Vec<Kind> = Kind::needed_for(api.version).filter(|kind| has_crds || !kind.is_kbheals()).collect();
    rights::require(api, &rights::Needs { kinds: &kinds, ..rights::Needs::default() }).await?;
    Ok(Planner::new(live::snapshot(api, &kinds).await?, policies, Options::default()))
}

pub(super) async fn live_report(api: &Api, planner: &mut Planner, now: Time) -> anyhow::Result<Report> {
    loop {
        let report = planner.report(now);
        if report.reads.is_empty() {
            return Ok(report);
        }
        for step in &report.reads {
            live::answer(api, planner, step, now).await?;
        }
    }
}

pub(super) fn describe(decision: &Decision) -> Vec<String> {
    let Decision { instance, policy, mode, holds, summary, .. } = decision;
    let verdict = match summary {
        Some(summary) if *mode == Mode::Observe => format!("would rebuild {summary}"),
        Some(summary) => format!("rebuild {summary}"),
        None => "hold".to_owned(),
    };
    let holds = holds.iter().map(|hold| format!("  {}: {}", hold.reason, hold.message));
    [format!("{instance}: {verdict} ({policy}, {mode:?})")].into_iter().chain(holds).collect()
}
