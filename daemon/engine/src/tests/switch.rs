//! Switches one guard off, to show that the simulation would notice. It exists only in test builds.

use std::cell::Cell;

use kbheal_model::hold::Reason;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    Hold(Reason),
    Abort,
    LiveView,
    /// Only the operator's claim is a swap, and whatever volume the instance is on is kept.
    Keep,
    /// What an Incident claims is checked against the objects themselves.
    Distrust,
    /// An attempt that makes no progress is ended.
    Progress,
    /// An abort that is refused is tried in other ways.
    OtherMeans,
    /// A step that keeps failing becomes an alert.
    Alert,
    /// A volume is released only if the account knows its rows to be elsewhere.
    Account,
}

thread_local! {
    static OFF: Cell<Option<Guard>> = const { Cell::new(None) };
}

impl Guard {
    pub const BESIDE_HOLDS: [Self; 8] = [
        Self::Abort,
        Self::LiveView,
        Self::Keep,
        Self::Distrust,
        Self::Progress,
        Self::OtherMeans,
        Self::Alert,
        Self::Account,
    ];

    pub fn is_off(self) -> bool {
        OFF.get() == Some(self)
    }

    pub fn while_off<T>(self, work: impl FnOnce() -> T) -> T {
        OFF.set(Some(self));
        let result = work();
        OFF.set(None);
        result
    }
}
