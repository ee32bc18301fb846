use super::{Key, Labels};
use crate::time::Time;

/// Whose data a backup or a backup policy covers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coverage {
    pub cluster: String,
    pub component: String,
    pub sharding: Option<String>,
    /// The shards, for a sharding.
    pub targets: Vec<String>,
    /// It takes one copy from each pod, which a rebuild cannot restore.
    pub every_pod: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Method {
    pub name: String,
    pub action_set: String,
    pub snapshots_volumes: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Backup {
    pub key: Key,
    pub labels: Labels,
    pub coverage: Coverage,
    pub cluster_uid: String,
    pub backup_type: String,
    pub phase: String,
    pub method: Option<Method>,
    pub repo: Option<String>,
    pub source_pods: Vec<String>,
    pub taken: Option<Time>,
    pub expires: Option<Time>,
    pub deleting: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BackupPolicy {
    pub key: Key,
    pub coverage: Coverage,
    pub available: bool,
    pub is_default: bool,
    pub repo: Option<String>,
    pub methods: Vec<Method>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BackupRepo {
    pub key: Key,
    pub ready: bool,
    pub is_default: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ActionSet {
    pub key: Key,
    pub backup_type: String,
    /// It fills a volume before the database starts: a physical backup.
    pub prepares_data: bool,
    /// It has work to do on the running database.
    pub has_post_ready: bool,
}
