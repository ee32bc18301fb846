//! Which databases are in trouble, and what is being done about it.

use std::collections::BTreeMap;

use anyhow::ensure;
use kbheal_engine::report::{self, Card, Database, Group, Health, Outlook, State};
use kbheal_model::{Cluster, Kind, Node, account::CopyAccount, directive::Action, time::Time};
use serde::{Deserialize, Serialize};

use super::{Printout, Question, Scene};
use crate::{output::count, wording};

const MOST_LISTED: usize = 3;
/// In a large outage the worst must not scroll away.
const MOST_CAUSES: usize = 6;
/// A database's health is made of these.
const WORKLOAD: [Kind; 7] = [
    Kind::Cluster,
    Kind::Node,
    Kind::Component,
    Kind::InstanceSet,
    Kind::Pod,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
];

#[derive(Default, Serialize, Deserialize)]
pub struct Status {
    /// The lines about the daemon, which come between the databases and the rest.
    pub daemon: Vec<String>,
    pub is_unattended: bool,
    /// As the daemon has last published them.
    pub done_about: BTreeMap<String, Time>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Findings {
    /// Those that are down or have lost a copy. Unset if that is not known.
    databases: Option<Vec<Database>>,
    /// Those that the daemon looks after, unless it has them all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    namespaces: Vec<String>,
    pauses: Vec<String>,
    evacuations: Vec<String>,
    /// Where the newest rows may not be on the primary.
    rows_at_stake: Vec<String>,
    causes: Vec<Group>,
    /// What this user may not read. A team sees its own incidents all the same.
    unread: Vec<&'static str>,
}

impl Question for Status {
    type Answer = Printout;
    const NAME: &str = "status";
    const KINDS: &[Kind] = &[
        Kind::Incident,
        Kind::Directive,
        Kind::TeamPause,
        Kind::CopyAccount,
        Kind::Cluster,
        Kind::Node,
        Kind::Component,
        Kind::InstanceSet,
        Kind::Pod,
        Kind::PersistentVolumeClaim,
        Kind::PersistentVolume,
    ];

    /// A view that is out of contact could call a database sound that is not.
    fn suits_the_daemon(&self, scene: &Scene) -> bool {
        scene.context.snapshot.stale().is_empty()
    }

    async fn answer(&self, scene: &mut Scene<'_>) -> anyhow::Result<Printout> {
        ensure!(
            !scene.unread.contains(&Kind::Incident),
            "this user may not list incidents.kbheal.io. A team names its namespace with -n"
        );
        let findings = self.findings(scene);
        let card = |group: &Group| {
            let worst = group.incidents.last().filter(|it| it.state == State::NeedsApproval && scene.is_the_daemons)?;
            report::card(scene.context, &worst.instance, scene.now)
        };
        Ok(scene.printout(&findings, || findings.lines(&self.daemon, card)))
    }
}

impl Status {
    fn findings(&self, scene: &Scene) -> Findings {
        let (context, snapshot) = (&*scene.context, &scene.context.snapshot);
        let mut databases = report::databases(context, scene.now);
        databases.retain(|database| scene.includes(&database.namespace));
        databases.iter_mut().filter(|_| self.is_unattended).for_each(|it| it.outlook = Outlook::NeedsAPerson);
        let pauses = snapshot.pauses().filter_map(|it| {
            let order = it.pause().filter(|order| order.namespace.is_empty() || scene.includes(&order.namespace))?;
            Some(it.describe_pause_until(order.quiet_until))
                .filter(|_| !scene.is_for_a_team || it.spec.nodes.is_empty())
        });
        let clusters = snapshot.all::<Cluster>().filter(|it| it.paused && scene.includes(&it.key.namespace));
        let nodes = snapshot.all::<Node>().filter(|it| it.paused && !scene.is_for_a_team);
        let annotated =
            clusters.map(|it| format!("Cluster {}", it.key)).chain(nodes.map(|it| format!("Node {}", it.key)));
        let evacuations =
            snapshot.directives(Action::Evacuate).filter(|it| it.spec.undone_by.is_none() && !scene.is_for_a_team);
        let mut evacuations = Vec::from_iter(evacuations.map(|it| it.node().name.to_string()));
        evacuations.sort();
        let mut causes = report::groups(snapshot, |namespace| scene.includes(namespace));
        let ends = if scene.is_the_daemons { &report::done_about(context, scene.now) } else { &self.done_about };
        causes.iter_mut().for_each(|group| group.done_about = ends.get(&group.cause.to_string()).copied());
        let accounts = snapshot.all::<CopyAccount>().filter(|it| scene.includes(&it.spec.namespace));
        Findings {
            databases: WORKLOAD.iter().all(|kind| !scene.unread.contains(kind)).then_some(databases),
            namespaces: if scene.namespaces.is_empty() { context.namespaces.clone() } else { Vec::new() },
            pauses: pauses
                .chain(annotated.map(|object| format!("{object} has the annotation kbheal.io/paused.")))
                .collect(),
            evacuations,
            rows_at_stake: accounts.filter_map(rows_at_stake).collect(),
            causes,
            unread: scene.unread.iter().map(|kind| kind.name()).collect(),
        }
    }
}

impl Findings {
    fn lines(&self, daemon: &[String], card: impl Fn(&Group) -> Option<Card>) -> Vec<String> {
        let mut lines = self
            .databases
            .as_deref()
            .map_or_else(|| vec!["This user cannot tell which databases are up.".to_owned()], databases);
        lines.push(String::new());
        lines.extend_from_slice(daemon);
        let mut say = |topic: &str, text: String| lines.push(topical(topic, &text));
        if !self.namespaces.is_empty() {
            say("Scope", format!("This daemon sees only the namespaces {}.", self.namespaces.join(", ")));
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
                    .flat_map(|it| wording::card_and_holds(card(group).as_ref(), &it.holds)),
            );
            lines.extend(group.command.iter().map(|command| format!("  Next: {command}")));
            lines.extend(group.command_for_others.iter().map(|command| format!("  Also: {command}")));
        }
        if !others.is_empty() {
            let open = others.iter().flat_map(|group| &group.incidents).filter(|it| it.state != State::Healed).count();
            let (causes, open) =
                (count(others.len(), "more cause", "more causes"), count(open, "open incident", "open incidents"));
            lines.extend([String::new(), format!("And {causes}, with {open}. `--output json` has them all.")]);
        }
        lines.dedup_by(|line, before| line.is_empty() && before.is_empty());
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

pub fn topical(topic: &str, text: &str) -> String {
    format!("{topic:<10}{text}")
}

fn databases(all: &[Database]) -> Vec<String> {
    if all.is_empty() {
        return vec!["Every database is up, with all its copies.".to_owned()];
    }
    let mut lines = Vec::new();
    for database in all.iter().take(MOST_CAUSES) {
        lines.push(database.headline());
        // An incident says more below.
        let unexplained = database.instances.iter().filter(|it| it.state.is_none()).take(MOST_LISTED);
        lines.extend(unexplained.map(|instance| format!("  {}/{}", database.namespace, instance.describe())));
    }
    if let Some(others) = all.get(MOST_CAUSES..).filter(|others| !others.is_empty()) {
        let unavailable = others.iter().filter(|it| it.health != Health::Degraded).count();
        let needy = others.iter().filter(|it| it.outlook == Outlook::NeedsAPerson).count();
        let more = count(others.len(), "more database", "more databases");
        lines.push(format!("And {more}: {unavailable} down or without a primary, and {needy} in need of a person."));
    }
    lines
}

#[test]
fn a_large_outage_fits_on_a_screen() {
    use kbheal_model::{Key, incident::Incident, snapshot::Snapshot};

    let mut snapshot = Snapshot::default();
    for number in 0..300 {
        let mut incident = Incident { key: Key::new("prod", format!("db{number}-mysql-0.1")), ..Incident::default() };
        (incident.spec.cluster, incident.status.detected_at) = (format!("db{number}").into(), Some(Time::UNIX_EPOCH));
        snapshot.apply(incident);
    }
    let lines = Findings { causes: report::groups(&snapshot, |_| true), ..Findings::default() }.lines(&[], |_| None);
    assert!(lines.len() < 40 && lines.concat().contains("294 more causes, with 294 open incidents"), "{lines:#?}");
}
