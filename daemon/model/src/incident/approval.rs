//! A person's consent to one attempt, or their refusal of any.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Incident, Phase, Stage};
use crate::{
    Mode, Text,
    hold::Reason,
    text::{because, shortened},
    time::Time,
};

/// Written by `kbheal approve`. It is good for one attempt under one version of one policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub by: String,
    pub at: Time,
    pub attempt: u32,
    pub policy_hash: String,
    #[serde(default)]
    pub overrides: Vec<Reason>,
    /// The node that an override of NoTargetNode names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_node: Option<Text>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// From the best to the worst. Down: its disk may be whole. Lost: its node or its volume has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Plight {
    Ready,
    Down,
    Lost,
}

/// Written by `kbheal abort` and `kbheal reject`. An approval removes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    pub by: String,
    pub at: Time,
    #[serde(default)]
    pub reason: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} has declined the rebuild{}.", shortened(&self.by, 200), because(&self.reason))
    }
}

impl Incident {
    /// Why it is too late to say no, as far as the Incident tells.
    pub fn obstacle_to_refusal(&self) -> Option<&'static str> {
        match self.active_attempt() {
            _ if !self.is_open() => Some("it is over"),
            Some(attempt) if attempt.swapped || attempt.stage == Stage::Verifying => Some(
                "the operator has replaced the volumes, and to stop now would leave the instance without any. The old ones are kept",
            ),
            Some(_) if self.is_committed() => {
                Some("it is too late, because the recipe's step `before` has begun and cannot be undone")
            }
            _ => (self.status.phase() == Phase::Unverified)
                .then_some("no rebuild is to come. It waits for a check of its data"),
        }
    }

    pub fn refuse(&mut self, refusal: Refusal) {
        (self.spec.approval, self.spec.refusal) = (None, Some(refusal));
    }

    pub fn obstacle_to_approval(&self) -> Option<&'static str> {
        let status = &self.status;
        if self.awaits_proof() {
            None
        } else if !self.is_open() {
            Some("it is over")
        } else if self.active_attempt().is_some() {
            Some("its rebuild is under way")
        } else if status.phase() == Phase::Unverified {
            None
        } else if status.policy_hash.is_empty() || status.unmatched_since.is_some() {
            Some("no policy decides it at present")
        } else if status.mode == Mode::Observe {
            Some("its policy only observes. Change the policy's mode, or use `kbheal rebuild`")
        } else {
            self.is_held_by(Reason::InstanceHealthy).then_some("the instance is healthy")
        }
    }

    /// Whether a plain approval would say that someone has checked the data, rather than permit an attempt.
    pub fn waits_for_a_check(&self) -> bool {
        self.status.phase() == Phase::Unverified || self.awaits_proof()
    }

    /// Whether the approval vouches for the data. One that lifts a hold of a stale replica asks for another attempt.
    pub fn is_vouched_for(&self) -> bool {
        let is_new = |approval: &&Approval| Some(approval.at) != self.status.approval_seen;
        let approval = self.spec.approval.as_ref().filter(is_new).filter(|_| self.waits_for_a_check());
        approval.is_some_and(|approval| approval.overrides.is_empty() || !self.is_held_by(Reason::ProofFailed))
    }

    /// Each hold's message names only its own override, so approvals for the same attempt add up.
    pub fn approve(&mut self, by: &str, at: Time, overrides: &[Reason]) -> &mut Approval {
        let policy_hash = self.status.policy_hash.clone();
        let adds_up = !(overrides.is_empty() && self.waits_for_a_check());
        let earlier = self.valid_approval(&policy_hash).filter(|_| adds_up);
        let target_node = earlier.and_then(|it| it.target_node.clone());
        let earlier = earlier.into_iter().flat_map(|it| &it.overrides);
        // It asks for nothing but an approval. It is a hold of its own because that takes cluster-wide rights.
        let risk = self.is_held_by(Reason::RiskyFence).then_some(Reason::RiskyFence);
        let overrides = BTreeSet::from_iter(earlier.chain(overrides).copied().chain(risk)).into_iter().collect();
        let (by, attempt, reason) = (by.to_owned(), self.attempt_number(), String::new());
        let approval = Approval { by, at, attempt, policy_hash, overrides, target_node, reason };
        self.spec.refusal = None;
        self.spec.approval.insert(approval)
    }

    pub fn valid_approval(&self, policy_hash: &str) -> Option<&Approval> {
        self.spec.approval.as_ref().filter(|approval| {
            approval.attempt == self.attempt_number()
                && approval.policy_hash == policy_hash
                && Some(approval.at) != self.status.approval_voided
        })
    }

    pub fn approve_command(&self) -> String {
        format!("kbheal approve -n {} {}", self.key.namespace, self.key.name)
    }
}
