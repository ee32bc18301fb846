//! What an incident has in common with others.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::{Incident, Motive};
use crate::facts::NodeFacts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NodeTrouble {
    Gone,
    NotReady,
    Replaced,
}

impl NodeTrouble {
    pub(super) fn of(node: &NodeFacts) -> Option<Self> {
        if node.gone {
            Some(Self::Gone)
        } else if node.exists && !node.ready {
            Some(Self::NotReady)
        } else {
            node.replaced.then_some(Self::Replaced)
        }
    }
}

/// Incidents with the same cause are shown and told together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SharedCause {
    /// A node, or a cluster with its namespace.
    pub subject: String,
    is_node: bool,
    trouble: String,
}

impl SharedCause {
    pub fn node(&self) -> Option<&str> {
        self.is_node.then_some(&self.subject)
    }
}

impl fmt::Display for SharedCause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.subject, self.trouble)
    }
}

impl Serialize for SharedCause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Incident {
    pub fn cause(&self) -> SharedCause {
        let (node, trouble) = (&self.status.node, self.status.node_trouble);
        let of_node =
            |trouble: &str| SharedCause { subject: node.to_string(), is_node: true, trouble: trouble.to_owned() };
        if self.status.motive == Some(Motive::Move) {
            return of_node("is being emptied");
        }
        if let Some(trouble) = trouble
            && !node.is_empty()
        {
            return of_node(match trouble {
                NodeTrouble::Gone => "is gone",
                NodeTrouble::NotReady => "is not Ready",
                NodeTrouble::Replaced => "has been replaced",
            });
        }
        let trouble = match (&self.spec.request, self.status.policy.as_str()) {
            (Some(_), _) => "is rebuilt by hand".to_owned(),
            (None, "") => "has been given other volumes".to_owned(),
            (None, policy) => format!("matches policy {policy}"),
        };
        SharedCause { subject: self.key.sibling(&self.spec.cluster).to_string(), is_node: false, trouble }
    }
}
