//! The way from a loss to `Healed`. Every state of an incident is here, with the function that handles it.

use kbheal_model::{
    hold::Reason,
    incident::{Incident, Phase, Stage},
};

use super::reconciler::IncidentReconciler;
use crate::Effect;

/// Derived from what the Incident stores, so that a daemon that has just started finds the same state.
enum State {
    /// No attempt is under way, and none has touched the instance's volumes.
    Waiting,
    /// The stage of the attempt that is under way.
    Attempting(Stage),
    /// An attempt has replaced the volumes and has ended, but the instance is not healed.
    Swapped,
    /// Someone else has given the instance other volumes.
    Replaced,
    /// The rebuild ended on volumes that only a person can vouch for.
    Unverified,
    Acknowledged,
    /// `Healed`, although the proof could not be taken.
    AwaitingProof,
    Over,
}

impl State {
    fn of(incident: &Incident) -> Self {
        match incident.active_attempt() {
            _ if incident.awaits_proof() => Self::AwaitingProof,
            _ if !incident.is_open() => Self::Over,
            Some(attempt) => Self::Attempting(attempt.stage),
            None if incident.is_vouched_for() => Self::Acknowledged,
            None if incident.status.replacement.is_some() && incident.last_swap().is_none() => Self::Replaced,
            // A replica that has failed its proof can get out of this phase: it may catch up, or a source may turn up.
            None if incident.status.phase == Phase::Unverified && !incident.is_held_by(Reason::ProofFailed) => {
                Self::Unverified
            }
            None if incident.last_swap().is_some() => Self::Swapped,
            None => Self::Waiting,
        }
    }
}

impl IncidentReconciler<'_> {
    /// Brings the incident up to date, and returns the effect that it calls for. A plain rebuild takes the first five
    /// arms in order, and skips the second unless its source is `NewBackup`.
    pub fn reconcile(&mut self) -> Option<Effect> {
        self.notice_refusal();
        self.notice_what_the_operator_did();
        self.notice_replacement();
        self.notice_handover();
        match State::of(&self.incident) {
            // A policy matches, its `for` passes, no guard holds, and an attempt is recorded.
            State::Waiting => self.wait(),
            // A backup is taken from a healthy peer.
            State::Attempting(Stage::BackingUp) => self.follow(Self::back_up),
            // The guards run again, the old volumes are set to Retain, and the OpsRequest is created.
            State::Attempting(Stage::Recorded) => self.follow(Self::request),
            // The operator restores and swaps. Until it swaps, the attempt is stopped if it is no longer right.
            State::Attempting(Stage::Requested) => self.follow(Self::supervise),
            // The volumes are the attempt's own, the pod stays Ready, the proof passes: Healed.
            State::Attempting(Stage::Verifying) => self.verify(),

            State::Attempting(Stage::Stopping) => self.follow(Self::stop),
            State::Swapped => self.judge_or_try_again(),
            State::Replaced => self.judge_replacement(),
            State::Unverified => self.keep_holding(),
            State::Acknowledged => self.close_as_acknowledged(),
            State::AwaitingProof => self.await_proof(),
            // What these have left behind is for `cleanup.rs`.
            State::Over | State::Attempting(Stage::Withdrawn | Stage::Ended) => None,
        }
    }
}
