//! What every document has around its spec.

use kbheal_model::Labels;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use strum::{IntoStaticStr, VariantArray};

use crate::fields::{Name, present};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray, IntoStaticStr)]
pub enum Kind {
    HealingPolicy,
    HealingLimits,
    PostProvisionPolicy,
    PolicyTest,
    EngineRecipe,
    Delegation,
    DrillWaiver,
    RestoreTest,
}

impl Kind {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One document of a kbheal policy file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(dead_code, reason = "the version and the kind are checked by being read")]
pub(crate) struct Document<S> {
    /// The version of this format.
    api_version: ApiVersion,
    /// What the document is.
    kind: Kind,
    /// The name, and notes for other tools.
    pub metadata: Metadata,
    pub spec: S,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum ApiVersion {
    #[serde(rename = "kbheal.io/v1alpha1")]
    V1Alpha1,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "tools such as kustomize add labels and annotations, which mean nothing here")]
pub(crate) struct Metadata {
    /// Unique among the policies, among the tests, or among the recipes.
    pub name: Name,
    /// Only for a HealingPolicy, which it makes a team's: one that reaches no further than this namespace.
    #[serde(default, deserialize_with = "present")]
    pub namespace: Option<Name>,
    /// Ignored by kbheal.
    #[schemars(extend("x-check" = "may-be-null"))]
    labels: Option<Labels>,
    /// Ignored by kbheal.
    #[schemars(extend("x-check" = "may-be-null"))]
    annotations: Option<Labels>,
}

/// The name and the spec of each document in a file that is part of the program.
pub(crate) fn compiled_in<S: DeserializeOwned>(text: &str) -> impl Iterator<Item = (String, S)> + use<S> {
    let documents: Vec<Document<S>> = serde_saphyr::from_str_multiple(text).expect("a test validates the file");
    documents.into_iter().map(|document| (document.metadata.name.0, document.spec))
}

/// The document as one line of JSON that reads back as the same policy.
pub(crate) fn to_json(kind: Kind, name: &str, namespace: Option<&str>, spec: &impl Serialize) -> String {
    /// What is not set is left out: written down, it would be an error.
    fn prune(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| !field.is_null() && field.as_array().is_none_or(|items| !items.is_empty()));
            fields.values_mut().for_each(prune);
        }
    }
    let mut document = json!({"apiVersion": ApiVersion::V1Alpha1, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec});
    prune(&mut document);
    as_yaml(&document)
}

pub(crate) fn as_yaml(document: &Value) -> String {
    // JSON allows these as they are, and YAML does not.
    let escaped = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.to_string(),
    };
    document.to_string().chars().map(escaped).collect()
}
