use crate::{Key, Labels, Text, time::Time};

pub const BACKUP_NAME_LABEL: &str = "dataprotection.kubeblocks.io/backup-name";

const LONGEST_ARCHIVER_NAME: usize = 52;

/// Whose data a backup or a backup policy covers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coverage {
    pub cluster: Text,
    pub component: Text,
    pub sharding: Option<Text>,
    /// The shards, for a sharding.
    pub targets: Vec<Text>,
    /// It takes one copy from each pod, which a rebuild cannot restore.
    pub every_pod: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Method {
    pub name: Text,
    pub action_set: Text,
    pub snapshots_volumes: bool,
    /// A PolicyTest has left the method out, so it suits any recipe.
    pub is_unstated: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Backup {
    pub key: Key,
    pub uid: Text,
    pub labels: Labels,
    pub coverage: Coverage,
    pub cluster_uid: Text,
    pub backup_type: Text,
    pub phase: Text,
    pub method: Option<Method>,
    pub repo: Option<Text>,
    pub source_pods: Vec<Text>,
    pub created: Option<Time>,
    pub taken: Option<Time>,
    /// Where an archive begins. It ends at `taken`.
    pub archived_from: Option<Time>,
    /// The backup that an incremental one builds on.
    pub parent: Option<Text>,
    pub expires: Option<Time>,
    pub deleting: bool,
    /// The operator has been told to leave it alone.
    pub is_pinned: bool,
    /// kbheal has scaled the archive's workload to zero.
    pub is_stopped: bool,
    /// Of the engine, when it was taken. Empty if that is not known.
    pub service_version: Text,
    /// A few addons report zero for a sound backup.
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BackupPolicy {
    pub key: Key,
    pub coverage: Coverage,
    pub available: bool,
    pub is_default: bool,
    pub repo: Option<Text>,
    /// The role of the pods that it backs up, if it asks for one.
    pub role: Option<Text>,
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
    pub backup_type: Text,
    /// It fills a volume before the database starts: a physical backup.
    pub prepares_data: bool,
    /// It has work to do on the running database.
    pub has_post_ready: bool,
}

impl Backup {
    /// The API server knows whole seconds, and kbheal may create a backup within the second of a verdict.
    pub fn began_before(&self, time: Time) -> bool {
        self.created.or(self.taken).is_none_or(|began| began.timestamp() < time.timestamp())
    }

    /// A continuous backup of the database's log.
    pub fn is_archive(&self) -> bool {
        self.backup_type == "Continuous"
    }

    /// The StatefulSets that feed an archive, as the operator names them.
    pub fn archivers(&self) -> Vec<Text> {
        let of_target = |target: &Text| {
            let prefix = if target.is_empty() { String::new() } else { format!("dp-backup-{target}-") };
            let name = String::from_iter(prefix.chars().chain(self.key.name.chars()).take(LONGEST_ARCHIVER_NAME));
            Text::from(name.strip_suffix('-').unwrap_or(&name))
        };
        self.coverage.targets.iter().map(of_target).collect()
    }

    /// The collector goes by the expiration alone, which the operator sets again unless it leaves the backup alone.
    pub fn is_safe_from_expiry(&self) -> bool {
        self.is_pinned && self.expires.is_none()
    }
}

#[test]
fn a_backup_of_the_same_second_did_not_begin_before() {
    let at = |millis| Time::from_timestamp_millis(millis).unwrap();
    let backup = Backup { created: Some(at(5000)), ..Backup::default() };
    assert_eq!([5000, 5900, 6000].map(|millis| backup.began_before(at(millis))), [false, false, true]);
}
