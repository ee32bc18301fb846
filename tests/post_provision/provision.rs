//! The trigger `Provision`, with each selector.

use kbheal_testbed::*;
use serde_json::json;

use crate::{fixtures::*, mishaps, records::expect_clean_records, stage::*};

#[tokio::test]
async fn the_first_run_is_kbheals_on_1_x() {
    stories(version_1_x()).await;
}

#[tokio::test]
async fn the_first_run_is_kbheals_on_0_9() {
    stories(Version::V0_9).await;
}

async fn stories(version: Version) {
    let stage = &Stage::new(version).await;
    let policies = [
        policy("first", "Provision", json!({})),
        // The back-off gives the testbed time to start another kb-agent.
        policy("again", "Provision", json!({"repeatable": true, "retry": {"backoff": "10s"}})),
        policy("own", "Provision", json!({"retry": {"backoff": "1s"}})),
    ];
    let daemon = stage.kbheal().run(&policies.each_ref().map(String::as_str)).await;
    side_by_side!(
        a_selector(stage, "Any", "", &[0]),
        a_selector(stage, "All", "", &[0, 1, 2]),
        a_selector(stage, "Role", "secondary", &[1, 2]),
        a_selector(stage, "Ordinal", "2", &[2]),
        the_actions_own_retry_policy(stage),
        mishaps::stories(stage),
    );
    expect_clean_records(stage, &daemon).await;
}

async fn a_selector(stage: &Stage, selector: &str, key: &str, ordinals: &[u32]) {
    let name = &format!("first-{}", selector.to_lowercase());
    stage.define_action(stage.action(name).selector(selector, key)).await;
    stage.provision(name, name, 3).await;

    // A Job runs in no instance, so there is only one.
    let count = if stage.has_jobs() { 1 } else { ordinals.len() };
    let run = stage.expect_end(name, ("Done", "Succeeded"), &vec!["Succeeded"; count]).await;
    let runs = stage.expect_runs(name, count).await;
    for ((real, attempt), ordinal) in runs.iter().zip(run.items("/status/attempts")).zip(ordinals) {
        assert_eq!(attempt["pod"], format!("{name}-db-{ordinal}"));
        assert!(real.pod.starts_with(attempt.text(if stage.has_jobs() { "/job" } else { "/pod" })), "{real:?}");
        assert_eq!(real.pod_list, format!("{name}-db-0,{name}-db-1,{name}-db-2"));
        assert_eq!(real.component_list, if stage.has_jobs() { ",db" } else { "db" });
        assert_eq!(real.password, PASSWORD);
    }
    let job = run.text("/status/attempts/0/job");
    eventually("the spent Job is deleted", secs(60), async || {
        job.is_empty() || stage.find(Kind::Job, job).await.is_none()
    })
    .await;
}

async fn the_actions_own_retry_policy(stage: &Stage) {
    stage.define_action(stage.action("persistent").retries(3)).await;
    stage.set_conduct("own", Conduct::Fail);
    stage.provision("own", "persistent", 1).await;
    // On 1.2, the real kb-agent makes the retries within one call. Its stand-in makes none.
    let attempts = if stage.version() == Version::V1_2 { 1 } else { 4 };
    stage.expect_end("own", ("Failed", "AttemptsExhausted"), &vec!["Failed"; attempts]).await;
    stage.expect_runs("own", if stage.has_real_operator() { 4 } else { attempts }).await;
}
