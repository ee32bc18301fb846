//! When the routine proofs are taken. Between their proofs, replicas at rest are put aside, so that a large fleet costs
//! a turn nothing.

use chrono::{DurationRound, TimeDelta};
use kbheal_model::{
    InstanceId, Kind,
    replica_group::ReplicaGroup,
    snapshot::Snapshot,
    time::{Duration, Time},
};
use kbheal_policy::recipe::ProofCall;

use super::{
    GOOD_FOR, ProofProgress, Proofs, call_for,
    pace::{AT_REST, Routine},
};
use crate::{Effect, Owner, Step, inputs::Inputs};

const MOST_AT_ONCE: usize = 64;
/// However many pods are slow to answer, this leaves room for the proofs on which something turns.
const MOST_AT_REST_AT_ONCE: usize = 48;
/// For the account alone. A rolling restart can leave a whole fleet in doubt.
const MOST_COSTLY_AT_ONCE: usize = 4;

impl Proofs {
    /// Wakes the replicas that are due, and has those evaluated again whose proof has changed its mind or gone stale.
    pub fn wake(&mut self, snapshot: &mut Snapshot, settle: Duration, now: Time) {
        let (mut awake, mut at_rest) = (std::mem::take(&mut self.agenda.due), 0);
        awake.retain(|id| self.stays_awake(snapshot, id, &mut at_rest, settle, now));
        while at_rest < MOST_AT_REST_AT_ONCE
            && let Some(id) = self.agenda.take_next(now)
        {
            if !awake.contains(&id) && self.stays_awake(snapshot, &id, &mut at_rest, settle, now) {
                awake.insert(id);
            }
        }
        self.agenda.due = awake;
    }

    fn stays_awake(
        &mut self,
        snapshot: &mut Snapshot,
        id: &InstanceId,
        at_rest: &mut usize,
        settle: Duration,
        now: Time,
    ) -> bool {
        let Some(progress) = self.progress.get_mut(id) else { return false };
        let Some(is_at_rest) = progress.routine.as_ref().map(Routine::is_at_rest) else { return true };
        let standing = progress.standing(GOOD_FOR, now);
        if std::mem::replace(&mut progress.evaluated_as, standing) != standing {
            snapshot.touch_sets_of(Kind::InstanceSet, &id.set());
        }
        if !is_at_rest {
            return true;
        }
        let due = progress.due_at(AT_REST, settle);
        let look = progress.standing_ends(GOOD_FOR, now).map_or(due, |end| end.min(due));
        let is_awake = progress.is_being_asked() || (look <= now && *at_rest < MOST_AT_REST_AT_ONCE);
        *at_rest += usize::from(is_awake);
        if !is_awake {
            // The replicas of one second share a wake-up.
            self.agenda.look_at(id.clone(), look.duration_round_up(TimeDelta::seconds(1)).unwrap_or(look));
        }
        is_awake
    }

    fn awake(&self) -> impl Iterator<Item = (&InstanceId, &ProofProgress)> + Clone {
        self.agenda.due.iter().filter_map(|id| self.progress.get_key_value(id))
    }

    pub fn next_look(&self, settle: Duration, now: Time) -> Option<Time> {
        let looks = self.awake().flat_map(|(_, progress)| progress.next_looks(settle));
        looks.chain(self.agenda.next_look()).filter(|look| *look > now).min()
    }

    pub fn steps(&self, inputs: Inputs, now: Time) -> impl Iterator<Item = Step> {
        let asked = self.awake().map(|(_, progress)| progress).filter(|progress| progress.is_being_asked());
        let is_costly = |it: &&ProofProgress| it.routine.as_ref().is_some_and(Routine::is_only_for_the_account);
        let (open, mut costly) = (asked.clone().count(), asked.filter(is_costly).count());
        let due = self.awake().filter_map(move |(id, progress)| {
            let routine = progress.routine.as_ref()?;
            // A pause has to be known before a rebuild's request goes out.
            let settle = if routine.judges { inputs.options.settle } else { Duration::default() };
            if !progress.is_due_after(routine.pause(now), settle, now) {
                return None;
            }
            costly += usize::from(routine.is_only_for_the_account());
            if routine.is_only_for_the_account() && costly > MOST_COSTLY_AT_ONCE {
                return None;
            }
            let group = ReplicaGroup::find(inputs.snapshot, &id.set())?;
            let instance = group.instance(&id.name)?;
            let call = call_for(inputs, &group, instance, routine.probe.clone(), now)?;
            let call = ProofCall { watched: instance.pod.cloned(), ..call };
            Some(Step::new(Owner::Instance(id.clone()), Effect::Prove(Box::new(call))).at_leisure())
        });
        due.take(MOST_AT_ONCE.saturating_sub(open))
    }
}
