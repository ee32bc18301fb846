//! `kbheal drill`

use std::path::PathBuf;

use clap::Args;
use kbheal_engine::report::{Detail, Forecast};
use serde_json::json;

use super::compare::{CompareArgs, Results};
use crate::{
    answers::{
        Printout,
        drill::{Drill, summary},
    },
    args::ClusterArgs,
    asking::SourceArgs,
    output::Format,
    policies, wording,
};

#[derive(Args)]
pub struct DrillArgs {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    drill: Drill,
    /// Files with DrillWaivers, or directories to search for them. Those among the policies count too
    #[arg(long = "waivers", num_args = 1.., value_name = "PATH")]
    waiver_paths: Vec<PathBuf>,
    #[command(flatten)]
    compare: CompareArgs,
}

pub async fn drill(args: &DrillArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let mut drill = args.drill.clone();
    drill.waivers = policies::load_waivers(&args.waiver_paths)?;
    drill.daemon_namespace = args.source.lease.key().namespace.into();
    let Some(old_policies) = args.compare.old_policies()? else {
        return args.source.ask(&drill, cluster, format).await?.print(format);
    };
    let mut fleet = args.source.read(cluster).await?;
    let scene = &mut fleet.scene(cluster, format);
    let (new, _) = drill.forecasts(scene, Detail::Request).await?;
    let failure = drill.failure(scene, &new);
    fleet.context.set_policies(old_policies);
    let (old, _) = drill.forecasts(&mut fleet.scene(cluster, format), Detail::Request).await?;
    let comparison = results(&new).changes_from(&results(&old));
    let json = json!({"changes": comparison.changes, "summary": summary(&new)});
    Printout { json, lines: comparison.lines, failure }.print(format)
}

fn results(forecasts: &[Forecast]) -> Results {
    let mut results = Results::default();
    for one in forecasts {
        results.add(format!("{}, if {} is lost", one.instance, one.lost_node), one, wording::forecast(one));
    }
    results
}
