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
    snapshot::Snapshot,
    time::{Duration, Time},
};
use kbheal_policy::{PolicySet, recipe::RecipeSpec};
pub use node::Remnant;
pub(crate) use node::left_on;
pub use questions::Kept;
pub(crate) use questions::{distrusts, distrusts_now, why_kept};

use crate::{Options, agenda::Agenda, inputs::Inputs, proofs::Proofs};

/// A successor counts as in step if it passed its proof at most this long before it took over. That covers the minute
/// between two proofs, and the minute or so that a dead node takes to show.
pub(crate) const NORMAL_LAG: Duration = Duration::minutes(3);

/// What the daemon has to do about accounts.
#[derive(Debug, Default)]
pub(crate) struct Accounts {
    /// The components whose account changes by the clock alone.
    timers: Agenda,
    /// Those whose account has to be stored, deleted or acted on, with what names them.
    due: BTreeMap<Key, Spec>,
    /// Only the leader has the proofs and the recipes that count. Anyone else goes by what it has stored.
    is_leader: bool,
}

struct Bookkeeper<'a> {
    inputs: Inputs<'a>,
    proofs: &'a Proofs,
    spec: &'a Spec,
    /// `None` once the component is gone.
    group: Option<&'a ReplicaGroup<'a>>,
    recipe: Option<&'a RecipeSpec>,
    account: Account,
    now: Time,
    next_look: Option<Time>,
}

impl Accounts {
    pub fn lead(&mut self, snapshot: &mut Snapshot, is_leader: bool) {
        if std::mem::replace(&mut self.is_leader, is_leader) != is_leader {
            snapshot.forget_drafted_accounts();
            snapshot.touch_every_set();
        }
    }

    /// Brings the component's account up to date, as a draft in the snapshot.
    pub fn keep(
        &mut self,
        snapshot: &mut Snapshot,
        policies: &PolicySet,
        options: Options,
        proofs: &Proofs,
        set: &Key,
        now: Time,
    ) {
        if !self.is_leader && snapshot.stored_account(set).is_some() {
            return snapshot.draft_account(set, None);
        }
        let inputs = Inputs { snapshot, policies, options };
        let group = ReplicaGroup::find(snapshot, set);
        let Some(spec) = self.spec_to_keep(snapshot, set, group.as_ref()) else { return };
        let mut keeper = Bookkeeper {
            inputs,
            proofs,
            spec: &spec,
            group: group.as_ref(),
            recipe: group.as_ref().and_then(|group| inputs.recipe_for(group)),
            account: snapshot.account(set).clone(),
            now,
            next_look: None,
        };
        keeper.update();
        let Bookkeeper { account, next_look, .. } = keeper;
        next_look.into_iter().for_each(|time| self.timers.look_at(set.clone(), time));
        let is_news = snapshot.stored_account(set).is_none_or(|stored| verdicts::is_news(&stored.status, &account));
        snapshot.draft_account(set, is_news.then_some(account));
        self.due.insert(set.clone(), spec);
    }

    /// What cannot be read must pass neither for a component that is gone nor for an account that never was.
    fn spec_to_keep(&self, snapshot: &Snapshot, set: &Key, group: Option<&ReplicaGroup>) -> Option<Spec> {
        if group.is_none() && snapshot.object(Kind::InstanceSet, set).is_some() {
            return None;
        }
        if snapshot.object(Kind::CopyAccount, &CopyAccount::key_for(set)).is_some() {
            return snapshot.stored_account(set).map(|stored| stored.spec.clone());
        }
        let Some(group) = group else { return self.due.get(set).cloned() };
        let (cluster, component) = (group.set.cluster.clone(), group.set.component.clone());
        Some(Spec { namespace: set.namespace.clone(), cluster, component, orders: Vec::new() })
    }

    /// What names the account's component, even if the account has yet to be stored.
    pub fn spec_of<'a>(&'a self, snapshot: &'a Snapshot, set: &Key) -> Option<&'a Spec> {
        snapshot.stored_account(set).map(|account| &account.spec).or_else(|| self.due.get(set))
    }

    /// Has the components looked at whose account may have changed with time.
    pub fn wake(&mut self, snapshot: &mut Snapshot, now: Time) {
        self.timers.catch_up(now);
        std::mem::take(&mut self.timers.due).into_iter().for_each(|set| snapshot.touch_set(set));
    }

    pub fn next_look(&self) -> Option<Time> {
        self.timers.next_look()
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
            Record { revision: self.inputs.policies.revision.clone(), ..Record::new(self.now, event, message) };
        append_record(&mut self.account.records, record, "", "");
    }

    fn command(&self, words: &str) -> String {
        format!("`kbheal copies {words} -n {}`", self.spec.namespace)
    }
}
