//! `kbheal audit`

mod filed;
mod filter;
mod list;
mod rebuilds;
mod records;
mod replay;
mod verify;

pub(super) use filter::moment;
pub(super) use rebuilds::writes_lost;
use std::{path::PathBuf, process::ExitCode};

use clap::Subcommand;
use records::Selection;

use crate::{args::ClusterArgs, output::Format};

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Print records, from log files or from the cluster's Incidents
    ///
    /// Given the logs of several kbheal replicas, the command takes each record once. It reads a single log in constant
    /// memory. In CSV, it puts `'` before any value that a spreadsheet would take for a formula.
    List(Selection),
    /// Print one row for each rebuild, from the records that outlive Incidents and namespaces
    ///
    /// Each attempt that reached the operator has a row, with its start, instance, cause, policy, commit, source,
    /// requester, approver, proof, outcome and duration. A name is marked as unverified unless the chart's admission
    /// policy has vouched for it.
    Rebuilds(filter::Filter),
    /// Check a log's hash chain, across its rotated files
    ///
    /// If a line was changed, removed, inserted or reordered, the command names the first such line and exits with 1.
    /// It also fails, and says so, if a copy has changed the line ends to CRLF. It names any line that a crash left
    /// half written, but does not fail for it.
    Verify {
        /// Log files, or `-` for stdin; each brings its rotated files along. Incidents have no chain
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Decide again from the recorded facts, with the recorded policy or with new ones
    ///
    /// The command decides again for each record that has `facts`, and exits with 1 if a decision comes out
    /// differently. A record with no `policyDocument` can be replayed only with `--policies`.
    ///
    /// A replay shows which policy decides, in which mode, with which sources, and whether its window was open. It
    /// cannot check the other holds or `for`, nor try a new `logMatches` or `logShows`, because kbheal keeps no
    /// container logs. It leaves out rebuilds that a person asked for, because they have no policy.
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
