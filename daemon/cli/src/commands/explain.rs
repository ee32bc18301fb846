//! `kbheal explain`

use clap::Args;

use crate::{answers::explain::Explain, args::ClusterArgs, asking::SourceArgs, output::Format};

#[derive(Args)]
#[command(override_usage = "kbheal explain <INSTANCE> [OPTIONS]")]
pub struct ExplainArgs {
    /// The instance, by the name of its pod or of its incident
    instance: String,
    #[command(flatten)]
    source: SourceArgs,
}

pub async fn explain(args: &ExplainArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let (cluster, instance) = cluster.narrowed_by(&args.instance)?;
    args.source.ask(&Explain { instance }, &cluster, format).await?.print(format)
}
