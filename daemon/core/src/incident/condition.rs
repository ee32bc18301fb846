//! Standard conditions, for `kubectl wait` and GitOps tools. They follow from the rest of the status.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Incident, Phase};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Time,
}

impl Incident {
    pub(crate) fn update_conditions(&mut self, now: Time) {
        let status = &self.status;
        let phase = format!("{:?}", status.phase);
        let latest = status.records.last().map_or("", |record| &record.message);
        let hold = status.holds.first();
        let condition = |name: &str, is_true: bool, reason: &str, message: &str| {
            let value = if is_true { "True" } else { "False" };
            let unchanged = status.conditions.iter().find(|old| old.r#type == name && old.status == value);
            Condition {
                r#type: name.to_owned(),
                status: value.to_owned(),
                reason: reason.to_owned(),
                message: if is_true { message.to_owned() } else { String::new() },
                last_transition_time: unchanged.map_or(now, |old| old.last_transition_time),
            }
        };
        let hold_reason = hold.map_or(phase.clone(), |hold| hold.reason.to_string());
        self.status.conditions = vec![
            condition("Held", hold.is_some(), &hold_reason, hold.map_or("", |hold| &hold.message)),
            condition("Rebuilding", self.active_attempt().is_some(), &phase, latest),
            condition("Healed", status.phase == Phase::Healed, &phase, latest),
            condition("Resolved", !self.is_open(), &phase, latest),
        ];
    }
}
