//! Whether the API server vouches for the names that people sign with.

use kbheal_model::{Kind, time::Time};
use kube::api::{ListParams, PostParams};
use serde_json::{Value, json};

use crate::{Api, Result, catalog::Resource};

const BINDINGS: Resource =
    Resource { group: "admissionregistration.k8s.io", version: "v1", plural: "validatingadmissionpolicybindings" };
const LABEL: &str = "kbheal.io/vouches-for=names";
const REFUSAL: &str = "sign with your own name";

/// When the chart's admission policy was bound, provided that it turns a false name away now. Nothing is written.
pub async fn vouched_since(api: &Api) -> Result<Option<Time>> {
    let bindings: Value = match api.call(BINDINGS.within("").list(&ListParams::default().labels(LABEL))).await {
        Err(error) if error.is_refusal() => return Ok(None),
        listed => serde_json::from_str(&listed?)?,
    };
    let created = |binding: &Value| binding["metadata"]["creationTimestamp"].as_str()?.parse::<Time>().ok();
    let Some(since) = bindings["items"].as_array().into_iter().flatten().filter_map(created).min() else {
        return Ok(None);
    };
    let resource = api.resource(Kind::Directive);
    let forgery = json!({
        "apiVersion": resource.api_version(), "kind": Kind::Directive.name(), "metadata": {"generateName": "check-"},
        "spec": {"action": "WriteOff", "by": "", "at": since},
    });
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    match api.call(resource.within("").create(&dry_run, forgery.to_string().into())).await {
        Err(error) if error.is_refusal() => Ok(error.to_string().contains(REFUSAL).then_some(since)),
        taken => taken.map(|_| None),
    }
}
