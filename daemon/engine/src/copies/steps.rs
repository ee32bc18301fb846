//! The writes that an account calls for. Each follows only once the account that calls for it is stored.

use kbheal_model::{
    Key, Kind, PersistentVolume,
    account::{Account, CopyAccount, Place, Spec},
    effect::Write,
    incident::Incident,
};

use crate::{Context, Effect, Owner, Step};

/// At its first start the daemon stores an account for each component, which must not keep other work waiting.
const MOST_NEW_ACCOUNTS: usize = 4;

/// The steps that protect or record something, and then those that only open an account.
pub(crate) fn steps(context: &mut Context, is_free: impl Fn(&Owner) -> bool) -> (Vec<Step>, Vec<Step>) {
    let (mut urgent, mut routine) = (Vec::new(), Vec::new());
    let mut due = std::mem::take(&mut context.copies.due);
    due.retain(|set, spec| {
        let draft = context.snapshot.drafted_account(set);
        let is_new = context.snapshot.stored_account(set).is_none();
        let is_routine = is_new && draft.is_some_and(|it| it.pin.is_none() && it.records.is_empty());
        if is_routine && routine.len() >= MOST_NEW_ACCOUNTS {
            return true;
        }
        let Some(effect) = next_write(context, set, spec) else {
            context.snapshot.draft_account(set, None);
            return false;
        };
        let owner = Owner::Account { set: set.clone(), cluster: spec.cluster.clone() };
        if is_free(&owner) {
            if is_routine { &mut routine } else { &mut urgent }.push(Step { owner, effect, needs_live_view: false });
        }
        true
    });
    context.copies.due = due;
    (urgent, routine)
}

fn next_write(context: &Context, set: &Key, spec: &Spec) -> Option<Effect> {
    let snapshot = &context.snapshot;
    let (stored, account) = (snapshot.stored_account(set), snapshot.account(set));
    let is_spent =
        account.copies.is_empty() && account.pin.is_none() && snapshot.object(Kind::InstanceSet, set).is_none();
    if let Some(draft) = snapshot.drafted_account(set).filter(|_| stored.is_some() || !is_spent) {
        let new = || CopyAccount { key: CopyAccount::key_for(set), spec: spec.clone(), ..CopyAccount::default() };
        let object = CopyAccount { status: draft.clone(), ..stored.cloned().unwrap_or_else(new) };
        return Some(Effect::StoreAccount(Box::new(object)));
    }
    if let Some(CopyAccount { key, uid, .. }) = stored.filter(|_| is_spent) {
        return Some(Effect::DeleteRecord { kind: Kind::CopyAccount, key: key.clone(), uid: uid.clone() });
    }
    // The order keeps a write that is refused from standing in the way of one that matters more.
    let write = [pin_or_unpin, stop_archivers, release].into_iter().find_map(|next| next(context, set, account));
    write.filter(|_| !context.is_observing_only()).map(Effect::Write)
}

fn pin_or_unpin(context: &Context, set: &Key, account: &Account) -> Option<Write> {
    let pin = account.pin.as_ref()?;
    pin.backups.iter().find_map(|known| {
        let backup = known.find(&context.snapshot, &set.namespace)?;
        let (key, uid) = (backup.key.clone(), backup.uid.clone());
        // The operator would never finish the deletion of a backup that is pinned.
        if pin.is_over || backup.deleting {
            return backup.is_pinned.then_some(Write::UnpinBackup { backup: key, uid, expires: known.expires });
        }
        (!backup.is_safe_from_expiry() && context.may_write_volumes()).then_some(Write::PinBackup { backup: key, uid })
    })
}

/// The pin keeps the operator from stopping them, and a restored database would fork the archive's timeline.
fn stop_archivers(context: &Context, set: &Key, account: &Account) -> Option<Write> {
    let pin = account.pin.as_ref().filter(|pin| !pin.is_over && context.may_write_volumes())?;
    let mut pinned = pin.backups.iter().filter_map(|known| known.find(&context.snapshot, &set.namespace));
    let archive = pinned.find(|it| it.is_archive() && it.is_pinned && !it.is_stopped)?;
    Some(Write::StopArchivers { backup: archive.key.clone(), uid: archive.uid.clone(), archivers: archive.archivers() })
}

/// Only a volume that kbheal has set to `Retain` has a reclaim policy to get back.
fn release(context: &Context, set: &Key, account: &Account) -> Option<Write> {
    let given_up = account.copies.iter().filter(|copy| copy.is_given_up && copy.place == Place::Left);
    given_up.flat_map(|copy| &copy.volumes).find_map(|known| {
        let volume = context.snapshot.get::<PersistentVolume>("", &known.name).filter(|it| it.uid == known.uid)?;
        let is_only_here = account.copy_on(&known.uid).is_some_and(|copy| copy.is_given_up);
        let policy = volume.kept.as_ref().filter(|_| is_only_here && volume.belongs_to(&set.namespace))?;
        // The new volume gets its reclaim policy from the note on this one.
        let keeper = context.snapshot.get::<Incident>(&set.namespace, &policy.incident);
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

impl Context {
    /// What names the account's component, even if the account has yet to be stored.
    pub fn account_spec(&self, set: &Key) -> Option<&Spec> {
        self.snapshot.stored_account(set).map(|account| &account.spec).or_else(|| self.copies.due.get(set))
    }
}
