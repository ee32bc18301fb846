//! The files that users write: policies, limits, recipes and policy tests, and the CEL in them.

mod expression;
mod fields;
mod load;
pub mod policy_test;
mod problem;
pub mod recipe;
mod set;
mod spec;
mod suggest;
mod yaml;

pub use expression::{Bindings, Expression, Variables};
pub use load::{Review, SourceFile, json_schema};
pub use problem::Problem;
pub use set::{PolicySet, Undecided};
pub use spec::{
    delegation::{Grant, Permission},
    envelope::Kind,
    healing::{LogSign, LogTest, Policy, Rebuild, RebuildSpec},
    limits::{Concurrency, Limits, SpareNodes},
    post_provision::{DEFAULT_STALLED_AFTER, PostProvisionPolicy},
    restore_test::{DataCheck, RestoreTest},
    scope::Wildcard,
    waiver::Waiver,
    window::Window,
};
pub use suggest::advice;
