//! What is left to do after attempts and incidents have ended.

use std::{cmp::Reverse, collections::BTreeMap};

use kbheal_model::{
    Backup, Cluster, Key, Node, OpsRequest, PersistentVolume, PersistentVolumeClaim, RETAIN, Text,
    effect::Write,
    incident::{Attempt, Incident, Phase, ProofResult, VolumeRef},
    rebuild_record::RebuildRecord,
    record::{Event, Record},
    replica_group::{Disk, ReplicaGroup},
    snapshot::Link,
    time::{Duration, Time},
};

use super::{
    tasks,
    volumes::{note_on, own_volume},
};
use crate::{
    Context, Effect, Owner, Step,
    agenda::Agenda,
    copies, records,
    stop::{self, STOP_WITHIN},
};

/// Of one instance's finished incidents that led to no attempt. A node that flaps would otherwise leave hundreds.
const MOST_UNEVENTFUL: usize = 10;

enum Chore {
    Now(Effect),
    At(Time),
}

/// The same for every look on one day, so that they all queue one chore.
fn start_of_next_day(now: Time) -> Time {
    Duration::days(1).after(now.date_naive().and_time(chrono::NaiveTime::MIN).and_utc())
}

pub(super) fn steps(context: &Context, agenda: &mut Agenda, now: Time) -> Vec<Step> {
    agenda.catch_up(now);
    let mut steps = Vec::new();
    for set in std::mem::take(&mut agenda.due) {
        let mut incidents: Vec<&Incident> = context.snapshot.linked(Link::IncidentsOf(set.clone())).collect();
        incidents.sort_by_key(|incident| Reverse(incident.status.closed_at));
        let mut uneventful = BTreeMap::<&Text, usize>::new();
        for incident in incidents {
            let is_uneventful = !incident.is_open() && incident.status.attempts.is_empty();
            let rank = uneventful.entry(&incident.spec.instance).or_default();
            *rank += usize::from(is_uneventful);
            match (Cleanup { context, incident, now }).chore(is_uneventful && *rank > MOST_UNEVENTFUL) {
                Some(Chore::At(time)) => agenda.look_at(set.clone(), time),
                Some(Chore::Now(effect)) => {
                    agenda.due.insert(set.clone());
                    let gives_up_volumes = matches!(effect, Effect::StoreIncident(_));
                    let step = Step::new(Owner::Instance(incident.instance()), effect);
                    steps.push(step.on_a_live_view_if(gives_up_volumes).at_leisure());
                }
                None => {}
            }
        }
    }
    steps
}

struct Cleanup<'a> {
    context: &'a Context,
    incident: &'a Incident,
    now: Time,
}

impl Cleanup<'_> {
    fn chore(&self, is_surplus: bool) -> Option<Chore> {
        let Self { context, incident, now } = *self;
        let ended = || incident.status.attempts.iter().filter(|attempt| !attempt.is_active());
        let unrecorded =
            || ended().find_map(|attempt| records::conclude(context, incident, attempt, now)).map(Chore::Now);
        if let Some(chore) = ended().find_map(|attempt| self.remains_of(attempt)).or_else(unrecorded) {
            return Some(chore);
        }
        if let Some(undo) = incident.status.tasks.iter().find_map(|task| tasks::undo_if_due(context, incident, task)) {
            return Some(Chore::Now(undo));
        }
        let closed_at = incident.status.closed_at.filter(|_| !incident.is_open())?;
        self.settle_volumes()
            .or_else(|| self.expire(if is_surplus { now } else { context.retention().after(closed_at) }))
    }

    fn expire(&self, expiry: Time) -> Option<Chore> {
        let Self { context, incident, now } = *self;
        // Nothing but the incident remembers that such a backup must not be used.
        let mut backups =
            context.snapshot.linked::<Backup>(Link::BackupsOf(incident.key.sibling(&incident.spec.cluster)));
        if incident.awaits_proof() {
            return None;
        }
        if now < expiry {
            return Some(Chore::At(expiry));
        }
        if backups.any(|backup| incident.distrusts(backup)) {
            return Some(Chore::At(start_of_next_day(now)));
        }
        Some(Chore::Now(Effect::delete(incident)))
    }

    fn remains_of(&self, attempt: &Attempt) -> Option<Chore> {
        let Self { context, incident, now } = *self;
        let (key, owner) = (incident.key.sibling(&attempt.ops_request), incident.key.sibling(&incident.spec.instance));
        // A create whose answer was lost can land after its attempt has been withdrawn.
        if let Some(stray) = context.snapshot.find::<OpsRequest>(&key).filter(|request| !request.is_finished()) {
            let since = stray.created.unwrap_or(attempt.since).max(attempt.since);
            let effect = stop::most_promising(context, &owner, stop::means(context, &owner, stray, since, now));
            return Some(effect.map_or(Chore::At(STOP_WITHIN.after(since)), Chore::Now));
        }
        // A Restore that has failed by itself is left for its logs.
        stop::discard_restore(context, &key, !attempt.has_failed_backup()).map(Chore::Now)
    }

    /// The reclaim policy that a volume gets is always the one that kbheal has noted on a volume, never an Incident's word.
    fn settle_volumes(&self) -> Option<Chore> {
        let Self { context: Context { snapshot, policies, .. }, incident, now } = *self;
        let status = &incident.status;
        let give_back = |known: &VolumeRef, policy: &Text| {
            Chore::Now(Effect::Write(Write::ReturnVolume {
                volume: known.volume.clone(),
                uid: known.volume_uid.clone(),
                policy: policy.clone(),
            }))
        };
        let store = |change: &dyn Fn(&mut Incident)| {
            let mut changed = incident.clone();
            change(&mut changed);
            Some(Chore::Now(Effect::StoreIncident(Box::new(changed))))
        };
        let kept: Vec<(&VolumeRef, &Text)> = status
            .kept_volumes
            .iter()
            .filter_map(|old| Some((old, &note_on(snapshot, incident, old)?.original_policy)))
            .collect();

        let inherited_policy = |new: &VolumeRef| {
            let volume = own_volume(snapshot, incident, new)
                .filter(|volume| volume.reclaim_policy == RETAIN && volume.kept.is_none())?;
            #[cfg(test)]
            if crate::tests::Guard::Distrust.is_off() {
                return Some(give_back(new, &new.reclaim_policy));
            }
            let was_of_same_claim = |old: &VolumeRef| {
                own_volume(snapshot, incident, old).is_some_and(|old: &PersistentVolume| old.claim == volume.claim)
            };
            let (_, policy) = kept.iter().find(|(old, _)| was_of_same_claim(old)).filter(|_| self.is_in_use(new))?;
            Some(give_back(new, policy))
        };
        if let Some(chore) = status.new_volumes.iter().find_map(inherited_policy) {
            return Some(chore);
        }
        if !status.new_volumes.is_empty() {
            return store(&|incident| incident.status.new_volumes.clear());
        }

        // A volume can have been kept while the Incident could not be stored.
        let group = ReplicaGroup::find(snapshot, &incident.instance().set());
        let disks = group.iter().filter_map(|group| group.instance(&incident.spec.instance)).flat_map(|it| &it.disks);
        let present: Vec<VolumeRef> = disks.map(Disk::reference).collect();
        let mut in_use = present.iter().chain(&status.kept_volumes).filter(|known| self.is_in_use(known));
        if let Some((old, note)) = in_use.find_map(|known| Some((known, note_on(snapshot, incident, known)?))) {
            return Some(give_back(old, &note.original_policy));
        }
        // A rebuild that replaced nothing leaves its volume to whoever has taken the instance away.
        let cluster = snapshot.get::<Cluster>(&incident.key.namespace, &incident.spec.cluster);
        let is_deleted = cluster.is_none_or(|cluster| cluster.uid != incident.spec.cluster_uid);
        let is_needed = |(old, _): &(&VolumeRef, _)| {
            let set = incident.instance().set();
            own_volume(snapshot, incident, old).is_some_and(|volume| copies::why_kept(snapshot, &set, volume).is_some())
        };
        let (old, policy) = kept.first()?;
        if incident.doubted_since().is_none() && present.is_empty() && self.was_never_swapped() {
            return (is_deleted || !kept.iter().any(is_needed)).then(|| give_back(old, policy));
        }
        // The Incident only says when. Whether the rows are elsewhere is for the account to say.
        let is_in_doubt = matches!(incident.proof_result(), Some(ProofResult::NotTaken | ProofResult::Superseded));
        if status.phase() != Phase::Healed || is_in_doubt || kept.iter().any(is_needed) {
            return None;
        }
        match status.release_at {
            Some(due) if now < due => Some(Chore::At(due)),
            _ if self.is_paused(&kept) => Some(Chore::At(start_of_next_day(now))),
            None => Some(give_back(old, policy)),
            Some(_) => {
                let names: Vec<&str> = kept.iter().map(|(old, _)| old.volume.as_str()).collect();
                let message =
                    format!("keepOldVolume has passed: {} gets its own reclaim policy back.", names.join(", "));
                store(&|incident| {
                    incident.status.release_at = None;
                    incident.record(Record {
                        revision: policies.revision.clone(),
                        ..Record::new(now, Event::VolumeReleased, &message)
                    });
                })
            }
        }
    }

    /// By the word of the RebuildRecords, which no tenant can change.
    fn was_never_swapped(&self) -> bool {
        let Self { context: Context { snapshot, .. }, incident, .. } = *self;
        let records = snapshot.linked::<RebuildRecord>(Link::RebuildsOf(incident.instance().set()));
        let mut own = records.filter(|record| record.incident() == incident.key).peekable();
        own.peek().is_some() && own.all(|record| !snapshot.has_volumes_made_by(&record.request()))
    }

    /// Whoever has paused the cluster, or the node of an old volume, may be about to take the data from it.
    fn is_paused(&self, kept: &[(&VolumeRef, &Text)]) -> bool {
        let Self { context: Context { snapshot, .. }, incident, .. } = *self;
        let mut pins = kept.iter().filter_map(|(old, _)| own_volume(snapshot, incident, old)?.pin());
        snapshot
            .get::<Cluster>(&incident.key.namespace, &incident.spec.cluster)
            .is_some_and(|cluster| snapshot.is_paused(cluster))
            || snapshot.pause_of(&Key::default(), Some(&incident.status.node)).is_some()
            || pins.any(|pin| snapshot.linked::<Node>(Link::NodesCalled(pin.machine.clone())).any(|node| node.paused))
    }

    fn is_in_use(&self, known: &VolumeRef) -> bool {
        let claim = self.context.snapshot.get::<PersistentVolumeClaim>(&self.incident.key.namespace, &known.claim);
        claim.is_some_and(|claim| {
            claim.uid == known.claim_uid && claim.volume.as_ref() == Some(&known.volume) && !claim.deleting
        })
    }
}
