//! `kbheal post-provision`

use anyhow::{Context, bail};
use chrono::Utc;
use clap::Subcommand;
use kbheal_engine::report::RunSummary;
use kbheal_k8s::{
    Api, discovery,
    own::{self, Part},
    rights,
};
use kbheal_model::{
    Key,
    run::{PostProvisionRun, UserRequest},
};
use serde_json::json;

use crate::{
    args::ClusterArgs,
    output::{Format, table},
};

#[derive(Subcommand)]
pub enum PostProvisionCommand {
    /// Show where each action stands
    List,
    /// Have the daemon run an action that has not succeeded, taking it over from the operator if need be
    Retry {
        /// A PostProvisionRun, or a Component for its latest run
        run: String,
    },
    /// Remove kbheal's marker, so that the operator runs the action again
    Release {
        /// A PostProvisionRun, or a Component for its latest run
        run: String,
    },
}

pub async fn post_provision(
    command: &PostProvisionCommand,
    cluster: &ClusterArgs,
    format: Format,
) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    discovery::require_crds(&api).await?;
    let (name, is_retry) = match command {
        PostProvisionCommand::List => return list(&api, cluster, format).await,
        PostProvisionCommand::Retry { run } => (run, true),
        PostProvisionCommand::Release { run } => (run, false),
    };
    let mut run = find(&api, &cluster.locate(name, &api)?.1).await?;
    let key = run.key.clone();
    let (asked, obstacle) =
        if is_retry { ("retry", run.obstacle_to_retry()) } else { ("release", run.obstacle_to_release()) };
    if let Some(obstacle) = obstacle {
        bail!("cannot {asked} {key}: {obstacle}");
    }
    let request = Some(UserRequest { by: rights::user_name(&api).await?, at: Utc::now() });
    (run.spec.retry, run.spec.release) = if is_retry { (request, None) } else { (None, request) };
    own::store(&api, &run, Part::Spec)
        .await?
        .with_context(|| format!("{key} changed just now. Look at it and try again."))?;
    format.print(&json!({"namespace": key.namespace, "run": key.name, "asked": asked}), || {
        vec![format!("{key}: {asked} asked for. The daemon carries it out.")]
    })
}

/// A Component's name stands for its latest run.
async fn find(api: &Api, key: &Key) -> anyhow::Result<PostProvisionRun> {
    let runs = own::list::<PostProvisionRun>(api, Some(&key.namespace)).await?;
    let named = runs.into_iter().filter(|run| run.key == *key || run.set() == *key);
    named
        .max_by_key(|run| run.status.opened_at)
        .with_context(|| format!("there is no run {key}. See `kbheal post-provision list`."))
}

async fn list(api: &Api, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let runs: Vec<RunSummary> =
        own::list::<PostProvisionRun>(api, cluster.only_namespace()).await?.iter().map(RunSummary::from).collect();
    format.print(&json!({"runs": runs}), || {
        let row = |run: &RunSummary| {
            let fenced = if run.fenced { "yes" } else { "no" }.to_owned();
            [
                run.namespace.clone(),
                run.run.clone(),
                format!("{:?}", run.phase),
                run.attempts.to_string(),
                fenced,
                run.message.clone(),
            ]
        };
        table(["NAMESPACE", "RUN", "PHASE", "ATTEMPTS", "FENCED", "MESSAGE"], runs.iter().map(row))
    })
}
