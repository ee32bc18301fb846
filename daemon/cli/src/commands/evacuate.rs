//! `kbheal evacuate`

use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use chrono::Utc;
use clap::Args;
use kbheal_engine::{Context, Remnant};
use kbheal_k8s::{Api, crd, live, rights};
use kbheal_model::{
    InstanceId, Kind, Node, Pod,
    directive::{Directive, NodeRef, Order},
    hold::Hold,
    incident::{Incident, Phase},
    snapshot::Link,
};
use kbheal_policy::{Concurrency, Limits, PolicySet};
use serde::Serialize;
use serde_json::json;

use super::{copies, directives};
use crate::{
    args::ClusterArgs,
    fleet::Fleet,
    output::{Format, count},
    wording,
};

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// The whole fleet is costly to list. An instance seldom leaves without a change in its Incident.
const READ_FLEET_EVERY: Duration = Duration::from_secs(120);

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
}

/// An instance that has yet to leave the node.
#[derive(PartialEq, Serialize)]
struct Leaver {
    #[serde(flatten)]
    instance: InstanceId,
    /// It will not move unless a person does something.
    stays: bool,
    state: String,
    holds: Vec<Hold>,
}

pub async fn evacuate(args: &EvacuateArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    let by = rights::user_name(&api).await?;
    if !args.dry_run {
        crd::require_up_to_date(&api).await?;
        copies::require_accounts(&api).await?;
    }
    // Only the daemon knows its limits, and they decide only when an instance moves.
    let limits = Limits { max_concurrent: Concurrency::Auto, max_per_hour: u32::MAX, ..Limits::default() };
    let mut fleet = Fleet::live(api.clone(), PolicySet { limits, ..PolicySet::default() }).await?;
    let node = directives::node_named(&fleet.context, &args.node)?.clone();
    let standing = fleet.context.snapshot.evacuation_of(&node).cloned();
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
    let directive =
        standing.clone().unwrap_or_else(|| Directive::about(Order::Evacuate, NodeRef::of(&node), &by, fleet.now));
    if standing.is_none() && !args.dry_run {
        directives::replace(&api, &mut fleet.context, &directive).await?;
    }
    fleet.context.snapshot.put(directive.into());
    let leavers =
        if args.wait { wait(&api, &mut fleet.context, &node).await? } else { foresee(&mut fleet, &node).await? };
    let mobile = mobile_on(&fleet.context, &node, &leavers);
    format.print(&json!({"node": args.node, "instances": leavers, "toDrain": mobile}), || {
        let mut lines = Vec::from_iter(leavers.iter().flat_map(Leaver::lines));
        lines.extend(mobile.iter().map(|pod| format!("{pod}: has no data on the node, so `kubectl drain` moves it")));
        lines.push(match () {
            () if leavers.is_empty() => format!("No instance has its data on node {}.", args.node),
            () if args.dry_run => "Nothing was asked for.".to_owned(),
            () => format!(
                "The daemon moves what it can, with its own limits. To stop it, run `kbheal evacuate {} --cancel`.",
                args.node
            ),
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

/// By the built-in recipes. The daemon may have others.
async fn foresee(fleet: &mut Fleet, node: &Node) -> anyhow::Result<Vec<Leaver>> {
    let decisions = fleet.report().await?.decisions;
    let leaver = |(instance, remnant): (InstanceId, Remnant)| {
        if let Some(leaver) = Leaver::of_remnant(&instance, remnant) {
            return leaver;
        }
        let decision = decisions.iter().find(|it| it.instance == instance);
        let summary =
            decision.and_then(|it| it.summary.as_ref()).map(|summary| format!("moves, by a rebuild {summary}"));
        Leaver::new(instance, summary, decision.map(|it| it.holds.clone()).unwrap_or_default())
    };
    Ok(fleet.context.left_on(node).into_iter().map(leaver).collect())
}

async fn wait(api: &Api, context: &mut Context, node: &Node) -> anyhow::Result<Vec<Leaver>> {
    let (mut told, mut fleet_read) = (Vec::new(), Instant::now());
    let phases = |context: &Context| {
        let of_node = context.snapshot.all::<Incident>().filter(|it| it.status.node == node.key.name);
        Vec::from_iter(of_node.map(|it| (it.key.clone(), it.status.phase())))
    };
    loop {
        if context.snapshot.evacuation_of(node).is_none() {
            bail!("the evacuation of node {} has been cancelled, or the Node is gone", node.key);
        }
        context.evaluate(Utc::now());
        let leaver = |(instance, remnant): (InstanceId, Remnant)| {
            if let Some(leaver) = Leaver::of_remnant(&instance, remnant) {
                return leaver;
            }
            let status = context.open_incident(&instance).map(|incident| &incident.status);
            let latest =
                status.filter(|it| it.holds.is_empty()).and_then(|it| Some(it.records.last()?.message.clone()));
            let mut leaver = Leaver::new(instance, latest, status.map(|it| it.holds.clone()).unwrap_or_default());
            leaver.stays |= status.is_some_and(|it| it.phase() == Phase::WouldRebuild);
            leaver
        };
        let leavers = Vec::from_iter(context.left_on(node).into_iter().map(leaver));
        // A hold that was seen only once may be from the middle of a change.
        if leavers.iter().all(|it| it.stays && told.contains(it)) {
            return Ok(leavers);
        }
        leavers
            .iter()
            .filter(|it| !told.contains(*it))
            .flat_map(Leaver::lines)
            .for_each(|line| tracing::info!("{}", kbheal_model::text::printable(&line)));
        told = leavers;
        tokio::time::sleep(LOOK_EVERY).await;
        let before = phases(context);
        for kind in [Kind::Directive, Kind::Incident, Kind::RebuildRecord, Kind::CopyAccount] {
            live::relist(api, &mut context.snapshot, kind).await?;
        }
        if phases(context) != before || fleet_read.elapsed() >= READ_FLEET_EVERY {
            (*context, fleet_read) = (Fleet::live(api.clone(), Default::default()).await?.context, Instant::now());
        }
    }
}

fn mobile_on(context: &Context, node: &Node, leavers: &[Leaver]) -> Vec<String> {
    let is_leaver = |pod: &&Pod| {
        leavers.iter().any(|it| (&it.instance.namespace, &it.instance.name) == (&pod.key.namespace, &pod.key.name))
    };
    let pods = context.snapshot.linked::<Pod>(Link::PodsOn(node.key.name.clone()));
    pods.filter(|pod| !is_leaver(pod)).map(|pod| pod.key.to_string()).collect()
}

impl Leaver {
    fn new(instance: InstanceId, state: Option<String>, holds: Vec<Hold>) -> Self {
        let stays = !holds.iter().all(Hold::passes_by_itself);
        let state = state.unwrap_or_else(|| if stays { "stays" } else { "waits for its turn" }.to_owned());
        Self { instance, stays, state, holds }
    }

    /// `None` for a replica, whose Incident says how it stands.
    fn of_remnant(instance: &InstanceId, remnant: Remnant) -> Option<Self> {
        let release = |volume| format!("To give it up, run `kbheal copies release {volume}`");
        let (stays, state) = match remnant {
            Remnant::Replica => return None,
            Remnant::Arriving => (false, "is being restored onto the node, until the daemon aborts that".to_owned()),
            Remnant::Unproven(command) => (
                true,
                format!(
                    "has moved, but its proof cannot be taken, so its old volume is needed. Mend the proof, or check the data and run `{command}`."
                ),
            ),
            Remnant::Offline(volume) => (
                true,
                format!(
                    "is stopped or offline, and its volume {volume} stays. Start it, so that it can move. {}.",
                    release(&volume)
                ),
            ),
            Remnant::OldVolume(volume, why) => {
                (true, format!("has left its old volume {volume}. {why} {}.", release(&volume)))
            }
        };
        Some(Self { instance: instance.clone(), stays, state, holds: Vec::new() })
    }

    fn lines(&self) -> Vec<String> {
        [format!("{}: {}", self.instance, self.state)].into_iter().chain(wording::holds(&self.holds)).collect()
    }
}
