//! What an estimate needs to know of one rebuild.

use kbheal_model::{
    Key, Text,
    hold::{Class, Hold, Reason},
    time::Duration,
};

use crate::decide::{
    Assessment, Case, Charge,
    duration::{Basis, Work},
    guards,
};

/// One rebuild, with its times in seconds.
#[derive(Debug)]
pub(super) struct Turn {
    pub cluster: Key,
    pub target: Option<Text>,
    /// What is left of the policy's `for`, or of a back-off.
    pub wait: u64,
    pub takes: u64,
    pub is_under_way: bool,
    /// It has no backup to restore, so its swap comes before its copy.
    pub swaps_first: bool,
    pub needs_fence: bool,
    pub basis: Basis,
    pub charge: Charge,
}

impl Turn {
    /// `None` if it waits for more than its turn.
    pub fn of(case: &Case, sustained_for: Option<Duration>, assessment: &Assessment) -> Option<Self> {
        let holds = assessment.outcome.as_ref().err().map_or(&[][..], Vec::as_slice);
        let sent = case.attempt.filter(|attempt| attempt.is_sent());
        let charge = case.charge();
        let is_a_turn = |hold: &Hold| match hold.reason {
            Reason::Fencing | Reason::Backoff => true,
            Reason::NoTargetNode => hold.passes_by_itself(),
            Reason::StillNeeded => hold.passes_by_itself() && charge.is_move,
            _ => hold.class == Class::Queue,
        };
        if sent.is_none() && !holds.iter().all(is_a_turn) {
            return None;
        }
        let (takes, basis) = Work::of(case, assessment.backup.as_deref()).expected(case);
        let since = |start| u64::from(Duration::between(start, case.now).as_seconds());
        let waited = case.incident.matched_since(&case.spec.hash).map_or(0, since);
        let wait = sustained_for.filter(|_| sent.is_none()).map_or(0, |wait| u64::from(wait.as_seconds()));
        let backs_off = sent.is_none() && holds.iter().any(|hold| hold.reason == Reason::Backoff);
        let pause = guards::pause_after_failure(case).filter(|_| backs_off);
        let backoff = pause.map_or(0, |(_, until)| u64::from(Duration::between(case.now, until).as_seconds()));
        Some(Self {
            cluster: case.group.cluster.key.clone(),
            target: sent.map_or(assessment.target.clone(), |attempt| attempt.target_node.clone()),
            wait: wait.saturating_sub(waited).max(backoff),
            takes: u64::from(takes.as_seconds()).saturating_sub(sent.map_or(0, |attempt| since(attempt.started_at))),
            is_under_way: sent.is_some(),
            swaps_first: assessment.clones,
            needs_fence: assessment.fence.is_some() || holds.iter().any(|hold| hold.reason == Reason::Fencing),
            basis,
            charge,
        })
    }
}
