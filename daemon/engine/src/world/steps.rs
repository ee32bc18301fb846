//! What a recipe's steps do to the engine.

use kbheal_model::{Text, incident::TaskKind};
use kbheal_policy::{
    policy_test::ProofOutcome,
    recipe::{ProofAnswer, StepCall},
};

use super::{Content, World};

impl World {
    pub(super) fn take_step(&mut self, step: &StepCall, peer: &Text) -> ProofAnswer {
        self.steps_taken.push((step.kind, peer.clone()));
        let outcomes = self.find_replica(&step.instance).and_then(|it| self.step_outcomes.get(&it.set));
        let outcomes = outcomes.copied().unwrap_or_default();
        let outcome = match step.kind {
            TaskKind::Check => outcomes.check,
            TaskKind::Before => outcomes.before,
            _ => outcomes.after,
        };
        match outcome {
            ProofOutcome::Fails => ProofAnswer::No("the test says so".into()),
            ProofOutcome::CannotBeTaken => ProofAnswer::Untaken("the test says so".into()),
            ProofOutcome::Passes if !self.is_healthy(peer) => ProofAnswer::Untaken("the peer is down".into()),
            ProofOutcome::Passes => {
                // A member that has joined is filled by its peers.
                let joins = self.disk_mut(&step.instance).filter(|_| step.kind == TaskKind::After);
                joins
                    .into_iter()
                    .filter(|disk| disk.content == Content::Blank)
                    .for_each(|disk| disk.content = Content::Good);
                ProofAnswer::Yes
            }
        }
    }
}
