//! A proof that needs credentials is a Custom OpsRequest: the operator runs it, and its phase is the verdict.

use std::time::Duration;

use chrono::Utc;
use kbheal_model::{INCIDENT_ANNOTATION, Key, Kind, MANAGED_BY_LABEL, time::Time};
use kbheal_policy::recipe::{ProofAnswer, ProofCall};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{Api, Result, api::Selection, catalog::Resource};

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
    if let Some(earlier) = unfinished_request(api, &call.pod).await? {
        let why = format!("its earlier OpsRequest {earlier} has not ended; look at the Events of that request");
        return Ok((ProofAnswer::Untaken(why), Utc::now()));
    }
    let requests = api.resource(Kind::OpsRequest);
    let manifest = manifest(requests, call, definition);
    let mut last_seen_open = Utc::now();
    let created = api.create(requests, &call.pod.namespace, &manifest).await?;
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
    let _ = api.delete(requests, &key, created["metadata"]["uid"].as_str().unwrap_or_default()).await;
    let late = || ProofAnswer::Untaken("its OpsRequest did not end in time".to_owned());
    Ok((outcome.unwrap_or_else(late), last_seen_open))
}

/// The operator lets no Running request be deleted, and one whose helper pod is refused never ends.
async fn unfinished_request(api: &Api, pod: &Key) -> Result<Option<String>> {
    let labels = format!("{MANAGED_BY_LABEL}=kbheal");
    let own = Selection { namespace: &pod.namespace, labels: &labels, ..Selection::default() };
    let mut found = None;
    api.list_each(Kind::OpsRequest, own, |json| {
        let request: Value = serde_json::from_str(json)?;
        let first_parameter = &request["spec"]["custom"]["components"][0]["parameters"][0];
        if first_parameter["value"] == pod.name.as_str() && verdict(&request["status"]).is_none() {
            found = request["metadata"]["name"].as_str().map(str::to_owned);
        }
        Ok(())
    })
    .await?;
    Ok(found)
}

/// The API server chooses the name, so nobody can put a finished request in its place beforehand.
fn manifest(requests: Resource, call: &ProofCall, definition: &str) -> Value {
    let mut parameters = vec![json!({"name": "INSTANCE", "value": call.pod.name})];
    // Every release of the operator accepts a parameter that the OpsDefinition does not declare.
    parameters.extend(call.peer.iter().map(|peer| json!({"name": "PEER", "value": peer.key.name})));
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
