//! Loads the fleet for a command that only looks: from a snapshot file, or from the cluster.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, anyhow};
use chrono::Utc;
use clap::Args;
use kbheal_engine::{Context, Options};
use kbheal_k8s::{Api, discovery, dump, live, rights};
use kbheal_model::{Kind, OptionalRights, snapshot::Snapshot, time::Time};
use kbheal_policy::PolicySet;

use crate::{answers::Scene, args::ClusterArgs, output::Format};

#[derive(Args, Default)]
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
    /// The kinds that the user may not read.
    pub unread: Vec<Kind>,
}

impl Fleet {
    pub async fn open(args: &FleetArgs, cluster: &ClusterArgs, policies: PolicySet) -> anyhow::Result<Self> {
        let Some(path) = &args.from else {
            let api = within_reach(cluster.connect().await?, &cluster.namespaces).await?;
            let rights = if cluster.impersonates() { rights::optional(&api).await? } else { OptionalRights::ALL };
            let mut fleet = Self::live(api, policies).await?;
            fleet.context.rights = rights;
            return Ok(Self { now: args.now.unwrap_or(fleet.now), ..fleet });
        };
        let dump = read_snapshot(path, dump::read)?;
        let now = args.now.or(dump.stamp.map(|stamp| stamp.taken_at)).unwrap_or_else(Utc::now);
        let mut context = Context::new(dump.snapshot, policies, Options::default());
        context.take_in_all_pods(dump.occupancy, now);
        Ok(Self { context, now, api: None, unread: Vec::new() })
    }

    pub async fn live(api: Api, policies: PolicySet) -> anyhow::Result<Self> {
        let kinds = listable_kinds(&api).await?;
        let context = Context::new(live::snapshot(&api, &kinds).await?, policies, Options::default());
        let unread = Kind::needed_for(api.version).filter(|kind| !kinds.contains(kind)).collect();
        Ok(Self { context, now: Utc::now(), api: Some(api), unread })
    }

    /// As many of these kinds as the user may read.
    pub async fn of_kinds(api: Api, kinds: &[Kind]) -> anyhow::Result<Self> {
        let (mut snapshot, mut unread) = (Snapshot::new(api.version), Vec::new());
        for kind in kinds {
            match live::relist(&api, &mut snapshot, *kind).await {
                Err(error) if error.is_refusal() => unread.push(*kind),
                listed => listed?,
            }
        }
        let context = Context::new(snapshot, PolicySet::default(), Options::default());
        Ok(Self { context, now: Utc::now(), api: Some(api), unread })
    }

    pub fn scene<'a>(&'a mut self, cluster: &'a ClusterArgs, format: Format) -> Scene<'a> {
        let Self { context, now, api, unread } = self;
        let is_first = context.snapshot.teams_have_changed;
        context.evaluate(*now);
        for (policy, why) in context.idle_team_policies().filter(|_| is_first && context.policies().delegates()) {
            tracing::warn!(policy = policy.to_string(), cause = why, "a team's policy does not count");
        }
        Scene {
            context,
            api: api.as_ref(),
            now: *now,
            namespaces: &cluster.namespaces,
            wants_json: format == Format::Json,
            is_the_daemons: false,
            is_for_a_team: false,
            unread,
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
