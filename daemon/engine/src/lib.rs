//! The decisions of kbheal, with no I/O and no clock.
//!
//! Start at [`Driver`], which turns a [`Context`] and the time into [`Step`]s for its caller to carry out. The way from
//! a loss to `Healed` is in `heal/state.rs`. The functions in [`report`] ask the same questions for a person to read.

mod agenda;
mod context;
mod controller;
mod controllers;
mod copies;
mod decide;
mod directives;
mod driver;
mod fencing;
mod heal;
mod inputs;
mod live_view;
mod pacing;
pub mod policy_test;
mod post_provision;
mod proofs;
mod records;
pub mod report;
mod spare_nodes;
mod step;
mod stop;
mod teams;
#[cfg(test)]
mod tests;
mod trials;
pub mod world;

pub use context::{Alerts, Context, Obstacle};
pub use copies::{Kept, Remnant};
pub use decide::placeholder::sample as sample_placeholder;
pub use driver::Driver;
pub use inputs::Options;
pub use step::{Answer, Effect, Failure, Operation, Owner, Step, Warning};
