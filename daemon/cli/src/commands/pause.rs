//! `kbheal pause` and `kbheal resume`

use anyhow::{Context, bail};
use chrono::Utc;
use clap::Args;
use kbheal_k8s::{Api, crd, discovery, live, own, rights};
use kbheal_model::{
    Cluster, Key, Kind, Node,
    directive::{Directive, NodeRef, Order, PauseOrder, Spec},
    incident::Incident,
    time::{Duration, timestamp},
};
use serde_json::json;

use super::directives;
use crate::{
    args::{ClusterArgs, reason},
    output::Format,
    wording,
};

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Subject {
    /// This cluster, in the namespace of --namespace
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
}

pub async fn pause(args: &PauseArgs, global: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = global.connect().await?;
    crd::require_up_to_date(&api).await?;
    let (cluster, now) = (args.subject.cluster(global, &api), Utc::now());
    let node = args.subject.check(&api, cluster.as_ref()).await?;
    let Key { namespace, name } = cluster.clone().unwrap_or_default();
    let order =
        PauseOrder { namespace, cluster: name, quiet_until: args.length.after(now), reason: args.reason.clone() };
    let (by, quiet_until) = (rights::user_name(&api).await?, order.quiet_until);
    let spec =
        Spec { order: Order::Pause { pause: order }, by, at: now, nodes: node.into_iter().collect(), undone_by: None };
    let directive = Directive {
        key: Directive::pause_key(cluster.as_ref(), args.subject.node.as_deref()),
        spec,
        ..Directive::default()
    };
    directives::renew(&api, &directive).await?;
    format.print(&json!({"paused": directive.paused_subject(), "quietUntil": quiet_until}), || {
        vec![
            directive.describe_pause(),
            format!("Rebuilds that can still be stopped are. It pages nobody before {}.", timestamp(quiet_until)),
        ]
    })
}

pub async fn resume(subject: &Subject, global: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = global.connect().await?;
    discovery::require_crds(&api).await?;
    let key = Directive::pause_key(subject.cluster(global, &api).as_ref(), subject.node.as_deref());
    let mut standing = own::list::<Directive>(&api, None).await?;
    standing.retain(|it| it.pause().is_some());
    let Some(at) = standing.iter().position(|it| it.key == key) else {
        let others = Vec::from_iter(standing.iter().map(|it| format!("`{}`", it.pause_flags())));
        let hint = if others.is_empty() {
            "none stands".to_owned()
        } else {
            format!("those that stand are {}", others.join(", "))
        };
        bail!(
            "`kbheal pause` has made no such pause: {hint}. The annotation kbheal.io/paused is removed with kubectl."
        );
    };
    let ended = standing.remove(at);
    directives::undo(&api, &ended, &rights::user_name(&api).await?).await?;
    format.print(&json!({"resumed": ended.paused_subject()}), || {
        let others = standing.iter().map(|it| format!("Still paused: {}", it.paused_subject()));
        [format!("Resumed {}.", ended.paused_subject())].into_iter().chain(others).collect()
    })
}

impl Subject {
    fn cluster(&self, global: &ClusterArgs, api: &Api) -> Option<Key> {
        self.cluster.as_ref().map(|name| Key::new(global.namespace_or_default(api), name))
    }

    /// A misspelt name would pause nothing, and its author would believe otherwise. Returns the node, if one is named.
    async fn check(&self, api: &Api, cluster: Option<&Key>) -> anyhow::Result<Option<NodeRef>> {
        if let Some(key) = cluster {
            let snapshot = live::snapshot(api, &[Kind::Cluster]).await?;
            let known = Vec::from_iter(snapshot.all::<Cluster>().map(|it| it.key.to_string()));
            snapshot
                .find::<Cluster>(key)
                .with_context(|| wording::unknown("cluster", &key.to_string(), known.iter().map(String::as_str)))?;
        }
        let Some(name) = &self.node else { return Ok(None) };
        let snapshot = live::snapshot(api, &[Kind::Node, Kind::Incident]).await?;
        // A Node that has been deleted is still known to its incidents.
        let lost = snapshot.all::<Incident>().filter(|it| it.is_open()).map(|it| it.status.node.as_str());
        let known = std::collections::BTreeSet::from_iter(
            snapshot.all::<Node>().map(|node| node.key.name.as_str()).chain(lost),
        );
        match known.contains(name.as_str()) {
            true => Ok(Some(snapshot.node_ref(name))),
            false => bail!(wording::unknown("node", name, known.into_iter())),
        }
    }
}
