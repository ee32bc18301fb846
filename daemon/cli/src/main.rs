//! The `kbheal` command.

mod answers;
mod args;
mod asking;
mod command_line;
mod commands;
mod fleet;
mod output;
mod policies;
#[cfg(test)]
mod reference;
mod run;
mod unproven;
mod wording;

use std::{io::IsTerminal, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, error::ErrorKind};
use command_line::{Cli, Command};
use commands::*;
use kbheal_model::text::printable;
use output::Format;
use tracing_subscriber::EnvFilter;

fn main() -> ExitCode {
    let cli = parse_arguments();
    start_logging(cli.output);
    // The loop runs on this thread. One more does for the watches, the Lease and HTTP, and keeps their memory in one pool.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    match runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(dispatch(cli))) {
        Ok(code) => code,
        Err(error) => {
            match error.downcast_ref::<policies::Rejected>() {
                Some(rejected) => eprint!("{}", rejected.report()),
                None => eprintln!("error: {}", printable(&format!("{error:#}"))),
            }
            ExitCode::FAILURE
        }
    }
}

fn parse_arguments() -> Cli {
    // kubectl runs a program of this name for `kubectl heal`.
    let is_plugin = std::env::args_os().next().is_some_and(|path| Path::new(&path).ends_with("kubectl-heal"));
    let mut command = Cli::command().bin_name(if is_plugin { "kubectl heal" } else { "kbheal" });
    let cli = Cli::from_arg_matches(&command.get_matches_mut()).unwrap_or_else(|error| error.exit());
    match cli.misuse() {
        Some(fault) => command.error(ErrorKind::ArgumentConflict, fault).exit(),
        None => cli,
    }
}

async fn dispatch(Cli { command, cluster, output }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Validate(args) => return validate::validate(&args, output),
        Command::Test(args) => return test::test(&args, output),
        Command::Schema(args) => return schema::schema(&args),
        Command::Completions(args) => return completions::completions(&args, Cli::command(), output),
        Command::TestRestore(args) => return test_restore::test_restore(&args, &cluster, output).await,
        Command::Report(args) => report::report(&args, &cluster, output).await,
        Command::Drill(args) => drill::drill(&args, &cluster, output).await,
        Command::Audit(command) => return audit::audit(&command, &cluster, output).await,
        Command::Doctor(args) => return doctor::doctor(&args, &cluster, output).await,
        Command::Explain(args) => explain::explain(&args, &cluster, output).await,
        Command::Snapshot(args) => snapshot::snapshot(&args, &cluster).await,
        Command::Run(args) => run::run(args, &cluster).await,
        Command::Plan(args) => plan::plan(&args, &cluster, output).await,
        Command::Copies(args) => copies::copies(&args, &cluster, output).await,
        Command::WriteOff(args) => write_off::write_off(&args, &cluster, output).await,
        Command::Evacuate(args) => evacuate::evacuate(&args, &cluster, output).await,
        Command::Status(args) => status::status(&args, &cluster, output).await,
        Command::Abort(args) => refuse::abort(&args, &cluster, output).await,
        Command::Reject(args) => refuse::reject(&args, &cluster, output).await,
        Command::Pause(args) => pause::pause(&args, &cluster, output).await,
        Command::Resume(subject) => pause::resume(&subject, &cluster, output).await,
        Command::Approve(args) => approve::approve(&args, &cluster, output).await,
        Command::Rebuild(args) => rebuild::rebuild(&args, &cluster, output).await,
        Command::PostProvision(command) => post_provision::post_provision(&command, &cluster, output).await,
        Command::Recipes(args) => recipes::recipes(&args, output),
        Command::Crds => crds::crds(output),
    }
    .map(|()| ExitCode::SUCCESS)
}

/// Logs go to stderr: stdout is for results and audit records.
fn start_logging(format: Format) {
    // kube logs each failed request, which kbheal reports itself, once and with its meaning.
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube_client=off"));
    // At its finest level, ureq would log the webhook's URL.
    let filter = ["ureq=off", "ureq_proto=off"].into_iter().flat_map(str::parse).fold(filter, EnvFilter::add_directive);
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        Format::Json => logs.json().init(),
        _ => logs.with_ansi(std::io::stderr().is_terminal()).init(),
    }
}
