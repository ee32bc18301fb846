//! etcd, whose members come back only under a new ID.

use crate::stage::Stage;

/// The second loss leaves two members, so no write succeeds without the one that was rebuilt.
pub async fn lost_member(stage: &Stage) {
    let follower = stage.secondary().await;
    stage.lose_machine_of(&follower).await;
    stage.expect_proof_by("kbheal-etcd-join", &stage.expect_healed(&follower, &["Replica"]).await).await;
    let leader = stage.primary().await;
    stage.lose_machine_of(&leader).await;
    stage.expect_healed(&leader, &["Replica"]).await;
}
