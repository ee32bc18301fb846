//! `kbheal copies`

use anyhow::{Context as _, bail, ensure};
use clap::{Args, Subcommand};
use kbheal_engine::report::{self, CopyReport};
use kbheal_k8s::{Api, crd, discovery, lease, own, rights};
use kbheal_model::{Key, Text, account::CopyAccount, time::timestamp};
use serde_json::json;

use super::status::{DaemonsLease, live_leader};
use crate::{
    args::ClusterArgs,
    fleet::{Fleet, FleetArgs},
    output::{Format, table},
    wording,
};

const NEEDED_RIGHT: &str = "this takes the cluster-wide right to get, list and patch copyaccounts.kbheal.io";

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct CopiesArgs {
    #[command(subcommand)]
    decision: Option<Decision>,
    /// Only this cluster's
    cluster: Option<String>,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    lease: DaemonsLease,
}

#[derive(Subcommand)]
enum Decision {
    /// Give up the rows that only this volume or log archive holds. A kept volume gets its reclaim policy back
    Release {
        /// A PersistentVolume, or a pinned Backup
        volume: String,
    },
    /// Go on with a primary that is known to be stale, so that replicas are refilled from it
    Accept {
        /// The cluster, or one of its components as CLUSTER-COMPONENT
        cluster: String,
    },
}

pub async fn copies(args: &CopiesArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    if args.fleet.from.is_none() {
        let api = cluster.connect().await?;
        discovery::require_crds(&api).await?;
        require_accounts(&api).await?;
        let key = args.lease.key();
        if lease::holder(&api, &key).await.is_ok_and(|holder| live_leader(holder).is_none()) {
            tracing::warn!(
                "no daemon holds Lease {key}, so the accounts may be out of date, and no order is carried out"
            );
        }
    }
    let mut fleet = Fleet::open(&args.fleet, cluster, Default::default()).await?;
    fleet.context.evaluate(fleet.now);
    let mut copies = report::copies(&fleet.context, fleet.now);
    copies.retain(|copy| cluster.includes(&copy.namespace));
    let (Some(decision), Some(api)) = (&args.decision, &fleet.api) else { return list(args, copies, format) };
    let (copy, subject, outcome) = match decision {
        Decision::Release { volume } => {
            let copy = only(copies.iter().filter(|copy| copy.name == *volume))?;
            let names = copies.iter().map(|copy| copy.name.as_str());
            let copy = copy.with_context(|| wording::unknown("volume or backup", volume, names))?;
            (
                copy,
                copy.to_release().map_err(|why| anyhow::anyhow!("{volume} cannot be released: {why}."))?,
                "is given up",
            )
        }
        Decision::Accept { cluster } => {
            let is_named = |copy: &&CopyReport| copy.cluster == *cluster || copy.set().name == *cluster;
            let stale = only(copies.iter().filter(is_named).filter(|copy| copy.stale_primary.is_some()))?;
            let copy = stale.with_context(|| format!("{cluster} has no primary that is known to be stale"))?;
            (copy, copy.stale_primary.clone().unwrap_or_default(), "is accepted as the primary's volume")
        }
    };
    order(api, &copy.set(), subject).await?;
    format.print(&json!({"ordered": copy}), || {
        vec![format!("{}: {outcome}. The daemon records that, and carries it out.", copy.name)]
    })
}

/// Without the daemon's accounts, every copy would look as if nothing were known against it.
pub async fn require_accounts(api: &Api) -> anyhow::Result<()> {
    let needs = rights::Needs { kinds: &[kbheal_model::Kind::CopyAccount], ..rights::Needs::default() };
    let may_read = rights::review_all(api, &needs).await?.iter().all(|right| right.missing.is_empty());
    ensure!(may_read, "to see where the rows are takes the cluster-wide right to list copyaccounts.kbheal.io");
    Ok(())
}

fn only<'a>(mut found: impl Iterator<Item = &'a CopyReport>) -> anyhow::Result<Option<&'a CopyReport>> {
    let first = found.next();
    if let Some((first, other)) = first.and_then(|first| Some((first, found.find(|it| it.set() != first.set())?))) {
        bail!("that could be of {} or of {}. Name the namespace with -n, or the component.", first.set(), other.set());
    }
    Ok(first)
}

fn list(args: &CopiesArgs, mut copies: Vec<CopyReport>, format: Format) -> anyhow::Result<()> {
    if let Some(name) = &args.cluster {
        let known = Vec::from_iter(copies.iter().map(|copy| copy.cluster.clone()));
        copies.retain(|copy| copy.cluster == *name);
        ensure!(!copies.is_empty(), wording::unknown("cluster", name, known.iter().map(Text::as_str)));
    }
    let row = |copy: &CopyReport| {
        let or_dash = |text: Option<String>| text.filter(|text| !text.is_empty()).unwrap_or("-".to_owned());
        [
            copy.set().to_string(),
            copy.kind.to_string(),
            copy.name.to_string(),
            or_dash(Some(copy.instance.to_string())),
            or_dash(Some(copy.node.to_string())),
            if copy.is_current { "now".to_owned() } else { or_dash(copy.whole_until.map(timestamp)) },
            copy.standing.to_string(),
            copy.note.clone(),
        ]
    };
    let header = ["COMPONENT", "COPY", "NAME", "INSTANCE", "NODE", "WHOLE UNTIL", "STANDING", "NOTE"];
    format.print(&json!({"copies": copies}), || table(header, copies.iter().map(row)))
}

async fn order(api: &Api, set: &Key, subject: Text) -> anyhow::Result<()> {
    crd::require_up_to_date(api).await?;
    let by = rights::user_name(api).await?;
    let ordered = |account: Option<CopyAccount>| {
        let mut account = account?;
        account.order(subject.clone(), &by);
        Some(account)
    };
    let stored = own::update(api, &CopyAccount::key_for(set), |account| anyhow::Ok(ordered(account))).await;
    stored.context(NEEDED_RIGHT)?.map(drop).with_context(|| format!("no daemon has stored an account of {set}"))
}
