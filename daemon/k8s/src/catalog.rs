//! Where each kind lives in each KubeBlocks version.

use kbheal_model::{Kind, KubeBlocks};
use kube::core::Request;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) const DATA_PROTECTION: &str = "dataprotection.kubeblocks.io";

/// The values of `app.kubernetes.io/managed-by` on the pods that kbheal watches: instances and restore jobs.
pub(crate) const POD_MANAGERS: [&str; 2] = ["kubeblocks", "kubeblocks-dataprotection"];

/// On the operator's postProvision Jobs and on kbheal's, so that one watch covers both.
pub(crate) const JOB_LABEL: &str = "kubeblocks.io/post-provision-job";

pub(crate) const OPERATOR_LABELS: [(&str, &str); 2] =
    [("app.kubernetes.io/name", "kubeblocks"), ("app.kubernetes.io/component", "apps")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Resource {
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
}

pub(crate) const RESTORES: Resource = Resource { group: DATA_PROTECTION, version: "v1alpha1", plural: "restores" };
pub(crate) const STATEFUL_SETS: Resource = Resource { group: "apps", version: "v1", plural: "statefulsets" };
pub(crate) const LEASES: Resource = Resource { group: "coordination.k8s.io", version: "v1", plural: "leases" };
pub(crate) const CONFIG_MAPS: Resource = Resource { group: "", version: "v1", plural: "configmaps" };
pub(crate) const NETWORK_POLICIES: Resource =
    Resource { group: "networking.k8s.io", version: "v1", plural: "networkpolicies" };
pub(crate) const STATUSES: Resource = Resource { group: "kbheal.io", version: "v1alpha1", plural: "healingstatuses" };
pub(crate) const EVENTS: Resource = Resource { group: "", version: "v1", plural: "events" };

impl Resource {
    pub fn of(kind: Kind, kubeblocks: KubeBlocks) -> Self {
        let workloads = kubeblocks.capabilities().workloads_version;
        let (group, version, plural) = match kind {
            Kind::Node => ("", "v1", "nodes"),
            Kind::Pod => ("", "v1", "pods"),
            Kind::PersistentVolume => ("", "v1", "persistentvolumes"),
            Kind::PersistentVolumeClaim => ("", "v1", "persistentvolumeclaims"),
            Kind::StorageClass => ("storage.k8s.io", "v1", "storageclasses"),
            Kind::CSIStorageCapacity => ("storage.k8s.io", "v1", "csistoragecapacities"),
            Kind::Cluster => ("apps.kubeblocks.io", workloads, "clusters"),
            Kind::Component => ("apps.kubeblocks.io", workloads, "components"),
            Kind::ComponentDefinition => ("apps.kubeblocks.io", workloads, "componentdefinitions"),
            Kind::InstanceSet => ("workloads.kubeblocks.io", workloads, "instancesets"),
            Kind::OpsRequest => (kubeblocks.capabilities().operations_group, "v1alpha1", "opsrequests"),
            Kind::Backup => (DATA_PROTECTION, "v1alpha1", "backups"),
            Kind::BackupPolicy => (DATA_PROTECTION, "v1alpha1", "backuppolicies"),
            Kind::BackupRepo => (DATA_PROTECTION, "v1alpha1", "backuprepos"),
            Kind::ActionSet => (DATA_PROTECTION, "v1alpha1", "actionsets"),
            Kind::Job => ("batch", "v1", "jobs"),
            Kind::PostProvisionRun => ("kbheal.io", "v1alpha1", "postprovisionruns"),
            Kind::Incident => ("kbheal.io", "v1alpha1", "incidents"),
            Kind::Directive => ("kbheal.io", "v1alpha1", "directives"),
            Kind::CopyAccount => ("kbheal.io", "v1alpha1", "copyaccounts"),
            Kind::RebuildRecord => ("kbheal.io", "v1alpha1", "rebuildrecords"),
            Kind::TeamPolicy => ("kbheal.io", "v1alpha1", "healingpolicies"),
            Kind::TeamPause => ("kbheal.io", "v1alpha1", "healingpauses"),
            Kind::Inquiry => ("kbheal.io", "v1alpha1", "inquiries"),
            Kind::Namespace => ("", "v1", "namespaces"),
            Kind::Deployment => ("apps", "v1", "deployments"),
            Kind::CSIDriver => ("storage.k8s.io", "v1", "csidrivers"),
            Kind::CSINode => ("storage.k8s.io", "v1", "csinodes"),
            Kind::FormerOpsRequest => return Self::of(Kind::OpsRequest, KubeBlocks::V0_9),
        };
        Self { group, version, plural }
    }

    pub fn api_version(self) -> String {
        format!("{}/{}", self.group, self.version).trim_start_matches('/').to_owned()
    }

    pub fn root(self) -> String {
        format!("/{}/{}", if self.group.is_empty() { "api" } else { "apis" }, self.api_version())
    }

    /// An empty namespace means all of them, or none for a cluster-scoped kind.
    pub fn within(self, namespace: &str) -> Request {
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
        Request::new(match namespace {
            "" => format!("{}/{}", self.root(), self.plural),
            _ => format!("{}/namespaces/{}/{}", self.root(), utf8_percent_encode(namespace, RESERVED), self.plural),
        })
    }
}

/// Narrows a kind to the objects that can concern KubeBlocks.
pub(crate) fn label_selector(kind: Kind) -> String {
    match kind {
        Kind::Pod => format!("app.kubernetes.io/managed-by in ({})", POD_MANAGERS.join(",")),
        Kind::PersistentVolumeClaim => "app.kubernetes.io/managed-by=kubeblocks".to_owned(),
        Kind::Job => JOB_LABEL.to_owned(),
        Kind::Deployment => OPERATOR_LABELS.map(|(key, value)| format!("{key}={value}")).join(","),
        _ => String::new(),
    }
}
