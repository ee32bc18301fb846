//! `kbheal evacuate`

use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use chrono::Utc;
use clap::Args;
use kbheal_k8s::{Api, crd, live, rights};
use kbheal_model::{
    Kind, Node,
    directive::{Directive, NodeRef, Order},
    text::{natural, printable},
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
    #[arg(required_unless_present = "selector")]
    node: Option<String>,
    /// Empty all the nodes that have these labels, like pool=old. No instance moves from one of them to another
    #[arg(short = 'l', long, conflicts_with = "node", value_name = "LABELS")]
    selector: Option<String>,
    /// Show what would move, how long that would take and what would stay, and ask for nothing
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

/// The nodes of one command.
struct Job {
    nodes: Vec<Node>,
    /// How a sentence names them.
    name: String,
    /// How a command does.
    argument: String,
}

pub async fn evacuate(args: &EvacuateArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    let by = rights::user_name(&api).await?;
    if !args.dry_run {
        crd::require_up_to_date(&api).await?;
    }
    let job = Job::find(&api, args).await?;
    let (Job { nodes, name, argument }, names) = (&job, names_of(&job.nodes));
    let orders = if args.dry_run { Vec::new() } else { standing_orders(&api, nodes).await? };
    if args.cancel {
        ensure!(!orders.is_empty(), "{name} is not being emptied");
        for order in &orders {
            directives::undo(&api, order, &by).await?;
        }
        return format.print(&json!({"node": args.node, "nodes": names, "cancelled": true}), || {
            orders.iter().map(|order| format!("{}: no longer being emptied", order.node().name)).collect()
        });
    }
    if let Some(node) = nodes.iter().find(|node| !node.is_ready()) {
        let instead = if args.selector.is_some() { " Leave it out of the selector." } else { "" };
        bail!(
            "node {} is not Ready, so its instances cannot move. The policies for lost nodes heal them.{instead}",
            node.key
        );
    }
    let question = Evacuate { nodes: names.clone(), is_dry_run: args.dry_run, follows: false };
    let mut occupants = args.lease.find(api.clone()).await?.ask(&question, cluster, format).await?;
    if !args.dry_run {
        order(&api, nodes.iter().filter(|node| !has_order(&orders, node)), &by).await?;
    }
    if args.wait {
        occupants = wait(&api, args, cluster, nodes.clone(), occupants.instances).await?;
    }
    let Occupants { instances: leavers, to_drain: mobile, estimate, .. } = occupants;
    let result =
        json!({"node": args.node, "nodes": names, "instances": leavers, "toDrain": mobile, "estimate": estimate});
    format.print(&result, || {
        let mut lines = Vec::from_iter(leavers.iter().flat_map(Leaver::lines));
        lines.extend(mobile.iter().map(|pod| format!("{pod}: has no data on the node, so `kubectl drain` moves it")));
        lines.extend(estimate.iter().flat_map(|estimate| wording::estimate(estimate, "The")));
        lines.push(match () {
            () if leavers.is_empty() => format!("No instance has its data on {name}."),
            () if args.dry_run => "Nothing was asked for.".to_owned(),
            () => format!("The daemon moves what it can. To stop it, run `kbheal evacuate {argument} --cancel`."),
        });
        let is_open = nodes.iter().any(|node| !node.unschedulable);
        lines.extend(is_open.then(|| format!("To keep new pods away too, run `kubectl cordon {argument}`.")));
        lines
    })?;
    ensure!(
        !args.wait || leavers.is_empty(),
        "{} not left {name}",
        count(leavers.len(), "instance has", "instances have")
    );
    Ok(())
}

impl Job {
    async fn find(api: &Api, args: &EvacuateArgs) -> anyhow::Result<Self> {
        if let Some(selector) = &args.selector {
            ensure!(!selector.trim().is_empty(), "an empty selector would match every node");
            let mut nodes =
                live::nodes_matching(api, selector).await.with_context(|| format!("selector {selector:?}"))?;
            ensure!(!nodes.is_empty(), "no node has the labels {selector:?}");
            nodes.sort_by_cached_key(|node| natural(&node.key.name));
            return Ok(Self { nodes, name: format!("the pool {selector}"), argument: format!("-l '{selector}'") });
        }
        let name = args.node.clone().unwrap_or_default();
        let Some(node) = directives::find_node(api, &name).await? else {
            let nodes = live::snapshot(api, &[Kind::Node]).await?;
            bail!(wording::unknown("node", &name, nodes.all::<Node>().map(|node| node.key.name.as_str())));
        };
        Ok(Self { nodes: vec![node], name: format!("node {name}"), argument: name })
    }
}

fn names_of(nodes: &[Node]) -> Vec<String> {
    nodes.iter().map(|node| node.key.name.to_string()).collect()
}

async fn standing_orders(api: &Api, nodes: &[Node]) -> anyhow::Result<Vec<Directive>> {
    let snapshot = live::snapshot(api, &[Kind::Directive]).await?;
    Ok(nodes.iter().filter_map(|node| snapshot.evacuation_of(node)).cloned().collect())
}

fn has_order(orders: &[Directive], node: &Node) -> bool {
    orders.iter().any(|order| order.node().uid == node.uid)
}

/// The first order names the other nodes too, or the daemon could move an instance to one whose order is yet to come.
async fn order(api: &Api, nodes: impl Iterator<Item = &Node>, by: &str) -> anyhow::Result<()> {
    let nodes = Vec::from_iter(nodes.map(NodeRef::of));
    for (done, node) in nodes.iter().enumerate() {
        let mut order = Directive::about(Order::Evacuate, node.clone(), by, Utc::now());
        if done == 0 {
            order.spec.nodes.clone_from(&nodes);
            directives::replace(api, &order).await?;
        } else {
            let so_far = || format!("only {done} of {} nodes are being emptied, so run the command again", nodes.len());
            directives::replace(api, &order).await.with_context(so_far)?;
        }
    }
    Ok(())
}

async fn wait(
    api: &Api,
    args: &EvacuateArgs,
    cluster: &ClusterArgs,
    mut nodes: Vec<Node>,
    at_first: Vec<Leaver>,
) -> anyhow::Result<Occupants> {
    let (mut most, mut told) = (at_first.len(), None::<Vec<Leaver>>);
    loop {
        let began = Instant::now();
        let question = Evacuate { nodes: names_of(&nodes), is_dry_run: false, follows: true };
        let occupants = args.lease.find(api.clone()).await?.ask(&question, cluster, Format::Text).await?;
        // An autoscaler removes a node as soon as it is empty.
        let (orders, before) = (standing_orders(api, &nodes).await?, told.as_ref().unwrap_or(&at_first));
        let is_over = |node: &Node| !has_order(&orders, node) || occupants.gone.contains(&node.key.name);
        if let Some(node) = nodes.iter().find(|node| is_over(node) && before.iter().any(|it| it.node == node.key.name))
        {
            bail!("the evacuation of node {} has been cancelled, or the Node is gone", node.key);
        }
        nodes.retain(|node| !is_over(node));
        let (known, left) = (told.as_deref().unwrap_or_default(), &occupants.instances);
        // A hold that was seen only once may be from the middle of a change.
        if left.iter().all(|it| it.stays && known.contains(it)) {
            return Ok(occupants);
        }
        let news = left.iter().filter(|it| !known.contains(*it));
        news.flat_map(Leaver::lines).for_each(|line| tracing::info!("{}", printable(&line)));
        most = most.max(left.len());
        if left.len() != known.len() {
            let staying = left.iter().filter(|it| it.stays).count();
            tracing::info!("{} of {most} have left, and {staying} need a person", most - left.len());
        }
        told = Some(occupants.instances);
        tokio::time::sleep(LOOK_EVERY.max(began.elapsed() * REST_FACTOR)).await;
    }
}
