//! The way from a loss to `Healed`. Every state of an incident is here, with the function that handles it.
//!
//! 1. A policy matches, and its `for` passes (`waiting.rs`).
//! 2. The guards run, and a task lifts a hold where one can: a switchover, a fence or a check (`prepare.rs`, `tasks/`).
//! 3. An attempt is recorded, and entered in a RebuildRecord (`prepare.rs`, `ledger.rs`).
//! 4. A new backup is taken if that is the source, and the old volumes are set to `Retain` (`tasks/`, `volumes.rs`).
//! 5. The recipe's step `before` runs, and the OpsRequest is created, each after the guards have passed again (`prepare.rs`).
//! 6. The operator restores and swaps. Until it swaps, the attempt is stopped if it is no longer right (`running.rs`).
//! 7. The volumes are the attempt's own, `after` has run, the pod stays Ready and the proof passes: `Healed` (`verifying.rs`).
//! 8. What is left is cleared up, and the old volumes are released once their rows are elsewhere (`cleanup.rs`).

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
        self.follow_tasks();
        let step = self.take_step_after();
        self.handle_state().or(step)
    }

    fn handle_state(&mut self) -> Option<Effect> {
        let is_vouched_for = self.incident.is_vouched_for();
        match self.incident.status.state {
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

    fn go_on_with_attempt(&mut self) -> Option<Effect> {
        match self.incident.active_attempt()?.stage {
            Stage::BackingUp => self.follow(Self::back_up),
            Stage::Recorded => self.follow(Self::request),
            Stage::Requested => self.follow(Self::supervise),
            Stage::Verifying => self.verify(),

            Stage::Stopping => self.follow(Self::stop),
            Stage::Withdrawn | Stage::Ended => None,
        }
    }
}
