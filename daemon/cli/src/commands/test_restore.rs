//! `kbheal test-restore`

use std::{process::ExitCode, time::Duration};

use anyhow::{Context as _, ensure};
use clap::Args;
use kbheal_k8s::{discovery, own};
use kbheal_model::{
    Key,
    account::CopyAccount,
    restoration::{TestOutcome, Tests},
};

use super::copies::order;
use crate::{
    answers::report::ToTest,
    args::ClusterArgs,
    asking::{DaemonsLease, Leader},
    output::Format,
};

const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct TestRestoreArgs {
    /// The cluster, or one of its components as CLUSTER-COMPONENT
    cluster: String,
    /// Test this backup, even if it has failed before [default: what kbheal would restore for a last copy]
    #[arg(long, value_name = "NAME")]
    backup: Option<String>,
    #[command(flatten)]
    lease: DaemonsLease,
}

pub async fn test_restore(args: &TestRestoreArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<ExitCode> {
    let (cluster, name) = &cluster.narrowed_by(&args.cluster)?;
    let asker = args.lease.find(cluster.connect().await?).await?;
    discovery::require_crds(&asker.api).await?;
    ensure!(asker.leader != Leader::None, "no daemon holds Lease {}, so nobody would run the test", asker.lease);
    let (namespace, name) = asker.ask(&ToTest { cluster: name.clone() }, cluster, format).await?;
    let set = Key::new(namespace, name);
    let number =
        order(&asker.api, &set, format!("{}{}", Tests::ORDER, args.backup.as_deref().unwrap_or_default()).into())
            .await?;
    let mut told = String::new();
    loop {
        let account: CopyAccount =
            own::get(&asker.api, &CopyAccount::key_for(&set)).await?.context("the component is gone")?;
        let tests = account.status.tests.unwrap_or_default();
        if let Some(result) = tests.results.iter().find(|result| result.test.order >= number) {
            format.print(result, || vec![result.message.clone()])?;
            return Ok(ExitCode::from(match result.outcome {
                TestOutcome::Passed => 0,
                TestOutcome::Failed => 1,
                TestOutcome::Inconclusive => 3,
            }));
        }
        let is_taken = account.status.orders_taken >= number;
        ensure!(
            !is_taken || tests.asked.is_some(),
            "a later test has taken the place of its result; see `kbheal copies`"
        );
        let news = match tests.running.as_ref().and_then(|test| Some((&test.cluster, test.of.as_ref()?))) {
            Some((trial, of)) => format!("Trial cluster {trial} restores {}.", of.describe()),
            None if is_taken => {
                "The test waits for its turn. Other tests, rebuilds, an outage or a pause come first.".to_owned()
            }
            None => String::new(),
        };
        if news != std::mem::replace(&mut told, news.clone()) && !news.is_empty() {
            tracing::info!("{news}");
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
