//! `kbheal snapshot`

use std::path::PathBuf;

use chrono::Utc;
use clap::Args;
use kbheal_k8s::dump::Export;

use crate::{
    args::ClusterArgs,
    fleet::{listable_kinds, read_snapshot},
    output,
};

#[derive(Args)]
pub struct SnapshotArgs {
    /// Cut down the output of `kubectl get` in this file, or `-` for stdin, instead of reading the cluster
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

pub async fn snapshot(args: &SnapshotArgs, cluster: &ClusterArgs) -> anyhow::Result<()> {
    let export = match &args.from {
        Some(path) => read_snapshot(path, Export::of)?,
        None => {
            let api = cluster.connect().await?;
            Export::live(&api, &listable_kinds(&api).await?, Utc::now()).await?
        }
    };
    output::stream(|out| Ok(out.write_all(export.to_json().as_bytes())?))
}
