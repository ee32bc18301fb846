//! Loads the fleet for a command that only looks: from a snapshot file, or from the cluster.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, anyhow};
use chrono::Utc;
use clap::Args;
use kbheal_engine::{
    Context, Options, report,
    report::{Detail, Report},
};
use kbheal_k8s::{Api, discovery, dump, live, rights};
use kbheal_model::{Kind, time::Time};
use kbheal_policy::PolicySet;

use crate::args::ClusterArgs;

#[derive(Args)]
pub struct FleetArgs {
    /// Read a snapshot from this file, or `-` for stdin, instead of the cluster
    #[arg(long, value_name = "SNAPSHOT")]
    pub from: Option<PathBuf>,
    /// The time to decide for, like 2026-03-01T09:00:00Z [default: when `kbheal snapshot` took it, else the present]
    #[arg(long, value_name = "TIME")]
    pub now: Option<Time>,
}

pub struct Fleet {
    pub context: Context,
    pub now: Time,
    pub api: Option<Api>,
}

impl Fleet {
    pub async fn open(args: &FleetArgs, cluster: &ClusterArgs, policies: PolicySet) -> anyhow::Result<Self> {
        let Some(path) = &args.from else {
            let fleet =
                Self::live(within_reach(cluster.connect().await?, &cluster.namespaces).await?, policies).await?;
            return Ok(Self { now: args.now.unwrap_or(fleet.now), ..fleet });
        };
        let dump = read_snapshot(path, dump::read)?;
        let now = args.now.or(dump.stamp.map(|stamp| stamp.taken_at)).unwrap_or_else(Utc::now);
        let mut fleet = Self { context: Context::new(dump.snapshot, policies, Options::default()), now, api: None };
        fleet.context.take_in_all_pods(dump.occupancy, now);
        Ok(fleet)
    }

    pub async fn live(api: Api, policies: PolicySet) -> anyhow::Result<Self> {
        let snapshot = live::snapshot(&api, &listable_kinds(&api).await?).await?;
        Ok(Self { context: Context::new(snapshot, policies, Options::default()), now: Utc::now(), api: Some(api) })
    }

    /// With the logs and node loads that it needs, where there is a cluster to ask.
    pub async fn report(&mut self) -> anyhow::Result<Report> {
        self.evaluate();
        loop {
            let report = report::plan(&self.context, Detail::Request, self.now);
            let Some(api) = self.api.as_ref().filter(|_| !report.queries.is_empty()) else { return Ok(report) };
            for (instance, query) in &report.queries {
                self.context.take_in(instance, live::ask(api, query).await?, self.now);
            }
        }
    }

    /// A drill may choose any node, so it needs to know how full each is.
    pub async fn prepare_drill(&mut self) -> anyhow::Result<()> {
        if let Some(api) = &self.api {
            self.context.take_in_all_pods(live::occupancy(api).await?, self.now);
        }
        self.evaluate();
        Ok(())
    }

    fn evaluate(&mut self) {
        let is_first = self.context.snapshot.teams_have_changed;
        self.context.evaluate(self.now);
        for (policy, why) in
            self.context.idle_team_policies().filter(|_| is_first && self.context.policies().delegates())
        {
            tracing::warn!(policy = policy.to_string(), cause = why, "a team's policy does not count");
        }
    }
}

/// The whole fleet, since the limits count across it, or else only these namespaces.
pub async fn within_reach(api: Api, namespaces: &[String]) -> anyhow::Result<Api> {
    let needs = rights::Needs { kinds: &[Kind::Cluster], ..rights::Needs::default() };
    if namespaces.is_empty() || rights::review_all(&api, &needs).await?.iter().all(|right| right.missing.is_empty()) {
        return Ok(api);
    }
    tracing::warn!("this user cannot read every namespace, so the limits count only {}", namespaces.join(", "));
    Ok(api.limited_to(namespaces))
}

/// Works before kbheal is installed; where it is, its incidents count too.
pub async fn listable_kinds(api: &Api) -> anyhow::Result<Vec<Kind>> {
    let (own, has_incidents) = ([Kind::Incident, Kind::PostProvisionRun], discovery::require_crds(api).await.is_ok());
    // A team may be allowed to read nothing of kbheal's but its own Incidents.
    let dispensable = |kind: Kind| kind.is_optional() || (kind.is_kbheals() && !(has_incidents && own.contains(&kind)));
    let kinds = rights::readable_kinds(api, false, dispensable).await?;
    rights::require(api, &rights::Needs { kinds: &kinds, ..rights::Needs::default() }).await?;
    Ok(kinds)
}

pub fn read_snapshot<T>(path: &Path, read: fn(Box<dyn Read>) -> Result<T, String>) -> anyhow::Result<T> {
    let open = || {
        let input: Box<dyn Read> =
            if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        read(input).map_err(|cause| anyhow!(cause))
    };
    open().with_context(|| format!("snapshot {}", path.display()))
}
