//! The commands that run once and end.

pub mod approve;
pub mod audit;
mod compare;
pub mod completions;
pub mod copies;
pub mod crds;
mod directives;
pub mod doctor;
pub mod drill;
pub mod evacuate;
pub mod explain;
mod incidents;
pub mod pause;
pub mod plan;
pub mod post_provision;
pub mod rebuild;
pub mod recipes;
pub mod refuse;
pub mod report;
pub mod schema;
pub mod snapshot;
pub mod status;
pub mod test;
pub mod test_restore;
pub mod validate;
pub mod write_off;
