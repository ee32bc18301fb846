//! `kbheal write-off`

use std::collections::BTreeSet;

use anyhow::{Context as _, ensure};
use clap::{ArgGroup, Args};
use kbheal_engine::Context;
use kbheal_k8s::{Api, crd, rights};
use kbheal_model::{
    directive::{Action, Directive},
    time::Time,
};
use serde_json::json;

use super::directives;
use crate::{args::ClusterArgs, fleet::Fleet, output::Format};

#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true).multiple(true)))]
pub struct WriteOffArgs {
    /// This node, which must be down; repeat it for several
    #[arg(long = "node", value_name = "NAME", group = "what")]
    nodes: Vec<String>,
    /// Every node of this zone that is down now; repeat it for several
    #[arg(long = "zone", value_name = "NAME", group = "what")]
    zones: Vec<String>,
    /// Take the write-off back
    #[arg(long)]
    undo: bool,
}

pub async fn write_off(args: &WriteOffArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    crd::require_up_to_date(&api).await?;
    let by = rights::user_name(&api).await?;
    let Fleet { mut context, now, .. } = Fleet::live(api.clone(), Default::default()).await?;
    context.evaluate(now);

    // Every name is checked before anything is written.
    let chosen = if args.undo { args.to_undo(&context)? } else { args.to_write(&context, &by, now)? };
    for directive in &chosen {
        if args.undo {
            directives::undo(&api, directive, &by).await?
        } else {
            write(&api, &mut context, directive).await?
        }
    }
    let nodes = Vec::from_iter(chosen.iter().map(|directive| &directive.node().name));
    let what = if args.undo { "counts as down again" } else { "written off" };
    format.print(&json!({"nodes": nodes, "undone": args.undo}), || {
        nodes.iter().map(|node| format!("{node}: {what}")).collect()
    })
}

impl WriteOffArgs {
    fn names(&self, context: &Context) -> anyhow::Result<BTreeSet<String>> {
        let mut names = BTreeSet::from_iter(self.nodes.iter().cloned());
        for zone in &self.zones {
            let down =
                Vec::from_iter(context.nodes_down().filter(|(_, of)| *of == zone).map(|(name, _)| name.to_string()));
            ensure!(
                !down.is_empty(),
                "no node that holds instances is known to be down in zone {zone}. Name the nodes with --node."
            );
            names.extend(down);
        }
        Ok(names)
    }

    fn to_write(&self, context: &Context, by: &str, now: Time) -> anyhow::Result<Vec<Directive>> {
        let of = |name: String| {
            let why =
                || format!("node {name} is Ready, or holds no instance. Only a node that is down can be written off.");
            context.write_off(&name, by, now).with_context(why)
        };
        self.names(context)?.into_iter().map(of).collect()
    }

    fn to_undo(&self, context: &Context) -> anyhow::Result<Vec<Directive>> {
        let (names, snapshot) = (self.names(context)?, &context.snapshot);
        let is_named = |it: &Directive, name: &String| it.node().names().any(|own| own == name);
        let standing = snapshot.directives(Action::WriteOff).filter(|it| snapshot.lapse_of(it).is_none());
        let mut found = Vec::from_iter(standing.filter(|it| names.iter().any(|name| is_named(it, name))).cloned());
        for name in &self.nodes {
            ensure!(
                found.iter().any(|it| is_named(it, name)),
                "node {name} is not written off. See `kubectl get directives.kbheal.io`."
            );
        }
        ensure!(!found.is_empty(), "no node of that zone is written off. See `kubectl get directives.kbheal.io`.");
        found.sort_by(|one, other| one.key.cmp(&other.key));
        Ok(found)
    }
}

/// One that stands keeps its author.
async fn write(api: &Api, context: &mut Context, new: &Directive) -> anyhow::Result<()> {
    match context.snapshot.find::<Directive>(&new.key) {
        Some(old) if context.snapshot.lapse_of(old).is_none() => Ok(()),
        _ => directives::replace(api, context, new).await,
    }
}
