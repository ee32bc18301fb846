//! What this daemon has heard of each replica's proof, and the proofs that it takes of replicas at rest.
//!
//! None of it is stored. A daemon that has just started asks afresh, which can only make `Healed` later.

mod pace;
mod progress;
mod routine;
mod sampling;
mod schedule;
mod steps;

use std::collections::BTreeMap;

use chrono::TimeDelta;
use kbheal_model::{
    InstanceId, Key, Kind, Text,
    account::Verdict,
    facts::Facts,
    incident::{Incident, TaskKind},
    replica_group::{Instance, ReplicaGroup},
    snapshot::Snapshot,
    time::{Duration, Time},
};
use kbheal_policy::recipe::{Probe, ProofAnswer, ProofCall};
use pace::{Routine, WATCHED};
pub(crate) use progress::ProofProgress;
use sampling::Sampling;

use crate::{agenda::Agenda, inputs::Inputs};

const GOOD_FOR: Duration = Duration::minutes(5);
/// How long a request waits to hear whether the engine is paused.
const WORD_WITHIN: Duration = Duration::seconds(30);

#[derive(Debug, Default)]
pub(crate) struct Proofs {
    /// Instances that have been rebuilt and are not proven, and those whose proof is taken as a routine.
    progress: BTreeMap<InstanceId, ProofProgress>,
    agenda: Agenda<InstanceId>,
    pub sampling: Sampling,
    pub tries: steps::Tries,
    /// The checks of trial clusters.
    pub trial_tries: steps::Tries,
}

impl Proofs {
    pub fn get(&self, id: &InstanceId) -> Option<&ProofProgress> {
        self.progress.get(id)
    }

    pub fn is_empty(&self) -> bool {
        self.progress.is_empty()
    }

    /// `group` is `None` once the component is gone.
    pub fn observe_component(&mut self, inputs: Inputs, set: &Key, group: Option<&ReplicaGroup>) {
        self.sampling.note(set, group.is_some_and(|group| routine::has_costly_proof(inputs, group)));
    }

    pub fn observe(&mut self, inputs: Inputs, group: &ReplicaGroup, instance: &Instance, facts: &Facts, now: Time) {
        let id = group.id_of(instance);
        let earlier = self.progress.remove(&id);
        let is_rebuilt = instance.is_unproven || inputs.snapshot.incidents_of(&id).any(Incident::awaits_proof);
        let has_turn = self.sampling.has_turn(&group.set.key);
        let routine = if is_rebuilt {
            None
        } else {
            routine::to_judge(inputs, group, instance, facts, has_turn)
                .or_else(|| routine::to_see_a_pause(inputs, group, instance))
        };
        if is_rebuilt || routine.is_some() {
            let mut progress = ProofProgress::observe(earlier, group, instance, inputs.options.settle, now);
            progress.routine = routine;
            self.progress.insert(id.clone(), progress);
            self.agenda.due.insert(id);
        }
    }

    pub fn forget(&mut self, id: &InstanceId) {
        self.progress.remove(id);
    }

    pub fn clock_was_set(&mut self) {
        (self.progress, self.agenda, self.tries, self.trial_tries) = Default::default();
    }

    pub fn asked(&mut self, id: &InstanceId, call: &ProofCall) {
        if let Some(step) = &call.step {
            self.tries.asked(call, step);
        } else if let Some(progress) = self.progress.get_mut(id) {
            progress.asked(call);
        }
    }

    /// Returns whether that calls for a turn. One more yes of a replica at rest does not, unless others wait to be asked.
    pub fn answered(
        &mut self,
        snapshot: &mut Snapshot,
        call: &ProofCall,
        answer: ProofAnswer,
        received_at: Time,
    ) -> bool {
        if let Some(step) = &call.step {
            let tries = if step.kind == TaskKind::Backup { &mut self.trial_tries } else { &mut self.tries };
            tries.answered(call, step, answer, received_at);
            return true;
        }
        let first = InstanceId {
            namespace: call.pod.namespace.clone(),
            cluster: call.cluster.clone(),
            component: Text::default(),
            name: Text::default(),
        };
        let mut of_cluster = self.progress.range_mut(first..);
        let found = of_cluster.find(|(id, _)| id.namespace == call.pod.namespace && id.name == call.pod.name);
        let Some((id, progress)) = found else { return true };
        let (passed_before, is_yes) = (progress.passed_at, answer.passes() == Some(true));
        progress.answered(call, answer, received_at);
        // While the pods cannot be seen, the primary that a replica follows may be another than the account's.
        if snapshot.stale().contains_key(&Kind::Pod) {
            progress.passed_at = passed_before;
        }
        let set = id.set();
        let copy = snapshot.account(&set).copy_of(&id.name);
        let is_news = !(is_yes && copy.is_some_and(|copy| copy.verdict == Verdict::Passes && !copy.is_in_doubt()));
        if is_news {
            snapshot.touch_set(set);
        }
        is_news
            || !progress.routine.as_ref().is_some_and(Routine::is_at_rest)
            || self.agenda.next_look().is_some_and(|look| look <= received_at)
    }

    /// What the routine proof says, if it has said so twice and at most this long ago.
    pub fn passes_within(&self, id: &InstanceId, age: Duration, now: Time) -> Option<bool> {
        let progress = self.get(id)?;
        progress.routine.as_ref().filter(|routine| !routine.is_only_for_the_account())?;
        progress.standing(age, now)
    }

    /// The value of `pod.passesProof`.
    pub fn passes(&self, id: &InstanceId, now: Time) -> Option<bool> {
        self.passes_within(id, GOOD_FOR, now)
    }

    /// Whether an attempt that was recorded then has yet to hear whether the engine is paused.
    pub fn awaits_word_on_pause(&self, group: &ReplicaGroup, recorded: Time, now: Time) -> bool {
        let since = recorded - TimeDelta::seconds(WATCHED.as_seconds().into());
        group.instances.iter().filter_map(|one| self.get(&group.id_of(one))).any(|progress| {
            progress.routine.as_ref().is_some_and(|routine| !routine.judges)
                && progress.owes_answer(since, WORD_WITHIN, now)
        })
    }

    /// An instance that has lately said that the component's engine is paused.
    pub fn witness_of_pause<'a>(&self, group: &'a ReplicaGroup, now: Time) -> Option<&'a Instance<'a>> {
        group.instances.iter().find(|one| self.get(&group.id_of(one)).is_some_and(|it| it.is_paused(GOOD_FOR, now)))
    }
}

/// The call has no peer if two claim a role that only one can have, since either may be the former primary.
pub(crate) fn call_for<'a>(
    inputs: Inputs,
    group: &ReplicaGroup<'a>,
    instance: &Instance<'a>,
    probe: Probe,
    now: Time,
) -> Option<ProofCall> {
    let has_none = group.set.primary_role.is_none();
    let is_fit = |peer: &&Instance| peer.is_healthy() && (has_none || group.is_primary(peer));
    let primaries = Vec::from_iter(group.peers_of(instance).filter(is_fit));
    let is_clear =
        has_none || primaries.len() == 1 || inputs.recipe_for(group).is_some_and(|recipe| recipe.several_primaries);
    let pod = instance.pod?;
    Some(ProofCall {
        probe,
        pod: pod.key.clone(),
        pod_uid: pod.uid.clone(),
        watched: None,
        peer: primaries.first().filter(|_| is_clear).and_then(|primary| primary.pod).cloned(),
        cluster: group.cluster.key.name.clone(),
        component: group.name_in_requests().clone(),
        incident: Text::default(),
        asked_at: now,
        step: None,
    })
}
