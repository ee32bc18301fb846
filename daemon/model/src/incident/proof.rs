//! What is known of a rebuilt replica's data, and which backups that rules out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{Attempt, Incident, Phase, State};
use crate::{
    Backup,
    hold::{Hold, Reason},
    incident::Motive,
    time::Time,
};

/// What Healed rests on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProofStatus {
    /// Proven; NoProof if none is declared or applies; NotTaken while a declared one cannot be taken, and then Approved
    /// if a person vouches for the data, or Superseded if the volumes are replaced.
    pub result: ProofResult,
    pub message: String,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
pub enum ProofResult {
    Proven,
    NoProof,
    NotTaken,
    Approved,
    Superseded,
}

impl ProofResult {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;
}

impl Incident {
    pub fn proof_result(&self) -> Option<ProofResult> {
        self.status.proof.as_ref().filter(|_| self.status.phase() == Phase::Healed).map(|proof| proof.result)
    }

    /// It is Healed, though its declared proof could not be taken.
    pub fn awaits_proof(&self) -> bool {
        self.status.state == State::AwaitingProof
    }

    /// The attempt that made the instance's present volumes, if it has failed its proof.
    pub fn stale_attempt(&self) -> Option<&Attempt> {
        self.last_swap().filter(|attempt| attempt.is_stale() && self.is_open())
    }

    pub fn proof_failed(&self, stale: &Attempt, obstacle: &str) -> Hold {
        Reason::ProofFailed.because(format!(
            "{} {obstacle} To try a source of your choice, run `kbheal rebuild -n {} {} --from SOURCE`. If you have \
             checked that the data is whole, run `{}`.",
            stale.message,
            self.key.namespace,
            self.spec.instance,
            self.approve_command()
        ))
    }

    /// It is open, or is Healed and has yet to be proven.
    pub fn is_unsettled(&self) -> bool {
        self.is_open() || self.awaits_proof()
    }

    /// Whether a backup of this instance would be worthless if it began now.
    pub fn distrusts_now(&self, instance: &str) -> bool {
        self.spec.instance == instance && self.distrusted_since().is_some() && self.trusted_since().is_none()
    }

    /// Whether any part of the backup was read from the rebuilt replica before its data could be believed.
    pub fn distrusts(&self, backup: &Backup) -> bool {
        // An archive runs through every rebuild, and is fed only by the primary.
        let Some(doubted_since) = self.distrusted_since().filter(|_| !backup.is_archive()) else { return false };
        backup.source_pods.contains(&self.spec.instance)
            && backup.taken.is_none_or(|ended| ended >= doubted_since)
            && self.trusted_since().is_none_or(|since| backup.began_before(since))
    }

    /// Since when the instance has been on other volumes than those that it began with.
    pub fn doubted_since(&self) -> Option<Time> {
        let first_swap = self.status.attempts.iter().find(|attempt| attempt.swapped);
        let replaced = self.status.replacement.as_ref().map(|replacement| replacement.since);
        first_swap.map(|attempt| attempt.started_at).into_iter().chain(replaced).min()
    }

    fn distrusted_since(&self) -> Option<Time> {
        let found_broken = self.status.detected_at.filter(|_| self.status.motive == Some(Motive::Repair));
        found_broken.or(self.doubted_since())
    }

    fn trusted_since(&self) -> Option<Time> {
        let settled_at = self.status.proof.as_ref().map(|proof| proof.at).or(self.status.closed_at);
        settled_at.filter(|_| !self.is_open() && !self.awaits_proof())
    }
}
