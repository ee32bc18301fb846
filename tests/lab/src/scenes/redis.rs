//! Redis with Sentinel.

use crate::stage::{Instance, Stage};

pub async fn lost_secondary(stage: &Stage) {
    stage.back_up("nightly").await;
    lose_and_heal(stage, &stage.secondary().await).await;
}

pub async fn lost_primary(stage: &Stage) {
    stage.back_up("nightly").await;
    lose_and_heal(stage, &stage.primary().await).await;
}

/// The second loss leaves two Sentinels, so the failover needs the vote of the one that was rebuilt.
pub async fn lost_sentinel(stage: &Stage) {
    stage.back_up("nightly").await;
    for instance in [stage.secondary().await, stage.primary().await] {
        let sentinel = stage.beside(&instance, "redis-sentinel").await;
        lose_and_heal(stage, &instance).await;
        let incident = stage.expect_joined(&sentinel).await;
        stage.expect_proof_by("kbheal-sentinel-join", &incident).await;
    }
}

/// The stock policies restore the backup, for its ACLs, and Redis then takes all the keys from the primary.
async fn lose_and_heal(stage: &Stage, instance: &Instance) {
    stage.lose_machine_of(instance).await;
    let incident = stage.expect_healed(instance, &["nightly"]).await;
    stage.expect_proof_by("kbheal-redis", &incident).await;
}
