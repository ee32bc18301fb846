//! `kbheal copies`

use anyhow::Context as _;
use clap::Args;
use kbheal_k8s::{Api, crd, discovery, own, rights};
use kbheal_model::{Key, Text, account::CopyAccount};

use crate::{
    answers::{
        Question,
        copies::{Decide, List},
    },
    args::ClusterArgs,
    asking::{DaemonsLease, Leader},
    fleet::{Fleet, FleetArgs},
    output::Format,
};

const NEEDED_RIGHT: &str = "this takes the cluster-wide right to get, list and patch copyaccounts.kbheal.io";

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct CopiesArgs {
    #[command(subcommand)]
    decision: Option<Decide>,
    /// Only this cluster's
    cluster: Option<String>,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    lease: DaemonsLease,
}

pub async fn copies(args: &CopiesArgs, global: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let name = match &args.decision {
        Some(Decide::Release { volume: name } | Decide::Accept { cluster: name }) => Some(name),
        None => args.cluster.as_ref(),
    };
    let (cluster, name) = &global.narrowed_by(name.map_or("", |name| name))?;
    let list = List { cluster: args.cluster.as_ref().map(|_| name.clone()) };
    if args.fleet.from.is_some() || args.fleet.now.is_some() {
        let mut fleet = Fleet::open(&args.fleet, cluster, Default::default()).await?;
        return list.answer(&mut fleet.scene(cluster, format)).await?.print(format);
    }
    let asker = args.lease.find(cluster.connect().await?).await?;
    discovery::require_crds(&asker.api).await?;
    if asker.leader == Leader::None {
        tracing::warn!(
            "no daemon holds Lease {}, so the accounts may be out of date, and no order is carried out",
            asker.lease
        );
    }
    let decision = match args.decision {
        None => return asker.ask(&list, cluster, format).await?.print(format),
        Some(Decide::Release { .. }) => Decide::Release { volume: name.clone() },
        Some(Decide::Accept { .. }) => Decide::Accept { cluster: name.clone() },
    };
    let answer = asker.ask(&decision, cluster, format).await?;
    order(&asker.api, &Key::new(answer.namespace, answer.set), answer.subject).await?;
    answer.printout.print(format)
}

/// Returns the order's number.
pub(super) async fn order(api: &Api, set: &Key, subject: Text) -> anyhow::Result<u32> {
    crd::require_up_to_date(api).await?;
    let by = rights::user_name(api).await?;
    let ordered = |account: Option<CopyAccount>| {
        let mut account = account?;
        account.order(subject.clone(), &by);
        Some(account)
    };
    let stored = own::update(api, &CopyAccount::key_for(set), |account| anyhow::Ok(ordered(account))).await;
    let number = |account: CopyAccount| account.spec.orders.last().map(|order| order.number);
    stored.context(NEEDED_RIGHT)?.and_then(number).with_context(|| format!("no daemon has stored an account of {set}"))
}
