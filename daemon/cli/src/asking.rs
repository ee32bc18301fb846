//! Finds the daemon and puts a question to it, or else reads the fleet to answer it here.

use std::{path::PathBuf, time::Duration};

use anyhow::{anyhow, bail, ensure};
use chrono::Utc;
use clap::Args;
use kbheal_k8s::{Api, inquiry, lease};
use kbheal_model::{Key, inquiry::Spec};
use kbheal_policy::PolicySet;

use crate::{
    answers::{Letter, Question, Reply, settings::WhichSettings},
    args::ClusterArgs,
    fleet::{Fleet, FleetArgs, within_reach},
    output::Format,
    policies,
};

const USUAL_NAME: &str = "kbheal";
const SILENT_AFTER_SECONDS: i64 = 60;
/// A daemon that has just become ready takes the Lease a moment later.
const HANDOVER_TAKES: Duration = Duration::from_millis(300);

#[derive(Args)]
pub struct DaemonsLease {
    /// Where kbheal runs [default: that of the cluster's only daemon, or else kbheal]
    #[arg(long, alias = "daemon-namespace", value_name = "NAME")]
    lease_namespace: Option<String>,
    /// The name of its Lease [default: that of the cluster's only daemon, or else kbheal]
    #[arg(long, value_name = "NAME")]
    lease_name: Option<String>,
}

/// For a command that can also try other policies, or a snapshot.
#[derive(Args)]
pub struct SourceArgs {
    /// Policy files, or directories to search for them [default: the running daemon's policies, limits and rights]
    #[arg(long = "policies", num_args = 1.., value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    pub lease: DaemonsLease,
}

pub struct Asker {
    pub api: Api,
    pub lease: Key,
    pub leader: Leader,
}

#[derive(Clone, PartialEq)]
pub enum Leader {
    Named(String),
    None,
    /// The user may not read the Lease.
    Unknown,
}

/// Why the daemon has given no answer.
pub enum Silence {
    Declined,
    Absent(String),
}

impl DaemonsLease {
    pub fn key(&self) -> Key {
        let [namespace, name] = [&self.lease_namespace, &self.lease_name].map(|it| it.as_deref().unwrap_or(USUAL_NAME));
        Key::new(namespace, name)
    }

    pub async fn find(&self, api: Api) -> anyhow::Result<Asker> {
        let mut lease = self.key();
        let mut leader = leader_of(&api, &lease).await?;
        if !matches!(leader, Leader::Named(_))
            && self.lease_namespace.is_none()
            && self.lease_name.is_none()
            && let Ok([only]) = inquiry::known_daemons(&api).await.as_deref()
        {
            (lease, leader) = (only.clone(), leader_of(&api, only).await?);
        }
        if leader == Leader::None {
            tokio::time::sleep(HANDOVER_TAKES).await;
            leader = leader_of(&api, &lease).await?;
        }
        Ok(Asker { api, lease, leader })
    }
}

async fn leader_of(api: &Api, lease: &Key) -> anyhow::Result<Leader> {
    Ok(match lease::holder(api, lease).await {
        Ok(Some((name, renewed))) if (Utc::now() - renewed).num_seconds() < SILENT_AFTER_SECONDS => Leader::Named(name),
        Err(error) if error.is_refusal() => Leader::Unknown,
        held => held.map(|_| Leader::None)?,
    })
}

impl SourceArgs {
    pub async fn ask<Q: Question>(
        &self,
        question: &Q,
        cluster: &ClusterArgs,
        format: Format,
    ) -> anyhow::Result<Q::Answer> {
        if self.paths.is_empty() && self.fleet.from.is_none() && self.fleet.now.is_none() {
            return self.lease.find(cluster.connect().await?).await?.ask(question, cluster, format).await;
        }
        question.answer(&mut self.read(cluster).await?.scene(cluster, format)).await
    }

    pub async fn read(&self, cluster: &ClusterArgs) -> anyhow::Result<Fleet> {
        if !self.paths.is_empty() {
            return Fleet::open(&self.fleet, cluster, policies::load(&self.paths)?).await;
        }
        ensure!(self.fleet.from.is_none(), "a snapshot has no policies, so give them with --policies");
        let mut fleet = self.lease.find(cluster.connect().await?).await?.read_as_the_daemon(cluster, false).await?;
        fleet.now = self.fleet.now.unwrap_or(fleet.now);
        Ok(fleet)
    }
}

impl Asker {
    pub async fn ask<Q: Question>(
        &self,
        question: &Q,
        cluster: &ClusterArgs,
        format: Format,
    ) -> anyhow::Result<Q::Answer> {
        match self.ask_the_daemon(question, cluster, format).await? {
            Ok(answer) => Ok(answer),
            Err(silence) => self.answer_here(question, &silence, cluster, format).await,
        }
    }

    pub async fn answer_here<Q: Question>(
        &self,
        question: &Q,
        silence: &Silence,
        cluster: &ClusterArgs,
        format: Format,
    ) -> anyhow::Result<Q::Answer> {
        let api = self.api.clone();
        let mut fleet = match silence {
            _ if !Q::KINDS.is_empty() => Fleet::of_kinds(api.limited_to(&cluster.namespaces), Q::KINDS).await?,
            Silence::Declined => self.read_as_the_daemon(cluster, Q::SEES_ALL).await?,
            Silence::Absent(why) if question.needs_policies() => return Err(lack_of_policies(why)),
            Silence::Absent(why) => {
                tracing::warn!("{why}, so this goes by the built-in recipes and limits");
                Fleet::live(within_reach(api, &cluster.namespaces).await?, PolicySet::default()).await?
            }
        };
        question.answer(&mut fleet.scene(cluster, format)).await
    }

    async fn read_as_the_daemon(&self, cluster: &ClusterArgs, sees_all: bool) -> anyhow::Result<Fleet> {
        let settings = match self.ask_the_daemon(&WhichSettings {}, cluster, Format::Text).await? {
            Ok(settings) => settings,
            Err(Silence::Declined) => return Err(lack_of_policies("the daemon cannot pass its policies on")),
            Err(Silence::Absent(why)) => return Err(lack_of_policies(&why)),
        };
        let api = self.api.clone().limited_to(if sees_all { &[] } else { &settings.namespaces });
        let mut fleet = Fleet::live(within_reach(api, &cluster.namespaces).await?, PolicySet::default()).await?;
        fleet.context = settings.context(fleet.context.snapshot)?;
        Ok(fleet)
    }

    /// The platform's people ask in the daemon's namespace, and a team in its own.
    pub async fn ask_the_daemon<Q: Question>(
        &self,
        question: &Q,
        cluster: &ClusterArgs,
        format: Format,
    ) -> anyhow::Result<Result<Q::Answer, Silence>> {
        let lease = &self.lease;
        if self.leader == Leader::None {
            return Ok(Err(Silence::Absent(format!("no daemon is running, since none holds Lease {lease}"))));
        }
        let (namespaces, body) = (cluster.namespaces.clone(), serde_json::to_value(question)?);
        let letter = Letter { name: Q::NAME.to_owned(), namespaces, wants_json: format == Format::Json, body };
        let spec = Spec { daemon: lease.name.to_string(), question: serde_json::to_string(&letter)? };
        let mut silence = Silence::Declined;
        for namespace in [lease.namespace.as_str()].into_iter().chain(cluster.only_namespace()) {
            let key = Key::new(namespace, format!("{}-{:016x}", Q::NAME, fastrand::u64(..)));
            let why = match inquiry::ask(&self.api, key, spec.clone()).await {
                Ok(Some(reply)) => match serde_json::from_str(&reply)? {
                    Reply::Answer(answer) => return Ok(Ok(serde_json::from_value(answer)?)),
                    Reply::Error(error) => bail!(error),
                    Reply::Declined => return Ok(Err(Silence::Declined)),
                    Reply::NotMine => {
                        silence = Silence::Absent(format!(
                            "the daemon of Lease {lease} does not look after every namespace in question"
                        ));
                        continue;
                    }
                },
                Ok(None) => format!("no daemon has answered within {} s", inquiry::PATIENCE.as_secs()),
                Err(error) => {
                    let hint = if cluster.namespaces.is_empty() { "; a team names its namespace with -n" } else { "" };
                    silence = Silence::Absent(format!("the daemon cannot be asked ({error}{hint})"));
                    continue;
                }
            };
            return Ok(Err(Silence::Absent(why)));
        }
        Ok(Err(silence))
    }
}

fn lack_of_policies(why: &str) -> anyhow::Error {
    anyhow!("this needs the daemon's policies, but {why}. `plan`, `drill` and `explain` can take them from --policies")
}
