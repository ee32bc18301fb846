//! Several daemons that see the same components.

use kbheal_testbed::*;
use serde_json::json;

use crate::{fixtures::*, stage::*};

#[tokio::test]
async fn two_daemons_and_a_dry_run_start_each_action_once() {
    let stage = &Stage::new(version_1_x()).await;
    let kbheal = stage.kbheal();
    kbheal.set_policies(&[&policy("first", "Provision", json!({}))]);
    let mut leader = kbheal.replica("a").start().await;
    stage.wait_for(Kind::Lease, "kbheal/kbheal", "is a's", |lease| lease["spec"]["holderIdentity"] == "a").await;
    let _others = (kbheal.replica("b").start().await, kbheal.replica("dry").args(&["--dry-run"]).start().await);
    stage.define_action(ActionSpec::new("patient").timeout(20)).await;
    stage.set_conduct("first-hung", Conduct::Hang);
    stage.set_conduct("first-retried", Conduct::Fail);

    tokio::join!(stage.provision("first-calm", "plain", 1), stage.provision("first-retried", "plain", 1));
    stage.expect_end("first-calm", ("Done", "Succeeded"), &["Succeeded"]).await;
    stage.expect_end("first-retried", ("Failed", "AttemptsExhausted"), &["Failed", "Failed"]).await;
    stage.provision("first-hung", "patient", 1).await;
    stage.wait_for_start("first-hung").await;
    leader.kill().await;
    stage.set_conduct("first-retried", Conduct::Succeed);
    stage.ask("retry", "first-retried").await;

    stage.expect_end("first-retried", ("Done", "Succeeded"), &["Failed", "Failed", "Succeeded"]).await;
    stage.expect_end("first-hung", ("Unknown", "OutcomeUnknown"), &["Unknown"]).await;
    tokio::join!(
        stage.expect_runs("first-calm", 1),
        stage.expect_runs("first-retried", 3),
        stage.expect_runs("first-hung", 1)
    );
}
