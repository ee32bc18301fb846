//! The way from a loss to `Healed`. Every state of an incident is here, with the function that handles it.

use kbheal_model::incident::{Stage, State};

use super::reconciler::IncidentReconciler;
use crate::Effect;

impl IncidentReconciler<'_> {
    /// Brings the incident up to date, and returns the effect that it calls for.
    pub fn reconcile(&mut self) -> Option<Effect> {
        self.incident.status.mend_state();
        self.notice_refusal();
        self.notice_what_the_operator_did();
        self.notice_replacement();
        self.notice_handover();
        let is_vouched_for = self.incident.is_vouched_for();
        match self.incident.status.state {
            // A policy matches, its `for` passes, no guard holds, and an attempt is recorded.
            State::Waiting => self.wait(),
            State::Attempting => self.go_on_with_attempt(),
            State::Stale | State::Replaced | State::Unverified if is_vouched_for => self.close_as_acknowledged(),
            State::Swapped | State::Stale => self.judge_or_try_again(),
            State::Replaced => self.judge_replacement(),
            State::Unverified => self.keep_holding(),
            State::AwaitingProof => self.await_proof(),
            // What these have left behind is for `cleanup.rs`.
            State::Healed | State::Recovered | State::Closed => None,
        }
    }

    /// A plain rebuild takes the first four arms in order, and skips the first unless its source is `NewBackup`.
    fn go_on_with_attempt(&mut self) -> Option<Effect> {
        match self.incident.active_attempt()?.stage {
            // A backup is taken from a healthy peer.
            Stage::BackingUp => self.follow(Self::back_up),
            // The guards run again, the old volumes are set to Retain, and the OpsRequest is created.
            Stage::Recorded => self.follow(Self::request),
            // The operator restores and swaps. Until it swaps, the attempt is stopped if it is no longer right.
            Stage::Requested => self.follow(Self::supervise),
            // The volumes are the attempt's own, the pod stays Ready, the proof passes: Healed.
            Stage::Verifying => self.verify(),

            Stage::Stopping => self.follow(Self::stop),
            Stage::Withdrawn | Stage::Ended => None,
        }
    }
}
