//! `kbheal write-off`

use chrono::Utc;
use clap::Args;
use kbheal_k8s::crd;
use kbheal_model::directive::{Directive, Order};
use serde_json::json;

use super::directives;
use crate::{answers::write_off::WriteOff, args::ClusterArgs, asking::DaemonsLease, output::Format};

#[derive(Args)]
pub struct WriteOffArgs {
    #[command(flatten)]
    question: WriteOff,
    #[command(flatten)]
    lease: DaemonsLease,
}

pub async fn write_off(
    WriteOffArgs { question, lease }: &WriteOffArgs,
    cluster: &ClusterArgs,
    format: Format,
) -> anyhow::Result<()> {
    let api = cluster.connect().await?;
    crd::require_up_to_date(&api).await?;
    let by = directives::author(&api).await?;
    // Every name is checked before anything is written.
    let chosen = lease.find(api.clone()).await?.ask(question, cluster, format).await?;
    for (node, stands) in &chosen {
        let directive = Directive::about(Order::WriteOff, node.clone(), &by, Utc::now());
        match (question.undo, stands) {
            (true, _) => directives::undo(&api, &directive, &by).await?,
            (false, false) => directives::replace(&api, &directive).await?,
            // One that stands keeps its author.
            (false, true) => {}
        }
    }
    let nodes = Vec::from_iter(chosen.iter().map(|(node, _)| &node.name));
    let what = if question.undo { "counts as down again" } else { "written off" };
    format.print(&json!({"nodes": nodes, "undone": question.undo}), || {
        nodes.iter().map(|node| format!("{node}: {what}")).collect()
    })
}
