//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use kbheal_k8s::{Api, connect};

use crate::{
    commands::{approve, completions, plan, post_provision, rebuild, schema, test, validate},
    output::Format,
    run::RunArgs,
};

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
    Plan(plan::PlanArgs),
    /// Check policy files
    Validate(validate::ValidateArgs),
    /// Run the PolicyTest documents that lie among policy files
    Test(test::TestArgs),
    /// Let a held incident go ahead, for one attempt
    Approve(approve::ApproveArgs),
    /// Ask the daemon to rebuild instances, through the same guards as any policy
    Rebuild(rebuild::RebuildArgs),
    /// See and steer components' postProvision actions
    #[command(subcommand)]
    PostProvision(post_provision::PostProvisionCommand),
    /// Print kbheal's CustomResourceDefinitions
    Crds,
    /// Print the JSON Schema of policy files, for editors
    Schema(schema::SchemaArgs),
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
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
