//! `kbheal plan`

use clap::Args;
use kbheal_engine::report::Report;
use serde_json::json;

use super::compare::{CompareArgs, Results};
use crate::{
    answers::plan::{Plan, shown_report, standing},
    args::ClusterArgs,
    asking::SourceArgs,
    output::Format,
    wording,
};

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    compare: CompareArgs,
}

pub async fn plan(args: &PlanArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let Some(old_policies) = args.compare.old_policies()? else {
        return args.source.ask(&Plan {}, cluster, format).await?.print(format);
    };
    let mut fleet = args.source.read(cluster).await?;
    let new = results(&shown_report(&mut fleet.scene(cluster, format)).await?);
    fleet.context.set_policies(old_policies);
    let comparison = new.changes_from(&results(&shown_report(&mut fleet.scene(cluster, format)).await?));
    format.print(&json!({"changes": comparison.changes}), || comparison.lines)
}

fn results(report: &Report) -> Results {
    let mut results = Results::default();
    for decision in &report.decisions {
        results.add(decision.instance.to_string(), decision, wording::decision(decision));
    }
    for one in &report.post_provision {
        results.add(format!("{}/{}", one.namespace, one.run), one, vec![standing(one)]);
    }
    results
}
