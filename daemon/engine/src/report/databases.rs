//! Which databases are down or have lost a copy, whether or not any policy looks after them.

use std::collections::BTreeSet;

use kbheal_model::{
    Key, Mode, Text,
    account::{CopyAccount, Place, Verdict},
    replica_group::{Instance, ReplicaGroup},
    time::{Duration, Time},
};
use serde::Serialize;

use super::State;
use crate::Context;

/// A pod that has been away for longer is not merely restarting.
const RESTART_TAKES: Duration = Duration::minutes(2);

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Health {
    Down,
    NoPrimary,
    Degraded,
}

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Outlook {
    NeedsAPerson,
    WillAsk,
    MayPass,
    InHand,
}

/// One component of a Cluster.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Database {
    pub namespace: Text,
    pub cluster: Text,
    pub component: Text,
    pub health: Health,
    pub replicas: usize,
    /// Those that are up, and not known or feared to lack rows.
    pub sound_replicas: usize,
    pub outlook: Outlook,
    /// The others, the most pressing first.
    pub instances: Vec<Unsound>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unsound {
    pub outlook: Outlook,
    pub instance: Text,
    pub node: Text,
    pub symptoms: String,
    /// Of its incident, if it has one.
    pub state: Option<State>,
}

/// The worst first.
pub fn databases(context: &Context, now: Time) -> Vec<Database> {
    let unhealthy = context.findings.iter().filter(|(_, it)| it.unhealthy_since.is_some()).map(|(id, _)| id.set());
    let has_stale_copy = |it: &&CopyAccount| it.status.copies.iter().any(|copy| copy.verdict == Verdict::Fails);
    let stale = context.snapshot.unordered().filter(has_stale_copy).map(CopyAccount::set);
    databases_among(context, unhealthy.chain(stale), now)
}

pub fn databases_among(context: &Context, sets: impl Iterator<Item = Key>, now: Time) -> Vec<Database> {
    let groups = BTreeSet::from_iter(sets).into_iter().filter_map(|set| ReplicaGroup::find(&context.snapshot, &set));
    let mut found = Vec::from_iter(groups.filter_map(|group| Database::of(context, &group, now)));
    found.sort_by_key(|it| (it.health, it.outlook, it.sound_replicas));
    found
}

impl Database {
    fn of(context: &Context, group: &ReplicaGroup, now: Time) -> Option<Self> {
        let unsound = group.instances.iter().filter(|it| !it.is_a_copy() || group.lacks_role(it));
        let mut instances = Vec::from_iter(unsound.map(|instance| Unsound::of(context, group, instance, now)));
        instances.sort_by_key(|it| it.outlook);
        let is_not_meant_to_serve =
            group.cluster.deleting || group.component.stopped || group.component.phase == "Creating";
        if is_not_meant_to_serve && instances.iter().all(|it| it.state.is_none()) {
            return None;
        }
        let up = || group.instances.iter().filter(|instance| instance.is_up() || instance.has_just_restarted());
        let health = match up().next() {
            None => Health::Down,
            Some(_) if group.set.primary_role.is_some() && !up().any(|it| group.is_primary(it)) => Health::NoPrimary,
            Some(_) => Health::Degraded,
        };
        Some(Self {
            namespace: group.set.key.namespace.clone(),
            cluster: group.set.cluster.clone(),
            component: group.set.component.clone(),
            health,
            replicas: group.instances.len(),
            sound_replicas: group.instances.len() - instances.len(),
            outlook: instances.first()?.outlook,
            instances,
        })
    }

    pub fn name(&self) -> String {
        format!("{}/{} ({})", self.namespace, self.cluster, self.component)
    }

    /// Worded to follow its name.
    pub fn condition(&self) -> String {
        let copies = format!("{} of {} replicas sound", self.sound_replicas, self.replicas);
        match self.health {
            Health::Down => "is DOWN: no replica is up".to_owned(),
            Health::NoPrimary => format!("has NO PRIMARY, with {copies}"),
            Health::Degraded => format!("has lost a copy, with {copies}"),
        }
    }

    pub fn headline(&self) -> String {
        format!("{} {}. {}", self.name(), self.condition(), self.outlook.wording())
    }
}

impl Outlook {
    pub fn wording(self) -> &'static str {
        match self {
            Self::NeedsAPerson => "A person is needed.",
            Self::WillAsk => "If it lasts, kbheal will ask for an approval.",
            Self::MayPass => "It may only be restarting.",
            Self::InHand => "kbheal has it in hand.",
        }
    }
}

impl Unsound {
    fn of(context: &Context, group: &ReplicaGroup, instance: &Instance, now: Time) -> Self {
        let id = group.id_of(instance);
        let finding = context.findings.get(&id);
        let incident = context.open_incident(&id).filter(|it| it.status.unmatched_since.is_none() && !it.is_blank());
        let went_down =
            group.account.copy_of(instance.name).filter(|copy| copy.place == Place::Down).map(|copy| copy.since);
        let since = went_down.into_iter().chain(finding.and_then(|it| it.unhealthy_since)).min();
        let outlook = match incident.map(|it| (State::of(it), it.status.mode, it.last_swap())) {
            Some((State::Waiting, Mode::Observe, None)) => Outlook::NeedsAPerson,
            Some((State::Waiting, Mode::Approve, None)) => Outlook::WillAsk,
            Some((state, ..)) if state.is_moving() => Outlook::InHand,
            None if since.is_some_and(|since| !RESTART_TAKES.has_passed(since, now)) && !is_stuck(instance) => {
                Outlook::MayPass
            }
            _ => Outlook::NeedsAPerson,
        };
        let facts = finding.map_or_else(|| context.facts_of(group, instance, false), |it| it.facts.clone());
        let symptoms = match instance.is_healthy() && instance.is_stale {
            true => "the pod is Ready but fails its proof".to_owned(),
            false => context.symptoms(&id, &facts),
        };
        Self { outlook, instance: id.name, node: facts.node.name, symptoms, state: incident.map(State::of) }
    }

    pub fn describe(&self) -> String {
        let state = self.state.map_or("no policy has taken it up", State::wording);
        format!("{}: {} ({state})", self.instance, self.symptoms)
    }
}

/// No restart looks like this.
fn is_stuck(instance: &Instance) -> bool {
    let is_pod_stuck = instance.pod.is_some_and(|pod| pod.unschedulable || (pod.has_finished() && !pod.terminating));
    is_pod_stuck || instance.location.is_gone()
}
