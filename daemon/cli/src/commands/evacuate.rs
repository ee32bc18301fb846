//! `kbheal evacuate`

use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use chrono::Utc;
use clap::Args;
use kbheal_k8s::{Api, crd, live, own, rights};
use kbheal_model::{
    Kind, Node,
    directive::{Action, Directive, NodeRef, Order},
    text::printable,
};
use serde_json::json;

use super::directives;
use crate::{
    answers::evacuate::{Evacuate, Leaver, Occupants},
    args::ClusterArgs,
    asking::DaemonsLease,
    output::{Format, count},
    wording,
};

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Without a daemon each look lists the whole fleet, so the rest after it is this many times as long.
const REST_FACTOR: u32 = 4;

#[derive(Args)]
pub struct EvacuateArgs {
    /// The node to empty
    node: String,
    /// Show what would move and what would stay, and ask for nothing
    #[arg(long, conflicts_with_all = ["wait", "cancel"])]
    dry_run: bool,
    /// Wait until nothing more moves by itself, and exit with 1 if an instance or a needed volume stays
    #[arg(long, conflicts_with = "cancel")]
    wait: bool,
    /// Stop emptying the node. What has moved stays where it is
    #[arg(long)]
    cancel: bool,
    #[command(flatten)]
    lease: DaemonsLease,
}

pub async fn evacuate(args: &EvacuateArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    let by = rights::user_name(&api).await?;
    if !args.dry_run {
        crd::require_up_to_date(&api).await?;
    }
    let Some(node) = directives::find_node(&api, &args.node).await? else {
        let nodes = live::snapshot(&api, &[Kind::Node]).await?;
        bail!(wording::unknown("node", &args.node, nodes.all::<Node>().map(|node| node.key.name.as_str())));
    };
    let standing = standing_order(&api, &node).await?;
    if args.cancel {
        let standing = standing.with_context(|| format!("node {} is not being emptied", args.node))?;
        directives::undo(&api, &standing, &by).await?;
        return format.print(&json!({"node": args.node, "cancelled": true}), || {
            vec![format!("{}: no longer being emptied", args.node)]
        });
    }
    ensure!(
        node.is_ready(),
        "node {} is not Ready, so its instances cannot move. The policies for lost nodes heal them.",
        args.node
    );
    let question = Evacuate { node: args.node.clone(), is_dry_run: args.dry_run, follows: false };
    let mut occupants = args.lease.find(api.clone()).await?.ask(&question, cluster, format).await?;
    if standing.is_none() && !args.dry_run {
        directives::replace(&api, &Directive::about(Order::Evacuate, NodeRef::of(&node), &by, Utc::now())).await?;
    }
    if args.wait {
        occupants = wait(&api, args, cluster, &node).await?;
    }
    let Occupants { instances: leavers, to_drain: mobile } = occupants;
    format.print(&json!({"node": args.node, "instances": leavers, "toDrain": mobile}), || {
        let mut lines = Vec::from_iter(leavers.iter().flat_map(Leaver::lines));
        lines.extend(mobile.iter().map(|pod| format!("{pod}: has no data on the node, so `kubectl drain` moves it")));
        lines.push(match () {
            () if leavers.is_empty() => format!("No instance has its data on node {}.", args.node),
            () if args.dry_run => "Nothing was asked for.".to_owned(),
            () => format!("The daemon moves what it can. To stop it, run `kbheal evacuate {} --cancel`.", args.node),
        });
        lines.extend(
            (!node.unschedulable).then(|| format!("To keep new pods away too, run `kubectl cordon {}`.", args.node)),
        );
        lines
    })?;
    ensure!(
        !args.wait || leavers.is_empty(),
        "{} not left node {}",
        count(leavers.len(), "instance has", "instances have"),
        args.node
    );
    Ok(())
}

async fn standing_order(api: &Api, node: &Node) -> anyhow::Result<Option<Directive>> {
    let order = own::get::<Directive>(api, &Directive::key_for(Action::Evacuate, &node.key.name)).await?;
    Ok(order.filter(|it| it.node().uid == node.uid && it.spec.undone_by.is_none()))
}

async fn wait(api: &Api, args: &EvacuateArgs, cluster: &ClusterArgs, node: &Node) -> anyhow::Result<Occupants> {
    let (question, mut told) = (Evacuate { node: args.node.clone(), is_dry_run: false, follows: true }, Vec::new());
    loop {
        if standing_order(api, node).await?.is_none() {
            bail!("the evacuation of node {} has been cancelled, or the Node is gone", node.key);
        }
        let began = Instant::now();
        let occupants = args.lease.find(api.clone()).await?.ask(&question, cluster, Format::Text).await?;
        // A hold that was seen only once may be from the middle of a change.
        if occupants.instances.iter().all(|it| it.stays && told.contains(it)) {
            return Ok(occupants);
        }
        let news = occupants.instances.iter().filter(|it| !told.contains(*it));
        news.flat_map(Leaver::lines).for_each(|line| tracing::info!("{}", printable(&line)));
        told = occupants.instances;
        tokio::time::sleep(LOOK_EVERY.max(began.elapsed() * REST_FACTOR)).await;
    }
}
