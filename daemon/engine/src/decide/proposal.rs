//! A rebuild that nothing holds.

use kbheal_model::{Source, Text, hold::Reason, incident::TaskKind, time::Duration};

use super::{placement::Target, source::Data};

#[derive(Clone, Debug)]
pub(crate) struct Proposal {
    pub source: Source,
    pub data: Data,
    pub target: Option<Target>,
    pub force: bool,
    pub overrides: Vec<Reason>,
    pub bytes: u64,
    pub timeout: Duration,
    /// In a rehearsal, the node that would be fenced first.
    pub fence: Option<Text>,
    pub steps: Vec<TaskKind>,
    /// In a rehearsal, the check is taken to say yes.
    pub awaits_check: bool,
    /// In a drill or in Observe mode, an autoscaler is taken to add its node.
    pub awaits_node: bool,
}

impl Proposal {
    pub fn describe(&self) -> String {
        let data = match &self.data {
            Data::Backup { name, .. } => format!("from backup {name}"),
            Data::New(new) => format!("from a new {} backup", new.method),
            Data::Recovery { of, .. } => format!("from {}, by way of a trial cluster", of.describe()),
            Data::Empty => "on an empty volume that its peers fill".to_owned(),
        };
        let node = self.target.as_ref().map(|target| format!(" on node {}", target.node));
        let node =
            node.or(self.awaits_node.then(|| " on a node that an autoscaler adds".to_owned())).unwrap_or_default();
        let fence = self.fence.as_ref().map(|node| format!(", after a fence of {node}")).unwrap_or_default();
        let actions = self.steps.iter().filter(|kind| **kind != TaskKind::Check).filter_map(|kind| kind.step());
        let actions = String::from_iter(actions.map(|name| format!(", with the step `{name}`")));
        let condition = if self.awaits_check { ", if its check says yes" } else { "" };
        format!("{data}{node}{}{fence}{actions}{condition}", if self.force { ", with force" } else { "" })
    }
}
