//! The engine at work in a model of Kubernetes, KubeBlocks and the daemon.

mod policy_files;
mod post_provision;
mod simulation;
mod stories;
mod switch;
mod world;

pub use switch::Guard;
pub use world::{Rows, Safety};

thread_local! {
    /// How often placement has asked whether a node is being emptied.
    pub static NODES_WEIGHED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}
