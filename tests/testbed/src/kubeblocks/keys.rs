//! Label and annotation keys that are the same in every version.

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const CLUSTER: &str = "app.kubernetes.io/instance";
pub const COMPONENT: &str = "apps.kubeblocks.io/component-name";
pub const SHARDING: &str = "apps.kubeblocks.io/sharding-name";
pub const POD_NAME: &str = "apps.kubeblocks.io/pod-name";
pub const VOLUME_TEMPLATE: &str = "apps.kubeblocks.io/vct-name";
pub const WORKLOAD: &str = "workloads.kubeblocks.io/instance";
pub const NODE_SELECTOR_ONCE: &str = "workloads.kubeblocks.io/node-selector-once";
pub const ROLE: &str = "kubeblocks.io/role";
pub const QUEUE: &str = "kubeblocks.io/ops-request";
pub const POST_PROVISION_DONE: &str = "kubeblocks.io/post-provision-done";
pub const API_VERSION: &str = "kubeblocks.io/crd-api-version";
pub const RESTORE: &str = "dataprotection.kubeblocks.io/restore";
pub const BACKUP_NAME: &str = "dataprotection.kubeblocks.io/backup-name";
pub const BACKUP_TYPE: &str = "dataprotection.kubeblocks.io/backup-type";
pub const SKIP_RECONCILIATION: &str = "dataprotection.kubeblocks.io/skip-reconciliation";
/// Known to the stand-in alone.
pub const FROZEN_PHASE: &str = "testbed.kbheal.io/frozen-phase";
