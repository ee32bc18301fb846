//! Fleet-wide evidence, gathered once for all the decisions of a pass.
//!
//! A tenant with every right in its namespace can delete an Incident. So what holds up other namespaces comes from RebuildRecords.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    Backup, FormerOpsRequest, InstanceSet, Key, Mode, OpsRequest, Text,
    directive::Action,
    hold::Reason,
    incident::{Attempt, Incident, Stage, State},
    rebuild_record::{Outcome, RebuildRecord},
    replica_group::{Disk, Instance, ReplicaGroup},
    snapshot::{Link, Snapshot},
    time::{Duration, Time},
};
use kbheal_policy::{Concurrency, Policy};

use super::{Arrival, Charge, Subject, emptying::Emptying};
use crate::Context;

/// A request is sent within this long of its record's `since`, or the record is renewed first.
pub(crate) const RECORD_IS_GOOD_FOR: Duration = Duration::minutes(1);
/// After its request has ended, an attempt keeps its slot for this long at most, while its volumes are checked.
const LONGEST_CHECK: Duration = Duration::minutes(6);
/// No move begins while the replica of a lost node has at most this much of its `for` left.
const LOSS_IS_IMMINENT: Duration = Duration::minutes(15);

#[derive(Clone, Debug, Default)]
pub(crate) struct FleetState {
    /// The requests that count towards `maxConcurrent`.
    pub(super) slots: BTreeSet<Key>,
    /// Those of them that no other rebuild can take volumes from any more.
    pub(super) past_their_swap: BTreeSet<Key>,
    /// A slot is held by a request that kbheal does not supervise, and that may hang for ever.
    pub(super) has_strangers: bool,
    /// A limit is 0.
    pub(super) is_switched_off: bool,
    /// Two swaps at once can end up with each other's volumes.
    pub(crate) swaps_race: bool,
    /// By target node.
    pub(super) arrivals: BTreeMap<Text, Vec<Arrival>>,
    /// How many more nodes may be fenced.
    pub(super) fences_left: usize,
    /// Those that count towards the hourly budgets.
    pub(super) started: BTreeMap<Key, Charge>,
    pub(super) has_imminent_loss: bool,
    pub(crate) emptying: Emptying,
    /// How many more instances may ask for a node.
    pub(crate) placeholders_left: usize,
    /// The attempts that keep their own cluster busy: the cluster, and the name of the request.
    pub(super) busy: BTreeSet<(Key, Text)>,
    pub(super) outage: Option<String>,
    /// If most of the replicas that are judged look broken, in several components: how many, and of how many.
    pub(super) mostly_broken: Option<(usize, usize)>,
    /// By namespace: the incident that ended on a wrong volume, and the command that acknowledges it.
    pub(super) unverified: BTreeMap<Text, (Key, String)>,
}

impl FleetState {
    pub fn gather(context: &Context, now: Time) -> Self {
        let (snapshot, limits) = (&context.snapshot, &context.policies.limits);
        let former = snapshot.unordered::<FormerOpsRequest>().filter(|request| request.is_unfinished_rebuild);
        let fences = snapshot.directives(Action::Fence).filter(|fence| {
            !Duration::days(1).has_passed(fence.spec.at, now) && context.outage.down_since(&fence.node().name).is_some()
        });
        let mut fleet = Self {
            outage: context.outage(),
            mostly_broken: mostly_broken(context, now),
            slots: former.map(|request| request.key.clone()).collect(),
            is_switched_off: limits.hold_everything(),
            has_imminent_loss: context.open_incidents().any(|incident| is_imminent_loss(context, incident, now)),
            emptying: Emptying::gather(snapshot, now),
            placeholders_left: context.placeholders.left(limits),
            fences_left: context.outage.most_nodes_down(limits).saturating_sub(fences.count()),
            ..Self::default()
        };
        let has_swap_race = snapshot.release().capabilities().has_swap_race;
        fleet.swaps_race = has_swap_race || !fleet.slots.is_empty();
        if has_swap_race {
            let unfinished =
                snapshot.linked::<OpsRequest>(Link::UnfinishedRequests).filter(|request| request.is_rebuild);
            fleet.slots.extend(unfinished.map(|request| request.key.clone()));
        }

        let is_recent =
            |record: &&RebuildRecord| record.is_open() || !Duration::hours(2).has_passed(record.status.since, now);
        let mut supervised = BTreeSet::new();
        for record in snapshot.unordered::<RebuildRecord>().filter(is_recent) {
            let attempt =
                snapshot.find::<Incident>(&record.incident()).and_then(|it| it.attempt_named(&record.spec.ops_request));
            if holds_a_slot(context, record, attempt, now) {
                supervised.insert(record.request());
                fleet.expect(arrival(snapshot, record));
            }
            let counts = context.looks_after(&record.spec.namespace) && is_of_this_hour(record, attempt, now);
            fleet.started.extend(counts.then(|| (record.request(), Charge::recorded(record))));
        }
        fleet.slots.extend(supervised.iter().cloned());
        if fleet.swaps_race {
            let is_past = |request: &&Key| snapshot.find(request).is_some_and(|it| is_past_its_swap(snapshot, it));
            fleet.past_their_swap = fleet.slots.iter().filter(is_past).cloned().collect();
        }
        fleet.has_strangers = fleet
            .slots
            .difference(&supervised)
            .any(|request| limits.max_concurrent != Concurrency::Auto || !fleet.past_their_swap.contains(request));
        context.open_incidents().for_each(|incident| fleet.count_in(incident));
        #[cfg(test)]
        if crate::tests::Guard::Distrust.is_off() {
            fleet.slots.extend(fleet.busy.iter().map(|(cluster, request)| cluster.sibling(request)));
        }
        fleet
    }

    /// Takes in what an earlier decision of the same pass did to its incident.
    pub fn count_in(&mut self, incident: &Incident) {
        // The operator takes one request at a time for each cluster, but its other components need not wait for a proof.
        let is_busy = |it: &&Attempt| it.is_active() && it.stage != Stage::Verifying;
        if let Some(attempt) = incident.active_attempt().filter(is_busy) {
            self.busy.insert((incident.key.sibling(&incident.spec.cluster), attempt.ops_request.clone()));
        }
        if incident.status.state == State::Unverified && incident.is_held_by(Reason::VolumeMismatch) {
            self.unverified.insert(incident.key.namespace.clone(), (incident.key.clone(), incident.approve_command()));
        }
    }

    pub fn with_nothing_spent(self) -> Self {
        let (slots, started, busy) = Default::default();
        Self { slots, started, busy, ..self }
    }

    pub fn with_outage(&self, outage: Option<String>) -> Self {
        Self { outage, ..self.clone() }
    }

    pub fn has_outage(&self) -> bool {
        self.outage.is_some()
    }

    /// For an attempt that the guards have just let go ahead.
    pub fn reserve(&mut self, request: Key, cluster: Key, charge: Charge, arrival: Option<Arrival>) {
        self.busy.insert((cluster, request.name.clone()));
        self.started.insert(request.clone(), charge);
        self.slots.insert(request);
        self.expect(arrival);
    }

    pub fn expect(&mut self, arrival: Option<Arrival>) {
        let Some((node, arrival)) = arrival.and_then(|it| Some((it.pod.node.clone()?, it))) else { return };
        let on_node = self.arrivals.entry(node).or_default();
        on_node.retain(|other| other.pod.key != arrival.pod.key);
        on_node.push(arrival);
    }
}

/// A team chooses its own `for`, and must not hold up the platform's moves with it.
fn is_imminent_loss(context: &Context, incident: &Incident, now: Time) -> bool {
    let is_soon = |end: Time| now < end && end <= LOSS_IS_IMMINENT.after(now);
    incident.status.mode == Mode::Enforce
        && context.timer_end(incident).is_some_and(is_soon)
        && context.policies.named(&incident.status.policy).is_some_and(|policy| !policy.spec.is_a_teams)
        && context.findings.get(&incident.instance()).is_some_and(|it| it.facts.node.gone && it.facts.volume.local)
}

fn mostly_broken(context: &Context, now: Time) -> Option<(usize, usize)> {
    let found = context.findings.iter().filter(|(_, finding)| finding.looks_broken());
    let found = found.filter_map(|(id, finding)| Some((id.set(), &*finding.candidates.first()?.policy)));
    // A team can call its replicas broken at will, which must hold nobody else's.
    let (sets, mut judges): (Vec<Key>, Vec<&Policy>) = found.filter(|(_, it)| !it.spec.is_a_teams).unzip();
    if sets.first() == sets.last() {
        return None;
    }
    judges.sort_by_key(|policy| &policy.spec.name);
    judges.dedup_by_key(|policy| &policy.spec.name);

    let (snapshot, broken, mut judged) = (&context.snapshot, sets.len(), 0);
    for group in snapshot.unordered::<InstanceSet>().filter_map(|set| ReplicaGroup::find(snapshot, &set.key)) {
        judged += judges.iter().map(|policy| judged_by(context, policy, &group, now)).max().unwrap_or(0);
        if judged >= 2 * broken {
            return None;
        }
    }
    Some((broken, judged.max(broken)))
}

/// How many of the component's replicas the policy could find broken. One instance is no replica, but the original.
fn judged_by(context: &Context, policy: &Policy, group: &ReplicaGroup, now: Time) -> usize {
    let needs_proof = policy.when.reads("pod.passesProof");
    let is_judged =
        |it: &&Instance| it.is_up() && (!needs_proof || context.proofs.passes(&group.id_of(it), now).is_some());
    let judged = Vec::from_iter(group.instances.iter().filter(is_judged));
    if !judged.first().is_some_and(|any| policy.covers(&context.facts_of(group, any, false))) {
        return 0;
    }
    judged.len().min(group.instances.len() - 1)
}

fn arrival(snapshot: &Snapshot, record: &RebuildRecord) -> Option<Arrival> {
    let group = ReplicaGroup::find(snapshot, &record.set())?;
    let subject = Subject::named(&group, &record.spec.instance)?;
    Some(Arrival::of(snapshot, subject, record.request(), record.status.target_node.as_ref()?))
}

/// No other rebuild can take its volumes once each is bound to the instance's own claim.
fn is_past_its_swap(snapshot: &Snapshot, request: &OpsRequest) -> bool {
    let stages_nothing = !request.has_backup && snapshot.release().capabilities().rebuilds_without_old_volume;
    let is_in_place = |disk: &Disk| {
        disk.bound().is_some_and(|(claim, volume)| {
            volume.claim.as_ref() == Some(&claim.key)
                && (stages_nothing || volume.rebuilt_by.as_ref() == Some(&request.key.name))
        })
    };
    let has_volumes = |name: &Text| {
        let mut sets = snapshot.linked_keys(&Link::SetsOf(request.key.sibling(&request.cluster)));
        sets.any(|set| {
            ReplicaGroup::find(snapshot, set)
                .is_some_and(|it| it.instance(name).is_some_and(|it| it.disks.iter().all(is_in_place)))
        })
    };
    let has_staged_claims = snapshot.has_temporary_claims(&request.key);
    request.has_succeeded() || (request.is_swapping && !has_staged_claims && request.instances.iter().all(has_volumes))
}

fn holds_a_slot(context: &Context, record: &RebuildRecord, attempt: Option<&Attempt>, now: Time) -> bool {
    let (snapshot, status) = (&context.snapshot, &record.status);
    let is_active = attempt.map_or(!context.looks_after(&record.spec.namespace), Attempt::holds_a_slot);
    let is_backing_up = || status.outcome == Outcome::BackingUp && snapshot.find::<Backup>(&record.request()).is_some();
    let is_under_way = match snapshot.find::<OpsRequest>(&record.request()) {
        Some(request) if !request.is_finished() => true,
        Some(request) => is_active && request.ended.is_none_or(|ended| !LONGEST_CHECK.has_passed(ended, now)),
        None => is_active && (is_backing_up() || !status.schedule_timeout.has_passed(status.since, now)),
    };
    record.is_open() && now < LONGEST_CHECK.after(status.deadline) && is_under_way
}

fn is_of_this_hour(record: &RebuildRecord, attempt: Option<&Attempt>, now: Time) -> bool {
    let since = record.status.since;
    let sent = attempt.map_or(since, |attempt| attempt.started_at.clamp(since, RECORD_IS_GOOD_FOR.after(since)));
    record.status.outcome != Outcome::Withdrawn && !Duration::hours(1).has_passed(sent, now)
}
