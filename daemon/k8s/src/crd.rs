//! kbheal's CustomResourceDefinitions, generated from the types that read and write their objects.

use kbheal_core::{
    incident,
    model::{Kind, KubeBlocks},
    post_provision,
};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use crate::{Api, Result, catalog::Resource};

pub fn all() -> [Value; 2] {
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
                ("PostProvision", ".status.postProvision.phase"),
            ],
        ),
        definition::<post_provision::Spec, post_provision::Status>(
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
    ]
}

/// The installed definitions that lack a field of this build's. The API server drops such a field without a word.
pub async fn outdated(api: &Api) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for wanted in all() {
        let name = wanted["metadata"]["name"].as_str().unwrap_or_default();
        let installed: Value =
            api.fetch(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")).await?;
        let schema = |definition: &Value| definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        if !has_fields_of(&schema(&installed), &schema(&wanted)) {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

fn has_fields_of(installed: &Value, wanted: &Value) -> bool {
    let mut fields = wanted["properties"].as_object().into_iter().flatten();
    installed["x-kubernetes-preserve-unknown-fields"] == true
        || (installed.is_object()
            && fields.all(|(name, field)| has_fields_of(&installed["properties"][name], field))
            && wanted.get("items").is_none_or(|items| has_fields_of(&installed["items"], items)))
}

/// There is no status subresource, so that an object is created together with its first record.
fn definition<Spec: JsonSchema, Status: JsonSchema>(kind: Kind, description: &str, columns: &[(&str, &str)]) -> Value {
    let Resource { group, version, plural } = Resource::of(kind, KubeBlocks::default());
    let columns = columns.iter().map(|(name, path)| json!({"name": name, "type": "string", "jsonPath": path}));
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind.name(), "plural": plural, "singular": kind.name().to_lowercase()},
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
