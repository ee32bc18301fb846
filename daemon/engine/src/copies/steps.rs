//! The writes that an account calls for. Each follows only once the account that calls for it is stored.

use kbheal_model::{
    Key, Kind, PersistentVolume,
    account::{Account, CopyAccount, Place, Spec},
    effect::Write,
    incident::Incident,
    snapshot::Snapshot,
};
use kbheal_policy::PolicySet;

use super::{Accounts, archive::find_pinned};
use crate::{Effect, Options, Owner, Step, inputs::Inputs};

/// At its first start the daemon stores an account for each component, which must not keep other work waiting.
const MOST_NEW_ACCOUNTS: usize = 4;

impl Accounts {
    /// A step that only opens an account is a chore. The others protect or record something.
    pub fn steps(
        &mut self,
        snapshot: &mut Snapshot,
        policies: &PolicySet,
        options: Options,
        is_free: impl Fn(&Owner) -> bool,
    ) -> Vec<Step> {
        let (mut steps, mut new_accounts) = (Vec::new(), 0);
        self.due.retain(|set, spec| {
            let is_plain = snapshot.drafted_account(set).is_some_and(|it| it.pin.is_none() && it.records.is_empty());
            let only_opens = is_plain && snapshot.stored_account(set).is_none();
            if only_opens && new_accounts >= MOST_NEW_ACCOUNTS {
                return true;
            }
            let Some(effect) = next_write(Inputs { snapshot, policies, options }, set, spec) else {
                snapshot.draft_account(set, None);
                return false;
            };
            let step = Step::new(Owner::Account { set: set.clone(), cluster: spec.cluster.clone() }, effect);
            new_accounts += usize::from(only_opens && is_free(&step.owner));
            steps.push(if only_opens { step.at_leisure() } else { step });
            true
        });
        steps
    }
}

fn next_write(inputs: Inputs, set: &Key, spec: &Spec) -> Option<Effect> {
    let snapshot = inputs.snapshot;
    let (stored, account) = (snapshot.stored_account(set), snapshot.account(set));
    let is_spent =
        account.copies.is_empty() && account.pin.is_none() && snapshot.object(Kind::InstanceSet, set).is_none();
    if let Some(draft) = snapshot.drafted_account(set).filter(|_| stored.is_some() || !is_spent) {
        let new = || CopyAccount { key: CopyAccount::key_for(set), spec: spec.clone(), ..CopyAccount::default() };
        let object = CopyAccount { status: draft.clone(), ..stored.cloned().unwrap_or_else(new) };
        return Some(Effect::StoreAccount(Box::new(object)));
    }
    if let Some(stored) = stored.filter(|_| is_spent) {
        return Some(Effect::delete(stored));
    }
    // The order keeps a write that is refused from standing in the way of one that matters more.
    let write = [pin_or_unpin, stop_archivers, release].into_iter().find_map(|next| next(inputs, set, account));
    write.filter(|_| !inputs.options.observe_only).map(Effect::Write)
}

fn pin_or_unpin(inputs: Inputs, set: &Key, account: &Account) -> Option<Write> {
    let pin = account.pin.as_ref()?;
    pin.backups.iter().find_map(|known| {
        let backup = find_pinned(inputs.snapshot, &set.namespace, known)?;
        let (key, uid) = (backup.key.clone(), backup.uid.clone());
        // The operator would never finish the deletion of a backup that is pinned.
        if pin.is_over || backup.deleting {
            return backup.is_pinned.then_some(Write::UnpinBackup { backup: key, uid, expires: known.expires });
        }
        (!backup.is_safe_from_expiry() && inputs.may_write_volumes()).then_some(Write::PinBackup { backup: key, uid })
    })
}

/// The pin keeps the operator from stopping them, and a restored database would fork the archive's timeline.
fn stop_archivers(inputs: Inputs, set: &Key, account: &Account) -> Option<Write> {
    let pin = account.pin.as_ref().filter(|pin| !pin.is_over && inputs.may_write_volumes())?;
    let mut pinned = pin.backups.iter().filter_map(|known| find_pinned(inputs.snapshot, &set.namespace, known));
    let archive = pinned.find(|it| it.is_archive() && it.is_pinned && !it.is_stopped)?;
    Some(Write::StopArchivers { backup: archive.key.clone(), uid: archive.uid.clone(), archivers: archive.archivers() })
}

/// Only a volume that kbheal has set to `Retain` has a reclaim policy to get back.
fn release(inputs: Inputs, set: &Key, account: &Account) -> Option<Write> {
    let given_up = account.copies.iter().filter(|copy| copy.is_given_up && copy.place == Place::Left);
    given_up.flat_map(|copy| &copy.volumes).find_map(|known| {
        let volume = inputs.snapshot.get::<PersistentVolume>("", &known.name).filter(|it| it.uid == known.uid)?;
        let is_only_here = account.copy_on(&known.uid).is_some_and(|copy| copy.is_given_up);
        let policy = volume.kept.as_ref().filter(|_| is_only_here && volume.belongs_to(&set.namespace))?;
        // The new volume gets its reclaim policy from the note on this one.
        let keeper = inputs.snapshot.get::<Incident>(&set.namespace, &policy.incident);
        if keeper.is_some_and(|incident| incident.is_open() || !incident.status.new_volumes.is_empty()) {
            return None;
        }
        Some(Write::ReturnVolume {
            volume: known.name.clone(),
            uid: known.uid.clone(),
            policy: policy.original_policy.clone(),
        })
    })
}
