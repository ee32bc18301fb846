//! kbheal's CustomResourceDefinitions, generated from the types that read and write their objects.

use std::time::Duration;

use kbheal_model::{
    Kind, KubeBlocks, account, directive, incident, inquiry, rebuild_record, run, team_pause, team_policy,
};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use crate::{
    Api, Error, Result,
    catalog::{Resource, STATUSES},
    discovery, standing,
};

pub fn all() -> [Value; 9] {
    [
        definition::<incident::Spec, incident::Status>(
            Kind::Incident,
            "One occurrence of trouble for one KubeBlocks instance, with its history.",
            &[
                ("Cluster", ".spec.cluster"),
                ("Policy", ".status.policy"),
                ("Phase", ".status.phase"),
                ("Hold", ".status.holds[0].reason"),
                ("Node", ".status.node"),
                ("Proof", ".status.proof.result"),
                ("PostProvision", ".status.postProvision.phase"),
            ],
        ),
        definition::<run::Spec, run::Status>(
            Kind::PostProvisionRun,
            "One occasion of a KubeBlocks component's postProvision action, with its history.",
            &[
                ("Cluster", ".spec.cluster"),
                ("Component", ".spec.component"),
                ("Phase", ".status.phase"),
                ("Reason", ".status.reason"),
                ("Policy", ".status.policy"),
            ],
        ),
        definition::<directive::Spec, directive::Status>(
            Kind::Directive,
            "An instruction to kbheal that takes cluster-wide rights.",
            &[
                ("Action", ".spec.action"),
                ("Node", ".spec.nodes[0].name"),
                ("By", ".spec.by"),
                ("Fence", ".status.fence.stage"),
            ],
        ),
        definition::<rebuild_record::Spec, rebuild_record::Status>(
            Kind::RebuildRecord,
            "One attempt at a rebuild, kept where tenants cannot write.",
            &[("Namespace", ".spec.namespace"), ("Instance", ".spec.instance"), ("Outcome", ".status.outcome")],
        ),
        definition::<account::Spec, account::Account>(
            Kind::CopyAccount,
            "Where one KubeBlocks component's rows are, as kbheal has observed.",
            &[
                ("Namespace", ".spec.namespace"),
                ("Cluster", ".spec.cluster"),
                ("Stale Primary", ".status.stalePrimary.instance"),
            ],
        ),
        definition::<team_policy::Spec, team_policy::Status>(
            Kind::TeamPolicy,
            "A team's own policy. It counts where a Delegation in the platform's files covers its namespace.",
            &[
                ("Mode", ".spec.mode"),
                ("Ready", ".status.conditions[0].status"),
                ("Message", ".status.conditions[0].message"),
            ],
        ),
        definition::<team_pause::Spec, directive::Status>(
            Kind::TeamPause,
            "A team's pause of the Cluster that has this name.",
            &[("By", ".spec.by"), ("Reason", ".spec.reason")],
        ),
        definition::<inquiry::Spec, inquiry::Status>(
            Kind::Inquiry,
            "A command's question to the daemon. It lasts for a moment.",
            &[],
        ),
        definition_at::<standing::Spec, standing::Standing>(
            STATUSES,
            standing::KIND,
            "Which policy files a kbheal has in force. Its leader writes the status.",
            &[
                ("Revision", ".status.revision"),
                ("Ready", ".status.conditions[0].status"),
                ("Reason", ".status.conditions[0].reason"),
            ],
        ),
    ]
}

/// The installed definitions that lack a field or a value of this build's. The API server drops such a field without a
/// word, and refuses such a value in the middle of a rebuild. Its OpenAPI document, unlike a CRD, is for all to read.
pub async fn outdated(api: &Api) -> Result<Vec<String>> {
    let Resource { group, version, .. } = api.resource(Kind::Incident);
    let published: Value = api.fetch_path(&format!("/openapi/v3/apis/{group}/{version}")).await?;
    let is_outdated = |wanted: &Value| {
        let kind = wanted["spec"]["names"]["kind"].as_str().unwrap_or_default();
        let installed = &published["components"]["schemas"][format!("io.kbheal.{version}.{kind}")];
        installed.is_object() && !takes_all_of(installed, &wanted["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    };
    let outdated = all().into_iter().filter(is_outdated);
    Ok(outdated.filter_map(|definition| Some(definition["metadata"]["name"].as_str()?.to_owned())).collect())
}

fn takes_all_of(installed: &Value, wanted: &Value) -> bool {
    let mut fields = wanted["properties"].as_object().into_iter().flatten();
    let mut values = wanted["enum"].as_array().into_iter().flatten();
    installed["x-kubernetes-preserve-unknown-fields"] == true
        || (installed.is_object()
            && installed["enum"].as_array().is_none_or(|allowed| values.all(|value| allowed.contains(value)))
            && fields.all(|(name, field)| takes_all_of(&installed["properties"][name], field))
            && wanted.get("items").is_none_or(|items| takes_all_of(&installed["items"], items)))
}

/// The document follows a change to a CRD within moments, and a cluster that does not publish it is given the benefit
/// of the doubt.
pub async fn require_up_to_date(api: &Api) -> Result<()> {
    discovery::require_crds(api).await?;
    let mut names = Vec::new();
    for pause in [0, 1, 2] {
        tokio::time::sleep(Duration::from_secs(pause)).await;
        names = outdated(api).await.unwrap_or_default();
        if names.is_empty() {
            return Ok(());
        }
    }
    Err(Error::Setup(format!(
        "these CRDs are older than this kbheal: {}. Upgrade the chart, or run: kbheal crds | kubectl apply -f -",
        names.join(", ")
    )))
}

fn definition<Spec: JsonSchema, Status: JsonSchema>(kind: Kind, description: &str, columns: &[(&str, &str)]) -> Value {
    let mut definition =
        definition_at::<Spec, Status>(Resource::of(kind, KubeBlocks::default()), kind.name(), description, columns);
    let version = &mut definition["spec"]["versions"][0];
    if kind.has_status_apart() {
        version["subresources"] = json!({"status": {}});
    }
    // Otherwise a tenant could make kbheal's word about one thing stand for another.
    if matches!(kind, Kind::Incident | Kind::PostProvisionRun) {
        let spec = &mut version["schema"]["openAPIV3Schema"]["properties"]["spec"];
        for name in spec["required"].as_array().cloned().unwrap_or_default().iter().filter_map(Value::as_str) {
            spec["properties"][name]["x-kubernetes-validations"] =
                json!([{"rule": "self == oldSelf", "message": "it cannot be changed"}]);
        }
    }
    definition
}

fn definition_at<Spec: JsonSchema, Status: JsonSchema>(
    resource: Resource,
    kind: &str,
    description: &str,
    columns: &[(&str, &str)],
) -> Value {
    let Resource { group, version, plural } = resource;
    let columns = columns.iter().map(|(name, path)| json!({"name": name, "type": "string", "jsonPath": path}));
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": if [Kind::Directive, Kind::RebuildRecord, Kind::CopyAccount].map(Kind::name).contains(&kind) { "Cluster" } else { "Namespaced" },
            "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase()},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "additionalPrinterColumns": columns.chain([age]).collect::<Vec<_>>(),
                "schema": {"openAPIV3Schema": {
                    "description": description,
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"spec": structural::<Spec>(), "status": structural::<Status>()},
                }},
            }],
        },
    })
}

fn structural<T: JsonSchema>() -> Schema {
    let for_kubernetes = |schema: &mut Schema| {
        for unwanted in ["default", "title", "$schema"] {
            schema.remove(unwanted);
        }
        if schema.get("type").is_some_and(|kind| kind == "integer") {
            schema.insert("format".to_owned(), json!("int64"));
        }
    };
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(for_kubernetes)).into_generator().into_root_schema_for::<T>()
}
