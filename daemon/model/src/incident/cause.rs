//! What an incident has in common with others.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Incident, Motive};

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
        let (node, facts) =
            (&self.status.node, self.status.records.iter().rev().find_map(|record| record.facts.as_ref()));
        let of_node =
            |trouble: &str| SharedCause { subject: node.to_string(), is_node: true, trouble: trouble.to_owned() };
        match facts.map(|facts| &facts.node).filter(|_| !node.is_empty()) {
            _ if self.status.motive == Some(Motive::Move) => of_node("is being emptied"),
            Some(it) if it.gone => of_node("is gone"),
            Some(it) if it.exists && !it.ready => of_node("is not Ready"),
            Some(it) if it.replaced => of_node("has been replaced"),
            _ => {
                let trouble = match (&self.spec.request, self.status.policy.as_str()) {
                    (Some(_), _) => "is rebuilt by hand".to_owned(),
                    (None, "") => "has been given other volumes".to_owned(),
                    (None, policy) => format!("matches policy {policy}"),
                };
                SharedCause { subject: self.key.sibling(&self.spec.cluster).to_string(), is_node: false, trouble }
            }
        }
    }
}
