//! What an incident has in common with others.

use super::{Incident, Motive};

impl Incident {
    /// In words. Incidents with the same cause are shown and told together.
    pub fn cause(&self) -> String {
        let (node, facts) =
            (&self.status.node, self.status.records.iter().rev().find_map(|record| record.facts.as_ref()));
        match facts.map(|facts| &facts.node).filter(|_| !node.is_empty()) {
            _ if self.status.motive == Some(Motive::Move) => format!("{node} is being emptied"),
            Some(it) if it.gone => format!("{node} is gone"),
            Some(it) if it.exists && !it.ready => format!("{node} is not Ready"),
            Some(it) if it.replaced => format!("{node} has been replaced"),
            _ => {
                let cluster = self.key.sibling(&self.spec.cluster);
                match (&self.spec.request, self.status.policy.as_str()) {
                    (Some(_), _) => format!("{cluster} is rebuilt by hand"),
                    (None, "") => format!("{cluster} has been given other volumes"),
                    (None, policy) => format!("{cluster} matches policy {policy}"),
                }
            }
        }
    }
}
