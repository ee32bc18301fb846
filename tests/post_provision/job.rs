//! kbheal's Job on KubeBlocks 0.9, beside the operator's own.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{fixtures::*, stage::*};

/// Every field in which the two may differ, and must.
const DIFFERENCES: [&str; 11] = [
    // A name for each attempt, and no label that would make KubeBlocks count the Job as its own.
    "/metadata/name",
    "/metadata/labels",
    "/metadata/annotations",
    "/spec/template/metadata",
    "/spec/template/spec/containers/0/name",
    // The Component owns it, but the operator does not control it.
    "/metadata/ownerReferences/0/controller",
    "/metadata/ownerReferences/0/blockOwnerDeletion",
    // kbheal counts attempts itself, sets a limit, and needs the exit code.
    "/spec/backoffLimit",
    "/spec/activeDeadlineSeconds",
    "/spec/podFailurePolicy",
    // The API server's default for a Job with a podFailurePolicy.
    "/spec/podReplacementPolicy",
];

const BY_THE_API_SERVER: [&str; 7] = [
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/creationTimestamp",
    "/metadata/managedFields",
    "/spec/selector",
    "/status",
];

fn flatten(value: &Value, path: String, fields: &mut BTreeMap<String, Value>) {
    match value {
        _ if BY_THE_API_SERVER.contains(&path.as_str()) => {}
        _ if DIFFERENCES.contains(&path.as_str()) => drop(fields.insert(path, value.clone())),
        Value::Object(map) => map.iter().for_each(|(key, value)| flatten(value, format!("{path}/{key}"), fields)),
        Value::Array(items) => {
            items.iter().zip(0..).for_each(|(item, at)| flatten(item, format!("{path}/{at}"), fields))
        }
        // The operator lists pods in the order of its cache.
        Value::String(list) if list.contains("-db-") || list.contains("127.") || list.contains("node-") => {
            fields.insert(path, list.split(',').collect::<BTreeSet<_>>().into_iter().collect());
        }
        _ => drop(fields.insert(path, value.clone())),
    }
}

/// What `doctor` says of the right to write Jobs.
async fn doctor_on_jobs(stage: &Stage, args: &[&str]) -> Vec<String> {
    let (policies, user) = (stage.kbheal().policy_dir().display().to_string(), Kbheal::user());
    let as_daemon = ["doctor", "--policies", &policies, "--as", &user, "--lease-namespace", "kbheal"];
    let report = stage.command(&[&as_daemon, args].concat()).await;
    let checks = report.items("/checks").iter().filter(|check| check.text("/message").contains("jobs.batch in"));
    checks.map(|check| format!("{}: {}", check.text("/status"), check.text("/message"))).collect()
}

#[tokio::test]
async fn the_job_is_the_operators_but_for_the_known_differences_on_0_9() {
    let stage = &Stage::without_job_rights(Version::V0_9).await;
    stage.define_action(stage.action("pinned").selector("Role", "primary")).await;
    let tolerations = json!({"schedulingPolicy": {"tolerations": [{"key": "databases", "operator": "Exists"}]}});
    let clusters = [("job-any", "plain", 1), ("job-role", "pinned", 2)];
    for (name, action, replicas) in clusters {
        stage.set_conduct(name, Conduct::Fail);
        let spec = cluster(name, action, replicas).on_nodes(&["node-1", "node-2"]).component_patch(tolerations.clone());
        stage.submit_cluster(spec.node_selector("topology.kubernetes.io/zone", "zone-a")).await;
    }
    let _daemon = stage.kbheal().run(&[&policy("job", "OperatorFailure", json!({"retry": {"maxAttempts": 1}}))]).await;

    let mut operators = vec![];
    for (name, ..) in clusters {
        let refused = stage.expect_end(name, ("Failed", "Unsupported"), &[]).await;
        assert!(refused.text("/status/message").contains("deploy/rbac-jobs.yaml"), "{refused:#}");
        operators.push(stage.get(Kind::Job, &format!("kb-post-provision-job-{name}-db")).await);
    }
    let lacking = "warning: cannot create, delete, patch jobs.batch in namespace default";
    assert_eq!(doctor_on_jobs(stage, &[]).await, [lacking]);
    assert!(doctor_on_jobs(stage, &["--observe-only"]).await.is_empty());
    stage.grant_job_rights().await;
    assert_eq!(doctor_on_jobs(stage, &[]).await, ["ok: create, delete, patch jobs.batch in namespace default"]);
    tokio::join!(stage.ask("retry", "job-any"), stage.ask("retry", "job-role"));

    for ((name, ..), operators) in clusters.into_iter().zip(operators) {
        let run = stage.expect_end(name, ("Failed", "AttemptsExhausted"), &["Failed"]).await;
        let own = stage.get(Kind::Job, run.text("/status/attempts/0/job")).await;
        let [theirs, ours] = [operators, own].map(|job| {
            let mut fields = BTreeMap::new();
            flatten(&job, String::new(), &mut fields);
            fields
        });
        let differing = theirs.keys().chain(ours.keys()).filter(|path| theirs.get(*path) != ours.get(*path));
        let differing: BTreeSet<&str> = differing.map(String::as_str).collect();
        let shown: Vec<_> =
            differing.iter().map(|path| format!("{path}: {:?} / {:?}", theirs.get(*path), ours.get(*path))).collect();
        assert_eq!(differing, BTreeSet::from(DIFFERENCES), "{name}, the operator's / kbheal's:\n{}", shown.join("\n"));
    }
}
