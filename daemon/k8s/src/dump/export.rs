//! Writes a snapshot that has only the fields that decisions read, so that no secret can be in it.

use std::{io::Read, sync::LazyLock};

use kbheal_model::{Kind, KubeBlocks, Object, time::Time};
use serde_json::{Value, json};

use super::{Collector, STAMP, Stamp, decode_named, items};
use crate::{
    Api, Result,
    api::Selection,
    catalog::{Resource, label_selector},
};

static KEPT: LazyLock<Value> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("kept-fields.yaml")).expect("the list is compiled in and tested")
});

#[derive(Default)]
pub struct Export {
    stamp: Option<Stamp>,
    /// As JSON.
    objects: Vec<String>,
}

impl Export {
    pub async fn live(api: &Api, kinds: &[Kind], now: Time) -> Result<Self> {
        let stamp = Stamp { taken_at: now, kubeblocks: api.version.to_string() };
        let mut export = Self { stamp: Some(stamp), objects: Vec::new() };
        for kind in kinds {
            // Anyone's pods take up room on a node.
            let labels = if *kind == Kind::Pod { String::new() } else { label_selector(*kind) };
            let selection = Selection { labels: &labels, ..Selection::default() };
            api.list_each(*kind, selection, |text| {
                export.object(*kind, api.version, text).map_err(serde::de::Error::custom)
            })
            .await?;
        }
        Ok(export)
    }

    /// Cuts another snapshot down.
    pub fn of(input: impl Read) -> std::result::Result<Self, String> {
        let mut export = Self::default();
        items::read(input, &mut export)?;
        // Refused as `plan` would refuse it.
        super::read(export.to_json().as_bytes()).map(|_| export)
    }

    /// One object a line, so that two snapshots can be compared.
    pub fn to_json(&self) -> String {
        let stamp = self.stamp.as_ref().map(|stamp| format!("\"{STAMP}\":{},", json!(stamp))).unwrap_or_default();
        format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",{stamp}\"items\":[\n{}\n]}}\n", self.objects.join(",\n"))
    }
}

impl Collector for Export {
    fn object(&mut self, kind: Kind, version: KubeBlocks, text: &str) -> std::result::Result<(), String> {
        let whole: Value =
            serde_json::from_str(text).map_err(|_| format!("an object of kind {kind} is not valid JSON"))?;
        let mut object = pruned(&whole, &KEPT[kind.name()]);
        if !object.is_object() {
            return Err(format!("an item in a list of {kind} is not an object"));
        }
        (object["apiVersion"], object["kind"]) = (json!(Resource::of(kind, version).api_version()), json!(kind.name()));
        let json = object.to_string();
        let decoded = decode_named(kind, &json)?;
        debug_assert_eq!(comparable(decoded), comparable(decode_named(kind, text)?), "kept-fields.yaml lacks a field");
        self.objects.push(json);
        Ok(())
    }

    fn list(&mut self, stamp: Option<Stamp>) {
        self.stamp = stamp;
    }
}

/// A pod's annotations can hold secrets, so they are left out on purpose.
fn comparable(mut object: Object) -> Object {
    if let Object::Pod(pod) = &mut object {
        (pod.annotations, pod.setup) = Default::default();
    }
    object
}

fn pruned(value: &Value, rule: &Value) -> Value {
    match (value, rule.as_str()) {
        (_, Some("keep")) | (Value::Null, _) => value.clone(),
        (Value::Array(items), _) => items.iter().map(|item| pruned(item, rule)).collect(),
        (Value::Object(fields), _) => {
            let rule_for = |name: &String| rule.get(name).or(rule.get("*")).filter(|rule| *rule != "drop");
            fields.iter().filter_map(|(name, value)| Some((name.clone(), pruned(value, rule_for(name)?)))).collect()
        }
        // Some annotations hold JSON.
        (Value::String(text), None) => json!(pruned(&serde_json::from_str(text).unwrap_or_default(), rule).to_string()),
        _ => json!(""),
    }
}
