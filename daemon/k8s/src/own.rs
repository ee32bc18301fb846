//! Reads and writes kbheal's own objects.

use kbheal_model::{
    Custom, Key, Kind, MANAGED_BY_LABEL, Object, Stored, Text, incident, rebuild_record::RebuildRecord,
};
use kube::api::{Patch, PostParams};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Api, Error, Result, api::Selection, decode, error::Tolerate};

const MOST_TRIES: usize = 10;

pub trait Own: Stored + Clone {
    /// Its key, its `resourceVersion` once it has been stored, and its `spec` and `status`.
    fn parts(&self) -> (&Key, Option<&Text>, Value);
}

impl<Spec: Serialize + Clone, Status: Serialize + Clone> Own for Custom<Spec, Status>
where
    Self: Stored,
{
    fn parts(&self) -> (&Key, Option<&Text>, Value) {
        (&self.key, self.resource_version.as_ref(), json!({"spec": self.spec, "status": self.status}))
    }
}

#[derive(Clone, Copy)]
pub enum Part {
    Spec,
    Status,
}

/// Creates the object, or replaces one part of it. Returns `None` if someone else's write came first.
pub async fn store<T: Own>(api: &Api, object: &T, part: Part) -> Result<Option<Object>> {
    let resource = api.resource(T::KIND);
    let (key, version, mut body) = object.parts();
    let is_apart = matches!(part, Part::Status) && T::KIND.has_status_apart();
    let version = match version {
        Some(version) => version.to_string(),
        // It has no owner, because the record outlives its Cluster.
        None => {
            let mut labels = json!({MANAGED_BY_LABEL: "kbheal"});
            if let Some(cluster) = body["spec"].get("cluster") {
                labels["kbheal.io/cluster"] = cluster.clone();
            }
            body["metadata"] = json!({"namespace": key.namespace, "name": key.name, "labels": labels});
            (body["apiVersion"], body["kind"]) = (json!(resource.api_version()), json!(T::KIND.name()));
            let Some(text) = api.create(resource, &key.namespace, &body).await.tolerate(409)? else { return Ok(None) };
            let created = decode::with_version(T::KIND, &text)?;
            if !is_apart {
                return Ok(Some(created.object));
            }
            created.resource_version
        }
    };
    let field = match part {
        Part::Spec => "spec",
        Part::Status => "status",
    };
    let patch = Patch::Json(serde_json::from_value(json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
        {"op": "add", "path": format!("/{field}"), "value": body[field]},
    ]))?);
    let answer = match is_apart {
        true => api.patch_status(resource, key, &patch).await,
        false => api.patch(resource, key, &patch).await,
    };
    Ok(answer.tolerate(404).tolerate(409)?.flatten().map(|text| decode::object(T::KIND, &text)).transpose()?)
}

/// Does nothing if the object is gone, or is another by now.
pub async fn delete(api: &Api, kind: Kind, key: &Key, uid: &str) -> Result<()> {
    api.delete(api.resource(kind), key, uid).await.tolerate(404).tolerate(409).map(drop)
}

/// Reads the object, lets `change` make the new one of it, and stores its spec. That is repeated if someone else's write
/// comes first. `change` gets `None` if there is no such object, and returns `None` if there is nothing to store.
pub async fn update<T: Own, E: From<Error>>(
    api: &Api,
    key: &Key,
    mut change: impl FnMut(Option<T>) -> std::result::Result<Option<T>, E>,
) -> std::result::Result<Option<T>, E> {
    for _ in 0..MOST_TRIES {
        let Some(changed) = change(get(api, key).await?)? else { return Ok(None) };
        if store(api, &changed, Part::Spec).await?.is_some() {
            return Ok(Some(changed));
        }
    }
    Err(Error::Setup(format!("{} {key} keeps changing. Try again", T::KIND)).into())
}

pub async fn get<T: Own>(api: &Api, key: &Key) -> Result<Option<T>> {
    match api.get(T::KIND, key).await? {
        Some(Object::Unreadable(object)) => {
            Err(Error::Setup(format!("{} {key} cannot be decoded: {}", T::KIND, object.cause)))
        }
        found => Ok(found.as_ref().and_then(T::from_object).cloned()),
    }
}

pub async fn list<T: Own>(api: &Api, namespace: Option<&str>) -> Result<Vec<T>> {
    let objects =
        api.list(T::KIND, Selection { namespace: namespace.unwrap_or_default(), ..Selection::default() }).await?;
    Ok(objects.iter().filter_map(T::from_object).cloned().collect())
}

/// With the fields that a snapshot leaves out.
pub async fn whole_records(api: &Api) -> Result<Vec<RebuildRecord>> {
    let mut records = Vec::new();
    let take = |json: &str| decode::whole_record(json).map(|record| records.push(record));
    api.list_each(Kind::RebuildRecord, Selection::default(), take).await.map(|()| records)
}

/// Why the API server would not take a new Incident in this namespace, or with none a new account. Nothing is written.
pub async fn refusal_of_records(api: &Api, namespace: &str) -> Option<String> {
    let (kind, spec) = match namespace {
        "" => (Kind::CopyAccount, json!(kbheal_model::account::Spec::default())),
        _ => (Kind::Incident, json!(incident::Spec::default())),
    };
    let (resource, metadata) =
        (api.resource(kind), json!({"generateName": "check-", "labels": {MANAGED_BY_LABEL: "kbheal"}}));
    let body = json!({"apiVersion": resource.api_version(), "kind": kind.name(), "metadata": metadata, "spec": spec});
    refusal_of(api, kind, namespace, &body).await
}

/// Why the API server would refuse to create the object, if it would.
pub async fn refusal_of(api: &Api, kind: Kind, namespace: &str, object: &serde_json::Value) -> Option<String> {
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    let answer = api.call(api.resource(kind).within(namespace).create(&dry_run, object.to_string().into())).await;
    answer.err().map(|error| error.to_string())
}
