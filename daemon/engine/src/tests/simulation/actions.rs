//! Says when the daemon has run a postProvision action that it should not have, or has left one undone.

use kbheal_model::{
    Component,
    run::{AttemptOutcome, PostProvisionRun, RunPhase, RunStage},
};

use super::oracle::{Violation, require};
use crate::tests::world::{Start, World};

pub fn judge_newest_start(world: &World) -> Result<(), Violation> {
    let (Start { run, set, .. }, earlier) = world.actions.started.split_last().unwrap();
    let is_marked = world.api.get::<Component>(set).unwrap().post_provision_mark.is_some();
    require(is_marked, &[], || format!("{run} ran the action while the operator could run it too"))?;
    let all_failed = earlier.iter().filter(|it| it.run == *run).all(|it| it.outcome == Some(AttemptOutcome::Failed));
    require(all_failed, &[], || format!("{run} ran the action again, though it may have been applied"))
}

/// Once the faults have stopped.
pub fn judge_runs(world: &World, has_first_runs: bool) -> Result<(), Violation> {
    let runs = world.api.all::<PostProvisionRun>().filter(|run| has_first_runs || !run.is_initial());
    for run @ PostProvisionRun { key, status, .. } in runs {
        let mut starts = world.actions.started.iter().filter(|start| start.run == *key);
        let has_succeeded = starts.any(|start| start.outcome == Some(AttemptOutcome::Succeeded));
        require(has_succeeded || status.phase != RunPhase::Done, &[], || {
            format!("{key} is Done, but never succeeded")
        })?;
        let mut replicas = world.replicas().filter(|replica| replica.cluster == run.spec.cluster);
        let could_run = replicas.all(|replica| world.is_healthy(&replica.name));
        require(status.stage == RunStage::Finished || !could_run, &[], || {
            format!("{key} is left at: {}", status.message)
        })?;
    }
    Ok(())
}
