//! The engine at work in a model of Kubernetes, KubeBlocks and the daemon.

mod policy_files;
mod post_provision;
mod simulation;
mod stories;
mod switch;
mod world;

pub use switch::Guard;
pub use world::{Rows, Safety};
