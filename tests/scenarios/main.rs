//! The daemon on a real control plane, against the stand-in operator or the real one.

mod aborts;
mod admission;
mod by_hand;
mod copies;
mod corruption;
mod failed_pods;
mod fencing;
mod fleet;
mod hangs;
mod holds;
mod layouts;
mod maintenance;
mod node_loss;
mod on_call;
mod placement;
mod policy;
mod proofs;
mod recipes;
mod rehearsal;
mod replacements;
mod retries;
mod scheduler;
mod sources;
mod stopped;
mod teams;
mod tenants;
mod upgrade;
mod versions;
mod volumes;
mod world;

const KBHEAL: &str = env!("CARGO_BIN_EXE_kbheal");
