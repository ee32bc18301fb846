//! `kbheal completions`

use std::process::ExitCode;

use clap::Args;

use crate::output::Format;

#[derive(Args)]
pub struct CompletionsArgs {}

pub fn completions(_: &CompletionsArgs, _: Format) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
