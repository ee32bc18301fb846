//! kbheal's placeholder pods, as they were last listed. They are polled, because there are none on most days.

use std::collections::BTreeMap;

use kbheal_model::{InstanceId, PLACEHOLDER_LABEL, Pod, Text, text::digest, time::Time};
use kbheal_policy::Limits;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Purpose {
    /// It is as large as the instance and fits on no node that is in use, so an autoscaler adds one.
    Ask,
    /// It holds the instance's room on the target until the swap.
    Reserve,
    /// It has no size, and keeps the target until the attempt ends.
    Keep,
}

impl Purpose {
    /// One that asks has no node.
    pub fn name_for(self, instance: &InstanceId, node: &str) -> Text {
        format!("{self}-{}", digest(&format!("{instance} {node}"), 16)).into()
    }

    pub fn is_of(self, pod: &Pod) -> bool {
        pod.labels.get(PLACEHOLDER_LABEL).is_some_and(|purpose| *purpose == self.to_string().as_str())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Placeholders {
    pub namespace: Text,
    pub pods: BTreeMap<Text, Pod>,
    /// `None` from each write until the next list.
    pub listed_at: Option<Time>,
}

impl Placeholders {
    pub fn get(&self, purpose: Purpose, instance: &InstanceId, node: &str) -> Option<&Pod> {
        self.pods.get(&purpose.name_for(instance, node))
    }

    /// How many more may ask. None may while it is not known how many do.
    pub fn left(&self, limits: &Limits) -> usize {
        let spare =
            limits.spare_nodes.as_ref().filter(|it| self.listed_at.is_some() && self.namespace == it.namespace());
        let asking = self.pods.values().filter(|pod| Purpose::Ask.is_of(pod)).count();
        spare.map_or(0, |spare| (spare.max.get() as usize).saturating_sub(asking))
    }
}
