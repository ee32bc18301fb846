//! The full backup that follows the restore of a last copy. Until then, a second loss would go back just as far.

use kbheal_model::{
    Backup, Key,
    effect::Write,
    replica_group::ReplicaGroup,
    snapshot::Link,
    text::digest,
    time::{Duration, Time},
};

use super::amend;
use crate::{
    Context, Effect, Owner, Step, copies,
    decide::{manifest, source},
};

const MOST_TRIES: usize = 3;

/// Its full backups, and whether each began once the restored replica could be believed.
fn full_backups<'a>(context: &'a Context, group: &'a ReplicaGroup) -> impl Iterator<Item = (&'a Backup, bool)> {
    let restored_at = group.account.fork.as_ref().map(|fork| fork.at);
    let is_own = |it: &&Backup| {
        it.backup_type == "Full" && it.cluster_uid == group.cluster.uid && group.is_covered_by(&it.coverage)
    };
    let all = context.snapshot.linked(Link::BackupsOf(group.cluster.key.clone()));
    let is_later = move |backup: &Backup| {
        restored_at.is_none_or(|at| !backup.began_before(at))
            && copies::distrusts(&context.snapshot, group, backup).is_none()
    };
    all.filter(is_own).map(move |backup| (backup, is_later(backup)))
}

/// Notes it once there is such a backup, whoever has taken it.
pub(super) fn is_unsaved(context: &mut Context, set: &Key) -> bool {
    let Some(group) = ReplicaGroup::find(&context.snapshot, set) else { return false };
    if !full_backups(context, &group).any(|(backup, is_later)| is_later && backup.phase == "Completed") {
        return group.account.fork.as_ref().is_some_and(|fork| !fork.is_backed_up);
    }
    amend(context, set, |account| account.fork.iter_mut().for_each(|fork| fork.is_backed_up = true));
    false
}

pub(super) fn step(context: &Context, set: &Key, now: Time) -> Option<Step> {
    let group = ReplicaGroup::find(&context.snapshot, set)?;
    let fork = context.snapshot.stored_account(set)?.status.fork.as_ref()?;
    let may_act = context.rights.take_backups && context.inputs().may_write_volumes() && !group.is_paused;
    let is_under_way = full_backups(context, &group).any(|(backup, is_later)| is_later && backup.phase != "Failed");
    if !may_act || is_under_way || !group.account.has_serving_leader() {
        return None;
    }
    let names = (0..MOST_TRIES)
        .map(|number| set.sibling(format!("restored-{}", digest(&format!("{set} {} {number}", fork.at), 10))));
    let mut tries = names.map(|key| (context.snapshot.find::<Backup>(&key), key));
    let is_spent = |it: &Backup| it.phase == "Failed" || copies::distrusts(&context.snapshot, &group, it).is_some();
    let (None, key) = tries.find(|(backup, _)| !backup.is_some_and(is_spent))? else { return None };
    let new = source::as_last_copy(context, &group, None, now, source::backup_to_take)??;
    // It takes the place of the newest one before it, and so must last as long.
    let (earlier, _) =
        full_backups(context, &group).filter(|(it, _)| it.phase == "Completed").max_by_key(|(it, _)| it.taken)?;
    let lifetime = earlier.taken.zip(earlier.expires).map(|(taken, expires)| Duration::between(taken, expires));
    Some(Step::new(
        Owner::Fleet(key.clone()),
        Effect::Write(Write::CreateBackup(manifest::backup(&key, "", &new, lifetime))),
    ))
}
