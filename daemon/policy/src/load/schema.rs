//! The JSON Schema of each kind of document, derived from the types that read it.
//!
//! Editors get it from `kbheal schema`, and [`shape`](super::shape) checks broken documents against it.

use std::sync::LazyLock;

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::transform_subschemas};
use serde_json::{Value, json};

use crate::{
    Limits, Waiver,
    policy_test::TestSpec,
    recipe::RecipeSpec,
    spec::{
        delegation::DelegationSpec,
        envelope::{Document, Kind},
        healing::Spec,
        post_provision::PostProvisionSpec,
        restore_test::RestoreTestSpec,
    },
};

/// Names the rule for a value that JSON Schema cannot express. It is not published.
pub(super) const CHECK: &str = "x-check";
const DIALECT: &str = "http://json-schema.org/draft-07/schema#";

static SCHEMAS: LazyLock<Vec<Schema>> = LazyLock::new(|| {
    let schema = |&kind: &Kind| match kind {
        Kind::HealingPolicy => derive::<Spec>(kind),
        Kind::HealingLimits => derive::<Limits>(kind),
        Kind::PostProvisionPolicy => derive::<PostProvisionSpec>(kind),
        Kind::PolicyTest => derive::<TestSpec>(kind),
        Kind::EngineRecipe => derive::<RecipeSpec>(kind),
        Kind::Delegation => derive::<DelegationSpec>(kind),
        Kind::DrillWaiver => derive::<Waiver>(kind),
        Kind::RestoreTest => derive::<RestoreTestSpec>(kind),
    };
    Kind::ALL.iter().map(schema).collect()
});

pub(super) fn of(kind: Kind) -> &'static Value {
    SCHEMAS[kind as usize].as_value()
}

/// For editors: the schema of one kind, or of a document of any kind.
pub fn json_schema(kind: Option<Kind>) -> Value {
    let published = |kind: Kind| {
        let mut schema = SCHEMAS[kind as usize].clone();
        remove_checks(&mut schema);
        schema.to_value()
    };
    // With `if`, unlike `oneOf`, an editor complains only in the terms of the document's own kind.
    let case = |kind: Kind| json!({"if": {"required": ["kind"], "properties": {"kind": {"const": kind}}}, "then": published(kind)});
    let mut schema = kind.map(published).unwrap_or_else(|| {
        json!({
            "title": "kbheal policy file",
            "description": "One document of a kbheal policy file.",
            "type": "object",
            "required": ["kind"],
            "properties": {"kind": {"description": "What the document is.", "enum": Kind::ALL}},
            "allOf": Vec::from_iter(Kind::ALL.iter().copied().map(case)),
        })
    });
    schema["$schema"] = json!(DIALECT);
    schema
}

fn derive<S: JsonSchema>(kind: Kind) -> Schema {
    let settings = SchemaSettings::draft07().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    let mut schema = settings.into_generator().into_root_schema_for::<Document<S>>();
    tidy(&mut schema);
    schema.insert("title".into(), json!(kind));
    if let Some(kinds) = schema.pointer_mut("/properties/kind/enum") {
        *kinds = json!([kind]);
    }
    schema
}

/// A field that may be left out may not be null, and an empty default is not one that could be written.
fn tidy(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            let only = only.clone();
            schema.insert("type".into(), only);
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("default").is_some_and(|value| value.is_null() || value.is_array() || value.is_object()) {
        schema.remove("default");
    }
    let bounds = match schema.remove("format").as_ref().and_then(Value::as_str) {
        Some("int32") => vec![("minimum", json!(i32::MIN)), ("maximum", json!(i32::MAX))],
        Some("uint32") => vec![("maximum", json!(u32::MAX))],
        Some("uint16") => vec![("maximum", json!(u16::MAX))],
        _ => vec![],
    };
    for (keyword, bound) in bounds {
        schema.ensure_object().entry(keyword).or_insert(bound);
    }
    transform_subschemas(&mut tidy, schema);
}

fn remove_checks(schema: &mut Schema) {
    schema.remove(CHECK);
    transform_subschemas(&mut remove_checks, schema);
}
