//! The scenes. Each is a story that starts with a healthy database, and ends with its rows being counted.

mod copies;
mod etcd;
mod postgresql;
mod redis;
mod running;

use futures::future::LocalBoxFuture;

use crate::stage::{Change, Change::*, ETCD, Engine, POSTGRESQL, REDIS, Stage};

pub struct Scene {
    pub name: &'static str,
    pub engine: &'static Engine,
    /// How it differs from the stock policies and the usual database.
    pub changes: &'static [Change],
    pub story: fn(&Stage) -> LocalBoxFuture<'_, ()>,
}

macro_rules! scene {
    ($name:literal, $engine:ident, $story:path $(, $change:expr)*) => {
        Scene { name: $name, engine: &$engine, changes: &[$($change),*], story: |stage| Box::pin($story(stage)) }
    };
}

const BACKUP: Change = Sources(&["LatestFullBackup"]);
const BACKUP_THEN_REPLICA: Change = Sources(&["LatestFullBackup", "Replica"]);
const SHORT_PROOF: Change = ProofWithin("90s");

pub const ALL: &[Scene] = &[
    scene!("lost-secondary", POSTGRESQL, postgresql::lost_secondary),
    scene!("lost-primary", POSTGRESQL, postgresql::lost_primary),
    scene!("recycled-wal", POSTGRESQL, postgresql::recycled_wal),
    scene!("truncated-archive", POSTGRESQL, postgresql::truncated_archive),
    scene!("older-backup", POSTGRESQL, postgresql::older_backup, BACKUP),
    scene!("blank-disk", POSTGRESQL, postgresql::blank_disk),
    scene!("blank-disk-new-node", POSTGRESQL, postgresql::blank_disk_new_node),
    scene!("partition", POSTGRESQL, postgresql::partition),
    scene!("whole-node", POSTGRESQL, postgresql::whole_node, Fencing),
    scene!("cascade", POSTGRESQL, postgresql::cascade),
    scene!("second-source", POSTGRESQL, postgresql::second_source, BACKUP_THEN_REPLICA, SHORT_PROOF),
    scene!("no-source-left", POSTGRESQL, postgresql::no_source_left, BACKUP, SHORT_PROOF),
    scene!("damaged-control-file", POSTGRESQL, running::damaged_control_file),
    scene!("cut-off-from-wal", POSTGRESQL, running::cut_off_from_wal),
    scene!("evacuation", POSTGRESQL, running::evacuation),
    scene!("full-disk", POSTGRESQL, running::full_disk),
    scene!("bad-setting", POSTGRESQL, running::bad_setting),
    scene!("unreachable-prometheus", POSTGRESQL, running::unreachable_prometheus, Change::SilentPrometheus),
    scene!("pushed-commit", POSTGRESQL, postgresql::pushed_commit, Change::Git),
    scene!("stale-failover", POSTGRESQL, copies::stale_failover, ShortKeep, StaleFor("5m")),
    scene!("node-returns", POSTGRESQL, copies::node_returns, ShortKeep, OneReplica),
    scene!("redis-lost-secondary", REDIS, redis::lost_secondary),
    scene!("redis-lost-primary", REDIS, redis::lost_primary),
    scene!("sentinel-lost", REDIS, redis::lost_sentinel, SentinelsBeside),
    scene!("etcd-lost-member", ETCD, etcd::lost_member),
];
