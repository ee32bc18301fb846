//! The CustomResourceDefinition of Incident, generated from the types that read and write it.

use kbheal_core::incident::{Spec, Status};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

/// There is no status subresource, so that an Incident is created together with its first record.
pub fn incident() -> Value {
    let column = |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "incidents.kbheal.io"},
        "spec": {
            "group": "kbheal.io",
            "scope": "Namespaced",
            "names": {"kind": "Incident", "plural": "incidents", "singular": "incident"},
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "additionalPrinterColumns": [
                    column("Cluster", "string", ".spec.cluster"),
                    column("Policy", "string", ".status.policy"),
                    column("Phase", "string", ".status.phase"),
                    column("Hold", "string", ".status.holds[0].reason"),
                    column("Node", "string", ".status.node"),
                    column("Age", "date", ".metadata.creationTimestamp"),
                ],
                "schema": {"openAPIV3Schema": {
                    "description": "One occurrence of trouble for one KubeBlocks instance, with its history.",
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
