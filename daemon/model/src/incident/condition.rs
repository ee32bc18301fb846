//! An Incident's conditions, which follow from the rest of its status.

use super::{Incident, Phase, ProofResult};
use crate::{condition::Condition, time::Time};

impl Incident {
    pub fn update_conditions(&mut self, now: Time) {
        let status = &self.status;
        let phase = format!("{:?}", status.phase());
        let latest = status.records.last().map_or("", |record| &record.message);
        let hold = status.holds.first();
        let condition = |name: &str, is_true: bool, reason: &str, message: &str| {
            let value = if is_true { "True" } else { "False" };
            Condition::following(&status.conditions, name, value, reason, if is_true { message } else { "" }, now)
        };
        let hold_reason = hold.map_or(phase.clone(), |hold| hold.reason.to_string());
        let judged = match (&status.proof, self.stale_attempt()) {
            (_, Some(stale)) => Some(("False", "ProofFailed", &stale.message)),
            (Some(proof), _) if proof.result == ProofResult::Proven => Some(("True", "Proven", &proof.message)),
            (proof, _) => proof.as_ref().map(|proof| ("False", "Unproven", &proof.message)),
        };
        let proven = judged
            .map(|(value, reason, text)| Condition::following(&status.conditions, "Proven", value, reason, text, now));
        self.status.conditions = vec![
            condition("Held", hold.is_some(), &hold_reason, hold.map_or("", |hold| &hold.message)),
            condition("Rebuilding", self.active_attempt().is_some(), &phase, latest),
            condition("Healed", status.phase() == Phase::Healed, &phase, latest),
            condition("Resolved", !self.is_open(), &phase, latest),
        ];
        self.status.conditions.extend(proven);
    }
}
