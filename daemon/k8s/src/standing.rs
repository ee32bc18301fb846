//! The `HealingStatus` object, which has the name and the namespace of the daemon's Lease.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

use std::{collections::BTreeMap, time::Duration};

use futures::TryStreamExt;
use kbheal_model::{Key, MANAGED_BY_LABEL, condition::Condition, time::Time};
use kube::api::{DynamicObject, ObjectMeta, Patch, WatchEvent, WatchParams};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Api, Error, Result, api::within, catalog::STATUSES, error::Tolerate};

pub(crate) const KIND: &str = "HealingStatus";

/// The API server is asked to end a watch after this long.
const ROUND: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    /// The hash of the policy files that kbheal is about to get. The status is current only once it has judged them.
    files_hash: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Standing {
    /// Ready is False while the policy files on disk are rejected.
    pub conditions: Vec<Condition>,
    /// The git commit of the policies in force, where it is known.
    pub revision: String,
    pub policy_hash: String,
    /// Of the files that Ready is about. It is the SHA-256 of what sha256sum prints for them, in the order of their names.
    pub files_hash: String,
    /// Behind the object's generation while the spec names other files.
    pub observed_generation: i64,
    pub rejected_revision: String,
    pub observe_only: bool,
    /// Why the outage breaker holds, if it does.
    pub outage: String,
    /// Why Prometheus' alerts are unknown, while a policy reads them.
    pub alerts_unknown: String,
    /// By cause, when its last rebuild is expected to end.
    pub done_about: BTreeMap<String, Time>,
}

pub async fn read(api: &Api, key: &Key) -> Result<Option<Standing>> {
    let object = api.fetch::<Value>(STATUSES, key).await.tolerate(404)?;
    Ok(object.and_then(|mut object| serde_json::from_value(object["status"].take()).ok()))
}

/// Makes the object if it is missing, and returns its metadata. Writes nothing if it is up to date.
pub async fn write(api: &Api, key: &Key, standing: &Standing, helm_release: Option<&str>) -> Result<ObjectMeta> {
    let mut object: Value = match api.fetch(STATUSES, key).await.tolerate(404)? {
        Some(object) => object,
        None => {
            // Without an observedGeneration, it would pass for current.
            let status = json!({"observedGeneration": 0});
            let object = json!({"apiVersion": STATUSES.api_version(), "kind": KIND, "metadata": {"name": key.name}, "spec": {}, "status": status});
            serde_json::from_str(&api.create(STATUSES, &key.namespace, &object).await?)?
        }
    };
    let mut metadata: ObjectMeta = serde_json::from_value(object["metadata"].take())?;
    let unmarked = metadata.clone();
    // Helm adopts only an object with these.
    if let Some(release) = helm_release {
        metadata.labels.get_or_insert_default().insert(MANAGED_BY_LABEL.into(), "Helm".into());
        let marks = [("meta.helm.sh/release-name", release), ("meta.helm.sh/release-namespace", &key.namespace)];
        metadata.annotations.get_or_insert_default().extend(marks.map(|(name, value)| (name.into(), value.into())));
    }
    let Spec { files_hash } = serde_json::from_value(object["spec"].take())?;
    let is_awaited = !files_hash.is_empty() && files_hash != standing.files_hash;
    let at =
        |generation| json!(Standing { observed_generation: generation - i64::from(is_awaited), ..standing.clone() });
    let generation = metadata.generation.unwrap_or_default();
    let is_current = object["status"] == at(generation);
    if !is_current || metadata != unmarked {
        // With no status subresource, a new status makes a new generation. The metadata has the resourceVersion, so
        // that no other comes between.
        let status = at(generation + i64::from(!is_current));
        let patch = json!([{"op": "add", "path": "/metadata", "value": metadata}, {"op": "add", "path": "/status", "value": status}]);
        let written = api.patch(STATUSES, key, &Patch::Json(serde_json::from_value(patch)?)).await?;
        metadata = serde_json::from_str::<DynamicObject>(&written)?.metadata;
    }
    Ok(metadata)
}

/// For a while, reports the object's resourceVersion and each later one.
pub async fn follow(api: &Api, key: &Key, mut report: impl FnMut(Option<String>)) -> Result<()> {
    let params = WatchParams::default().fields(&format!("metadata.name={}", key.name)).timeout(ROUND.as_secs() as u32);
    let request = STATUSES.within(&key.namespace).watch(&params.disable_bookmarks(), "0")?;
    within(2 * ROUND, async {
        let mut events = Box::pin(api.transport.client().await?.request_events::<DynamicObject>(request).await?);
        while let Some(event) = events.try_next().await? {
            report(match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => object.metadata.resource_version,
                _ => None,
            });
        }
        Ok::<_, Error>(())
    })
    .await
}
