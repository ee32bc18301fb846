//! How an instance is named.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Key, Text, set_name};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InstanceId {
    pub namespace: Text,
    pub cluster: Text,
    pub component: Text,
    #[serde(rename = "instance")]
    pub name: Text,
}

impl InstanceId {
    pub fn set(&self) -> Key {
        Key::new(&self.namespace, set_name(&self.cluster, &self.component))
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name)
    }
}
