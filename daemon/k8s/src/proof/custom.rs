//! A proof that needs credentials is a Custom OpsRequest: the operator runs it, and its phase is the verdict.

use std::time::Duration;

use kbheal_model::{INCIDENT_ANNOTATION, Key, Kind, MANAGED_BY_LABEL};
use kbheal_policy::recipe::{ProofAnswer, ProofCall};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{Api, Result, catalog::Resource};

const TIMEOUT: Duration = Duration::from_secs(180);
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// A replica can fall behind while its yes waits unread, as in an outage of the API server.
const READ_WITHIN: Duration = Duration::from_secs(30);
/// For a request that a daemon left behind when it died.
const LIFETIME_SECONDS: u32 = 300;
/// An OpsDefinition's action of this name only logs in, so its failure says nothing of the replica.
const CONNECT_ACTION: &str = "connect";

/// Whether the OpsDefinition is known to be missing. Not everyone may read it.
pub(super) async fn is_missing(api: &Api, definition: &str) -> bool {
    let definitions = Resource { plural: "opsdefinitions", ..api.resource(Kind::OpsRequest) };
    let read = api.fetch::<Value>(definitions, &Key::global(definition)).await;
    read.is_err_and(|error| error.code() == Some(404))
}

pub(super) async fn run(api: &Api, call: &ProofCall, definition: &str) -> Result<ProofAnswer> {
    if is_missing(api, definition).await {
        return Ok(ProofAnswer::Impossible("it is not installed".to_owned()));
    }
    let requests = api.resource(Kind::OpsRequest);
    let manifest = manifest(requests, call, definition);
    let mut last_seen_open = Instant::now();
    let created = api.create(requests, &call.pod.namespace, &manifest).await?;
    let created: Value = serde_json::from_str(&created)?;
    let key = call.pod.sibling(created["metadata"]["name"].as_str().unwrap_or_default());

    let deadline = Instant::now() + TIMEOUT + LOOK_EVERY;
    let mut outcome = None;
    while outcome.is_none() && Instant::now() < deadline {
        sleep(LOOK_EVERY).await;
        let looked_at = Instant::now();
        outcome = match api.fetch::<Value>(requests, &key).await {
            Ok(request) if request["metadata"]["uid"] == created["metadata"]["uid"] => verdict(&request["status"]),
            Err(error) if !error.is_refusal() => continue,
            _ => Some(ProofAnswer::Untaken("its OpsRequest was deleted".to_owned())),
        };
        if outcome.is_none() {
            last_seen_open = looked_at;
        }
    }
    // If this fails, the request's lifetime sees to it.
    let _ = api.delete(requests, &key, created["metadata"]["uid"].as_str().unwrap_or_default()).await;
    Ok(match outcome {
        Some(ProofAnswer::Yes) if last_seen_open.elapsed() > READ_WITHIN => {
            ProofAnswer::Untaken("its OpsRequest could not be read in time".to_owned())
        }
        Some(answer) => answer,
        None => ProofAnswer::Untaken("its OpsRequest did not end in time".to_owned()),
    })
}

/// The API server chooses the name, so nobody can put a finished request in its place beforehand.
fn manifest(requests: Resource, call: &ProofCall, definition: &str) -> Value {
    let parameters = [json!({"name": "INSTANCE", "value": call.pod.name})];
    json!({
        "apiVersion": requests.api_version(),
        "kind": "OpsRequest",
        "metadata": {
            "generateName": "proof-",
            "labels": {MANAGED_BY_LABEL: "kbheal"},
            "annotations": {INCIDENT_ANNOTATION: call.incident},
        },
        "spec": {
            "type": "Custom",
            "clusterName": call.cluster,
            "timeoutSeconds": TIMEOUT.as_secs(),
            "ttlSecondsAfterSucceed": LIFETIME_SECONDS,
            "ttlSecondsAfterUnsuccessfulCompletion": LIFETIME_SECONDS,
            "custom": {
                "opsDefinitionName": definition,
                "components": [{"componentName": call.component, "parameters": parameters}],
            },
        },
    })
}

fn verdict(status: &Value) -> Option<ProofAnswer> {
    let component = status["components"].as_object().and_then(|all| all.values().next()).unwrap_or(&Value::Null);
    let failed = component["progressDetails"].as_array().into_iter().flatten().find(|it| it["status"] == "Failed");
    // The operator gives its own reasons for a failure in conditions.
    let has_reasons = status["conditions"].as_array().is_some_and(|conditions| !conditions.is_empty());
    Some(match (status["phase"].as_str()?, failed) {
        ("Succeed", _) => ProofAnswer::Yes,
        ("Failed", Some(action)) if action["actionName"] == CONNECT_ACTION => {
            ProofAnswer::Untaken("it could not log in to the database".to_owned())
        }
        ("Failed", None) if has_reasons => ProofAnswer::Untaken("the operator did not run its OpsRequest".to_owned()),
        ("Failed", _) => ProofAnswer::No("its OpsRequest has failed".to_owned()),
        ("Aborted" | "Cancelled", _) => ProofAnswer::Untaken("its OpsRequest was stopped".to_owned()),
        _ => return None,
    })
}
