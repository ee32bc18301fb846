//! postProvision from end to end. The action is a real script, and the tests count its runs.
//!
//! Stories that do not disturb each other share a bed, each with a cluster of its own.

mod crashes;
mod drain;
mod fixtures;
mod fleet;
mod job;
mod mishaps;
mod provision;
mod rebuild;
mod rebuild_crashes;
mod records;
mod replicas;
mod saboteur;
mod stage;
mod takeover;
mod track;

const KBHEAL: &str = env!("CARGO_BIN_EXE_kbheal");
