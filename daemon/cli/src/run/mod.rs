//! `kbheal run`: checks its surroundings, starts the background tasks, and hands over to the loop.

mod args;
mod daemon;
mod execute;
mod http;
mod journal;
mod pacing;
mod post_provision;
mod store;

use anyhow::{Context, bail};
use kbheal_core::{
    Planner,
    model::{Key, Kind, KubeBlocks},
    planner::Options,
    policy::{Mode, PolicySet, Source, Trigger},
    snapshot::Snapshot,
};
use kbheal_k8s::{Api, discovery, lease, rights, watch};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::{mpsc, oneshot},
};

pub use self::args::RunArgs;
use self::{
    daemon::{Daemon, Inputs},
    journal::Journal,
};
use crate::{
    args::ClusterArgs,
    policies::{Reading, reload},
};

const LEASE_NAME: &str = "kbheal";

pub async fn run(args: RunArgs, cluster: &ClusterArgs) -> anyhow::Result<()> {
    if cluster.namespace.is_some() {
        bail!("run watches every namespace and takes no --namespace. Limit a policy with match.namespaces.");
    }
    let mut stop = stop_signal()?;
    let reading = Reading::of(&args.policies.paths);
    let policies = reading.parse()?;
    let listener = TcpListener::bind(args.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose another --listen", args.listen))?;
    let (api, lease_key, kinds) = tokio::select! {
        checked = check_cluster(&args, cluster, &policies) => checked?,
        _ = stop.changed() => return Ok(()),
    };
    tracing::info!(kubeblocks = %api.version, listen = %listener.local_addr()?, dry_run = args.dry_run, "started");

    let pulse = http::serve(listener);
    let (sender, updates) = mpsc::channel(256);
    for kind in &kinds {
        tokio::spawn(watch::watch(api.clone(), *kind, sender.clone()));
    }
    let (grant, mandates) = tokio::sync::watch::channel(None);
    let (resign, resigned) = oneshot::channel();
    let identity = args.identity.unwrap_or_else(default_identity);
    let elector = lease_key.map(|key| lease::Elector::new(api.clone(), key, identity));

    let mut journal = Journal::new(args.audit_log, (!args.dry_run).then(|| api.clone()));
    journal.policies_loaded(&policies);
    let options = Options { observe_only: args.dry_run, retention: args.incident_retention };
    let planner = Planner::new(Snapshot::new(api.version), policies, options);
    let inputs = Inputs { updates, reloads: reload::follow(args.policies.paths, reading), stop };

    // A replica whose lists are not whole could not heal, so it must not keep the Lease from one that can.
    let mut when_ready = pulse.subscribe();
    let election = elector.map(|elector| {
        tokio::spawn(async move {
            if when_ready.wait_for(|pulse| pulse.readiness.is_ok()).await.is_ok() {
                elector.run(grant, resigned).await;
            }
        })
    });
    let mandates = election.as_ref().map(|_| mandates);
    Daemon::new(api, planner, journal, &kinds, mandates, pulse).run(inputs).await;

    drop(resign);
    if let Some(election) = election {
        election.await?;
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
    let api = cluster.connect().await?;
    // A dry run keeps its records in memory, apart from those of any real daemon.
    let kinds: Vec<Kind> = Kind::needed_for(api.version).filter(|kind| !(args.dry_run && kind.is_kbheals())).collect();
    let lease_key = (!args.dry_run)
        .then(|| Key::new(args.lease_namespace.as_deref().unwrap_or(api.default_namespace()), LEASE_NAME));
    if !args.dry_run {
        discovery::require_crds(&api).await?;
    }
    let acting = || {
        policies
            .policies
            .iter()
            .map(|policy| &policy.remedy)
            .filter(|remedy| !args.dry_run && remedy.mode != Mode::Observe)
    };
    let running = || {
        policies
            .post_provision
            .iter()
            .map(|policy| &policy.spec)
            .filter(|spec| !args.dry_run && spec.mode != Mode::Observe)
    };
    let fence = running().any(|spec| spec.triggers.iter().any(|trigger| *trigger != Trigger::Rebuild));
    let has_sidecars = api.version != KubeBlocks::V0_9;
    let needs = rights::Needs {
        kinds: &kinds,
        watch: true,
        lease_namespace: lease_key.as_ref().map(|key| key.namespace.as_str()),
        rebuild: acting().next().is_some(),
        take_backups: acting().any(|remedy| remedy.rebuild.from.contains(&Source::NewBackup)),
        call_sidecars: has_sidecars && running().next().is_some(),
        fence,
        read_logs: (has_sidecars && fence) || policies.policies.iter().any(|policy| policy.log_pattern.is_some()),
    };
    rights::require(&api, &needs).await?;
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
