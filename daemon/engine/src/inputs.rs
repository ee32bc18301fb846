//! What every decision starts from: the cluster as it is seen, the policies and the daemon's options.

use kbheal_model::{Mode, replica_group::ReplicaGroup, snapshot::Snapshot, time::Duration};
use kbheal_policy::{PolicySet, recipe::RecipeSpec};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Treat every policy as Observe.
    pub observe_only: bool,
    /// How long a finished Incident is kept. Never less than a day, since retries are counted from them.
    pub retention: Duration,
    pub record_retention: Duration,
    /// How long a rebuilt pod must be Ready without a break before it is judged.
    pub settle: Duration,
    /// A whole rebuild takes about ten steps. More than this for one owner in ten seconds are getting nowhere.
    pub most_steps_in_a_burst: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            observe_only: false,
            retention: Duration::days(90),
            record_retention: Duration::days(400),
            settle: Duration::seconds(30),
            most_steps_in_a_burst: 30,
        }
    }
}

/// For the features that the [`Context`](crate::Context) is built from, and which therefore cannot read it.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub snapshot: &'a Snapshot,
    pub policies: &'a PolicySet,
    pub options: Options,
}

impl<'a> Inputs<'a> {
    pub fn may_write_volumes(&self) -> bool {
        !self.options.observe_only && self.policies.policies.iter().any(|policy| policy.spec.mode != Mode::Observe)
    }

    pub fn recipe_for(&self, group: &ReplicaGroup) -> Option<&'a RecipeSpec> {
        self.policies.recipe_for(&group.component.definition).map(|recipe| &recipe.spec)
    }
}
