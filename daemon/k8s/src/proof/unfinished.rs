//! A proof's requests that have not ended. The operator lets no Running request be deleted, and one whose helper pod is
//! refused never ends.

use kbheal_model::{Key, Kind, MANAGED_BY_LABEL, OpsRequest, Stored, text::shortened};
use kube::api::{ListParams, Patch};
use serde_json::{Value, json};

use crate::{Api, Result, api::Selection, catalog::EVENTS, decode, error::Tolerate};

/// Each comes after the name of the pod that it judges.
pub(super) async fn requests(api: &Api, namespace: &str) -> Result<Vec<(String, OpsRequest)>> {
    let (labels, mut found) = (format!("{MANAGED_BY_LABEL}=kbheal"), Vec::new());
    api.list_each(Kind::OpsRequest, Selection { namespace, labels: &labels, ..Selection::default() }, |json| {
        let (whole, object): (Value, _) = (serde_json::from_str(json)?, decode::object(Kind::OpsRequest, json)?);
        let pod = whole["spec"]["custom"]["components"][0]["parameters"][0]["value"].as_str().map(str::to_owned);
        found.extend(pod.zip(OpsRequest::from_object(&object).filter(|request| !request.is_finished()).cloned()));
        Ok(())
    })
    .await?;
    Ok(found)
}

pub(super) async fn purge(api: &Api, request: &Key, uid: &str) -> Result<()> {
    let (requests, release) = (api.resource(Kind::OpsRequest), json!({"metadata": {"uid": uid, "finalizers": null}}));
    api.delete(requests, request, uid).await?;
    api.patch(requests, request, &Patch::Merge(&release)).await.tolerate(404).map(drop)
}

/// The operator says only in an Event why it makes no progress.
pub(super) async fn why(api: &Api, namespace: &str, name: &str) -> String {
    let fields = format!("type=Warning,involvedObject.kind=OpsRequest,involvedObject.name={name}");
    let list = api.call(EVENTS.within(namespace).list(&ListParams::default().fields(&fields))).await;
    let list: Value = list.ok().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    let latest = list["items"].as_array().into_iter().flatten().max_by_key(|event| event["lastTimestamp"].as_str());
    match latest.and_then(|event| event["message"].as_str()) {
        // Its first words are the same whatever the cause.
        Some(message) => {
            let cause = message.split_once("OpsRequest: ").map_or(message, |(_, cause)| cause);
            format!("OpsRequest {name} does not end, and its Event says: {}", shortened(cause, 220))
        }
        None => format!("OpsRequest {name} does not end; look at its Events and at the operator's helper pod"),
    }
}
