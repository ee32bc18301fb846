//! Redis with Sentinel.

use super::members::lose_and_heal;
use crate::stage::Stage;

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

/// The stage is set only once kbheal has applied the action. Without it, no Sentinel would promote a replica.
pub async fn post_provision(stage: &Stage) {
    stage.expect_registered_once();
    super::members::lose_primary(stage).await;
    stage.expect_registered_once();
}
