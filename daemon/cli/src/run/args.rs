//! The flags of `kbheal run`.

use std::{net::SocketAddr, path::PathBuf};

use clap::Args;
use kbheal_core::time::Duration;

use crate::args::PolicyPaths;

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub policies: PolicyPaths,
    /// Append audit records to this file as well as to stdout
    #[arg(long, value_name = "FILE")]
    pub audit_log: Option<PathBuf>,
    /// Where to serve /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// The namespace of the Lease; every replica must use the same [default: the pod's or the context's]
    #[arg(long, value_name = "NAME")]
    pub lease_namespace: Option<String>,
    /// This replica's name in the Lease. It must be unique; a restart under the same name leads again at once
    /// [default: the host name and a random suffix]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub identity: Option<String>,
    /// How long finished Incidents and PostProvisionRuns are kept
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = at_least_a_day)]
    pub incident_retention: Duration,
    /// Treat every policy as Observe, and write nothing to the cluster
    #[arg(long)]
    pub dry_run: bool,
}

fn at_least_a_day(text: &str) -> Result<Duration, String> {
    let fault = "retries are counted from the Incidents of the last day, so keep them for at least 1d";
    Some(text.parse()?).filter(|kept| *kept >= Duration::days(1)).ok_or_else(|| fault.to_owned())
}
