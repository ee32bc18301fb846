//! The `EngineRecipe` format. The doc comments here become the descriptions in its JSON Schema.

use std::{collections::BTreeMap, sync::OnceLock};

use kbheal_model::{Source, incident::TaskKind, time::Duration};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Proof, Step,
    step::{Action, Check},
};
use crate::{
    DataCheck, Wildcard,
    fields::{LogPattern, non_empty, present},
    problem::Flaw,
};

/// How to rebuild a replica of one engine, what would harm it, and what proves that it has caught up.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RecipeSpec {
    /// Names of ComponentDefinitions, which may have the wildcards `*` and `?`.
    #[serde(deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    pub component_defs: Vec<Wildcard>,
    /// With Copies, all replicas hold the same data. With Spread, each holds different data. With Unrelated, they do
    /// not copy from each other, so each is a last copy.
    #[serde(default)]
    pub peers: Peers,
    /// Set it if the members vote. All the other members must then be up before kbheal gives one an empty volume or
    /// rebuilds it from Recommended.
    #[serde(default)]
    pub quorum: bool,
    /// Set it if more than one member may have the primary's role. NoPrimary then does not hold the engine's rebuilds.
    #[serde(default)]
    pub several_primaries: bool,
    /// What Recommended stands for beside a healthy peer, in order. An empty list leaves the rebuild to a person.
    pub from: Vec<Recommendation>,
    /// Set it if a continuous backup purges the log that a restored replica needs. While the component has one that is
    /// switched on, Recommended then tries NewBackup first.
    #[serde(default)]
    pub archiving_purges_log: bool,
    /// The backup methods that Recommended may restore when no other copy is left. The default is any method of a full
    /// or incremental backup, or none if `from` is empty. A log archive is replayed only if its method is named here.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub last_copy: Option<Vec<String>>,
    /// Recommended asks for an approval, whatever the policy's mode.
    #[serde(default)]
    pub needs_approval: bool,
    #[serde(default, rename = "unsafe")]
    pub harms: Harms,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// Runs last before the request, and cannot be undone.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub before: Option<Action>,
    /// Runs once the new pod is on the new volumes, whether it is Ready or not.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub after: Option<Action>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub restored: Option<DataCheck>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub logs: Option<Messages>,
    /// Text that kbheal shows with a hold or a request for approval.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// Text that says how you know that the recipe is right.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub verified: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Peers {
    #[default]
    Copies,
    Spread,
    Unrelated,
}

/// What the engine writes to its log when it does not start, for a policy's `logShows`. A recipe with no messages takes
/// those of the built-in recipe whose name is part of its definition's name.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Messages {
    /// Regular expressions for messages of damaged data files, which a rebuild cures.
    #[serde(deserialize_with = "non_empty")]
    #[schemars(length(min = 1), with = "Vec<LogPattern>")]
    damage: Vec<Message>,
    /// Regular expressions for faults that a rebuild does not cure, such as a full disk or a bad setting. One of these
    /// outweighs any message of damage.
    #[serde(default)]
    #[schemars(with = "Vec<LogPattern>")]
    look_alikes: Vec<Message>,
}

/// Checked at once, and compiled again when it is first used. Most never are, and each takes some 40 KiB.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "LogPattern", into = "String")]
struct Message(String, OnceLock<Option<Regex>>);

impl From<LogPattern> for Message {
    fn from(pattern: LogPattern) -> Self {
        Self(pattern.into(), OnceLock::new())
    }
}

impl From<Message> for String {
    fn from(message: Message) -> Self {
        message.0
    }
}

impl Message {
    fn is_in(&self, log: &str) -> bool {
        self.1.get_or_init(|| Regex::new(&self.0).ok()).as_ref().is_some_and(|regex| regex.is_match(log))
    }
}

impl Messages {
    pub fn show_damage(&self, log: &str) -> bool {
        self.damage.iter().any(|message| message.is_in(log))
    }

    pub fn show_look_alike(&self, log: &str) -> bool {
        self.look_alikes.iter().any(|message| message.is_in(log))
    }
}

/// One source, and the backups that it may use.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Recommendation {
    /// Where the data comes from.
    pub source: RecommendedSource,
    /// The backup methods that may be used. The default is any.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1))]
    pub methods: Vec<String>,
    /// The age of the oldest backup that may be used.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub max_age: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RecommendedSource {
    LatestFullBackup,
    NewBackup,
    Replica,
}

/// What is known to harm the engine, even when a policy names it. Each value is a sentence that explains the harm, and
/// the hold's message quotes it.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Harms {
    /// Why it does harm to start a member on an empty volume.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub empty_volume: Option<String>,
    /// Why it does harm to rebuild the instance with ordinal 0 while it has peers.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub first_instance: Option<String>,
    /// Why it does harm to restore a former primary, beside its peers, from a backup that is older than its last writes.
    /// It binds only `Recommended`. The proof judges a source that a policy names.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub former_primary: Option<String>,
    /// Why it does harm to restore a backup beside a healthy peer. The keys are backup methods, or `*` for all.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub with_peers: BTreeMap<String, String>,
    /// Why it does harm to restore a backup while no peer is healthy. The keys are backup methods, or `*` for all.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub as_last_copy: BTreeMap<String, String>,
    /// Why it does harm to run the postProvision action again. A PostProvisionPolicy sees this as
    /// `recipe.postProvisionUnsafe`.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub post_provision: Option<String>,
}

impl From<RecommendedSource> for Source {
    fn from(source: RecommendedSource) -> Self {
        match source {
            RecommendedSource::LatestFullBackup => Self::LatestFullBackup,
            RecommendedSource::NewBackup => Self::NewBackup,
            RecommendedSource::Replica => Self::Replica,
        }
    }
}

impl RecipeSpec {
    /// A healthy peer does not show that the data of a Spread or Unrelated engine has a second copy.
    pub fn always_asks(&self) -> bool {
        self.needs_approval || (self.peers != Peers::Copies && self.check.is_none())
    }

    /// In their order.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let actions = [(TaskKind::Before, &self.before), (TaskKind::After, &self.after)];
        let actions = actions.into_iter().filter_map(|(kind, action)| Some(action.as_ref()?.step(kind)));
        self.check.as_ref().and_then(Check::step).into_iter().chain(actions)
    }

    pub fn step(&self, kind: TaskKind) -> Option<Step> {
        self.steps().find(|step| step.kind == kind)
    }

    /// What the format alone cannot rule out.
    pub(crate) fn flaws(&self) -> Vec<Flaw> {
        let mut flaws = Vec::from_iter(self.proof.as_ref().and_then(Proof::flaw));
        flaws.extend(self.check.as_ref().and_then(Check::flaw));
        flaws.extend(self.restored.as_ref().and_then(|check| check.flaw("restored")));
        if self.check.is_some() && self.peers == Peers::Unrelated {
            flaws.push(Flaw::in_key(&["spec", "check"], "Unrelated peers have no copy for a check to find"));
        }
        for (index, entry) in self.from.iter().enumerate() {
            let mut flaw = |key, message: &str| {
                flaws.push(Flaw::in_key(&["spec", "from", &index.to_string(), key], message));
            };
            if entry.source == RecommendedSource::Replica && !entry.methods.is_empty() {
                flaw("methods", "Replica starts on an empty volume, so it has no backup method");
            }
            if entry.source != RecommendedSource::LatestFullBackup && entry.max_age.is_some() {
                flaw("maxAge", "`maxAge` goes with LatestFullBackup");
            }
            if entry.source == RecommendedSource::Replica && self.harms.empty_volume.is_some() {
                flaw("source", "this recommends what `unsafe.emptyVolume` forbids");
            }
        }
        flaws
    }
}

impl Harms {
    /// What, and why.
    pub fn all(&self) -> impl Iterator<Item = (String, &String)> {
        let plain = [
            ("an empty volume", &self.empty_volume),
            ("the first instance", &self.first_instance),
            ("an older backup for a former primary", &self.former_primary),
            ("postProvision again", &self.post_provision),
        ];
        let with_peers = self.with_peers.iter().map(|(method, why)| (format!("backup {method} beside peers"), why));
        let alone = self.as_last_copy.iter().map(|(method, why)| (format!("backup {method} as the last copy"), why));
        plain
            .into_iter()
            .filter_map(|(what, why)| Some((what.to_owned(), why.as_ref()?)))
            .chain(with_peers)
            .chain(alone)
    }

    pub fn of_method(&self, method: &str, has_healthy_peer: bool) -> Option<&String> {
        let listed = if has_healthy_peer { &self.with_peers } else { &self.as_last_copy };
        listed.get(method).or(listed.get("*"))
    }
}
