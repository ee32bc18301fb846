use kbheal_model::{Source, Trigger, hold::Reason, run::RunPhase};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fields::present;

/// What must be so for one instance. A field that is left out is not compared.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Expectation {
    /// Where the instance stands. Healthy means that nothing is wrong and no policy has matched. Unmatched means that
    /// the instance is unhealthy and no policy matches. The other values are the phases of an Incident.
    pub verdict: ExpectedVerdict,
    /// The policy that decides.
    #[serde(default, deserialize_with = "present")]
    pub policy: Option<String>,
    /// All the holds, in any order.
    #[serde(default, deserialize_with = "present")]
    pub holds: Option<Vec<Reason>>,
    /// The source of the latest attempt.
    #[serde(default, deserialize_with = "present")]
    pub from: Option<Source>,
    /// The backup of the latest attempt, or the one that an observing policy would use.
    #[serde(default, deserialize_with = "present")]
    pub backup: Option<String>,
    /// Whether the latest attempt is forced.
    #[serde(default, deserialize_with = "present")]
    pub force: Option<bool>,
    /// How many attempts the incident has had.
    #[serde(default, deserialize_with = "present")]
    pub attempts: Option<u32>,
    /// Whether the rebuilt replica has passed a proof.
    #[serde(default, deserialize_with = "present")]
    pub proven: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ExpectedVerdict {
    Healthy,
    Unmatched,
    Waiting,
    Held,
    WouldRebuild,
    Rebuilding,
    Healed,
    Recovered,
    Unverified,
}

/// What must be so for a component's latest PostProvisionRun. A field that is left out is not compared.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PostProvisionExpectation {
    /// The run's phase.
    pub phase: RunPhase,
    /// The run's `status.reason`.
    #[serde(default, deserialize_with = "present")]
    pub reason: Option<String>,
    /// The policy that decides.
    #[serde(default, deserialize_with = "present")]
    pub policy: Option<String>,
    /// The trigger that applies.
    #[serde(default, deserialize_with = "present")]
    pub trigger: Option<Trigger>,
    /// How often kbheal has started the action in this run.
    #[serde(default, deserialize_with = "present")]
    pub attempts: Option<u32>,
}
