//! What a kubelet says about its machine.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Machine;
use super::storage::{OPENEBS_NODE, TOPOLVM_NODE};
use crate::api::object::{now, with_conditions};
use crate::kubeblocks::keys::HOSTNAME;

/// A machine to boot. A plain name converts into one with room to spare, in `zone-a`.
#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub(crate) name: String,
    pub(crate) labels: BTreeMap<String, String>,
    allocatable: Value,
}

impl NodeSpec {
    pub fn new(name: &str) -> Self {
        let spec = Self { name: name.into(), labels: BTreeMap::new(), allocatable: Value::Null };
        spec.hostname(name)
            .label("topology.kubernetes.io/zone", "zone-a")
            .label(TOPOLVM_NODE, name)
            .label(OPENEBS_NODE, name)
            .allocatable("32", "128Gi")
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// The hostname label, where it differs from the Node's name.
    pub fn hostname(self, hostname: &str) -> Self {
        self.label(HOSTNAME, hostname)
    }

    pub fn allocatable(mut self, cpu: &str, memory: &str) -> Self {
        self.allocatable = json!({"cpu": cpu, "memory": memory, "pods": "110"});
        self
    }
}

impl From<&str> for NodeSpec {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

const PRESSURES: [&str; 3] = ["MemoryPressure", "DiskPressure", "PIDPressure"];

impl Machine {
    pub fn running_status(&self, node: &Value, kubelet_port: u16) -> Value {
        let machine_id = hex::encode(&Sha256::digest(format!("{}/{}", self.spec.name, self.generation))[..16]);
        let now = now();
        let report =
            |kind, status, why| json!({"type": kind, "status": status, "reason": why, "lastHeartbeatTime": now});
        let pressures = PRESSURES.map(|kind| report(kind, "False", "KubeletHasNoPressure"));
        json!({
            "capacity": self.spec.allocatable,
            "allocatable": self.spec.allocatable,
            "conditions": with_conditions(node, pressures.into_iter().chain([report("Ready", "True", "KubeletReady")])),
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
            "nodeInfo": {"machineID": machine_id, "systemUUID": machine_id, "operatingSystem": "linux"},
        })
    }
}

/// What the node lifecycle controller writes once a kubelet has been silent for the grace period.
pub(crate) fn silent_status(node: &Value) -> Value {
    let unknown = PRESSURES.into_iter().chain(["Ready"]).map(|kind| {
        json!({"type": kind, "status": "Unknown", "reason": "NodeStatusUnknown", "lastHeartbeatTime": now(),
               "message": "Kubelet stopped posting node status."})
    });
    json!({"conditions": with_conditions(node, unknown)})
}
