//! `kbheal schema`

use std::process::ExitCode;

use clap::Args;

use crate::output::Format;

#[derive(Args)]
pub struct SchemaArgs {}

pub fn schema(_: &SchemaArgs, _: Format) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
