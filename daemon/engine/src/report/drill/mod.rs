//! What would come back if some nodes died now. The loss is laid over the snapshot, which does not change.

mod aftermath;

use std::{collections::BTreeSet, panic, thread};

use aftermath::Aftermath;
use kbheal_model::{
    InstanceId, Key, Mode, Node, PersistentVolume,
    account::{Copy, Place},
    admits,
    hold::{Class, Hold},
    replica_group::{Instance, ReplicaGroup},
    snapshot::Link,
    time::Time,
};
use serde::{Serialize, Serializer};
use strum::VariantArray;

use super::decision::{Decision, Detail};
use crate::{
    Context,
    context::{LogEvidence, matches},
    decide::{self, Arrival, Case, FleetState, Mandate, Subject},
};

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, VariantArray)]
pub enum DrillOutcome {
    /// Its volumes outlive the node, so the pod moves and there is nothing to rebuild.
    Rescheduled,
    Healed,
    /// Healed after an approval, or once a window opens or a back-off ends.
    Delayed,
    /// Nothing holds it, but its policy only observes.
    Observed,
    Held,
    Uncovered,
    /// Its pod would move, but nothing shows that its data would follow.
    UnknownStorage,
}

/// What would become of one instance.
#[derive(Debug)]
pub struct Forecast {
    pub lost_node: String,
    pub instance: InstanceId,
    pub is_healthy_now: bool,
    pub outcome: DrillOutcome,
    /// `None` if no policy would match.
    pub decision: Option<Decision>,
}

/// As a decision of `plan`, with two more fields.
impl Serialize for Forecast {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Flat<'a> {
            #[serde(flatten)]
            instance: Option<&'a InstanceId>,
            #[serde(flatten)]
            decision: Option<&'a Decision>,
            lost_node: &'a str,
            outcome: DrillOutcome,
        }
        let (decision, instance) = (self.decision.as_ref(), self.decision.is_none().then_some(&self.instance));
        Flat { instance, decision, lost_node: &self.lost_node, outcome: self.outcome }.serialize(out)
    }
}

/// The evidence that is the same for every imagined loss.
pub struct Drill<'a> {
    context: &'a Context,
    fleet: FleetState,
    detail: Detail,
    /// The nodes stop answering and their Nodes stay. Otherwise those are deleted.
    pub are_unreachable: bool,
    now: Time,
}

impl DrillOutcome {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    pub fn is_unhealable(self) -> bool {
        self >= Self::Observed
    }

    fn of(decision: &Decision) -> Self {
        match decision.lasting_hold() {
            Some(_) => Self::Held,
            None if decision.mode == Mode::Observe => Self::Observed,
            None if decision.holds.is_empty() => Self::Healed,
            None => Self::Delayed,
        }
    }
}

impl Decision {
    /// The first hold that neither time nor a plain approval lifts.
    pub fn lasting_hold(&self) -> Option<&Hold> {
        self.holds.iter().find(|hold| !hold.passes_by_itself() && hold.class != Class::Approval)
    }
}

impl<'a> Drill<'a> {
    /// Rebuilds take turns, so a limit above zero holds nothing here.
    pub fn new(context: &'a Context, detail: Detail, now: Time) -> Self {
        Self {
            context,
            fleet: FleetState::gather(context, now).with_nothing_spent(),
            detail,
            are_unreachable: false,
            now,
        }
    }

    /// Loses each of these nodes by itself, on every core.
    pub fn lose_each(&self, nodes: &[&Node]) -> Vec<Forecast> {
        let share = nodes.len().div_ceil(thread::available_parallelism().map_or(1, usize::from)).max(1);
        let work = |nodes: &[&Node]| nodes.iter().flat_map(|node| self.lose(&[node])).collect::<Vec<_>>();
        thread::scope(|scope| {
            let workers: Vec<_> = nodes.chunks(share).map(|nodes| scope.spawn(move || work(nodes))).collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
                .collect()
        })
    }

    /// Loses all of these nodes at once.
    pub fn lose(&self, nodes: &[&Node]) -> Vec<Forecast> {
        let Context { snapshot, outage, policies, .. } = self.context;
        let lost: BTreeSet<&str> = nodes.iter().map(|node| node.key.name.as_str()).collect();
        let mut fleet = self.fleet.with_outage(outage.evidence_without(&lost, &policies.limits));
        let sets: BTreeSet<_> = nodes.iter().flat_map(|node| snapshot.sets_on(node)).collect();
        let mut forecasts = Vec::new();
        for before in sets.iter().filter_map(|set| ReplicaGroup::find(snapshot, set)) {
            let aftermath = Aftermath::of(&before, &lost, self.are_unreachable);
            let after = aftermath.group();
            for (was, is) in before.instances.iter().zip(&after.instances) {
                let Some(node) = was.location.name().filter(|name| lost.contains(name)) else { continue };
                let can_move = self.can_move(is, &lost);
                let decision = if can_move { None } else { self.decide(&after, is, &mut fleet, &lost) };
                let mut volumes = is.disks.iter().filter_map(|disk| disk.volume);
                let without_policy =
                    match volumes.all(|volume| volume.outlives_its_node(&policies.limits.network_drivers)) {
                        _ if !can_move => DrillOutcome::Uncovered,
                        true => DrillOutcome::Rescheduled,
                        false => DrillOutcome::UnknownStorage,
                    };
                forecasts.push(Forecast {
                    lost_node: node.to_owned(),
                    instance: before.id_of(was),
                    is_healthy_now: was.is_healthy(),
                    outcome: decision.as_ref().map_or(without_policy, DrillOutcome::of),
                    decision,
                });
            }
            forecasts.extend(self.stopped_only_copies(&before, &lost));
        }
        forecasts
    }

    /// No policy looks at an instance that is stopped or offline, so it counts only if its data would be lost.
    fn stopped_only_copies(&self, group: &ReplicaGroup, lost: &BTreeSet<&str>) -> Vec<Forecast> {
        let snapshot = &self.context.snapshot;
        let lost_node = |copy: &Copy| {
            let pins = copy.volumes.iter().filter_map(|it| snapshot.get::<PersistentVolume>("", &it.name)?.pin());
            let mut nodes = pins.flat_map(|pin| snapshot.linked::<Node>(Link::NodesCalled(pin.machine.clone())));
            nodes.find(|node| lost.contains(node.key.name.as_str()))
        };
        let present = || group.account.copies.iter().filter(|copy| copy.place != Place::Left && !copy.is_given_up);
        let offline = present().filter(|copy| copy.place == Place::Offline);
        let only = offline.filter(|_| group.account.are_unlike || present().all(|copy| lost_node(copy).is_some()));
        let forecast = |copy: &Copy| {
            Some(Forecast {
                lost_node: lost_node(copy)?.key.name.to_string(),
                instance: group.id_named(&copy.instance),
                is_healthy_now: false,
                outcome: DrillOutcome::Uncovered,
                decision: None,
            })
        };
        only.filter_map(forecast).collect()
    }

    /// A zonal disk is not local, yet it is stranded when its whole zone is lost. And a pod whose node does not
    /// answer is never replaced.
    fn can_move(&self, instance: &Instance, lost: &BTreeSet<&str>) -> bool {
        let reaches_disks = |node: &Node| {
            instance.disks.iter().all(|disk| disk.volume.is_some_and(|volume| admits(&volume.affinity, node)))
        };
        let is_left = |node: &&Node| node.is_ready() && !lost.contains(node.key.name.as_str());
        instance.local_volume().is_none()
            && instance.pods_node.is_none()
            && self.context.snapshot.unordered::<Node>().filter(is_left).any(reaches_disks)
    }

    fn decide(
        &self,
        group: &ReplicaGroup,
        instance: &Instance,
        fleet: &mut FleetState,
        lost: &BTreeSet<&str>,
    ) -> Option<Decision> {
        let (context, mut facts) = (self.context, self.context.facts_of(group, instance, false));
        // Nobody knows which alerts the loss would raise.
        (facts.node.alerts, facts.pod.alerts) = (Some(Vec::new()), Some(Vec::new()));
        // A pod with no node has no crash, so `logMatches` cannot hold.
        let deciding =
            matches(context.policies.candidates(&facts), |_| LogEvidence::NoMatch).find(|it| !it.lacks_a_signal())?;
        let mandate = Mandate::of_match(context, &deciding);
        let incident = context.incident_for(&group.id_of(instance), &group.cluster.uid);
        let case = Case {
            lost_nodes: lost,
            is_rehearsal: true,
            ..Case::new(context, fleet, Subject { group, instance }, &mandate, &incident, self.now)
        };
        let assessment = decide::assess(&case);
        let arrival = assessment
            .target
            .as_ref()
            .map(|node| Arrival::of(&context.snapshot, Subject { group, instance }, Key::default(), node));
        let decision = Decision::new(&case, Some(deciding.policy.sustained_for), assessment, self.detail);
        fleet.expect(arrival.filter(|_| decision.lasting_hold().is_none()));
        Some(decision)
    }
}
