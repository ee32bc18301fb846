//! The formats of policies and limits.

pub(crate) mod cluster_selector;
pub(crate) mod delegation;
pub(crate) mod envelope;
pub(crate) mod healing;
pub(crate) mod limits;
pub(crate) mod node_fencing;
pub(crate) mod post_provision;
pub(crate) mod restore_test;
pub(crate) mod scope;
pub(crate) mod team;
pub(crate) mod waiver;
pub(crate) mod window;
