//! `kbheal pause` and `kbheal resume`

use std::collections::BTreeSet;

use anyhow::bail;
use chrono::Utc;
use clap::Args;
use kbheal_k8s::{Api, crd, discovery, live, own, rights};
use kbheal_model::{
    Key, Kind, Node,
    directive::{Directive, NodeRef, Order, PauseOrder, Spec},
    incident::Incident,
    team_pause::{self, TeamPause},
    time::{Duration, timestamp},
};
use serde_json::json;

use super::directives;
use crate::{
    answers::cluster::ClusterNamed,
    args::{ClusterArgs, reason},
    asking::DaemonsLease,
    fleet::Fleet,
    output::Format,
    wording,
};

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Subject {
    /// This cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The instances of this node, which also gets no new ones
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// The whole fleet
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub struct PauseArgs {
    #[command(flatten)]
    subject: Subject,
    /// How long it pages nobody. It never ends by itself
    #[arg(long = "for", value_name = "DURATION", default_value = "4h")]
    length: Duration,
    /// Why, for the audit log and for whoever looks next
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, value_parser = reason)]
    reason: String,
    #[command(flatten)]
    lease: DaemonsLease,
}

pub async fn pause(args: &PauseArgs, global: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = global.connect().await?;
    crd::require_up_to_date(&api).await?;
    // A misspelt name would pause nothing, and its author would believe otherwise.
    let (mut cluster, mut nodes) = (None, Vec::new());
    if let Some(name) = &args.subject.cluster {
        let (global, key) = global.locate(name, &api)?;
        let question = ClusterNamed { namespace: key.namespace.clone(), name: key.name.clone() };
        cluster = Some(key.sibling(args.lease.find(api.clone()).await?.ask(&question, &global, format).await?));
    }
    if let Some(name) = &args.subject.node {
        nodes.push(known_node(&api, name).await?);
    }
    let (by, at) = (rights::user_name(&api).await?, Utc::now());
    let (quiet_until, reason) = (args.length.after(at), args.reason.clone());
    let directive = match &cluster {
        Some(key) if !rights::may_direct(&api).await? => {
            let spec = team_pause::Spec { by, at, quiet_until, reason, undone_by: None };
            let new = TeamPause { key: key.clone(), spec, ..TeamPause::default() };
            let renewed = |old: Option<TeamPause>| {
                anyhow::Ok(Some(TeamPause {
                    resource_version: old.and_then(|old| old.resource_version),
                    ..new.clone()
                }))
            };
            own::update(&api, key, renewed).await?;
            new.as_directive()
        }
        _ => {
            let key = Directive::pause_key(cluster.as_ref(), args.subject.node.as_deref());
            let Key { namespace, name } = cluster.unwrap_or_default();
            let order = Order::Pause { pause: PauseOrder { namespace, cluster: name, quiet_until, reason } };
            let directive =
                Directive { key, spec: Spec { order, by, at, nodes, undone_by: None }, ..Directive::default() };
            directives::renew(&api, &directive).await?;
            directive
        }
    };
    let scope = directive.pause().filter(|order| !order.cluster.is_empty());
    let is_meant = |it: &&Incident| {
        scope.is_none_or(|order| it.spec.cluster == order.cluster)
            && args.subject.node.as_ref().is_none_or(|node| it.status.node == *node)
    };
    // The pause stands, whether or not this user may see them.
    let incidents = own::list::<Incident>(&api, scope.map(|order| order.namespace.as_str())).await.unwrap_or_default();
    let going_on = incidents.iter().filter(|it| it.active_attempt().is_some()).filter(is_meant);
    let too_late =
        Vec::from_iter(going_on.filter_map(|it| Some(format!("{} goes on: {}.", it.key, it.obstacle_to_refusal()?))));
    format.print(&json!({"paused": directive.paused_subject(), "quietUntil": quiet_until, "tooLate": too_late}), || {
        [
            directive.describe_pause(),
            format!("Rebuilds that can still be stopped are. It pages nobody before {}.", timestamp(quiet_until)),
        ]
        .into_iter()
        .chain(too_late.clone())
        .collect()
    })
}

pub async fn resume(subject: &Subject, global: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = global.connect().await?;
    discovery::require_crds(&api).await?;
    let (global, cluster) = match &subject.cluster {
        Some(name) => global.locate(name, &api).map(|(global, key)| (global, Some(key)))?,
        None => (global.clone(), None),
    };
    let kinds = [Kind::Directive, Kind::TeamPause];
    let fleet = Fleet::of_kinds(api.clone().limited_to(&global.namespaces), &kinds).await?;
    let key = Directive::pause_key(cluster.as_ref(), subject.node.as_deref());
    let (ended, others): (Vec<_>, Vec<_>) =
        fleet.context.snapshot.pauses().partition(|it| it.key == key || Some(&it.key) == cluster.as_ref());
    let unseen = fleet
        .unread
        .contains(&Kind::Directive)
        .then_some("This user can neither see nor end a pause of the platform's.");
    let Some(subject) = ended.first().map(|it| it.paused_subject()) else {
        let flags = Vec::from_iter(others.iter().map(|it| format!("`{}`", it.pause_flags())));
        let hint = if flags.is_empty() {
            "none stands".to_owned()
        } else {
            format!("those that stand are {}", flags.join(", "))
        };
        bail!(
            "`kbheal pause` has made no such pause: {hint}. {}",
            unseen.unwrap_or("The annotation kbheal.io/paused is removed with kubectl.")
        );
    };
    let by = rights::user_name(&api).await?;
    for pause in &ended {
        let undone = |mut pause: Option<TeamPause>| {
            pause.iter_mut().for_each(|pause| pause.spec.undone_by = Some(by.clone()));
            anyhow::Ok(pause)
        };
        match pause.key == key {
            true => directives::undo(&api, pause, &by).await?,
            false => drop(own::update(&api, &pause.key, undone).await?),
        }
    }
    format.print(&json!({"resumed": subject}), || {
        let others = others.iter().map(|it| format!("Still paused: {}", it.paused_subject()));
        [format!("Resumed {subject}.")].into_iter().chain(others).chain(unseen.map(str::to_owned)).collect()
    })
}

/// A Node that has been deleted is still known to its incidents.
async fn known_node(api: &Api, name: &str) -> anyhow::Result<NodeRef> {
    if let Some(node) = directives::find_node(api, name).await? {
        return Ok(NodeRef::of(&node));
    }
    let mut snapshot = live::snapshot(api, &[Kind::Incident]).await?;
    let lost =
        BTreeSet::from_iter(snapshot.all::<Incident>().filter(|it| it.is_open()).map(|it| it.status.node.clone()));
    if lost.contains(name) {
        return Ok(snapshot.node_ref(name));
    }
    live::relist(api, &mut snapshot, Kind::Node).await?;
    let known = BTreeSet::from_iter(snapshot.all::<Node>().map(|node| &node.key.name).chain(&lost));
    bail!(wording::unknown("node", name, known.into_iter().map(|name| name.as_str())))
}
