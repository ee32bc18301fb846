//! Machines that an autoscaler adds.

use std::time::Duration;

use serde_json::json;

use super::Bed;
use crate::kubeblocks::keys::HOSTNAME;
use crate::{Kind, NodeSpec, Object, locked};

const LOOK_EVERY: Duration = Duration::from_millis(300);

impl Bed {
    /// Plays an autoscaler, for as long as it is polled. After `delay` there is a machine for every two pods that wait
    /// for one. A pod with a local volume, or one that names its node, draws none.
    pub async fn autoscale(&self, delay: Duration) -> ! {
        let draws_a_node = |pod: &&serde_json::Value| {
            pod.condition("PodScheduled").is_some_and(|it| it["reason"] == "Unschedulable")
                && pod.claims().is_empty()
                && !pod["spec"]["affinity"].to_string().contains("matchFields")
        };
        let mut added = 0;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            if !self.list(Kind::Pod).await.iter().any(|pod| draws_a_node(&pod)) {
                continue;
            }
            tokio::time::sleep(delay).await;
            let wanted = self.list(Kind::Pod).await.iter().filter(draws_a_node).count().div_ceil(2);
            let names = Vec::from_iter((added..added + wanted).map(|number| format!("added-{number}")));
            futures::future::join_all(names.iter().map(|name| self.boot(name.as_str()))).await;
            added += wanted;
        }
    }

    /// Gives a kubelet and disks to each Node that a real autoscaler's kwok provider creates, for as long as it is polled.
    pub async fn adopt_nodes(&self) -> ! {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            for node in self.list(Kind::Node).await {
                if locked(&self.sim().machines).by_name.contains_key(node.name()) {
                    continue;
                }
                let size = |resource: &str| node["status"]["allocatable"][resource].text("");
                let mut spec = NodeSpec::new(node.name()).allocatable(size("cpu"), size("memory"));
                spec.labels.retain(|key, _| node.label(key).is_empty());
                let node = self.patch(Kind::Node, node.name(), json!({"metadata": {"labels": spec.labels}})).await;
                self.boot(spec.hostname(node.label(HOSTNAME))).await;
            }
        }
    }
}
