//! A question, and what it is answered from.

use std::collections::BTreeSet;

use anyhow::bail;
use futures::future::try_join_all;
use kbheal_engine::{Context, report::Decision};
use kbheal_k8s::{Api, live};
use kbheal_model::{
    InstanceId, InstanceSet, Kind, effect::Query, incident::Incident, replica_group::ReplicaGroup, time::Time,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::output::Format;

const READS_AT_ONCE: usize = 4;

pub trait Question: Serialize + DeserializeOwned {
    type Answer: Serialize + DeserializeOwned;
    const NAME: &str;
    /// It can be answered for one namespace, and tells nothing of any other.
    const IS_FOR_TEAMS: bool = true;
    /// It is about a whole node, even in namespaces that the daemon does not look after.
    const SEES_ALL: bool = false;
    /// Without a daemon, as many of these are read as the user may. With none, the whole fleet is.
    const KINDS: &[Kind] = &[];

    /// Whether an answer by other policies than the daemon's would mislead.
    fn needs_policies(&self) -> bool {
        false
    }

    /// The daemon takes on only what costs healing little time and memory.
    fn suits_the_daemon(&self, _: &Scene) -> bool {
        true
    }

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Self::Answer>;
}

pub struct Scene<'a> {
    /// It has been evaluated.
    pub context: &'a mut Context,
    pub api: Option<&'a Api>,
    pub now: Time,
    /// Those that are asked about. With none, all are.
    pub namespaces: &'a [String],
    pub wants_json: bool,
    pub is_the_daemons: bool,
    pub is_for_a_team: bool,
    /// What the user may not read.
    pub unread: &'a [Kind],
}

/// An answer that is only printed.
#[derive(Default, Serialize, Deserialize)]
pub struct Printout {
    pub json: Value,
    pub lines: Vec<String>,
    /// The command fails with this, once it has printed the rest.
    pub failure: Option<String>,
}

impl Printout {
    pub fn print(self, format: Format) -> anyhow::Result<()> {
        format.print(&self.json, || self.lines)?;
        self.failure.map_or(Ok(()), |failure| bail!(failure))
    }
}

impl Scene<'_> {
    pub fn includes(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|wanted| wanted == namespace)
    }

    pub fn printout(&self, result: &impl Serialize, lines: impl FnOnce() -> Vec<String>) -> Printout {
        match self.wants_json {
            true => Printout { json: serde_json::json!(result), ..Printout::default() },
            false => Printout { lines: lines(), ..Printout::default() },
        }
    }

    /// Decides, and again once the logs and node loads that the decisions need have been read.
    pub async fn settle<T>(
        &mut self,
        decide: impl Fn(&Context, Time) -> T,
        decisions: impl Fn(&T) -> Vec<&Decision>,
    ) -> anyhow::Result<T> {
        loop {
            let (result, mut nodes) = (decide(self.context, self.now), BTreeSet::new());
            let needed =
                decisions(&result).into_iter().flat_map(|it| it.queries.iter().map(|query| (&it.instance, query)));
            let needed = Vec::from_iter(needed.filter(|(_, query)| match query {
                Query::NodeLoad { node, namespace } => nodes.insert((node, namespace)),
                _ => true,
            }));
            let Some(api) = self.api.filter(|_| !needed.is_empty()) else { return Ok(result) };
            for batch in needed.chunks(READS_AT_ONCE) {
                let readings = try_join_all(batch.iter().map(|(_, query)| live::ask(api, query))).await?;
                batch.iter().zip(readings).for_each(|((id, _), reading)| self.context.take_in(id, reading, self.now));
            }
        }
    }

    /// By the name of its pod, or of one of its incidents. A name that only one namespace has needs no `-n`.
    pub fn instance(&self, name: &str) -> anyhow::Result<InstanceId> {
        let snapshot = &self.context.snapshot;
        let sets = snapshot.all::<InstanceSet>().filter(|set| self.includes(&set.key.namespace));
        let groups = sets.filter_map(|set| ReplicaGroup::find(snapshot, &set.key));
        let known =
            Vec::from_iter(groups.flat_map(|group| Vec::from_iter(group.instances.iter().map(|it| group.id_of(it)))));
        let is_meant = |id: &&InstanceId| id.name == name || Incident::number_in(name, &id.name).is_some();
        match Vec::from_iter(known.iter().filter(is_meant))[..] {
            [only] => Ok(only.clone()),
            [] => {
                let place = if let [only] = self.namespaces { format!(" in namespace {only}") } else { String::new() };
                let advice = kbheal_policy::advice(name, "", &Vec::from_iter(known.iter().map(|id| id.name.as_str())));
                bail!("there is no KubeBlocks instance {name}{place}: {advice}")
            }
            ref several => {
                let names = Vec::from_iter(several.iter().map(ToString::to_string));
                bail!("several instances are called {name}. Name one of {}.", names.join(", "))
            }
        }
    }
}
