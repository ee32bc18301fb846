//! `kbheal audit list`

use std::io::Write;

use kbheal_model::time::timestamp;

use super::{filed::Filed, records::Records};
use crate::output::{self, Csv, Format, JsonList, Table};

const CSV_HEADER: [&str; 13] = [
    "time",
    "event",
    "namespace",
    "cluster",
    "instance",
    "incident",
    "run",
    "policy",
    "policyHash",
    "revision",
    "backup",
    "opsRequest",
    "message",
];

pub fn list(records: &Records, format: Format) -> anyhow::Result<()> {
    output::stream(|out| match format {
        Format::Json => {
            let mut list = JsonList::new(out, "records");
            records.for_each(|_, json| Ok(list.push(json)?))?;
            Ok(list.finish(serde_json::Map::new())?)
        }
        Format::Csv => csv(records, out),
        _ => {
            let mut table = Table::new(out, ["TIME", "EVENT", "SUBJECT", "POLICY", "COMMIT", "MESSAGE"]);
            records.for_each(|record, _| {
                let Filed { event, policy, revision, message, .. } = record;
                let commit = revision.chars().take(10).collect();
                let row = [
                    timestamp(record.time),
                    event.to_string(),
                    subject(record),
                    policy.to_string(),
                    commit,
                    message.to_string(),
                ];
                Ok(table.push(row)?)
            })?;
            Ok(table.finish()?)
        }
    })
}

pub fn subject(record: &Filed) -> String {
    let name = [&record.instance, &record.run, &record.cluster].into_iter().find(|name| !name.is_empty());
    name.map(|name| format!("{}/{name}", record.namespace)).unwrap_or_else(|| record.node.to_string())
}

fn csv(records: &Records, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut csv = Csv::new(out, CSV_HEADER)?;
    records.for_each(|it, _| {
        let time = timestamp(it.time).into();
        let cells = [
            &time,
            &it.event,
            &it.namespace,
            &it.cluster,
            &it.instance,
            &it.incident,
            &it.run,
            &it.policy,
            &it.policy_hash,
            &it.revision,
            &it.backup,
            &it.ops_request,
            &it.message,
        ];
        Ok(csv.push(cells)?)
    })?;
    Ok(csv.finish()?)
}
