//! `kbheal audit`

mod filed;
mod filter;
mod list;
mod rebuilds;
mod records;
mod replay;
mod verify;

use std::{path::PathBuf, process::ExitCode};

use clap::Subcommand;
use records::Selection;

use crate::{args::ClusterArgs, output::Format};

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Print records, from log files or from the cluster's Incidents
    List(Selection),
    /// Print one row for each rebuild, from the records that outlive Incidents and namespaces
    Rebuilds(filter::Filter),
    /// Check a log's hash chain, across its rotated files
    Verify {
        /// Log files, or `-` for stdin; each brings its rotated files along. Incidents have no chain
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Decide again from the recorded facts, with the recorded policy or with new ones
    Replay {
        #[command(flatten)]
        selection: Selection,
        /// Decide with these policies instead
        #[arg(long, num_args = 1.., value_name = "PATH")]
        policies: Vec<PathBuf>,
    },
}

pub async fn audit(command: &AuditCommand, cluster: &ClusterArgs, format: Format) -> anyhow::Result<ExitCode> {
    match command {
        AuditCommand::List(selection) => {
            list::list(&selection.open(cluster).await?, format).map(|()| ExitCode::SUCCESS)
        }
        AuditCommand::Rebuilds(filter) => rebuilds::rebuilds(filter, cluster, format).await.map(|()| ExitCode::SUCCESS),
        AuditCommand::Verify { files } => verify::verify(files, format),
        AuditCommand::Replay { selection, policies } => {
            replay::replay(&selection.open(cluster).await?, policies, format)
        }
    }
}
