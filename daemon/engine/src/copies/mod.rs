//! The account of where each component's rows are. Every step that destroys, releases, copies from or vouches for
//! data asks it.
//!
//! [`Bookkeeper`] brings an account up to date whenever its component changes, in the order of [`Bookkeeper::update`].
//! `questions.rs` has what the rest of the engine asks, `steps.rs` the writes, and `node.rs` what is left on a node.

mod archive;
mod node;
mod orders;
mod places;
mod questions;
mod steps;
mod succession;
mod verdicts;

use std::collections::BTreeMap;

use kbheal_model::{
    Key, Kind,
    account::{Account, CopyAccount, Spec},
    record::{Event, Record, append_record},
    replica_group::ReplicaGroup,
    time::{Duration, Time},
};
use kbheal_policy::recipe::RecipeSpec;
pub use node::Remnant;
pub use questions::Kept;
pub(crate) use questions::{distrusts, distrusts_now};
pub(crate) use steps::steps;

use crate::{Context, agenda::Agenda};

/// A successor counts as in step if it passed its proof at most this long before it took over. That covers the minute
/// between two proofs, and the minute or so that a dead node takes to show.
pub(crate) const NORMAL_LAG: Duration = Duration::minutes(3);

/// What the daemon has to do about accounts.
#[derive(Debug, Default)]
pub(crate) struct Chores {
    /// The components whose account changes by the clock alone.
    timers: Agenda,
    /// Those whose account has to be stored, deleted or acted on, with what names them.
    due: BTreeMap<Key, Spec>,
    /// Only the leader has the proofs and the recipes that count. Anyone else goes by what it has stored.
    is_leader: bool,
}

struct Bookkeeper<'a> {
    context: &'a Context,
    spec: &'a Spec,
    /// `None` once the component is gone.
    group: Option<&'a ReplicaGroup<'a>>,
    recipe: Option<&'a RecipeSpec>,
    account: Account,
    now: Time,
    next_look: Option<Time>,
}

impl Context {
    pub(crate) fn keep_accounts(&mut self, is_leader: bool) {
        if std::mem::replace(&mut self.copies.is_leader, is_leader) != is_leader {
            self.snapshot.forget_drafted_accounts();
            self.snapshot.touch_every_set();
        }
    }

    pub(crate) fn keep_account(&mut self, set: &Key, now: Time) {
        if !self.copies.is_leader && self.snapshot.stored_account(set).is_some() {
            return self.snapshot.draft_account(set, None);
        }
        let Some((spec, account, next_look)) = self.updated_account(set, now) else { return };
        next_look.into_iter().for_each(|time| self.copies.timers.look_at(set.clone(), time));
        let is_news =
            self.snapshot.stored_account(set).is_none_or(|stored| verdicts::is_news(&stored.status, &account));
        self.snapshot.draft_account(set, is_news.then_some(account));
        self.copies.due.insert(set.clone(), spec);
    }

    /// With what names it, and when to look at it again.
    fn updated_account(&self, set: &Key, now: Time) -> Option<(Spec, Account, Option<Time>)> {
        let group = ReplicaGroup::find(&self.snapshot, set);
        let stored = self.snapshot.object(Kind::CopyAccount, &CopyAccount::key_for(set));
        // What cannot be read must pass neither for a component that is gone nor for an account that never was.
        if group.is_none() && self.snapshot.object(Kind::InstanceSet, set).is_some()
            || !self.looks_after(&set.namespace)
        {
            return None;
        }
        let spec = match (stored, &group) {
            (Some(stored), _) => <CopyAccount as kbheal_model::Stored>::from_object(stored)?.spec.clone(),
            (None, Some(group)) => Spec {
                namespace: set.namespace.clone(),
                cluster: group.set.cluster.clone(),
                component: group.set.component.clone(),
                orders: Vec::new(),
            },
            (None, None) => self.copies.due.get(set)?.clone(),
        };
        let recipe = group.as_ref().and_then(|group| self.policies.recipe_for(&group.component.definition));
        let mut keeper = Bookkeeper {
            context: self,
            spec: &spec,
            group: group.as_ref(),
            recipe: recipe.map(|recipe| &recipe.spec),
            account: self.snapshot.account(set).clone(),
            now,
            next_look: None,
        };
        keeper.update();
        let Bookkeeper { account, next_look, .. } = keeper;
        Some((spec, account, next_look))
    }

    /// Has the components looked at whose account may have changed with time.
    pub(crate) fn wake_accounts(&mut self, now: Time) {
        self.copies.timers.catch_up(now);
        std::mem::take(&mut self.copies.timers.due).into_iter().for_each(|set| self.snapshot.touch_set(set));
    }

    pub(crate) fn next_look_at_accounts(&self) -> Option<Time> {
        self.copies.timers.next_look()
    }
}

impl Bookkeeper<'_> {
    fn update(&mut self) {
        self.notice_component();
        // These two speak of the time since the last look, so they go by the places and the leader of then.
        self.take_in_proofs();
        self.take_in_time();
        let was_interrupted = self.notice_places();
        self.notice_succession(was_interrupted);
        self.carry_out_orders();
        self.tell_of_kept_volumes();
        self.tend_pin();
        self.tend_doubts();
    }

    fn set(&self) -> Key {
        Key::new(&self.spec.namespace, kbheal_model::set_name(&self.spec.cluster, &self.spec.component))
    }

    /// Whether the time has come. If not, the account is looked at again then.
    fn has_come(&mut self, time: Time) -> bool {
        if time > self.now {
            self.next_look = Some(self.next_look.map_or(time, |look| look.min(time)));
        }
        time <= self.now
    }

    fn record(&mut self, event: Event, message: String) {
        let record =
            Record { revision: self.context.policies.revision.clone(), ..Record::new(self.now, event, message) };
        append_record(&mut self.account.records, record, "", "");
    }

    fn command(&self, words: &str) -> String {
        format!("`kbheal copies {words} -n {}`", self.spec.namespace)
    }
}
