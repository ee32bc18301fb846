//! The kinds that tests name, and where each KubeBlocks version serves them.

use crate::Version;

/// For any other kind, use `apply_yaml`, or a path with `Bed::api`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    ConfigMap,
    CustomResourceDefinition,
    Deployment,
    Event,
    Job,
    Lease,
    Namespace,
    Node,
    PersistentVolume,
    PersistentVolumeClaim,
    Pod,
    PodDisruptionBudget,
    ResourceQuota,
    Secret,
    Service,
    StorageClass,
    ActionSet,
    Backup,
    BackupPolicy,
    BackupRepo,
    Cluster,
    Component,
    ComponentDefinition,
    InstanceSet,
    OpsRequest,
    Restore,
    Incident,
    PostProvisionRun,
    Directive,
    RebuildRecord,
    CopyAccount,
    HealingPolicy,
    HealingPause,
    HealingStatus,
    Inquiry,
    FenceAgentsRemediation,
    FenceAgentsRemediationTemplate,
}

impl Kind {
    pub fn api_version(self, version: Version) -> &'static str {
        use Kind::*;
        match (self, version) {
            (CustomResourceDefinition, _) => "apiextensions.k8s.io/v1",
            (Deployment, _) => "apps/v1",
            (PodDisruptionBudget, _) => "policy/v1",
            (Job, _) => "batch/v1",
            (FenceAgentsRemediation | FenceAgentsRemediationTemplate, _) => {
                "fence-agents-remediation.medik8s.io/v1alpha1"
            }
            (Lease, _) => "coordination.k8s.io/v1",
            (StorageClass, _) => "storage.k8s.io/v1",
            (
                Incident | PostProvisionRun | Directive | RebuildRecord | CopyAccount | HealingPolicy | HealingPause
                | HealingStatus | Inquiry,
                _,
            ) => "kbheal.io/v1alpha1",
            (ActionSet | Backup | BackupPolicy | BackupRepo | Restore, _) => "dataprotection.kubeblocks.io/v1alpha1",
            (Cluster | Component | ComponentDefinition | OpsRequest, Version::V0_9) => "apps.kubeblocks.io/v1alpha1",
            (Cluster | Component | ComponentDefinition, _) => "apps.kubeblocks.io/v1",
            (OpsRequest, _) => "operations.kubeblocks.io/v1alpha1",
            (InstanceSet, Version::V0_9) => "workloads.kubeblocks.io/v1alpha1",
            (InstanceSet, _) => "workloads.kubeblocks.io/v1",
            (ConfigMap | Event | Namespace | Node | Pod | ResourceQuota | Secret | Service, _) => "v1",
            (PersistentVolume | PersistentVolumeClaim, _) => "v1",
        }
    }

    pub(crate) fn name(self) -> String {
        format!("{self:?}")
    }

    pub(crate) fn plural(self) -> String {
        match self {
            Self::BackupPolicy => "backuppolicies".into(),
            Self::StorageClass => "storageclasses".into(),
            Self::HealingPolicy => "healingpolicies".into(),
            Self::Inquiry => "inquiries".into(),
            Self::HealingStatus => "healingstatuses".into(),
            _ => format!("{}s", self.name().to_lowercase()),
        }
    }

    pub(crate) fn is_namespaced(self) -> bool {
        use Kind::*;
        let core = matches!(self, CustomResourceDefinition | Namespace | Node | PersistentVolume | StorageClass);
        !core && !matches!(self, ActionSet | BackupRepo | ComponentDefinition | Directive | RebuildRecord | CopyAccount)
    }
}

pub(crate) fn group_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version == "v1" { "api" } else { "apis" })
}

/// A key without a namespace is in `default`.
pub(crate) fn split_key(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or(("default", key))
}
