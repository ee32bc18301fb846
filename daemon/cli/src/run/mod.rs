//! `kbheal run`: checks its surroundings, starts the background tasks, and hands over to the loop.

mod args;
mod counters;
mod daemon;
mod desk;
mod execute;
mod http;
mod journal;
mod last_look;
mod notification;

mod outbound;
mod prometheus;
mod prometheus_request;
mod publisher;
mod status;
mod store;
mod surroundings;
mod throttle;
mod view;
mod webhook;

use std::{env, os::unix::process::CommandExt, process::Command};

use counters::Counters;
use daemon::{Daemon, Inputs};
use http::{Listeners, Pulse};
use journal::Journal;
use kbheal_audit::{AuditLog, Rotation};
use kbheal_engine::{Context, Options};
use kbheal_k8s::{Api, crd, lease, rights, watch};
use kbheal_model::{Key, Kind, snapshot::Snapshot};
use kbheal_policy::PolicySet;
use status::Board;
#[cfg(test)]
pub use status::metrics::sample as sample_metrics;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{mpsc, oneshot},
};
use view::View;
use webhook::Webhook;

pub use self::args::{LeaseArgs, RunArgs};
use crate::{
    args::ClusterArgs,
    policies::{Reading, reload},
};

pub async fn run(args: RunArgs, cluster: &ClusterArgs) -> anyhow::Result<()> {
    let mut stop = stop_signal()?;
    let reading = Reading::of(&args.policies.paths);
    let (policies, files_hash) = (reading.parse()?, reading.hash());
    let reloads = reload::follow(args.policies.paths.clone(), reading)?;
    let counters = Counters::new();
    let webhook = Webhook::start(&args.webhook, &counters)?.filter(|_| !args.dry_run);
    let alerts = prometheus::follow(&args.prometheus)?;
    if policies.reads_alerts() && args.prometheus.prometheus_url.is_none() {
        tracing::warn!("a policy reads alerts, which stay unknown without --prometheus-url");
    }
    let listeners = Listeners::bind(&args).await?;
    let (api, lease_key, kinds) = tokio::select! {
        checked = check_cluster(&args, cluster, &policies) => checked?,
        _ = stop.changed() => return Ok(()),
    };
    tracing::info!(kubeblocks = %api.version, listen = %listeners.address()?, dry_run = args.dry_run, "started");

    let (sender, updates) = mpsc::channel(256);
    let feeds: Vec<_> = kinds.iter().flat_map(|kind| api.feeds(*kind)).collect();
    for feed in &feeds {
        tokio::spawn(watch::watch(api.clone(), feed.clone(), sender.clone()));
    }

    let rotation = Rotation { size: args.audit_log_max_size, keep: args.audit_log_keep };
    let log = AuditLog::rotating(args.audit_log.clone(), rotation, std::io::stdout());
    let mut journal =
        Journal::new(log, args.audit_log, (!args.dry_run).then(|| api.clone()), webhook, counters.clone());
    journal.policies_loaded(&policies);
    journal.files_hash = files_hash;
    let options = Options {
        observe_only: args.dry_run || args.observe_only,
        retention: args.incident_retention,
        settle: args.settle,
        record_retention: args.record_retention,
        ..Options::default()
    };
    let mut context = Context::new(Snapshot::new(api.version), policies, options);
    context.namespaces.clone_from(&cluster.namespaces);

    let (pulse, mut when_ready) = tokio::sync::watch::channel(Pulse::now(Err("starting".to_owned())));
    let (board, overview) = Board::new(&context, &journal);
    if let Some(key) = &lease_key {
        tokio::spawn(status::status_writer::announce(api.clone(), key.clone(), args.helm_release, overview.clone()));
    }
    listeners.serve(pulse.subscribe(), overview, counters)?;

    let (grant, leaderships) = tokio::sync::watch::channel(None);
    let role = leaderships.clone();
    let calls = desk::open(&api, lease_key.as_ref(), move || role.borrow().is_some());
    let (resign, resigned) = oneshot::channel();
    let identity = args.identity.unwrap_or_else(default_identity);
    // A replica whose lists are not whole could not heal, so it must not keep the Lease from one that can.
    let election = lease_key.map(|key| lease::Elector::new(api.clone(), key, identity)).map(|elector| {
        tokio::spawn(async move {
            if when_ready.wait_for(|pulse| pulse.readiness.is_ok()).await.is_ok() {
                elector.run(grant, resigned).await;
            }
        })
    });
    let leaderships = election.as_ref().map(|_| leaderships);
    let daemon = Daemon::new(api, context, journal, View::of(&feeds), leaderships, pulse, board);
    let is_outdated = daemon.run(Inputs { updates, reloads, alerts, calls, stop }).await;

    drop(resign);
    if let Some(election) = election {
        election.await?;
    }
    if is_outdated {
        tracing::info!("starting afresh, to watch what KubeBlocks now serves");
        let error = Command::new(env::current_exe()?).args(env::args_os().skip(1)).exec();
        return Err(anyhow::Error::from(error).context("cannot start afresh"));
    }
    tracing::info!("stopped");
    Ok(())
}

/// Returns the Lease to lead by, unless this is a dry run, and the kinds to watch. Changes nothing in the cluster.
async fn check_cluster(
    args: &RunArgs,
    cluster: &ClusterArgs,
    policies: &PolicySet,
) -> anyhow::Result<(Api, Option<Key>, Vec<Kind>)> {
    let api = cluster.connect().await?.limited_to(&cluster.namespaces);
    let kinds = surroundings::kinds_to_watch(&api, args.dry_run).await?;
    let lease_key = (!args.dry_run).then(|| args.lease.key(&api));
    if !args.dry_run {
        crd::require_up_to_date(&api).await?;
    }
    let needs = rights::Needs::of_daemon(policies, api.version, !args.dry_run && !args.observe_only);
    let lease_namespace = lease_key.as_ref().map(|key| key.namespace.as_str());
    rights::require(&api, &rights::Needs { kinds: &kinds, lease_namespace, ..needs }).await?;
    if let Some(key) = &lease_key {
        lease::require_namespace(&api, key).await?;
    }
    Ok((api, lease_key, kinds))
}

/// Turns true on SIGTERM or SIGINT.
fn stop_signal() -> std::io::Result<tokio::sync::watch::Receiver<bool>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (sender, stop) = tokio::sync::watch::channel(false);
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        sender.send_replace(true);
    });
    Ok(stop)
}

fn default_identity() -> String {
    format!("{}_{:08x}", hostname::get().unwrap_or_default().to_string_lossy(), fastrand::u32(..))
}
