//! What the Directives in a snapshot order.

use std::borrow::Cow;

use super::{Link, Snapshot};
use crate::{
    Cluster, Key, Node,
    directive::{Action, Directive, NodeRef, Stage},
    team_pause::TeamPause,
};

impl Snapshot {
    pub fn directives(&self, action: Action) -> impl Iterator<Item = &Directive> {
        self.linked(Link::Directives(action))
    }

    /// Each `kbheal pause` that stands, the teams' too.
    pub fn pauses(&self) -> impl Iterator<Item = Cow<'_, Directive>> {
        let of_teams = self.all::<TeamPause>().map(|pause| Cow::Owned(pause.as_directive()));
        self.all::<Directive>().map(Cow::Borrowed).chain(of_teams).filter(|it| it.pause().is_some())
    }

    /// The `kbheal pause` that covers this cluster or this node.
    pub fn pause_of(&self, cluster: &Key, node: Option<&str>) -> Option<Cow<'_, Directive>> {
        let covers = |it: &&Directive| {
            it.pause().is_some_and(|order| match order.cluster.is_empty() {
                false => (&order.namespace, &order.cluster) == (&cluster.namespace, &cluster.name),
                true => it.spec.nodes.is_empty() || it.node().names().any(|name| Some(name.as_str()) == node),
            })
        };
        let ordered = self.directives(Action::Pause).filter(covers);
        let latest = ordered.max_by_key(|it| (it.pause().map(|order| order.quiet_until), &it.key));
        let of_team = || self.find::<TeamPause>(cluster).filter(|pause| pause.spec.undone_by.is_none());
        latest.map(Cow::Borrowed).or_else(|| Some(Cow::Owned(of_team()?.as_directive())))
    }

    pub fn is_paused(&self, cluster: &Cluster) -> bool {
        cluster.paused || self.pause_of(&cluster.key, None).is_some()
    }

    /// The order to empty this very Node, unless it has been cancelled.
    pub fn evacuation_of(&self, node: &Node) -> Option<&Directive> {
        self.linked::<Directive>(Link::EvacuationsOf(node.uid.clone())).find(|it| it.spec.undone_by.is_none())
    }

    /// Why a write-off no longer counts. A node may have been back for a while that no daemon has seen.
    pub fn lapse_of(&self, write_off: &Directive) -> Option<String> {
        let written = write_off.created.unwrap_or(write_off.spec.at);
        let mut nodes = write_off.spec.nodes.iter().flat_map(|node| self.nodes_named(node));
        let is_back = nodes.any(|node| node.is_ready() || node.down_since > Some(written));
        let undone = write_off.spec.undone_by.as_ref().map(|by| format!("{by} has undone it"));
        let has_ended = write_off.status.stage == Stage::Ended;
        undone.or((is_back || has_ended).then(|| "the node has been heard from".to_owned()))
    }

    /// The Nodes that are paused, or were when they were deleted, unless a Directive says so.
    pub fn unrecorded_pauses(&self) -> impl Iterator<Item = NodeRef> {
        let paused = self.linked::<Node>(Link::PausedNodes).filter(|node| self.kept_pause(&node.key.name).is_none());
        paused.map(NodeRef::of).chain(self.lost_pauses.iter().cloned())
    }

    pub(super) fn kept_pause(&self, node: &str) -> Option<&Directive> {
        self.find(&Directive::key_for(Action::KeepPause, node))
    }

    /// The Directive that carries on the pause of a Node which had this name and has been deleted.
    pub fn inherited_pause(&self, name: &str) -> Option<Key> {
        let mut nodes =
            self.directives(Action::KeepPause).flat_map(|directive| &directive.spec.nodes).chain(&self.lost_pauses);
        let is_gone = |node: &NodeRef| self.get::<Node>("", &node.name).is_none_or(|present| present.uid != node.uid);
        nodes
            .find(|node| node.names().any(|it| it == name) && is_gone(node))
            .map(|node| Directive::key_for(Action::KeepPause, &node.name))
    }
}
