//! What the driver asks of each feature. `controllers.rs` has the list.

use std::fmt::Debug;

use kbheal_model::{Key, time::Time};

use crate::{Answer, Context, Failure, Step, pacing::Pacing};

/// A feature that takes steps. Its fields are its memory, which a restart loses, so nothing that safety needs goes there.
pub(crate) trait Controller: Debug + Send + Sync {
    /// Every step that is due. The driver may take only some, and asks again until none is left.
    fn plan(&mut self, context: &mut Context, pacing: &Pacing, now: Time) -> Vec<Step>;

    /// When to plan again even if nothing changes.
    fn next_look(&self, _context: &Context, _now: Time) -> Option<Time> {
        None
    }

    /// Hears how any controller's step went. Returns whether it has dealt with a failure, which then is no obstacle.
    fn take_in(&mut self, _context: &mut Context, _step: &Step, _result: &Result<Answer, Failure>, _now: Time) -> bool {
        false
    }

    /// Something has changed for this component.
    fn notice(&mut self, _context: &Context, _set: &Key) {}

    /// The wall clock has jumped, so the times in its memory mean nothing.
    fn clock_was_set(&mut self) {}
}
