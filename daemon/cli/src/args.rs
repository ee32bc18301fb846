//! The command line.

use std::{net::SocketAddr, path::PathBuf};

use clap::{Args, Parser, Subcommand};
use kbheal_core::{
    hold::Reason,
    policy::Source,
    time::{Duration, Time},
};
use kbheal_k8s::{Api, connect};

use crate::output::Format;

/// Heals KubeBlocks databases by policy.
#[derive(Parser)]
#[command(name = "kbheal", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// How to print results; for `run`, how to print logs
    #[arg(short, long, global = true, value_enum, default_value_t, help_heading = "Global options")]
    pub output: Format,
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch the cluster and heal what the policies say
    Run(RunArgs),
    /// Show what would happen if the present state lasted past each policy's `for`; changes nothing
    #[command(after_help = MAKE_A_SNAPSHOT)]
    Plan(PlanArgs),
    /// Check policy files
    Validate(ValidateArgs),
    /// Let a held incident go ahead, for one attempt
    Approve(ApproveArgs),
    /// Ask the daemon to rebuild instances, through the same guards as any policy
    Rebuild(RebuildArgs),
    /// See and steer components' postProvision actions
    #[command(subcommand)]
    PostProvision(PostProvisionCommand),
    /// Print kbheal's CustomResourceDefinitions
    Crds,
}

#[derive(Subcommand)]
pub enum PostProvisionCommand {
    /// Show where each action stands
    List,
    /// Have the daemon run an action that has not succeeded, taking it over from the operator if need be
    Retry {
        /// A PostProvisionRun, or a Component for its latest run
        run: String,
    },
    /// Remove kbheal's fence, so that the operator runs the action again
    Release {
        /// A PostProvisionRun, or a Component for its latest run
        run: String,
    },
}

const MAKE_A_SNAPSHOT: &str = "To make a snapshot for --from:
  kubectl get -A -o json nodes,pv,pvc,pods,jobs,storageclasses,csistoragecapacities,\\
clusters.apps.kubeblocks.io,components.apps.kubeblocks.io,componentdefinitions,instancesets,opsrequests,\\
backups.dataprotection.kubeblocks.io,backuppolicies,backuprepos,actionsets > snapshot.json";

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace [default: the context's for what is given by name, otherwise all]
    #[arg(short, long, global = true, value_name = "NAME")]
    pub namespace: Option<String>,
}

impl ClusterArgs {
    pub async fn connect(&self) -> kbheal_k8s::Result<Api> {
        connect::connect(&connect::Target { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }).await
    }

    pub fn namespace_or_default<'a>(&'a self, api: &'a Api) -> &'a str {
        self.namespace.as_deref().unwrap_or(api.default_namespace())
    }
}

#[derive(Args)]
pub struct PolicyPaths {
    /// Policy files, or directories to search for them
    #[arg(long = "policies", required = true, num_args = 1.., value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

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

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub policies: PolicyPaths,
    /// Read the output of `kubectl get` from this file, or `-` for stdin, instead of the cluster
    #[arg(long, value_name = "SNAPSHOT")]
    pub from: Option<PathBuf>,
    /// The time to plan for, like 2026-03-01T09:00:00Z [default: the present]
    #[arg(long, value_name = "TIME")]
    pub now: Option<Time>,
}

#[derive(Args)]
pub struct ValidateArgs {
    /// Policy files, or directories to search for them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
pub struct ApproveArgs {
    /// The incident's name, from `kubectl get incidents`
    #[arg(required_unless_present = "node", conflicts_with = "node")]
    pub incident: Option<String>,
    /// Approve every waiting incident that began on this node
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
    /// Lift this hold too; repeat it for several
    #[arg(long = "override", value_name = "REASON", value_delimiter = ',', value_parser = overridable)]
    pub overrides: Vec<Reason>,
}

#[derive(Args)]
pub struct RebuildArgs {
    /// The instances, by pod name
    #[arg(required = true, value_name = "INSTANCE")]
    pub instances: Vec<String>,
    /// The sources to try, in order: LatestFullBackup, NewBackup, Replica
    #[arg(long, value_name = "SOURCE", value_delimiter = ',', default_value = "LatestFullBackup", value_parser = source)]
    pub from: Vec<Source>,
    /// Restore this backup instead of the latest
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    pub backup: Option<String>,
    /// A variable for the restore job; repeat it for several
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    pub restore_env: Vec<(String, String)>,
    /// How long one attempt may take [default: 2h]
    #[arg(long, value_name = "DURATION", value_parser = positive)]
    pub timeout: Option<Duration>,
    /// Permit a forced request, which is sent only when nothing else works
    #[arg(long)]
    pub force: bool,
    /// Permit a restore when no other copy of the data is left
    #[arg(long)]
    pub allow_data_loss: bool,
    /// Show what the guards say, and ask for nothing
    #[arg(long)]
    pub dry_run: bool,
}

fn at_least_a_day(text: &str) -> Result<Duration, String> {
    let fault = "retries are counted from the Incidents of the last day, so keep them for at least 1d";
    Some(text.parse()?).filter(|kept| *kept >= Duration::days(1)).ok_or_else(|| fault.to_owned())
}

fn positive(text: &str) -> Result<Duration, String> {
    Some(text.parse()?)
        .filter(|length| *length > Duration::seconds(0))
        .ok_or_else(|| "it must be longer than 0s".to_owned())
}

fn overridable(text: &str) -> Result<Reason, String> {
    let reason: Reason = text.parse()?;
    reason.can_be_overridden().then_some(reason).ok_or_else(|| format!("{reason} can never be overridden"))
}

fn source(text: &str) -> Result<Source, String> {
    serde_json::from_value(text.into()).map_err(|error| error.to_string())
}

fn variable(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or_else(|| "write it as NAME=VALUE".to_owned())
}
