//! The commands that run once and end.

pub mod approve;
pub mod completions;
pub mod crds;
pub mod plan;
pub mod post_provision;
pub mod rebuild;
pub mod schema;
pub mod test;
pub mod validate;
