//! An example snapshot, changed as a test needs, and given to a command.

use kbheal_testbed::{Object, Outcome, repository_text};
use serde_json::Value;

use crate::support::*;

pub const NOW: &str = "2026-03-02T22:00:00Z";

pub struct Fleet(pub Value);

impl Fleet {
    pub fn healthy() -> Self {
        Self(serde_saphyr::from_str(&repository_text("examples/healthy.yaml")).expect("the example snapshot"))
    }

    pub fn node_deleted() -> Self {
        Self(example())
    }

    pub fn items(&mut self) -> &mut Vec<Value> {
        self.0["items"].as_array_mut().expect("a list")
    }

    pub fn object(&mut self, kind: &str, name: &str) -> &mut Value {
        self.items().iter_mut().find(|item| item["kind"] == kind && item.name() == name).expect("the object")
    }

    pub fn set(mut self, kind: &str, name: &str, path: &[&str], value: Value) -> Self {
        *path.iter().fold(self.object(kind, name), |parent, field| &mut parent[*field]) = value;
        self
    }

    pub fn add(mut self, object: Value) -> Self {
        self.items().push(object);
        self
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        kbheal_with_input(&[args, &["--from", "-", "--now", NOW]].concat(), self.0.to_string().as_bytes())
    }
}
