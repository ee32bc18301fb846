//! The decisions of kbheal, with no I/O and no clock.
//!
//! Start at [`Driver`], which turns a [`Context`] and the time into [`Step`]s for its caller to carry out. The way from
//! a loss to `Healed` is in `heal/state.rs`. The functions in [`report`] ask the same questions for a person to read.

mod agenda;
mod context;
mod copies;
mod decide;
mod driver;
mod heal;
mod live_view;
mod pacing;
pub mod policy_test;
mod post_provision;
pub mod report;
mod step;
#[cfg(test)]
mod tests;
pub mod world;

pub use context::{Alerts, Context, Obstacle, Options};
pub use copies::{Kept, Remnant};
pub use driver::Driver;
pub use step::{Answer, Effect, Failure, Owner, Step, Warning};
