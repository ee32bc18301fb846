//! The commands that need no cluster, through the real binary.

mod audit;
mod bounds;
mod compare;
mod conversion;
mod crds;
mod drill;
mod editors;
mod explain;
mod expressions;
mod fit;
mod fleet;
mod layers;
mod manual;
mod migrations;
mod plan;
mod policy_files;
mod policy_tests;
mod post_provision;
mod real_snapshots;
mod recipes;
mod released;
mod snapshot;
mod support;
mod usage;
mod validate;
mod warnings;
