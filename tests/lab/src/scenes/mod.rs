//! The scenes. Each is a story that starts with a healthy database, and ends with its rows being counted.

mod copies;
mod members;
mod mysql;
mod postgresql;
mod redis;
mod restores;
mod running;

use futures::future::LocalBoxFuture;

use crate::stage::{Change, Change::*, Stage};

pub struct Scene {
    pub name: &'static str,
    /// That of its database, and then those of the neighbours that its story adds.
    pub engines: &'static [&'static str],
    /// How it differs from the stock policies and the usual database.
    pub changes: &'static [Change],
    pub story: fn(&Stage) -> LocalBoxFuture<'_, ()>,
}

macro_rules! scene {
    ($name:literal, $engine:expr, $story:path $(, $change:expr)*) => {
        Scene { name: $name, engines: $engine, changes: &[$($change),*], story: |stage| Box::pin($story(stage)) }
    };
}

const POSTGRESQL: &[&str] = &["postgresql"];
const REDIS: &[&str] = &["redis"];
const BACKUP: Change = Sources(&["LatestFullBackup"]);
const BACKUP_THEN_REPLICA: Change = Sources(&["LatestFullBackup", "Replica"]);
const SHORT_PROOF: Change = ProofWithin("90s");

pub const ALL: &[Scene] = &[
    scene!("lost-secondary", POSTGRESQL, members::lose_secondary),
    scene!("lost-primary", POSTGRESQL, members::lose_primary),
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
    scene!("point-in-time", POSTGRESQL, restores::point_in_time, OneReplica),
    scene!("whole-component", POSTGRESQL, restores::whole_component),
    scene!("restore-test", POSTGRESQL, restores::restore_test, OneReplica),
    scene!("redis-lost-secondary", REDIS, members::lose_secondary),
    scene!("redis-lost-primary", REDIS, members::lose_primary),
    scene!("sentinel-lost", REDIS, redis::lost_sentinel, SentinelsBeside),
    scene!("post-provision", REDIS, redis::post_provision, RefusedRegistration),
    scene!("mysql-lost-secondary", &["mysql"], members::lose_each),
    scene!("mysql-diverged", &["mysql"], mysql::diverged, Sources(&["Recommended"])),
    scene!("etcd-lost-member", &["etcd"], members::lose_each),
    scene!("mongodb-lost-secondary", &["mongodb"], members::lose_each),
    scene!("redis-cluster-lost-member", &["redis-cluster"], members::lose_each),
    scene!("zookeeper-lost-member", &["zookeeper"], members::lose_each),
    scene!("kafka-lost-broker", &["kafka"], members::lose_each),
    scene!("rabbitmq-lost-node", &["rabbitmq"], members::lose_each),
    scene!("opensearch-lost-node", &["opensearch"], members::lose_each),
    scene!("mixed-node", &["mysql", "redis", "etcd", "kafka"], members::mixed_node),
];

/// No names mean all scenes.
pub fn named(names: &[String]) -> impl Iterator<Item = &'static Scene> {
    ALL.iter().filter(|scene| names.is_empty() || names.iter().any(|name| name == scene.name))
}
