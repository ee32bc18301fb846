//! Which nodes a write-off is for.

use std::collections::BTreeSet;

use anyhow::{Context as _, ensure};
use clap::{ArgGroup, Args};
use kbheal_engine::Context;
use kbheal_model::{
    directive::{Action, Directive, NodeRef},
    time::Time,
};
use serde::{Deserialize, Serialize};

use super::{Question, Scene};

#[derive(Args, Serialize, Deserialize)]
#[command(group(ArgGroup::new("what").required(true).multiple(true)))]
pub struct WriteOff {
    /// This node, which must be down; repeat it for several
    #[arg(long = "node", value_name = "NAME", group = "what")]
    nodes: Vec<String>,
    /// Every node of this zone that is down now; repeat it for several
    #[arg(long = "zone", value_name = "NAME", group = "what")]
    zones: Vec<String>,
    /// Take the write-off back
    #[arg(long)]
    pub undo: bool,
}

impl Question for WriteOff {
    /// Each with whether a write-off of it stands.
    type Answer = Vec<(NodeRef, bool)>;
    const NAME: &str = "write-off";
    const IS_FOR_TEAMS: bool = false;
    const SEES_ALL: bool = true;

    fn suits_the_daemon(&self, Scene { context, .. }: &Scene) -> bool {
        context.namespaces.is_empty() && context.snapshot.stale().is_empty()
    }

    async fn answer(&self, Scene { context, now, .. }: &mut Scene<'_>) -> anyhow::Result<Self::Answer> {
        let chosen = if self.undo { self.to_undo(context)? } else { self.to_write(context, *now)? };
        let stands = |new: &Directive| {
            context.snapshot.find(&new.key).is_some_and(|old| context.snapshot.lapse_of(old).is_none())
        };
        Ok(chosen.iter().map(|directive| (directive.node().clone(), stands(directive))).collect())
    }
}

impl WriteOff {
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

    fn to_write(&self, context: &Context, now: Time) -> anyhow::Result<Vec<Directive>> {
        let of = |name: String| {
            let why =
                || format!("node {name} is Ready, or holds no instance. Only a node that is down can be written off.");
            context.write_off(&name, "", now).with_context(why)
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
