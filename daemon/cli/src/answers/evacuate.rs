//! Which instances have yet to leave some nodes, and how each stands.

use std::collections::BTreeMap;

use anyhow::ensure;
use kbheal_engine::{
    Context, Remnant,
    report::{self, Decision, Detail, Estimate, Supposition},
};
use kbheal_model::{InstanceId, Kind, Mode, Node, Pod, Text, hold::Hold, incident::Phase, snapshot::Link};
use serde::{Deserialize, Serialize};

use super::{Question, Scene, copies::NO_ACCOUNTS};
use crate::wording;

/// For more nodes than this the command reads the fleet itself.
const MOST_FOR_THE_DAEMON: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Evacuate {
    pub nodes: Vec<String>,
    pub is_dry_run: bool,
    /// Tell what the Incidents say, and not what is foreseen.
    pub follows: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Occupants {
    pub instances: Vec<Leaver>,
    /// The pods that have no data on the node.
    pub to_drain: Vec<String>,
    pub estimate: Option<Estimate>,
    /// The nodes that no longer exist.
    pub gone: Vec<Text>,
}

/// An instance that has yet to leave the node.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Leaver {
    #[serde(flatten)]
    instance: InstanceId,
    pub node: Text,
    /// It will not move unless a person does something.
    pub stays: bool,
    state: String,
    holds: Vec<Hold>,
}

impl Question for Evacuate {
    type Answer = Occupants;
    const NAME: &str = "evacuate";
    const IS_FOR_TEAMS: bool = false;
    const SEES_ALL: bool = true;

    fn needs_policies(&self) -> bool {
        self.is_dry_run
    }

    /// A node is called empty only by someone who sees all of it.
    fn suits_the_daemon(&self, Scene { context, .. }: &Scene) -> bool {
        context.namespaces.is_empty() && context.snapshot.stale().is_empty() && self.nodes.len() <= MOST_FOR_THE_DAEMON
    }

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Occupants> {
        ensure!(self.is_dry_run || !scene.unread.contains(&Kind::CopyAccount), NO_ACCOUNTS);
        let (mut left, mut homes, mut nodes, mut gone) = (BTreeMap::new(), BTreeMap::new(), Vec::new(), Vec::new());
        for name in &self.nodes {
            let Some(node) = scene.context.snapshot.get::<Node>("", name) else {
                ensure!(self.follows, "node {name} is gone");
                gone.push(name.as_str().into());
                continue;
            };
            for (instance, remnant) in scene.context.left_on(node) {
                homes.insert(instance.clone(), node.key.name.clone());
                left.insert(instance, remnant);
            }
            nodes.push(node.key.name.clone());
        }
        let wanted = Vec::from_iter(
            left.iter().filter(|(_, it)| **it == Remnant::Replica && !self.follows).map(|(id, _)| id.clone()),
        );
        let is_still_there =
            |id: &&InstanceId| scene.context.open_incident(id).is_none_or(|it| it.doubted_since().is_none());
        let supposed = Supposition {
            moves: wanted.iter().filter(is_still_there).cloned().collect(),
            emptied: nodes.clone(),
            ..Supposition::default()
        };
        let foresee = |context: &_, now| report::foresee(context, &wanted, &supposed, Detail::Verdict, now);
        let decisions = scene.settle(foresee, |all: &Vec<Decision>| all.iter().collect()).await?;
        let leaver = |(instance, remnant): (InstanceId, Remnant)| match Leaver::of_remnant(&instance, remnant) {
            Some(leaver) => leaver,
            None if !scene.context.looks_after(&instance.namespace) => Leaver {
                stays: true,
                ..Leaver::new(
                    instance,
                    Some("stays, since this daemon does not look after its namespace".to_owned()),
                    Vec::new(),
                )
            },
            None if self.follows => Leaver::recorded(scene.context, instance),
            None => Leaver::foreseen(decisions.iter().find(|it| it.instance == instance), instance),
        };
        let at_home =
            |leaver: Leaver| Leaver { node: homes.get(&leaver.instance).cloned().unwrap_or_default(), ..leaver };
        let instances = Vec::from_iter(left.into_iter().map(leaver).map(at_home));
        let is_leaver = |pod: &&Pod| {
            instances
                .iter()
                .any(|it| (&it.instance.namespace, &it.instance.name) == (&pod.key.namespace, &pod.key.name))
        };
        let pods = nodes.into_iter().flat_map(|node| scene.context.snapshot.linked::<Pod>(Link::PodsOn(node)));
        Ok(Occupants {
            to_drain: pods.filter(|pod| !is_leaver(pod)).map(|pod| pod.key.to_string()).collect(),
            estimate: report::estimate(scene.context, decisions.iter().filter(|it| it.mode != Mode::Observe)),
            instances,
            gone,
        })
    }
}

impl Leaver {
    fn new(instance: InstanceId, state: Option<String>, holds: Vec<Hold>) -> Self {
        let stays = !holds.iter().all(Hold::passes_by_itself);
        let state = state.unwrap_or_else(|| if stays { "stays" } else { "waits for its turn" }.to_owned());
        Self { instance, node: Text::default(), stays, state, holds }
    }

    fn foreseen(decision: Option<&Decision>, instance: InstanceId) -> Self {
        if decision.is_some_and(|it| it.mode == Mode::Observe) {
            return Self {
                stays: true,
                ..Self::new(instance, Some("stays, since the daemon only observes".to_owned()), Vec::new())
            };
        }
        let summary =
            decision.and_then(|it| it.summary.as_ref()).map(|summary| format!("moves, by a rebuild {summary}"));
        Self::new(instance, summary, decision.map(|it| it.holds.clone()).unwrap_or_default())
    }

    fn recorded(context: &Context, instance: InstanceId) -> Self {
        let status = context.open_incident(&instance).map(|incident| &incident.status);
        let latest = status.filter(|it| it.holds.is_empty()).and_then(|it| Some(it.records.last()?.message.clone()));
        let mut leaver = Self::new(instance, latest, status.map(|it| it.holds.clone()).unwrap_or_default());
        leaver.stays |= status.is_some_and(|it| it.phase() == Phase::WouldRebuild);
        leaver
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
        Some(Self { stays, ..Self::new(instance.clone(), Some(state), Vec::new()) })
    }

    pub fn lines(&self) -> Vec<String> {
        [format!("{}: {}", self.instance, self.state)].into_iter().chain(wording::holds(&self.holds)).collect()
    }
}
