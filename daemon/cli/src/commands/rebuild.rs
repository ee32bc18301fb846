//! `kbheal rebuild`: writes the request into an Incident, for the daemon to carry out.

use std::collections::BTreeSet;

use anyhow::{Context as _, bail};
use clap::Args;
use kbheal_engine::Context;
use kbheal_k8s::{
    crd,
    own::{self, Part},
    rights,
};
use kbheal_model::{
    InstanceSet, Source,
    hold::Reason,
    incident::{Incident, ManualRequest, State},
    replica_group::ReplicaGroup,
    time::Duration,
};
use kbheal_policy::PolicySet;
use serde_json::json;

use crate::{
    args::ClusterArgs,
    fleet::{Fleet, within_reach},
    output::Format,
    wording,
};

#[derive(Args)]
pub struct RebuildArgs {
    /// The instances, by pod name
    #[arg(required = true, value_name = "INSTANCE")]
    pub instances: Vec<String>,
    /// The sources to try, in order: Recommended, LatestFullBackup, NewBackup, Replica
    #[arg(long, value_name = "SOURCE", value_delimiter = ',', default_value = "Recommended", value_parser = source)]
    pub from: Vec<Source>,
    /// Restore this backup, whatever the engine's recipe recommends
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    pub backup: Option<String>,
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
}

fn positive(text: &str) -> Result<Duration, String> {
    Some(text.parse()?)
        .filter(|length| *length > Duration::seconds(0))
        .ok_or_else(|| "it must be longer than 0s".to_owned())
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
    let namespace = cluster.namespace_or_default(&api);
    let mut fleet =
        Fleet::live(within_reach(api.clone(), &[namespace.to_owned()]).await?, PolicySet::default()).await?;
    let request = ManualRequest {
        by: rights::user_name(&api).await?,
        at: fleet.now,
        // Recommended may lead to a source that takes no backup.
        from: if args.backup.is_some() { vec![Source::LatestFullBackup] } else { args.from.clone() },
        backup: args.backup.clone(),
        restore_env: args.restore_env.iter().cloned().collect(),
        timeout: args.timeout,
        force: args.force,
        allow_data_loss: args.allow_data_loss,
        allow_ready: args.allow_ready,
    };

    // All are checked before any is written, so that one misspelt name changes nothing.
    let mut wanted = Vec::new();
    for name in args.instances.iter().collect::<BTreeSet<_>>() {
        let mut incident = incident_for(&fleet.context, namespace, name, args.allow_ready)?;
        (incident.spec.request, incident.spec.refusal) = (Some(request.clone()), None);
        fleet.context.snapshot.apply(incident.clone());
        wanted.push(incident);
    }
    let mut decisions = fleet.report().await?.decisions;
    decisions.retain(|decision| wanted.iter().any(|incident| incident.instance() == decision.instance));

    for one in decisions.iter().filter(|_| args.allow_ready) {
        if let Some(hold) = one.holds.iter().find(|hold| hold.reason == Reason::InstanceHealthy) {
            bail!("{} cannot be rebuilt (InstanceHealthy): {}", one.instance.name, hold.message);
        }
    }
    let mut written = Vec::new();
    for incident in wanted.iter().filter(|_| !args.dry_run) {
        let stored = own::store(&api, incident, Part::Spec).await.map_err(anyhow::Error::from);
        stored.and_then(|stored| stored.context("it changed just now; try again")).with_context(|| {
            format!("incident {} was not written, after {} others were", incident.key, written.len())
        })?;
        written.push(&incident.key.name);
    }
    format.print(&json!({"incidents": written, "decisions": decisions}), || {
        let asked = written
            .iter()
            .map(|name| format!("Asked for in incident {name}. The daemon decides, with its own limits."));
        decisions.iter().flat_map(|one| wording::about(&one.instance, wording::decision(one))).chain(asked).collect()
    })
}

fn incident_for(context: &Context, namespace: &str, name: &str, allow_ready: bool) -> anyhow::Result<Incident> {
    let sets = context.snapshot.all::<InstanceSet>().filter(|set| set.key.namespace == namespace);
    let groups: Vec<ReplicaGroup> = sets.filter_map(|set| ReplicaGroup::find(&context.snapshot, &set.key)).collect();
    let Some((group, instance)) = groups.iter().find_map(|group| Some((group, group.instance(name)?))) else {
        let known = Vec::from_iter(groups.iter().flat_map(|group| &group.instances).map(|it| it.name.as_str()));
        bail!(
            "there is no KubeBlocks instance {name} in namespace {namespace}: {}",
            kbheal_policy::advice(name, "", &known)
        );
    };
    if instance.is_healthy() && !allow_ready {
        bail!("{name} is healthy (InstanceHealthy). If it is Ready but broken, add --allow-ready");
    }
    let incident = context.incident_for(&group.id_of(instance), &group.cluster.uid);
    if incident.active_attempt().is_some() {
        bail!("{name} is being rebuilt already, in incident {}", incident.key.name);
    }
    if incident.waits_for_a_check() && incident.status.state != State::Stale {
        bail!(
            "the last rebuild of {name} is unverified. Look into incident {} and approve it first",
            incident.key.name
        );
    }
    Ok(incident)
}
