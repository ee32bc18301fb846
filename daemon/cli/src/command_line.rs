//! The command line.

use clap::{Parser, Subcommand, ValueEnum};

use crate::{args::ClusterArgs, commands::*, output::Format, run::RunArgs};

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
    /// Show the leader, the policies in force, pauses, and the open incidents by their cause
    Status(status::StatusArgs),
    /// Show what would happen if the present state lasted past each policy's `for`; changes nothing
    Plan(plan::PlanArgs),
    /// Show what would come back if a node, a zone, or any one node died now; changes nothing
    Drill(drill::DrillArgs),
    /// Show why one instance is or is not rebuilt, clause by clause
    Explain(explain::ExplainArgs),
    /// Print the cluster's state, without secrets, for the --from of plan, drill and explain
    #[command(after_help = MAKE_A_SNAPSHOT)]
    Snapshot(snapshot::SnapshotArgs),
    /// Read, check and replay the audit log
    #[command(subcommand)]
    Audit(audit::AuditCommand),
    /// Check an installation, and say how to put right what is wrong
    Doctor(doctor::DoctorArgs),
    /// Check policy files
    Validate(validate::ValidateArgs),
    /// Run the PolicyTest documents that lie among policy files
    Test(test::TestArgs),
    /// List what kbheal knows of each engine, and how that was verified
    Recipes(recipes::RecipesArgs),
    /// Let a held incident go ahead, for one attempt
    Approve(approve::ApproveArgs),
    /// Decline an incident's rebuild, until someone approves it
    Reject(refuse::RefuseArgs),
    /// Stop a rebuild that can still be stopped, and try no other until someone approves it
    Abort(refuse::RefuseArgs),
    /// Hold all healing of a cluster, of a node, or of the fleet
    Pause(pause::PauseArgs),
    /// End a pause
    Resume(pause::Subject),
    /// Ask the daemon to rebuild instances, through the same guards as any policy
    Rebuild(rebuild::RebuildArgs),
    /// Move every instance off a node that still works, one replica of each component at a time
    Evacuate(evacuate::EvacuateArgs),
    /// List where each component's rows are, and give up what is kept
    Copies(copies::CopiesArgs),
    /// Say that the disks of nodes which are down are gone for good, so that they no longer count as an outage
    WriteOff(write_off::WriteOffArgs),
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

const MAKE_A_SNAPSHOT: &str = "kubectl can make one too, though with secrets in it:
  kubectl get -A -o json nodes,pv,pvc,pods,jobs,storageclasses,csistoragecapacities,\\
clusters.apps.kubeblocks.io,components.apps.kubeblocks.io,componentdefinitions,instancesets,opsrequests,\\
backups.dataprotection.kubeblocks.io,backuppolicies,backuprepos,actionsets > snapshot.json";

impl Cli {
    /// What clap cannot check, because the global flags suit some commands and not others.
    pub fn misuse(&self) -> Option<String> {
        let suits = match (&self.command, self.output) {
            (_, Format::Text | Format::Json) => true,
            (Command::Audit(audit::AuditCommand::List(_) | audit::AuditCommand::Rebuilds(_)), format) => {
                format == Format::Csv
            }
            (Command::Validate(_), format) => format == Format::Github,
            (Command::Test(_), format) => format != Format::Csv,
            _ => false,
        };
        if !suits {
            return Some(format!("this command has no --output {}", self.output.to_possible_value()?.get_name()));
        }
        let namespaces = &self.cluster.namespaces;
        let fault = match self.command {
            Command::Approve(_)
            | Command::Rebuild(_)
            | Command::Abort(_)
            | Command::Reject(_)
            | Command::Pause(_)
            | Command::Resume(_)
            | Command::PostProvision(_)
                if namespaces.len() > 1 =>
            {
                "this command takes one --namespace"
            }
            // To the API server an empty name means all of them.
            Command::Run(_) | Command::Doctor(_) if namespaces.iter().any(String::is_empty) => "a --namespace is empty",
            Command::WriteOff(_) if !namespaces.is_empty() => {
                "a write-off is for the whole cluster, and takes no --namespace"
            }
            Command::Evacuate(_) if !namespaces.is_empty() => {
                "an evacuation is for the whole node, and takes no --namespace"
            }
            Command::Snapshot(_) if !namespaces.is_empty() => {
                "a snapshot has every namespace, since the limits count across them; give --namespace to what reads it"
            }
            _ => return None,
        };
        Some(fault.to_owned())
    }
}
