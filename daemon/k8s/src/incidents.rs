//! Reads and writes Incident objects. People write the spec, and the daemon the status.

use http::Method;
use kbheal_core::{
    incident::Incident,
    manifest::MANAGED_BY_LABEL,
    model::{Key, Kind, Object},
};
use serde_json::{Value, json};

use crate::{Api, Error, Result, api::Selection, decode, error::Tolerate};

#[derive(Clone, Copy)]
pub enum Part {
    Spec,
    Status,
}

/// Creates the incident, or replaces one part of it. Returns `None` if someone else's write came first.
pub async fn store(api: &Api, incident: &Incident, part: Part) -> Result<Option<Object>> {
    let resource = api.resource(Kind::Incident);
    let answer = match &incident.resource_version {
        None => api
            .call(Method::POST, &resource.collection(&incident.key.namespace), Some(&manifest(api, incident)))
            .await
            .map(Some),
        Some(version) => {
            let (path, value) = match part {
                Part::Spec => ("/spec", json!(incident.spec)),
                Part::Status => ("/status", json!(incident.status)),
            };
            let patch = json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
                {"op": "add", "path": path, "value": value},
            ]);
            api.call(Method::PATCH, &resource.object(&incident.key), Some(&patch)).await.tolerate(404)
        }
    };
    Ok(answer.tolerate(409)?.flatten().map(|text| decode::object(Kind::Incident, &text)).transpose()?)
}

/// It has no owner, because an Incident outlives its Cluster.
fn manifest(api: &Api, incident: &Incident) -> Value {
    json!({
        "apiVersion": api.resource(Kind::Incident).api_version(),
        "kind": "Incident",
        "metadata": {
            "namespace": incident.key.namespace,
            "name": incident.key.name,
            "labels": {MANAGED_BY_LABEL: "kbheal", "kbheal.io/cluster": incident.spec.cluster},
        },
        "spec": incident.spec,
        "status": incident.status,
    })
}

pub async fn get(api: &Api, key: &Key) -> Result<Option<Incident>> {
    match api.get(Kind::Incident, key).await? {
        Some(Object::Incident(incident)) => Ok(Some(*incident)),
        Some(Object::Unreadable(object)) => {
            Err(Error::Setup(format!("incident {key} cannot be decoded: {}", object.cause)))
        }
        _ => Ok(None),
    }
}

pub async fn list(api: &Api, namespace: Option<&str>) -> Result<Vec<Incident>> {
    let listing =
        api.list(Kind::Incident, Selection { namespace: namespace.unwrap_or_default(), ..Selection::default() });
    let incident = |object| if let Object::Incident(incident) = object { Some(*incident) } else { None };
    Ok(listing.await?.objects.into_iter().filter_map(incident).collect())
}
