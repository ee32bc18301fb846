//! The `RestoreTest` format.

use kbheal_model::{
    Mode,
    facts::{ClusterFacts, ComponentFacts},
    replica_group::ReplicaGroup,
    text::digest,
    time::Time,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    scope::Scope,
    window::{Schedule, Zone},
};
use crate::{
    fields::{Name, present},
    problem::Flaw,
};

/// Which components have their backups restored into a trial cluster, and when.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RestoreTestSpec {
    /// Observe records what it would restore, and Enforce restores it. A test has no Approve.
    #[serde(default)]
    pub mode: Mode,
    #[serde(default, rename = "match")]
    pub(crate) scope: Scope,
    /// When the tests become due, as the five fields of a crontab. They then take turns.
    schedule: Schedule,
    /// An IANA name, like Europe/Berlin.
    #[serde(default)]
    time_zone: Zone,
    #[serde(default)]
    pub check: DataCheck,
}

/// What the restored data has to show. What a RestoreTest leaves out is taken from the recipe's `restored`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct DataCheck {
    /// The OpsDefinition of a Custom OpsRequest on the trial cluster.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    ops_definition: Option<Name>,
    /// A query whose first value must be true, or a number above zero. Without it, some table must have a row. The
    /// trial's containers get it as KBHEAL_QUERY, so put no secrets here.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    /// The database for the query, which they get as KBHEAL_DATABASE.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    database: Option<String>,
}

#[derive(Debug)]
pub struct RestoreTest {
    pub name: String,
    pub hash: String,
    pub spec: RestoreTestSpec,
}

impl RestoreTest {
    pub(crate) fn new(name: String, spec: RestoreTestSpec) -> Self {
        Self { hash: digest(&serde_json::json!([name, spec]).to_string(), 16), name, spec }
    }

    pub fn covers(&self, group: &ReplicaGroup) -> bool {
        self.spec.scope.covers(&ClusterFacts::of(group), &ComponentFacts::of(group))
    }

    pub fn next_after(&self, time: Time) -> Option<Time> {
        self.spec.schedule.next_after(time, &self.spec.time_zone)
    }
}

impl RestoreTestSpec {
    pub(crate) fn flaws(&self) -> impl Iterator<Item = Flaw> {
        let approves = self.mode == Mode::Approve;
        let mode = approves.then(|| Flaw::in_key(&["spec", "mode"], "a test is either observed or enforced"));
        mode.into_iter().chain(self.check.flaw("check"))
    }
}

impl DataCheck {
    pub(crate) fn flaw(&self, field: &str) -> Option<Flaw> {
        let (key, message) = match (&self.query, &self.database) {
            (Some(query), _) if query.trim().is_empty() => ("query", "the query is empty"),
            (None, Some(_)) => ("database", "`database` goes with `query`"),
            _ => return None,
        };
        Some(Flaw::in_key(&["spec", field, key], message))
    }

    /// With what it leaves out taken from another.
    pub fn or(&self, other: Option<&Self>) -> Self {
        let other = other.cloned().unwrap_or_default();
        let Self { query, database, .. } = if self.query.is_some() { self } else { &other }.clone();
        Self { ops_definition: self.ops_definition.clone().or(other.ops_definition), query, database }
    }

    pub fn definition(&self) -> Option<&str> {
        Some(&self.ops_definition.as_ref()?.0)
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let all = [("KBHEAL_QUERY", &self.query), ("KBHEAL_DATABASE", &self.database)];
        all.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect()
    }

    pub fn hash(&self) -> String {
        digest(&serde_json::json!(self).to_string(), 8)
    }
}
