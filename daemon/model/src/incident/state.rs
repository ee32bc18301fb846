//! The state that an Incident stores, and the phase that people are shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{Attempt, Status};
use crate::hold::Class;

/// Waiting: no attempt has touched the volumes. Attempting: one is under way. Swapped: one has replaced the volumes and
/// ended, and they have yet to be judged. Stale: they have failed their proof. Replaced: someone else has replaced them.
/// Unverified: only a person can vouch for them. AwaitingProof: healed, but the proof could not be taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum State {
    #[default]
    Waiting,
    Attempting,
    Swapped,
    Stale,
    Replaced,
    Unverified,
    AwaitingProof,
    Healed,
    Recovered,
    Closed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
pub enum Phase {
    #[default]
    Waiting,
    Held,
    WouldRebuild,
    Rebuilding,
    Unverified,
    Healed,
    Recovered,
    Closed,
}

impl State {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::AwaitingProof | Self::Healed | Self::Recovered | Self::Closed)
    }
}

impl Phase {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;
}

impl Status {
    pub fn phase(&self) -> Phase {
        let needs_a_check = self.holds.iter().any(|hold| hold.class == Class::Check);
        match self.state {
            State::Healed | State::AwaitingProof => Phase::Healed,
            State::Recovered => Phase::Recovered,
            State::Closed => Phase::Closed,
            State::Unverified => Phase::Unverified,
            _ if needs_a_check => Phase::Unverified,
            _ if !self.holds.is_empty() => Phase::Held,
            State::Attempting => Phase::Rebuilding,
            _ if self.would_rebuild => Phase::WouldRebuild,
            State::Waiting | State::Swapped | State::Stale | State::Replaced => Phase::Waiting,
        }
    }

    /// The state between attempts, by what has become of the instance's volumes.
    pub fn state_at_rest(&self) -> State {
        match self.attempts.iter().rfind(|attempt| attempt.swapped) {
            Some(swap) if swap.is_stale() => State::Stale,
            Some(_) => State::Swapped,
            None if self.replacement.is_some() => State::Replaced,
            None => State::Waiting,
        }
    }

    /// Where a status that someone else has written contradicts its attempts, the attempts count.
    pub fn mend_state(&mut self) {
        if self.state.is_open() && self.attempts.last().is_some_and(Attempt::is_active) {
            self.state = State::Attempting;
        } else if self.state.is_open() && self.state != State::Unverified {
            self.state = self.state_at_rest();
        }
    }
}
