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
    ///
    /// At start-up, the daemon checks the policies, the KubeBlocks release, the CRDs, and the rights that the policies
    /// need. If any of them is wrong, it prints the cause and the fix, and exits without having changed anything. If a
    /// right is removed later, the attempt that needs it fails.
    ///
    /// Logs go to stderr, and `RUST_LOG` sets their level. SIGHUP loads the policies again, and SIGTERM ends the daemon
    /// cleanly.
    Run(RunArgs),
    /// Show the databases that are down or have lost a copy, the daemon, and the open incidents by their cause
    Status(status::StatusArgs),
    /// Show what would happen if the present state lasted past each policy's `for`; changes nothing
    ///
    /// The JSON output has three lists. `decisions` has each instance that a policy matches, `unmatched` has the
    /// unhealthy instances that none matches, and `postProvision` has each declared postProvision action. A decision
    /// with the `verdict` `Rebuild` has the whole `opsRequest`. One with the verdict `Hold` has `holds`, each with a
    /// `reason`, a `class` and a `message`. Once the daemon has sent the request, the verdict is `Rebuilding`.
    ///
    /// If a rebuild is to come, `estimate` has `lastBackInSeconds`, the numbers `replicas` and `notCounted`, and the
    /// list `restsOn`. A rebuild is expected to take as long as the component's last one. Without one, kbheal assumes
    /// 100 MiB/s and two minutes more. The estimate leaves out held instances, the time of a fence, and what earlier
    /// rebuilds have used of the hourly budget.
    Plan(plan::PlanArgs),
    /// Show what would come back if a node, a zone, or any one node died now; changes nothing
    ///
    /// A drill assumes that a healthy peer takes over from a lost primary, and that a fence succeeds. It assumes that
    /// the operator notices the loss, unless a postProvision action has yet to succeed. It lets rebuilds take turns, so
    /// `Budget` holds one only if a limit is 0.
    ///
    /// The JSON output has `decisions` and `unmatched` as `plan` does, and each entry also has `lostNode` and
    /// `outcome`. `summary` counts the outcomes, and `estimate` is for the loss that would take longest. `unproven`
    /// names the components whose rebuild no proof would check, including those where a NetworkPolicy may block the
    /// proof. `waivers` has what each waiver excuses.
    Drill(drill::DrillArgs),
    /// Show why one instance is or is not rebuilt, clause by clause
    ///
    /// If no policy matches the instance, the command also says what would happen if its node were lost.
    Explain(explain::ExplainArgs),
    /// Print the cluster's state, without secrets, for the --from of plan, drill and explain
    ///
    /// A snapshot has only the fields that decisions read, so it has no Secret, environment, command or log. It does
    /// have names, labels, addresses, Incidents and the Clusters' annotations, and it notes the KubeBlocks release and
    /// the time.
    ///
    /// `--from` also takes the output of `kubectl get`, as JSON or YAML, as a list or a stream of objects, and in UTF-8
    /// or UTF-16. That output has no time and no Incidents. Without the operator's Deployment, kbheal plans for any
    /// KubeBlocks 1.x as for 1.0. Use JSON for a large fleet, because kbheal holds the text of YAML in memory and reads
    /// it much more slowly.
    #[command(after_help = MAKE_A_SNAPSHOT)]
    Snapshot(snapshot::SnapshotArgs),
    /// Read, check and replay the audit log
    #[command(subcommand)]
    Audit(audit::AuditCommand),
    /// Check an installation, and say how to put right what is wrong
    ///
    /// The command checks KubeBlocks, the CRDs, each right, the policies and the Lease. It checks that Incidents can be
    /// created, that no outage holds all healing, and that the templates for fences exist. It warns of components that
    /// have no usable source, no policy, or no proof that can be taken.
    ///
    /// Outside kbheal's pod, add `--as system:serviceaccount:kbheal:kbheal --lease-namespace kbheal`.
    Doctor(doctor::DoctorArgs),
    /// Check policy files
    ///
    /// The command lists all errors and warnings in policies, recipes and tests, up to 500 of each, and exits with 1 if
    /// it finds an error. Broken YAML hides the other mistakes of its document, and broken CEL those of its expression.
    /// The JSON output has the fields `valid`, `policies`, `recipes`, `tests`, `problems`, `warnings` and `revision`.
    ///
    /// `run` and `plan` refuse the same files, except that they ignore a broken PolicyTest and only warn of four
    /// errors. These are a mistake behind `&&`, `||`, `?:` or a loop, a comparison of types that are never equal, a
    /// cost above the limit but below 10^12 steps, and a set of more than 1,000 policies.
    ///
    /// `validate` warns of a map key that may be missing, and of a phase or a status that does not exist. It also warns
    /// of a policy that can never match or is always overruled, if it can prove that. On very large sets, it gives up
    /// that search.
    Validate(validate::ValidateArgs),
    /// Run the PolicyTest documents that lie among policy files
    ///
    /// A test runs the daemon's own decisions, timers and guards on a simulated clock, and needs no cluster. Kubernetes
    /// and KubeBlocks react at once in it, while a real cluster takes up to a minute. Every node has room, and a
    /// rebuild cures any crash. Once nothing has changed for 15 minutes, the clock moves in whole minutes between
    /// steps.
    ///
    /// The exit code is 1 if a test fails, a file has an error, a test expects nothing, or no test is found.
    Test(test::TestArgs),
    /// List what kbheal knows of each engine, and how that was verified
    Recipes(recipes::RecipesArgs),
    /// Let a held incident go ahead, for one attempt
    ///
    /// The command prints what is at stake, and what will still hold the rebuild. If the loss grows before the attempt
    /// begins, kbheal asks again.
    ///
    /// If you name an Incident that is `Unverified`, or whose proof cannot be taken, your approval says that you have
    /// checked the data.
    Approve(approve::ApproveArgs),
    /// Decline an incident's rebuild, until someone approves it
    Reject(refuse::RefuseArgs),
    /// Stop a rebuild that can still be stopped, and try no other until someone approves it
    ///
    /// The command waits until the rebuild has stopped, or says that it is too late.
    Abort(refuse::RefuseArgs),
    /// Hold all healing of a cluster, of a node, or of the fleet
    ///
    /// A pause also stops the rebuilds that can still be stopped, and keeps old volumes past `keepOldVolume`. A
    /// namespace's admin can pause its clusters, and all else takes cluster-wide rights.
    Pause(pause::PauseArgs),
    /// End a pause
    Resume(pause::Subject),
    /// Ask the daemon to rebuild instances, through the same guards as any policy
    ///
    /// The flags take the place of a policy's `rebuild` section. The command refuses a healthy instance unless you give
    /// `--allow-ready`, but accepts one whose rebuild has left it stale. The daemon drops the request if the instance
    /// recovers.
    Rebuild(rebuild::RebuildArgs),
    /// Move every instance off a node or a pool that still works, one replica of each component at a time
    ///
    /// A move is an in-place rebuild onto another node, from the source `Recommended`. The instance keeps its name, the
    /// Cluster's spec does not change, and the old volume is kept for at least 72 hours. The command is itself the
    /// permission for `force` and for rebuilding a Ready replica. Its records name the policy `kbheal.evacuate`.
    Evacuate(evacuate::EvacuateArgs),
    /// List where each component's rows are, and give up what is kept
    ///
    /// The command warns if no daemon is there to keep the accounts.
    /// `release` and `accept` need the cluster-wide right to patch `copyaccounts.kbheal.io`.
    Copies(copies::CopiesArgs),
    /// Restore a database's backup into a trial cluster, check the data, and delete that cluster
    ///
    /// The daemon runs the test, which needs the chart's `rights.trialClusters`. The command waits for the result, and
    /// the test goes on if you interrupt it. The exit code is 0 if it has passed, 1 if it has failed, and 3 if it is
    /// inconclusive. You need the cluster-wide right to patch `copyaccounts.kbheal.io`.
    TestRestore(test_restore::TestRestoreArgs),
    /// Show each database's losses in a period, what it would lose now, and its last restore test
    ///
    /// A loss lasts from when the instance went down until its Incident ended. DOWN is the time in which every replica
    /// was lost, so it leaves out failovers. NO REDUNDANCY is the time in which a loss left one replica at most, and
    /// DEGRADED the time in which any was lost. These go by the present number of replicas. WOULD LOSE NOW is the age of
    /// the newest writes that kbheal could restore if all the disks died. You need the cluster-wide right to list
    /// `rebuildrecords.kbheal.io`.
    Report(report::ReportArgs),
    /// Say that the disks of nodes which are down are gone for good, so that they no longer count as an outage
    ///
    /// A write-off ends an outage with no cooldown, and needs cluster-wide rights. It covers only nodes that are down
    /// and hold instances, and lapses for a node that is heard from again. `--zone` finds a deleted node only if an
    /// open Incident has its zone.
    WriteOff(write_off::WriteOffArgs),
    /// See and steer components' postProvision actions
    #[command(subcommand)]
    PostProvision(post_provision::PostProvisionCommand),
    /// Print kbheal's CustomResourceDefinitions
    Crds,
    /// Print the JSON Schema of policy files, for editors
    ///
    /// To use the schema with the YAML language server, start a file with `# yaml-language-server: $schema=FILE`. Keep
    /// the schema outside the policy directory, or kbheal will read it as a policy. The schema does not check CEL.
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
            (
                Command::Audit(audit::AuditCommand::List(_) | audit::AuditCommand::Rebuilds(_)) | Command::Report(_),
                format,
            ) => format == Format::Csv,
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
