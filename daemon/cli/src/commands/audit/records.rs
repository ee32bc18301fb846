//! The records that `list` and `replay` go through, one at a time.

use std::{collections::HashMap, path::PathBuf};

use anyhow::bail;
use clap::Args;
use kbheal_audit::{Entry, Log, ROTATED};
use kbheal_k8s::{discovery, own};
use kbheal_model::{
    account::CopyAccount, audit_trail::AuditTrail, directive::Directive, incident::Incident, run::PostProvisionRun,
    time::Time,
};

use super::{filed::Filed, filter::Filter};
use crate::args::ClusterArgs;

#[derive(Args)]
pub struct Selection {
    /// Log files, or `-` for stdin; each brings its rotated files along [default: the records in the cluster]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Only this event, like RebuildRequested
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = super::filter::event)]
    event: Vec<String>,
}

pub struct Records<'a> {
    logs: Vec<Log>,
    /// From the cluster, oldest first.
    stored: Vec<Entry>,
    selection: &'a Selection,
    cluster: &'a ClusterArgs,
}

impl Selection {
    pub async fn open<'a>(&'a self, cluster: &'a ClusterArgs) -> anyhow::Result<Records<'a>> {
        let stored = if self.files.is_empty() { stored_entries(cluster).await? } else { Vec::new() };
        Ok(Records { logs: Log::find(&self.files), stored, selection: self, cluster })
    }
}

async fn stored_entries(cluster: &ClusterArgs) -> anyhow::Result<Vec<Entry>> {
    let api = cluster.connect().await?;
    discovery::require_crds(&api).await?;
    let incidents = own::list::<Incident>(&api, cluster.only_namespace()).await?;
    let runs = own::list::<PostProvisionRun>(&api, cluster.only_namespace()).await?;
    // A team may not read them.
    let directives = own::list::<Directive>(&api, None)
        .await
        .or_else(|error| if error.is_refusal() { Ok(Vec::new()) } else { Err(error) })?;
    let accounts = own::list::<CopyAccount>(&api, None)
        .await
        .or_else(|error| if error.is_refusal() { Ok(Vec::new()) } else { Err(error) })?;
    let mut entries = Vec::new();
    let trails = incidents.iter().map(AuditTrail::from).chain(runs.iter().map(AuditTrail::from));
    for trail in trails.chain(directives.iter().map(AuditTrail::from)).chain(accounts.iter().map(AuditTrail::from)) {
        entries.extend(
            trail.records.iter().map(|record| Entry { record: record.clone(), about: Some(trail.about.clone()) }),
        );
    }
    entries.sort_by_key(|entry| entry.record.time);
    Ok(entries)
}

impl Records<'_> {
    /// `visit` gets each wanted record, and its whole JSON.
    pub fn for_each(&self, mut visit: impl FnMut(&Filed, &str) -> anyhow::Result<()>) -> anyhow::Result<()> {
        // Every replica's log has the same records. One log needs no such memory.
        let mut seen: HashMap<String, Vec<(u32, Time)>> = HashMap::new();
        let mut offer = |record: Filed, json: &str| {
            if record.event == ROTATED
                || !self.cluster.includes(&record.namespace)
                || !super::filter::allows(&self.selection.event, &record.event)
                || !self
                    .selection
                    .filter
                    .admits(record.time, [&record.namespace, &record.cluster, &record.instance, &record.policy])
            {
                return Ok(());
            }
            if let Some((id, seq)) = record.id.clone().zip(record.seq).filter(|_| self.logs.len() > 1) {
                let earlier = seen.entry(id).or_default();
                if earlier.contains(&(seq, record.time)) {
                    return Ok(());
                }
                earlier.push((seq, record.time));
            }
            visit(&record, json)
        };
        for entry in &self.stored {
            let json = serde_json::to_string(entry)?;
            offer(serde_json::from_str(&json)?, &json)?;
        }
        for log in &self.logs {
            let (mut lines, mut read, mut skipped) = (log.lines(), 0u64, None);
            while let Some(line) = lines.read()? {
                let json = str::from_utf8(line.bytes).unwrap_or_default().trim();
                match serde_json::from_str(json) {
                    Ok(record) => {
                        read += 1;
                        offer(record, json)?;
                    }
                    Err(_) if line.bytes.trim_ascii().is_empty() => {}
                    Err(_) => skipped.get_or_insert((line.place, 0u64)).1 += 1,
                }
            }
            match skipped {
                Some((first, _)) if read == 0 => bail!("{first}: this is not an audit log of kbheal, in UTF-8"),
                Some((first, lines)) => {
                    tracing::warn!(
                        first = first.to_string(),
                        lines,
                        "skipped what is not a record; see `kbheal audit verify`"
                    )
                }
                None => {}
            }
        }
        Ok(())
    }
}
