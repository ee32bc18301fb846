//! `kbheal status`

use std::{io::IsTerminal, time::Duration};

use chrono::Utc;
use clap::Args;
use kbheal_engine::report::{self, Group, State};
use kbheal_k8s::{
    Api, discovery, lease, live,
    standing::{self, Standing},
};
use kbheal_model::{
    Cluster, Key, Kind, Node,
    account::CopyAccount,
    directive::{Action, Directive},
    time::timestamp,
};
use serde::Serialize;

use crate::{
    args::ClusterArgs,
    output::{self, Format, count},
    wording,
};

const LOOK_EVERY: Duration = Duration::from_secs(3);
const SILENT_AFTER_SECONDS: i64 = 60;
const MOST_LISTED: usize = 3;
/// In a large outage the leader and the breaker must not scroll away.
const MOST_CAUSES: usize = 6;

#[derive(Args)]
pub struct StatusArgs {
    /// Keep printing it as it changes
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    lease: DaemonsLease,
}

#[derive(Args)]
pub struct DaemonsLease {
    /// Where kbheal runs
    #[arg(long, value_name = "NAME", default_value = "kbheal")]
    lease_namespace: String,
    /// The name of its Lease
    #[arg(long, value_name = "NAME", default_value = "kbheal")]
    lease_name: String,
}

impl DaemonsLease {
    pub fn key(&self) -> Key {
        Key::new(&self.lease_namespace, &self.lease_name)
    }
}

pub fn live_leader(holder: Option<(String, kbheal_model::time::Time)>) -> Option<String> {
    holder.filter(|(_, renewed)| (Utc::now() - *renewed).num_seconds() < SILENT_AFTER_SECONDS).map(|(name, _)| name)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    leader: Option<String>,
    daemon: Option<Standing>,
    pauses: Vec<String>,
    evacuations: Vec<String>,
    /// Where the newest rows may not be on the primary.
    rows_at_stake: Vec<String>,
    causes: Vec<Group>,
    /// What this user may not read. A team sees its own incidents all the same.
    unread: Vec<&'static str>,
}

pub async fn status(args: &StatusArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let api = cluster.connect().await?.limited_to(&cluster.namespaces);
    discovery::require_crds(&api).await?;
    let (key, mut shown) = (args.lease.key(), None);
    loop {
        match Status::read(&api, &key).await.map(|status| (status.lines(&key), status)) {
            Ok((lines, status)) if shown.as_ref() != Some(&lines) => {
                if args.watch && format == Format::Text {
                    let clear = if std::io::stdout().is_terminal() { "\x1b[2J\x1b[H" } else { "\n" };
                    output::stream(|out| Ok(writeln!(out, "{clear}As of {}", timestamp(Utc::now()))?))?;
                }
                format.print(&status, || lines.clone())?;
                shown = Some(lines);
            }
            Ok(_) => {}
            // The API server may well be in trouble just when someone watches.
            Err(error) if shown.is_some() => tracing::warn!(cause = error.to_string(), "cannot look just now"),
            Err(error) => return Err(error.into()),
        }
        if !args.watch {
            return Ok(());
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

impl Status {
    async fn read(api: &Api, key: &Key) -> kbheal_k8s::Result<Self> {
        let (mut snapshot, mut unread) = (live::snapshot(api, &[Kind::Incident]).await?, Vec::new());
        for kind in [Kind::Directive, Kind::CopyAccount, Kind::Cluster, Kind::Node] {
            if_allowed(live::relist(api, &mut snapshot, kind).await, kind.name(), &mut unread)?;
        }
        let holder = if_allowed(lease::holder(api, key).await, "Lease", &mut unread)?;
        let daemon = if_allowed(standing::read(api, key).await, "HealingStatus", &mut unread)?;
        let ordered =
            snapshot.all::<Directive>().filter_map(|it| Some(it.describe_pause_until(it.pause()?.quiet_until)));
        let clusters = snapshot.all::<Cluster>().filter(|it| it.paused).map(|it| format!("Cluster {}", it.key));
        let nodes = snapshot.all::<Node>().filter(|it| it.paused).map(|it| format!("Node {}", it.key));
        let annotated = clusters.chain(nodes).map(|object| format!("{object} has the annotation kbheal.io/paused."));
        let evacuations =
            snapshot.all::<Directive>().filter(|it| it.action() == Action::Evacuate && it.spec.undone_by.is_none());
        let mut causes = report::groups(&snapshot);
        causes.iter_mut().for_each(|group| {
            group.done_about = daemon.as_ref().and_then(|it| it.done_about.get(&group.cause.to_string()).copied())
        });
        Ok(Self {
            leader: live_leader(holder),
            pauses: ordered.chain(annotated).collect(),
            evacuations: evacuations.map(|it| it.node().name.to_string()).collect(),
            rows_at_stake: snapshot.all::<CopyAccount>().filter_map(rows_at_stake).collect(),
            daemon,
            causes,
            unread,
        })
    }

    fn lines(&self, key: &Key) -> Vec<String> {
        let mut lines = Vec::new();
        let mut say = |topic: &str, text: String| lines.push(format!("{topic:<10}{text}"));
        match &self.leader {
            Some(leader) if self.daemon.as_ref().is_some_and(|it| it.observe_only) => {
                say("Leader", format!("{leader}, which only observes"))
            }
            Some(leader) => say("Leader", leader.clone()),
            None if self.unread.contains(&"Lease") => {}
            None => say("Leader", format!("NONE holds Lease {key}, so nothing is healed. Run `kbheal doctor`.")),
        }
        if let Some(daemon) = &self.daemon {
            let commit =
                if daemon.revision.is_empty() { String::new() } else { format!("commit {}, ", daemon.revision) };
            say("Policies", format!("{commit}hash {}", daemon.policy_hash));
            daemon
                .conditions
                .iter()
                .filter(|it| it.status != "True")
                .for_each(|it| say("REJECTED", it.message.clone()));
            say("Breaker", if daemon.outage.is_empty() { "off".to_owned() } else { format!("ON. {}", daemon.outage) });
        }
        self.pauses.iter().for_each(|pause| say("Paused", pause.clone()));
        self.evacuations
            .iter()
            .for_each(|node| say("Emptying", format!("{node}. To end that, run `kbheal evacuate {node} --cancel`.")));
        self.rows_at_stake.iter().take(MOST_CAUSES).for_each(|line| say("Rows", line.clone()));
        if self.rows_at_stake.len() > MOST_CAUSES {
            say("Rows", format!("And {} more. Run `kbheal copies`.", self.rows_at_stake.len() - MOST_CAUSES));
        }
        if !self.unread.is_empty() {
            say("Unknown", format!("This user cannot read: {}.", self.unread.join(", ")));
        }
        lines.extend(self.causes.is_empty().then(|| "No incident is open.".to_owned()));
        let (shown, others) = self.causes.split_at(self.causes.len().min(MOST_CAUSES));
        for group in shown {
            lines.extend([String::new(), format!("{}: {}", group.cause, group.tally())]);
            let open = Vec::from_iter(group.incidents.iter().rev().filter(|it| it.state != State::Healed));
            for member in open.iter().take(MOST_LISTED) {
                let holds = Vec::from_iter(member.holds.iter().map(|hold| format!(", {}", hold.reason))).concat();
                lines.push(format!("  {}/{}: {}{holds}", member.namespace, member.incident, member.state.wording()));
            }
            lines.extend(
                (open.len() > MOST_LISTED)
                    .then(|| format!("  and {}", count(open.len() - MOST_LISTED, "other", "others"))),
            );
            lines.extend(
                open.first()
                    .filter(|it| it.state >= State::NeedsApproval)
                    .into_iter()
                    .flat_map(|it| wording::holds(&it.holds)),
            );
            lines.extend(group.command.iter().map(|command| format!("  Next: {command}")));
        }
        if !others.is_empty() {
            let open = others.iter().flat_map(|group| &group.incidents).filter(|it| it.state != State::Healed).count();
            let (causes, open) =
                (count(others.len(), "more cause", "more causes"), count(open, "open incident", "open incidents"));
            lines.extend([String::new(), format!("And {causes}, with {open}. `--output json` has them all.")]);
        }
        lines
    }
}

fn rows_at_stake(CopyAccount { spec, status, .. }: &CopyAccount) -> Option<String> {
    let what = if let Some(stale) = &status.stale_primary {
        stale.describe()
    } else if status.pin.iter().flat_map(|pin| &pin.backups).any(|backup| backup.is_archive) {
        "its last copy was lost, and its log archive has rows that no replica is known to have".to_owned()
    } else {
        format!(
            "volume {} is kept, and its node is Ready",
            status.copies.iter().find(|it| it.is_in_reach == Some(true))?.names()
        )
    };
    Some(format!("{0}/{1}: {what}. Run `kbheal copies {1} -n {0}`.", spec.namespace, spec.cluster))
}

fn if_allowed<T: Default>(
    read: kbheal_k8s::Result<T>,
    what: &'static str,
    unread: &mut Vec<&'static str>,
) -> kbheal_k8s::Result<T> {
    match read {
        Err(error) if error.is_refusal() => {
            unread.push(what);
            Ok(T::default())
        }
        read => read,
    }
}

#[test]
fn a_large_outage_fits_on_a_screen() {
    use kbheal_model::{incident::Incident, snapshot::Snapshot};

    let mut snapshot = Snapshot::default();
    for number in 0..300 {
        let mut incident = Incident { key: Key::new("prod", format!("db{number}-mysql-0.1")), ..Incident::default() };
        incident.spec.cluster = format!("db{number}").into();
        snapshot.apply(incident);
    }
    let causes = report::groups(&snapshot);
    let status = Status {
        leader: None,
        daemon: None,
        pauses: vec![],
        evacuations: vec![],
        rows_at_stake: vec![],
        causes,
        unread: vec![],
    };
    let lines = status.lines(&Key::default());
    assert!(lines.len() < 40 && lines.concat().contains("294 more causes, with 294 open incidents"), "{lines:#?}");
}
