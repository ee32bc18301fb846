//! The trigger `OperatorFailure`.

use kbheal_testbed::*;
use serde_json::json;

use crate::{drain, fixtures::*, records::expect_clean_records, stage::*, track};

#[tokio::test]
async fn the_operators_run_is_tracked_and_taken_over_on_1_x() {
    stories(version_1_x()).await;
}

#[tokio::test]
async fn the_operators_run_is_tracked_and_taken_over_on_0_9() {
    stories(Version::V0_9).await;
}

fn taking_over(stage: &Stage, name: &str) -> String {
    policy(name, "OperatorFailure", json!({"stalledAfter": if stage.has_jobs() { "10m" } else { "4s" }}))
}

async fn stories(version: Version) {
    let stage = &Stage::new(version).await;
    let [watched, odd] = track::policies();
    let [cut, unplaced] = drain::policies();
    let [mended, released] = ["mended", "released"].map(|name| taking_over(stage, name));
    let policies = [HEAL, &watched, &odd, &cut, &unplaced, &mended, &released];
    let daemon = stage.kbheal().run(&policies).await;
    side_by_side!(
        track::stories(stage),
        drain::stories(stage),
        a_success(stage),
        a_release(stage),
        a_terminal_failure_frees_a_held_rebuild(stage, &policies),
    );
    expect_clean_records(stage, &daemon).await;
}

async fn a_success(stage: &Stage) {
    stage.set_conduct("mended", Conduct::Fail);
    stage.submit_cluster(cluster("mended", "plain", 1)).await;
    stage.wait_for_run("mended", "is marked", |run| stage_of(run) == "Draining").await;
    // A call that the operator began before the marker has read its conduct by then.
    tokio::time::sleep(secs(3)).await;
    stage.set_conduct("mended", Conduct::Succeed);

    let run = stage.expect_end("mended", ("Done", "Succeeded"), &["Succeeded"]).await;
    assert_eq!(run["status"]["trigger"], "OperatorFailure");
    let runs = stage.expect_runs("mended", stage.action_runs("mended").len()).await;
    assert!(runs.len() > 1 && runs.iter().filter(|one| !one.fails).count() == 1, "{runs:?}");
    assert_eq!(stage.runs_since_takeover(&run).len(), 1);
    assert!(stage.mark("mended").await.parse::<chrono::DateTime<chrono::Utc>>().is_ok());
    for verb in ["retry", "release"] {
        let refusal = stage.kbheal().command(&["post-provision", verb, "mended-db"]).await;
        assert!(refusal.code == Some(1) && refusal.stderr.contains(&format!("cannot {verb}")), "{refusal:?}");
    }
}

async fn a_release(stage: &Stage) {
    stage.set_conduct("released", Conduct::Fail);
    stage.submit_cluster(cluster("released", "plain", 1)).await;
    stage.expect_end("released", ("Failed", "AttemptsExhausted"), &["Failed", "Failed"]).await;
    let list = stage.command(&["post-provision", "list"]).await;
    assert!(list.items("/runs").iter().any(|run| run["cluster"] == "released" && run["fenced"] == true), "{list:#}");

    stage.set_conduct("released", Conduct::Succeed);
    stage.ask("release", "released").await;

    stage.wait_for_run("released", "is done", |run| run.phase() == "Done").await;
    stage.expect_end("released", ("Done", "Marked"), &["Failed", "Failed"]).await;
    assert!(stage.action_runs("released").iter().any(|one| !one.fails), "the operator has run it");
}

async fn a_terminal_failure_frees_a_held_rebuild(stage: &Stage, policies: &[&str]) {
    stage.set_conduct("frozen", Conduct::Fail);
    stage.create_cluster(cluster("frozen", "plain", 3)).await;
    stage.backup("frozen", "nightly", PHYSICAL).await;
    if stage.has_jobs() {
        // While its Job is unfinished, the operator still keeps the phase up to date.
        stage.wait_for_run("frozen", "has failed", |run| run.phase() == "Failed").await;
    }
    stage.corrupt("frozen-db-1", "fatal: page corruption\n").await;
    stage.kbheal().wait_for_hold("frozen-db-1.1", "WaitingForOperator").await;
    stays("the phase is frozen", A_WHILE, async || stage.get(Kind::Cluster, "frozen").await.phase() == "Running").await;
    assert_eq!(stage.kbheal().requests().await.len(), 0);

    // The swap takes the pod away, and with it the log that says how the operator's last call ended.
    stage.set_jobs(JobKind::Restore, JobOutcome::Hold);
    stage.kbheal().set_policies(&[policies, &[&taking_over(stage, "frozen")]].concat());
    stage.wait_for_run("frozen", "has drained", |run| matches!(stage_of(run), "Attempting" | "Finished")).await;
    stage.set_jobs(JobKind::Restore, JobOutcome::Succeed);

    let run = stage.expect_end("frozen", ("Failed", "AttemptsExhausted"), &["Failed", "Failed"]).await;
    let condition = run.condition("Failed").expect("a condition");
    assert!(condition["status"] == "True" && condition.text("/message").contains("exit code 7"), "{condition}");
    assert!(stage.mark("frozen").await.starts_with("kbheal:failed:"));
    stage.wait_for_phase(Kind::Incident, "frozen-db-1.1", "Healed").await;
    assert_ne!(stage.kbheal().requests().await[0]["spec"]["force"], true);
    stage.expect_runs("frozen", stage.action_runs("frozen").len()).await;
    assert_eq!(stage.runs_since_takeover(&run).len(), 2);
}
