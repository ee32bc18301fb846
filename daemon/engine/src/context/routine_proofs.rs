//! Proofs of replicas that have not been rebuilt: for a policy that reads them, before a switchover, and to learn of a pause.

use chrono::TimeDelta;
use kbheal_model::{
    InstanceId, Key, Kind, Pod,
    facts::Facts,
    hold::Hold,
    incident::{Incident, Motive},
    replica_group::{Instance, ReplicaGroup},
    time::{Duration, Time},
};
use kbheal_policy::recipe::{Probe, ProofCall};

use super::Context;
use crate::{Effect, Owner, Step};

const AT_REST: Duration = Duration::minutes(1);
/// While something turns on the answer.
const WATCHED: Duration = Duration::seconds(5);
const GOOD_FOR: Duration = Duration::minutes(5);
/// How long a request waits to hear whether the engine is paused.
const WORD_WITHIN: Duration = Duration::seconds(30);
const MOST_AT_ONCE: usize = 32;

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
}

impl Context {
    pub(super) fn routine_for(&self, group: &ReplicaGroup, instance: &Instance, facts: &Facts) -> Option<Routine> {
        self.routine_to_judge(group, instance, facts).or_else(|| self.routine_to_see_a_pause(group, instance))
    }

    /// A lost replica cannot say that its engine is paused, so its peers are asked, the primary too.
    fn routine_to_see_a_pause(&self, group: &ReplicaGroup, instance: &Instance) -> Option<Routine> {
        let open = self.incidents_of_set(group).filter(|incident| incident.is_open());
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
        let pace = match leaving.and_then(|it| it.status.detected_at) {
            Some(since) => Pace::Heir(since),
            None if incident_of(instance)
                .is_some_and(|it| it.status.motive == Some(Motive::Repair) && it.active_attempt().is_some()) =>
            {
                Pace::Watched
            }
            None => self.policies.reads("pod.passesProof", facts).then_some(Pace::AtRest)?,
        };
        let recipe = &self.policies.recipe_for(&group.component.definition)?.spec;
        let proof = recipe.proof.as_ref()?;
        let needs_primary = proof.of_replication && group.set.primary_role.is_some() && !recipe.several_primaries;
        let means_something = !needs_primary || (group.primary().is_some() && !group.is_primary(instance));
        let is_affordable =
            |probe: &Probe| probe.is_cheap() || (matches!(pace, Pace::Heir(_)) && !self.is_observing_only());
        let probe = proof.probe().filter(is_affordable)?;
        (instance.is_healthy() && means_something).then_some(Routine { probe, pace, judges: true })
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
        self.proofs.get(id).filter(|progress| progress.routine.is_some())?.standing(age, now)
    }

    pub(crate) fn proof_fact(&self, id: &InstanceId, now: Time) -> Option<bool> {
        self.passes_proof(id, GOOD_FOR, now)
    }

    /// Has an instance evaluated again whose proof has changed its mind, or has gone stale.
    pub(super) fn notice_new_standings(&mut self, now: Time) {
        for (id, progress) in self.proofs.iter_mut().filter(|(_, progress)| progress.routine.is_some()) {
            let standing = progress.standing(GOOD_FOR, now);
            if std::mem::replace(&mut progress.evaluated_as, standing) != standing {
                self.snapshot.touch_sets_of(Kind::InstanceSet, &id.set());
            }
        }
    }

    pub(crate) fn routine_proofs(&self, now: Time) -> impl Iterator<Item = Step> {
        let open = self.proofs.values().filter(|progress| progress.is_being_asked()).count();
        let due = self.proofs.iter().filter_map(move |(id, progress)| {
            let Routine { probe, pace, judges } = progress.routine.as_ref()?;
            let pause = match *pace {
                Pace::AtRest => AT_REST,
                Pace::Watched => WATCHED,
                Pace::Heir(since) => {
                    Duration::seconds(Duration::between(since, now).as_seconds() / 10).clamp(WATCHED, GOOD_FOR)
                }
            };
            // A pause has to be known before a rebuild's request goes out.
            let settle = if *judges { self.options.settle } else { Duration::default() };
            progress.is_due_after(pause, settle, now).then_some(())?;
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
