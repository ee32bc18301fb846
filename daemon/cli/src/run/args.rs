//! The flags of `kbheal run`.

use std::{net::SocketAddr, num::NonZeroUsize, path::PathBuf};

use bytesize::ByteSize;
use clap::{Args, builder::NonEmptyStringValueParser};
use kbheal_k8s::Api;
use kbheal_model::{Key, time::Duration};

use super::{prometheus_request::PrometheusArgs, webhook::WebhookArgs};
use crate::args::PolicyPaths;

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub policies: PolicyPaths,
    /// Treat every policy as Observe, but keep Incidents and Events. A person's `rebuild` or `retry` is only recorded
    #[arg(long)]
    pub observe_only: bool,
    /// Treat every policy as Observe, and write nothing to the cluster
    #[arg(long)]
    pub dry_run: bool,
    /// Append audit records to this file as well as to stdout
    #[arg(long, value_name = "FILE")]
    pub audit_log: Option<PathBuf>,
    /// Rotate the file at this size
    #[arg(long, value_name = "SIZE", default_value = "100Mi", value_parser = file_size)]
    pub audit_log_max_size: u64,
    /// Delete the oldest rotated files beyond this many [default: keep all]
    #[arg(long, value_name = "FILES")]
    pub audit_log_keep: Option<NonZeroUsize>,
    /// Where to serve /healthz, /readyz and /metrics; on a loopback address, the status page too
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// Where else to serve the status page, which has no login
    #[arg(long, value_name = "ADDR")]
    pub status_listen: Option<SocketAddr>,
    #[command(flatten)]
    pub lease: LeaseArgs,
    /// This replica's name in the Lease. It must be unique; a restart under the same name leads again at once
    /// [default: the host name and a random suffix]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub identity: Option<String>,
    /// Mark the HealingStatus as this Helm release's, so that an upgrade can adopt it
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub helm_release: Option<String>,
    /// How long finished Incidents and PostProvisionRuns are kept
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = at_least_a_day)]
    pub incident_retention: Duration,
    /// How long the RebuildRecords behind `kbheal audit rebuilds` are kept
    #[arg(long, value_name = "DURATION", default_value = "400d", value_parser = at_least_a_day)]
    pub record_retention: Duration,
    /// How long a rebuilt pod must be Ready without a break before it can be Healed
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    pub settle: Duration,
    #[command(flatten)]
    pub prometheus: PrometheusArgs,
    #[command(flatten)]
    pub webhook: WebhookArgs,
}

#[derive(Args)]
pub struct LeaseArgs {
    /// The namespace of the Lease; every replica must use the same [default: the pod's or the context's]
    #[arg(long, value_name = "NAME")]
    lease_namespace: Option<String>,
    /// The name of the Lease; daemons that look after different namespaces need different ones
    #[arg(long, value_name = "NAME", default_value = "kbheal", value_parser = NonEmptyStringValueParser::new())]
    lease_name: String,
}

impl LeaseArgs {
    pub fn key(&self, api: &Api) -> Key {
        Key::new(self.lease_namespace.as_deref().unwrap_or(api.default_namespace()), &self.lease_name)
    }
}

fn at_least_a_day(text: &str) -> Result<Duration, String> {
    let fault = "retries and limits are counted from the records of the last day, so keep them for at least 1d";
    Some(text.parse()?).filter(|kept| *kept >= Duration::days(1)).ok_or_else(|| fault.to_owned())
}

/// A bare `100` is far more likely meant as megabytes than as bytes.
fn file_size(text: &str) -> Result<u64, String> {
    let size = text.parse::<ByteSize>().ok().filter(|size| *size >= ByteSize::kb(1));
    size.map(|size| size.as_u64()).ok_or_else(|| "write at least 1Ki, like 100Mi or 1Gi".to_owned())
}
