//! A proof that needs credentials, like a recipe's step, is a Custom OpsRequest: the operator runs it, and its phase is the verdict.

use std::time::Duration;

use chrono::Utc;
use kbheal_model::{INCIDENT_ANNOTATION, Key, Kind, MANAGED_BY_LABEL, time::Time};
use kbheal_policy::recipe::{ProofAnswer, ProofCall};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::unfinished;
use crate::{Api, Result, catalog::Resource};

const TIMEOUT: Duration = Duration::from_secs(180);
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// For a request that a daemon left behind when it died.
const LIFETIME_SECONDS: u32 = 300;
/// An OpsDefinition's action of this name only logs in, so its failure says nothing of the replica.
const CONNECT_ACTION: &str = "connect";
/// One of this name fails only if the replica will never catch up.
const RECOVERABLE_ACTION: &str = "recoverable";

/// Whether the OpsDefinition is known to be missing. Not everyone may read it.
pub(super) async fn is_missing(api: &Api, definition: &str) -> bool {
    let definitions = Resource { plural: "opsdefinitions", ..api.resource(Kind::OpsRequest) };
    let read = api.fetch::<Value>(definitions, &Key::global(definition)).await;
    read.is_err_and(|error| error.code() == Some(404))
}

/// The answer dates from when its request was last seen open.
pub(super) async fn run(api: &Api, call: &ProofCall, definition: &str) -> Result<(ProofAnswer, Time)> {
    if is_missing(api, definition).await {
        return Ok((ProofAnswer::Impossible("it is not installed".to_owned()), Utc::now()));
    }
    let namespace = &call.pod.namespace;
    let (requests, instance) = (api.resource(Kind::OpsRequest), call.parameters().0);
    if let Some((_, earlier)) =
        unfinished::requests(api, namespace).await?.iter().find(|(pod, _)| instance == pod.as_str())
    {
        let why = unfinished::why(api, namespace, &earlier.key.name).await;
        if call.step.is_some() && earlier.created.is_some_and(|at| at + TIMEOUT + LOOK_EVERY < Utc::now()) {
            unfinished::purge(api, &earlier.key, &earlier.uid).await?;
        }
        return Ok((ProofAnswer::Untaken(why), Utc::now()));
    }
    let manifest = manifest(requests, call, definition);
    let mut last_seen_open = Utc::now();
    let created = api.create(requests, namespace, &manifest).await?;
    let created: Value = serde_json::from_str(&created)?;
    let key = call.pod.sibling(created["metadata"]["name"].as_str().unwrap_or_default());

    let deadline = Instant::now() + TIMEOUT + LOOK_EVERY;
    let mut outcome = None;
    while outcome.is_none() && Instant::now() < deadline {
        sleep(LOOK_EVERY).await;
        let looked_at = Utc::now();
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
    let uid = created["metadata"]["uid"].as_str().unwrap_or_default();
    let _ = api.delete(requests, &key, uid).await;
    let answer = match outcome {
        Some(answer) => answer,
        None => {
            // A step must not be left to run when its cause has gone. A proof's request keeps more from piling up.
            if call.step.is_some() {
                let _ = unfinished::purge(api, &key, uid).await;
            }
            ProofAnswer::Untaken(unfinished::why(api, namespace, &key.name).await)
        }
    };
    Ok((answer, last_seen_open))
}

/// The API server chooses the name, so nobody can put a finished request in its place beforehand.
fn manifest(requests: Resource, call: &ProofCall, definition: &str) -> Value {
    let (instance, peer) = call.parameters();
    let mut parameters = vec![json!({"name": "INSTANCE", "value": instance})];
    // Every release of the operator accepts a parameter that the OpsDefinition does not declare.
    parameters.extend(peer.map(|peer| json!({"name": "PEER", "value": peer})));
    json!({
        "apiVersion": requests.api_version(),
        "kind": "OpsRequest",
        "metadata": {
            "generateName": format!("{}-", call.step.as_ref().and_then(|step| step.kind.step()).unwrap_or("proof")),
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
    // The last one has ended the request. An earlier one may be allowed to fail.
    let failed = component["progressDetails"].as_array().into_iter().flatten().rfind(|it| it["status"] == "Failed");
    Some(match (status["phase"].as_str()?, failed) {
        ("Succeed", _) => ProofAnswer::Yes,
        ("Failed", Some(action)) if action["actionName"] == CONNECT_ACTION => {
            ProofAnswer::Untaken("it could not log in to the database".to_owned())
        }
        ("Failed", Some(action)) if action["actionName"] == RECOVERABLE_ACTION => {
            ProofAnswer::Never("its OpsRequest has found that the replica cannot catch up".to_owned())
        }
        ("Failed", Some(_)) => ProofAnswer::No("its OpsRequest has failed".to_owned()),
        ("Failed", None) => ProofAnswer::Untaken("the operator did not run its OpsRequest".to_owned()),
        ("Aborted" | "Cancelled", _) => ProofAnswer::Untaken("its OpsRequest was stopped".to_owned()),
        _ => return None,
    })
}
