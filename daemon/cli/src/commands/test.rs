//! `kbheal test`

use std::process::ExitCode;

use clap::Args;

use crate::output::Format;

#[derive(Args)]
pub struct TestArgs {}

pub fn test(_: &TestArgs, _: Format) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
