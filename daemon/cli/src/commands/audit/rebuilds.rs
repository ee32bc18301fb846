//! `kbheal audit rebuilds`

use kbheal_k8s::{discovery, own};
use kbheal_model::{
    incident::Loss,
    rebuild_record::{Outcome, RebuildRecord},
    time::{Duration, timestamp},
};
use serde_json::{Value, json};

use super::filter::Filter;
use crate::{
    args::ClusterArgs,
    output::{self, Format, cell, print_csv},
};

const COLUMNS: [&str; 24] = [
    "startedAt",
    "namespace",
    "cluster",
    "instance",
    "incident",
    "opsRequest",
    "why",
    "policy",
    "revision",
    "source",
    "backup",
    "requestedBy",
    "approvedBy",
    "overrides",
    "proof",
    "outcome",
    "seconds",
    "message",
    "reason",
    "namesVerified",
    "lostAt",
    "secondsSinceLoss",
    "writesLostSince",
    "writesLostUntil",
];

pub async fn rebuilds(filter: &Filter, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    discovery::require_crds(&api).await?;
    let mut records = own::whole_records(&api).await?;
    // An attempt that was withdrawn never reached the operator.
    records.retain(|RebuildRecord { spec, status, .. }| {
        status.outcome != Outcome::Withdrawn
            && cluster.includes(&spec.namespace)
            && filter.admits(spec.started_at, [&spec.namespace, &spec.cluster, &spec.instance, &spec.policy])
    });
    records.sort_by_key(|record| (record.spec.started_at, record.key.clone()));
    let rows = Vec::from_iter(records.iter().map(row));
    if format != Format::Csv {
        let header = [
            "STARTED",
            "INSTANCE",
            "OUTCOME",
            "PROOF",
            "TOOK",
            "SINCE LOSS",
            "WRITES LOST",
            "SOURCE",
            "ASKED",
            "APPROVED",
            "POLICY",
            "COMMIT",
            "WHY",
        ];
        return format.print(&json!({"rebuilds": rows}), || output::table(header, records.iter().zip(&rows).map(line)));
    }
    print_csv(COLUMNS, &rows)
}

fn took(record: &RebuildRecord) -> Option<Duration> {
    record.status.ended_at.map(|end| Duration::between(record.spec.started_at, end))
}

fn since_loss(record: &RebuildRecord) -> Option<Duration> {
    Some(Duration::between(record.spec.lost_at?, record.status.ended_at?))
}

/// An attempt that never reached the volumes has lost nothing.
pub fn writes_lost(record: &RebuildRecord) -> Option<Loss> {
    let loss = record.spec.writes_lost.as_deref().filter(|_| record.status.outcome != Outcome::Aborted)?;
    Some(Loss { until: loss.until.or(record.status.ended_at), ..*loss })
}

fn row(record: &RebuildRecord) -> Value {
    let (mut row, status) = (json!(record.spec), &record.status);
    (row["outcome"], row["proof"], row["message"]) =
        (json!(status.outcome), json!(status.proof), json!(status.message));
    (row["endedAt"], row["seconds"]) = (json!(status.ended_at), json!(took(record).map(Duration::as_seconds)));
    (row["overrides"], row["targetNode"]) = (json!(record.spec.overrides), json!(status.target_node));
    let loss = writes_lost(record);
    (row["secondsSinceLoss"], row["writesLost"]) = (json!(since_loss(record).map(Duration::as_seconds)), json!(loss));
    (row["writesLostSince"], row["writesLostUntil"]) = (json!(loss.map(|it| it.since)), json!(loss.map(|it| it.until)));
    row
}

fn line((record, row): (&RebuildRecord, &Value)) -> [String; 13] {
    let (spec, of) = (&record.spec, |column: &str| cell(&row[column]));
    let signed = |name: &str| {
        if name.is_empty() || spec.names_verified { name.to_owned() } else { format!("{name} (unverified)") }
    };
    [
        timestamp(spec.started_at),
        format!("{}/{}", spec.namespace, spec.instance),
        of("outcome"),
        of("proof"),
        took(record).map(String::from).unwrap_or_default(),
        since_loss(record).map(String::from).unwrap_or_default(),
        writes_lost(record)
            .map(|loss| loss.length().map_or("all its own".to_owned(), Duration::in_words))
            .unwrap_or_default(),
        of(if spec.backup.is_empty() { "source" } else { "backup" }),
        signed(&spec.requested_by),
        signed(&spec.approved_by),
        of("policy"),
        spec.revision.chars().take(10).collect(),
        of("why"),
    ]
}
