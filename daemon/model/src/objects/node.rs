use std::{net::IpAddr, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Key, Labels, Resources, Text, time::Time};

pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub const OUT_OF_SERVICE_TAINT: &str = "node.kubernetes.io/out-of-service";
pub const PLATFORM_LABELS: [&str; 2] = ["kubernetes.io/arch", "kubernetes.io/os"];
/// Cluster Autoscaler and Karpenter put these on a node that they have begun to remove.
const REMOVAL_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];
const UNNEEDED_TAINT: &str = "DeletionCandidateOfClusterAutoscaler";

/// Labels whose value is known to name one machine. A volume that requires one of them is local.
pub const MACHINE_LABELS: &[&str] = &[
    HOSTNAME_LABEL,
    "topology.topolvm.io/node",
    "topology.topolvm.cybozu.com/node",
    "openebs.io/nodename",
    "openebs.io/nodeid",
    "directpv.min.io/node",
    "topology.hostpath.csi/node",
    "linbit.com/hostname",
    "topology.localdisk.csi.acstor.io/node",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub key: Key,
    pub uid: Text,
    pub machine_id: Text,
    /// Its IP addresses and host names, each once and as [`host`] writes it.
    pub addresses: Box<[Text]>,
    pub created: Option<Time>,
    pub labels: Labels,
    /// Type to status.
    pub conditions: Labels,
    /// By its own clock.
    pub ready_since: Option<Time>,
    /// The last change of its Ready condition, while that is not True.
    pub down_since: Option<Time>,
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
    pub paused: bool,
    pub deleting: bool,
    pub allocatable: Resources,
    /// Those beside [`MACHINE_LABELS`]. The snapshot fills them in.
    pub machine_labels: Arc<[Text]>,
}

impl Node {
    pub fn is_ready(&self) -> bool {
        self.conditions.get("Ready").is_some_and(|status| status == "True")
    }

    /// Its kubelet does not report, so the control plane has written its condition.
    pub fn is_silent(&self) -> bool {
        self.conditions.get("Ready").is_some_and(|status| status == "Unknown")
    }

    /// What the control plane does to the Node when its kubelet stops reporting.
    pub fn fall_silent(&mut self) {
        self.conditions = self.conditions.keys().map(|condition| (condition, "Unknown")).collect();
        let taint = |effect: &str| Taint {
            key: "node.kubernetes.io/unreachable".into(),
            effect: effect.into(),
            ..Taint::default()
        };
        self.taints.extend(["NoSchedule", "NoExecute"].map(taint));
    }

    pub fn is_out_of_service(&self) -> bool {
        !self.is_ready() && self.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE_TAINT)
    }

    pub fn is_being_removed(&self) -> bool {
        self.deleting || self.taints.iter().any(|taint| REMOVAL_TAINTS.contains(&taint.key.as_str()))
    }

    /// Cluster Autoscaler will remove it unless it gets work.
    pub fn is_unneeded(&self) -> bool {
        self.taints.iter().any(|taint| taint.key == UNNEEDED_TAINT)
    }

    pub fn zone(&self) -> Option<&str> {
        self.labels.get(ZONE_LABEL).map(Text::as_str)
    }

    pub fn hostname(&self) -> Option<&str> {
        self.labels.get(HOSTNAME_LABEL).map(Text::as_str)
    }

    /// Every name by which a volume may refer to this node.
    pub fn aliases(&self) -> impl Iterator<Item = &Text> {
        self.machine_labels.iter().filter_map(|label| self.labels.get(label)).chain(aliases(&self.key, &self.labels))
    }
}

/// One spelling for each IP address or host name, whether or not it comes with a port.
pub fn host(address: &str) -> Text {
    let host = match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, _)) => host,
        None => address.split_once(':').filter(|(_, port)| !port.contains(':')).map_or(address, |(host, _)| host),
    };
    host.parse()
        .map_or_else(|_| host.trim_end_matches('.').to_lowercase(), |ip: IpAddr| ip.to_canonical().to_string())
        .into()
}

pub fn aliases<'a>(node: &'a Key, labels: &'a Labels) -> impl Iterator<Item = &'a Text> {
    MACHINE_LABELS.iter().filter_map(|label| labels.get(label)).chain([&node.name])
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Text,
}

/// The storage drivers that run on a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CSINode {
    pub key: Key,
    /// Each with the number of volumes that it can attach, if there is a limit.
    pub drivers: Box<[(Text, Option<u32>)]>,
}
