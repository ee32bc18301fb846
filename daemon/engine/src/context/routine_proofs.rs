//! Proofs of replicas that have not been rebuilt: for the account of copies, for a policy that reads them, before a
//! switchover, and to learn of a pause.

use chrono::{DurationRound, TimeDelta};
use kbheal_model::{
    InstanceId, Key, Kind, Pod,
    facts::Facts,
    hold::Hold,
    incident::{Incident, Motive},
    replica_group::{Instance, ReplicaGroup},
    snapshot::Link,
    time::{Duration, Time},
};
use kbheal_policy::recipe::{Probe, ProofCall};

use super::{Context, ProofProgress};
use crate::{Effect, Owner, Step};

const AT_REST: Duration = Duration::minutes(1);
/// While something turns on the answer.
const WATCHED: Duration = Duration::seconds(5);
/// With the time that a costly proof takes, this keeps a replica within the normal lag.
const SAMPLED: Duration = Duration::seconds(90);
/// The next answer has to come while the last one is still good, or a policy's timer would start again.
const LONGEST_COSTLY: Duration = Duration::minutes(4);
const GOOD_FOR: Duration = Duration::minutes(5);
/// How long a request waits to hear whether the engine is paused.
const WORD_WITHIN: Duration = Duration::seconds(30);
const MOST_AT_ONCE: usize = 64;
/// However many pods are slow to answer, this leaves room for the proofs on which something turns.
const MOST_AT_REST_AT_ONCE: usize = 48;
/// For the account alone. A rolling restart can leave a whole fleet in doubt.
const MOST_COSTLY_AT_ONCE: usize = 4;

/// How an instance is asked, and how often.
#[derive(Clone, Debug)]
pub(crate) struct Routine {
    probe: Probe,
    pace: Pace,
    /// Otherwise it is asked only whether the engine is paused.
    pub(super) judges: bool,
}

#[derive(Clone, Copy, Debug)]
enum Pace {
    AtRest,
    Watched,
    /// Its primary has wanted to hand over since then.
    Heir(Time),
    /// A costly proof that the account has waited for since then.
    Owed(Time),
    /// A costly proof, while it is its component's turn.
    Sampled,
}

impl Routine {
    pub(super) fn is_at_rest(&self) -> bool {
        matches!(self.pace, Pace::AtRest) && self.judges
    }

    /// Such a proof comes and goes, so no policy may rest on it.
    fn is_only_for_the_account(&self) -> bool {
        matches!(self.pace, Pace::Owed(_) | Pace::Sampled)
    }
}

impl Context {
    pub(super) fn routine_for(&self, group: &ReplicaGroup, instance: &Instance, facts: &Facts) -> Option<Routine> {
        self.routine_to_judge(group, instance, facts).or_else(|| self.routine_to_see_a_pause(group, instance))
    }

    /// A lost replica cannot say that its engine is paused, so its peers are asked, the primary too.
    fn routine_to_see_a_pause(&self, group: &ReplicaGroup, instance: &Instance) -> Option<Routine> {
        let open = self
            .snapshot
            .linked::<Incident>(Link::IncidentsOf(group.set.key.clone()))
            .filter(|incident| incident.is_open());
        let is_under_way = open.map(|incident| incident.active_attempt().is_some()).max()?;
        let probe = self.policies.recipe_for(&group.component.definition)?.spec.proof.as_ref()?.probe()?;
        let pace = if is_under_way { Pace::Watched } else { Pace::AtRest };
        (instance.is_healthy() && probe.shows_a_pause()).then_some(Routine { probe, pace, judges: false })
    }

    /// `None` if nothing turns on the instance's proof, or if that would mean nothing now.
    fn routine_to_judge(&self, group: &ReplicaGroup, instance: &Instance, facts: &Facts) -> Option<Routine> {
        let incident_of = |instance| self.open_incident(&group.id_of(instance));
        let is_leaving =
            |it: &&Incident| it.status.motive == Some(Motive::Move) && Hold::only_await_a_handover(&it.status.holds);
        let leaving = group.primary().and_then(incident_of).filter(is_leaving);
        let recipe = &self.policies.recipe_for(&group.component.definition)?.spec;
        let proof = recipe.proof.as_ref()?;
        let needs_primary = proof.of_replication && group.set.primary_role.is_some() && !recipe.several_primaries;
        let means_something = !needs_primary || (group.primary().is_some() && !group.is_primary(instance));
        let probe = proof.probe().filter(|_| instance.is_healthy() && means_something)?;
        let is_being_repaired = incident_of(instance)
            .is_some_and(|it| it.status.motive == Some(Motive::Repair) && it.active_attempt().is_some());
        let pace = match leaving.and_then(|it| it.status.detected_at) {
            _ if !probe.is_cheap() && self.is_observing_only() => return None,
            Some(since) => Pace::Heir(since),
            None if !probe.is_cheap() => self.costly_pace(group, instance)?,
            None if is_being_repaired => Pace::Watched,
            None => (has_successors(group) || self.policies.reads("pod.passesProof", facts)).then_some(Pace::AtRest)?,
        };
        Some(Routine { probe, pace, judges: true })
    }

    fn costly_pace(&self, group: &ReplicaGroup, instance: &Instance) -> Option<Pace> {
        let copy =
            group.account.copy_of(instance.name).filter(|_| has_successors(group) && self.may_write_volumes())?;
        if copy.is_in_doubt() {
            let led_since = group.account.leader().and_then(|leader| leader.leads_since);
            return Some(Pace::Owed(copy.since.max(led_since.unwrap_or_default())));
        }
        self.sampling.watched.contains(&group.set.key).then_some(Pace::Sampled)
    }

    pub(super) fn has_costly_proof(&self, group: &ReplicaGroup) -> bool {
        let proof = self.policies.recipe_for(&group.component.definition).and_then(|recipe| recipe.spec.proof.as_ref());
        has_successors(group) && proof.is_some_and(|proof| !proof.is_cheap())
    }

    /// Whether an attempt that was recorded then has yet to hear whether the engine is paused.
    pub(crate) fn awaits_word_on_pause(&self, group: &ReplicaGroup, recorded: Time, now: Time) -> bool {
        let since = recorded - TimeDelta::seconds(WATCHED.as_seconds().into());
        group.instances.iter().filter_map(|one| self.proofs.get(&group.id_of(one))).any(|progress| {
            progress.routine.as_ref().is_some_and(|routine| !routine.judges)
                && progress.owes_answer(since, WORD_WITHIN, now)
        })
    }

    /// An instance that has lately said that the component's engine is paused.
    pub(crate) fn witness_of_pause<'a>(&self, group: &'a ReplicaGroup, now: Time) -> Option<&'a Instance<'a>> {
        let says_so =
            |one: &&Instance| self.proofs.get(&group.id_of(one)).is_some_and(|it| it.is_paused(GOOD_FOR, now));
        group.instances.iter().find(says_so)
    }

    /// `None` also if two peers claim a role that only one can have, since either may be the former primary.
    pub(crate) fn primary_to_compare<'a>(&self, group: &ReplicaGroup<'a>, instance: &Instance<'a>) -> Option<&'a Pod> {
        let mut primaries = group.peers_of(instance).filter(|peer| peer.is_healthy() && group.is_primary(peer));
        let primary = primaries.next()?;
        let recipe = self.policies.recipe_for(&group.component.definition)?;
        if primaries.next().is_some() && !recipe.spec.several_primaries {
            return None;
        }
        primary.pod
    }

    /// What the routine proof says, if it has said so twice and at most this long ago.
    pub(crate) fn passes_proof(&self, id: &InstanceId, age: Duration, now: Time) -> Option<bool> {
        self.proofs
            .get(id)
            .filter(|it| it.routine.as_ref().is_some_and(|it| !it.is_only_for_the_account()))?
            .standing(age, now)
    }

    pub(crate) fn proof_fact(&self, id: &InstanceId, now: Time) -> Option<bool> {
        self.passes_proof(id, GOOD_FOR, now)
    }

    /// Has an instance evaluated again whose proof has changed its mind, or has gone stale. Between their proofs, those
    /// at rest are put aside, so that a large fleet costs a turn nothing.
    pub(super) fn tend_proofs(&mut self, now: Time) {
        let (mut awake, mut at_rest) = (std::mem::take(&mut self.proof_agenda.due), 0);
        awake.retain(|id| self.stays_awake(id, &mut at_rest, now));
        while at_rest < MOST_AT_REST_AT_ONCE
            && let Some(id) = self.proof_agenda.take_next(now)
        {
            if !awake.contains(&id) && self.stays_awake(&id, &mut at_rest, now) {
                awake.insert(id);
            }
        }
        self.proof_agenda.due = awake;
    }

    fn stays_awake(&mut self, id: &InstanceId, at_rest: &mut usize, now: Time) -> bool {
        let Some(progress) = self.proofs.get_mut(id) else { return false };
        let Some(is_at_rest) = progress.routine.as_ref().map(Routine::is_at_rest) else { return true };
        let standing = progress.standing(GOOD_FOR, now);
        if std::mem::replace(&mut progress.evaluated_as, standing) != standing {
            self.snapshot.touch_sets_of(Kind::InstanceSet, &id.set());
        }
        if !is_at_rest {
            return true;
        }
        let due = progress.due_at(AT_REST, self.options.settle);
        let look = progress.standing_ends(GOOD_FOR, now).map_or(due, |end| end.min(due));
        let is_awake = progress.is_being_asked() || (look <= now && *at_rest < MOST_AT_REST_AT_ONCE);
        *at_rest += usize::from(is_awake);
        if !is_awake {
            // Those of one second share a wake-up.
            self.proof_agenda.look_at(id.clone(), look.duration_round_up(TimeDelta::seconds(1)).unwrap_or(look));
        }
        is_awake
    }

    /// All but those that are put aside.
    pub(crate) fn awake_proofs(&self) -> impl Iterator<Item = (&InstanceId, &ProofProgress)> + Clone {
        self.proof_agenda.due.iter().filter_map(|id| self.proofs.get_key_value(id))
    }

    pub(crate) fn routine_proofs(&self, now: Time) -> impl Iterator<Item = Step> {
        let asked = self.awake_proofs().map(|(_, progress)| progress).filter(|progress| progress.is_being_asked());
        let is_costly = |it: &&ProofProgress| it.routine.as_ref().is_some_and(Routine::is_only_for_the_account);
        let (open, mut costly) = (asked.clone().count(), asked.filter(is_costly).count());
        let due = self.awake_proofs().filter_map(move |(id, progress)| {
            let routine @ Routine { probe, pace, judges } = progress.routine.as_ref()?;
            let pause = match *pace {
                Pace::AtRest => AT_REST,
                Pace::Watched => WATCHED,
                Pace::Sampled => SAMPLED,
                Pace::Heir(since) | Pace::Owed(since) => {
                    let longest = if probe.is_cheap() { AT_REST } else { LONGEST_COSTLY };
                    Duration::seconds(Duration::between(since, now).as_seconds() / 10).clamp(WATCHED, longest)
                }
            };
            // A pause has to be known before a rebuild's request goes out.
            let settle = if *judges { self.options.settle } else { Duration::default() };
            progress.is_due_after(pause, settle, now).then_some(())?;
            if routine.is_only_for_the_account() {
                costly += 1;
                (costly <= MOST_COSTLY_AT_ONCE).then_some(())?;
            }
            let group = ReplicaGroup::find(&self.snapshot, &id.set())?;
            let instance = group.instance(&id.name)?;
            let pod = instance.pod?;
            let call = ProofCall {
                probe: probe.clone(),
                pod: Key::new(&id.namespace, &id.name),
                pod_uid: pod.uid.clone(),
                watched: Some(pod.clone()),
                peer: self.primary_to_compare(&group, instance).cloned(),
                cluster: id.cluster.clone(),
                component: group.name_in_requests().clone(),
                incident: Default::default(),
                asked_at: now,
            };
            Some(Step {
                owner: Owner::Instance(id.clone()),
                effect: Effect::Prove(Box::new(call)),
                needs_live_view: false,
            })
        });
        due.take(MOST_AT_ONCE.saturating_sub(open))
    }
}

/// Whether one replica may come to take another's place.
fn has_successors(group: &ReplicaGroup) -> bool {
    group.instances.len() > 1 && !group.account.are_unlike
}
