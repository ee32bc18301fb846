//! What a recipe does around a rebuild, where a RebuildInstance alone would not make the engine whole.

use std::sync::Arc;

use kbheal_model::{incident::TaskKind, time::Duration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HttpProof, Probe};
use crate::{
    fields::{self, positive, present},
    problem::Flaw,
};

/// Asks a peer whether all the instance's data has another copy. It only reads, and has one of `http` and
/// `opsDefinition`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Check {
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    http: Option<Arc<HttpProof>>,
    /// The OpsDefinition of a Custom OpsRequest, which gets the pod's name as INSTANCE and a healthy peer's as PEER.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    ops_definition: Option<fields::Name>,
    /// For how long kbheal tries to get an answer, before it asks a person.
    #[schemars(extend("x-check" = "positive-duration"))]
    #[serde(default = "minutes::<2>", deserialize_with = "positive")]
    within: Duration,
}

/// A change to the engine, which has to bear being repeated.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Action {
    /// The OpsDefinition of a Custom OpsRequest, which gets the pod's name as INSTANCE and a healthy peer's as PEER.
    ops_definition: fields::Name,
    /// For how long kbheal repeats it until it succeeds.
    #[schemars(extend("x-check" = "positive-duration"))]
    #[serde(default = "minutes::<10>", deserialize_with = "positive")]
    within: Duration,
}

fn minutes<const COUNT: u32>() -> Duration {
    Duration::minutes(COUNT)
}

/// Any of a recipe's steps.
pub struct Step {
    pub kind: TaskKind,
    pub probe: Probe,
    pub within: Duration,
}

impl Check {
    pub(super) fn step(&self) -> Option<Step> {
        let custom = || Some(Probe::OpsDefinition(self.ops_definition.as_ref()?.0.clone()));
        let probe = self.http.clone().map(Probe::Http).or_else(custom)?;
        Some(Step { kind: TaskKind::Check, probe, within: self.within })
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        if self.http.is_some() == self.ops_definition.is_some() {
            return Some(Flaw::in_key(&["spec", "check"], "a check has exactly one of `http` and `opsDefinition`"));
        }
        let http = self.http.as_ref()?;
        if http.can_lead.is_some() || http.paused.is_some() || http.asks_primary() {
            let message = "a check asks one peer, so `canLead`, `paused` and `reply.primary` are only for a proof";
            return Some(Flaw::in_key(&["spec", "check", "http"], message));
        }
        http.flaw("check")
    }
}

impl Action {
    pub(super) fn step(&self, kind: TaskKind) -> Step {
        Step { kind, probe: Probe::OpsDefinition(self.ops_definition.0.clone()), within: self.within }
    }
}
