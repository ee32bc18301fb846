//! Proofs of replicas that have not been rebuilt: for a policy that reads them, and before a switchover.

use kbheal_model::{
    InstanceId, Key, Kind,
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
const MOST_AT_ONCE: usize = 32;

/// How an instance is asked, and how often.
#[derive(Clone, Debug)]
pub(crate) struct Routine {
    probe: Probe,
    pace: Pace,
}

#[derive(Clone, Copy, Debug)]
enum Pace {
    AtRest,
    Watched,
    /// Its primary has wanted to hand over since then.
    Heir(Time),
}

impl Context {
    /// `None` if nothing turns on the instance's proof, or if that would mean nothing now.
    pub(super) fn routine_for(&self, group: &ReplicaGroup, instance: &Instance, facts: &Facts) -> Option<Routine> {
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
        (instance.is_healthy() && means_something).then_some(Routine { probe, pace })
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
            let Routine { probe, pace } = progress.routine.as_ref()?;
            let pause = match *pace {
                Pace::AtRest => AT_REST,
                Pace::Watched => WATCHED,
                Pace::Heir(since) => {
                    Duration::seconds(Duration::between(since, now).as_seconds() / 10).clamp(WATCHED, GOOD_FOR)
                }
            };
            progress.is_due_after(pause, self.options.settle, now).then_some(())?;
            let group = ReplicaGroup::find(&self.snapshot, &id.set())?;
            let pod = group.instance(&id.name)?.pod?;
            let call = ProofCall {
                probe: probe.clone(),
                pod: Key::new(&id.namespace, &id.name),
                pod_uid: pod.uid.clone(),
                watched: Some(pod.clone()),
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
