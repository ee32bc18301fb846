//! `kbheal rebuild`: writes the request into an Incident, for the daemon to carry out.

use anyhow::{Context as _, ensure};
use chrono::{SubsecRound, Utc};
use clap::Args;
use kbheal_k8s::{
    Api, crd,
    own::{self, Part},
    rights,
};
use kbheal_model::{
    Source,
    directive::Directive,
    incident::{Incident, ManualRequest},
    time::{Duration, Time},
};
use serde_json::json;

use super::directives;
use crate::{
    answers::rebuild::{Prospect, Rebuild},
    args::ClusterArgs,
    asking::DaemonsLease,
    output::Format,
};

#[derive(Args)]
pub struct RebuildArgs {
    /// The instances of one namespace, by the names of their pods or of their incidents
    #[arg(required = true, value_name = "INSTANCE")]
    pub instances: Vec<String>,
    /// The sources to try, in order: Recommended, LatestFullBackup, NewBackup, Replica, PointInTime
    #[arg(long, value_name = "SOURCE", value_delimiter = ',', default_value = "Recommended", value_parser = source)]
    pub from: Vec<Source>,
    /// Restore this backup, whatever the engine's recipe recommends
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    pub backup: Option<String>,
    /// Recover a last copy from its log archive to this time, like 2027-03-01T09:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with_all = ["from", "backup"], value_parser = whole_second)]
    pub to_time: Option<Time>,
    /// A variable for the restore job; repeat it for several
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    pub restore_env: Vec<(String, String)>,
    /// How long one attempt may take [default: from 2h to 1d, by the size of the data and earlier rebuilds]
    #[arg(long, value_name = "DURATION", value_parser = positive)]
    pub timeout: Option<Duration>,
    /// Permit a forced request, which is sent only when nothing else works
    #[arg(long)]
    pub force: bool,
    /// Permit a restore when no other copy of the data is left
    #[arg(long)]
    pub allow_data_loss: bool,
    /// Permit the rebuild of a replica that is Ready, but never of the primary or the only copy
    #[arg(long)]
    pub allow_ready: bool,
    /// Show what the guards say, and ask for nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    lease: DaemonsLease,
}

fn positive(text: &str) -> Result<Duration, String> {
    Some(text.parse()?)
        .filter(|length| *length > Duration::seconds(0))
        .ok_or_else(|| "it must be longer than 0s".to_owned())
}

/// The operator knows no finer time.
fn whole_second(text: &str) -> Result<Time, String> {
    let time: Time = text.parse().map_err(|_| "write it with its zone, like 2027-03-01T09:00:00Z".to_owned())?;
    Ok(time.trunc_subsecs(0))
}

fn source(text: &str) -> Result<Source, String> {
    serde_json::from_value(text.into()).map_err(|error| error.to_string())
}

fn variable(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or_else(|| "write it as NAME=VALUE".to_owned())
}

pub async fn rebuild(args: &RebuildArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    crd::require_up_to_date(&api).await?;
    let located = args.instances.iter().map(|name| cluster.locate(name, &api)).collect::<Result<Vec<_>, _>>()?;
    let (cluster, first) = located.first().context("name an instance")?;
    ensure!(
        located.iter().all(|(_, key)| key.namespace == first.namespace),
        "the instances have to be of one namespace"
    );
    let request = ManualRequest {
        by: rights::user_name(&api).await?,
        at: Utc::now(),
        // Recommended may lead to a source that takes no backup.
        from: match (&args.backup, args.to_time) {
            (Some(_), _) => vec![Source::LatestFullBackup],
            (_, Some(_)) => vec![Source::PointInTime],
            _ => args.from.clone(),
        },
        backup: args.backup.clone(),
        to_time: args.to_time,
        restore_env: args.restore_env.iter().cloned().collect(),
        timeout: args.timeout,
        force: args.force,
        allow_data_loss: args.allow_data_loss,
        allow_ready: args.allow_ready,
    };

    let question = Rebuild {
        instances: located.iter().map(|(_, key)| key.name.to_string()).collect(),
        request,
        is_backed: rights::may_direct(&api).await?,
        is_dry_run: args.dry_run,
    };
    // All are checked before any is written, so that one misspelt name changes nothing.
    let Prospect { incidents, decisions } = args.lease.find(api.clone()).await?.ask(&question, cluster, format).await?;
    let mut written = Vec::new();
    for (name, spec) in incidents.into_iter().filter(|_| !args.dry_run) {
        let key = first.sibling(&name);
        let stored = write(&api, &question, Incident { key: key.clone(), spec, ..Incident::default() }).await;
        let done = if written.is_empty() { String::new() } else { format!(", unlike {}", written.join(" and ")) };
        stored.with_context(|| format!("incident {key} was not written{done}"))?;
        written.push(name);
    }
    format.print(&json!({"incidents": written, "decisions": decisions.json}), || {
        let asked = written.iter().map(|name| format!("Asked for in incident {}.", first.sibling(name)));
        decisions.lines.iter().cloned().chain(asked).collect()
    })
}

async fn write(api: &Api, question: &Rebuild, new: Incident) -> anyhow::Result<()> {
    let incident = question.written_into(own::get(api, &new.key).await?.unwrap_or(new))?;
    let backing = Directive::backing_request(&incident).filter(|_| question.is_backed);
    let stored = directives::backed_by(api, backing, own::store(api, &incident, Part::Spec)).await?;
    stored.map(drop).context("it changed just now; try again")
}
