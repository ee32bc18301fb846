//! The `kbheal` command.

mod args;
mod commands;
mod input;
mod output;
mod policies;
mod run;

use std::{io::IsTerminal, process::ExitCode};

use args::{Cli, Command};
use clap::Parser;
use commands::*;
use kbheal_core::text::printable;
use output::Format;
use tracing_subscriber::EnvFilter;

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging(cli.output);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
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

async fn dispatch(Cli { command, cluster, output }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Validate(args) => return validate::validate(&args, output),
        Command::Test(args) => return test::test(&args, output),
        Command::Schema(args) => return schema::schema(&args, output),
        Command::Completions(args) => return completions::completions(&args, output),
        Command::Run(args) => run::run(args, &cluster).await,
        Command::Plan(args) => plan::plan(&args, &cluster, output).await,
        Command::Approve(args) => approve::approve(&args, &cluster, output).await,
        Command::Rebuild(args) => rebuild::rebuild(&args, &cluster, output).await,
        Command::PostProvision(command) => post_provision::post_provision(&command, &cluster, output).await,
        Command::Crds => crds::crds(output),
    }
    .map(|()| ExitCode::SUCCESS)
}

/// Logs go to stderr: stdout is for results and audit records.
fn start_logging(format: Format) {
    // kube logs each failed request, which kbheal reports itself, once and with its meaning.
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube_client=off"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        Format::Json => logs.json().init(),
        _ => logs.with_ansi(std::io::stderr().is_terminal()).init(),
    }
}
