//! What the conditions of an HTTP proof see.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use crate::{Bindings, Expression, Variables};

#[derive(Clone, Debug, Default, Serialize)]
pub struct ReplyVariables {
    reply: Replies,
}

/// Each is null if it is not JSON, or if there was none.
#[derive(Clone, Debug, Default, Serialize)]
struct Replies {
    pod: Value,
    primary: Value,
}

impl Variables for ReplyVariables {
    const FIELDS: &'static [(&'static str, fn(&Self) -> Option<cel::Value>)] = &[("reply", |Self { reply }| {
        Some(HashMap::from([("pod", to_cel(&reply.pod)), ("primary", to_cel(&reply.primary))]).into())
    })];
}

/// `cel::to_value` would make a positive number a `uint`, to which CEL adds no `int`.
fn to_cel(json: &Value) -> cel::Value {
    match json {
        Value::Array(items) => Vec::from_iter(items.iter().map(to_cel)).into(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.as_str(), to_cel(field))).collect::<HashMap<_, _>>().into()
        }
        plain => plain.as_i64().map(cel::Value::Int).or_else(|| cel::to_value(plain).ok()).into(),
    }
}

impl Expression<ReplyVariables> {
    /// `None` if it fails. The cause is dropped, because it may quote what the database sent.
    pub fn holds_for(&self, pod: &[u8], primary: &[u8]) -> Option<bool> {
        let [pod, primary] = [pod, primary].map(|body| serde_json::from_slice(body).unwrap_or_default());
        self.evaluate(&Bindings::new(&ReplyVariables { reply: Replies { pod, primary } })).ok()
    }
}
