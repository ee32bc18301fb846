//! The `HealingStatus` object, which has the name and the namespace of the daemon's Lease.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

use std::collections::BTreeMap;

use kbheal_model::{Key, condition::Condition, time::Time};
use kube::api::Patch;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Api, Result, catalog::STATUSES, error::Tolerate};

pub(crate) const KIND: &str = "HealingStatus";

/// There is nothing to set.
#[derive(JsonSchema)]
pub(crate) struct Spec {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Standing {
    /// Ready is False while the policy files on disk are rejected.
    pub conditions: Vec<Condition>,
    /// The git commit of the policies in force, where it is known.
    pub revision: String,
    pub policy_hash: String,
    pub rejected_revision: String,
    pub observe_only: bool,
    /// Why the outage breaker holds, if it does.
    pub outage: String,
    /// By cause, when its last rebuild is expected to end.
    pub done_about: BTreeMap<String, Time>,
}

pub async fn read(api: &Api, key: &Key) -> Result<Option<Standing>> {
    let object = api.fetch::<Value>(STATUSES, key).await.tolerate(404)?;
    Ok(object.and_then(|mut object| serde_json::from_value(object["status"].take()).ok()))
}

/// The chart makes the object, so that GitOps tools watch it. Where it is missing, this does.
pub async fn write(api: &Api, key: &Key, standing: &Standing) -> Result<()> {
    let patch = serde_json::from_value(json!([{"op": "add", "path": "/status", "value": standing}]))?;
    if api.patch(STATUSES, key, &Patch::Json(patch)).await.tolerate(404)?.is_none() {
        let object = json!({"apiVersion": STATUSES.api_version(), "kind": KIND, "metadata": {"name": key.name}, "spec": {}, "status": standing});
        api.create(STATUSES, &key.namespace, &object).await?;
    }
    Ok(())
}
