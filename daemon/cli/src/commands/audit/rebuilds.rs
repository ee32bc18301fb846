//! `kbheal audit rebuilds`

use kbheal_k8s::{discovery, own};
use kbheal_model::{
    rebuild_record::{Outcome, RebuildRecord},
    time::{Duration, timestamp},
};
use serde_json::{Value, json};

use super::{
    filter::Filter,
    list::{as_io, inert},
};
use crate::{
    args::ClusterArgs,
    output::{self, Format},
};

const COLUMNS: [&str; 18] = [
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
];

pub async fn rebuilds(filter: &Filter, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    discovery::require_crds(&api).await?;
    let mut records = own::whole_records(&api).await?;
    // An attempt that was withdrawn never reached the operator.
    records.retain(|RebuildRecord { spec, status, .. }| {
        status.outcome != Outcome::Withdrawn
            && cluster.includes(&spec.namespace)
            && filter.admits(spec.started_at, [&spec.cluster, &spec.instance, &spec.policy])
    });
    records.sort_by_key(|record| (record.spec.started_at, record.key.clone()));
    let rows = Vec::from_iter(records.iter().map(row));
    if format != Format::Csv {
        let header = [
            "STARTED", "INSTANCE", "OUTCOME", "PROOF", "TOOK", "SOURCE", "ASKED", "APPROVED", "POLICY", "COMMIT", "WHY",
        ];
        return format.print(&json!({"rebuilds": rows}), || output::table(header, records.iter().zip(&rows).map(line)));
    }
    output::stream(|out| {
        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(COLUMNS).map_err(as_io)?;
        rows.iter()
            .try_for_each(|row| writer.write_record(COLUMNS.map(|column| inert(&cell(&row[column])))).map_err(as_io))?;
        Ok(writer.flush()?)
    })
}

fn took(record: &RebuildRecord) -> Option<Duration> {
    record.status.ended_at.map(|end| Duration::between(record.spec.started_at, end))
}

fn row(record: &RebuildRecord) -> Value {
    let (mut row, status) = (json!(record.spec), &record.status);
    (row["outcome"], row["proof"], row["message"]) =
        (json!(status.outcome), json!(status.proof), json!(status.message));
    (row["endedAt"], row["seconds"]) = (json!(status.ended_at), json!(took(record).map(Duration::as_seconds)));
    (row["overrides"], row["targetNode"]) = (json!(record.spec.overrides), json!(status.target_node));
    row
}

fn line((record, row): (&RebuildRecord, &Value)) -> [String; 11] {
    let (spec, of) = (&record.spec, |column: &str| cell(&row[column]));
    [
        timestamp(spec.started_at),
        format!("{}/{}", spec.namespace, spec.instance),
        of("outcome"),
        of("proof"),
        took(record).map(String::from).unwrap_or_default(),
        of(if spec.backup.is_empty() { "source" } else { "backup" }),
        of("requestedBy"),
        of("approvedBy"),
        of("policy"),
        spec.revision.chars().take(10).collect(),
        of("why"),
    ]
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(cell)).join(" "),
        other => other.to_string(),
    }
}
