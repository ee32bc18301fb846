//! `cargo lab`: kbheal against real kubelets, the real operator and real databases. See docs/design/lab.md.
//!
//! `host` runs outside the lab's namespaces, and starts this program again inside them for everything else.

mod cluster;
mod command;
mod engine;
mod host;
mod scenes;
mod stage;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand, builder::PossibleValuesParser};

use crate::host::{Home, Inputs, KbhealBuild};

/// Starts the lab, plays the scenes and takes the lab down again.
#[derive(Parser)]
#[command(name = "cargo lab", bin_name = "cargo lab", args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    programme: Programme,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    home: Home,
}

#[derive(Args)]
struct Programme {
    /// All of them, if none is named
    #[arg(value_name = "SCENE", value_parser = PossibleValuesParser::new(scenes::ALL.iter().map(|scene| scene.name)))]
    scenes: Vec<String>,
    #[command(flatten)]
    kbheal: KbhealBuild,
}

#[derive(Subcommand)]
enum Command {
    /// Start the lab, and keep it up until Ctrl-C
    Up(Inputs),
    /// Play scenes in the lab that is up
    Play(Programme),
    /// Run a command, such as kubectl or helm, in the lab that is up
    Exec {
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
    #[command(hide = true)]
    Serve,
    #[command(hide = true)]
    Perform { scenes: Vec<String> },
    #[command(hide = true)]
    SwitchOff { node: String },
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Cli::parse()).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("lab: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Whether all went well.
async fn run(Cli { command, programme, inputs, home }: Cli) -> Result<bool> {
    match command {
        None => host::run_once(&home, &inputs, &programme.kbheal, &programme.scenes).await,
        Some(Command::Up(inputs)) => host::keep_up(&home, &inputs).await,
        Some(Command::Play(programme)) => host::play(&home, &programme.kbheal, &programme.scenes).await,
        Some(Command::Exec { command }) => host::exec(&home, &command).await,
        Some(Command::SwitchOff { node }) => cluster::Machine::named(&node)?.power_off().map(|()| true),
        Some(Command::Serve) => cluster::serve().await,
        Some(Command::Perform { scenes }) => stage::perform(&scenes).await,
    }
}
