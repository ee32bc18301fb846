//! The daemon on a real control plane, against the stand-in operator or the real one.
//!
//! A scenario tests the wire, rights, admission, a crash or a real controller. What the daemon decides is left to the
//! stories in `daemon/engine/src/tests/stories`.

mod aborts;
mod accounts;
mod admission;
mod archives;
mod autoscalers;
mod by_hand;
mod corruption;
mod failed_pods;
mod fencing;
mod fleet;
mod hangs;
mod interruptions;
mod layouts;
mod leaving;
mod maintenance;
mod new_backups;
mod newest_rows;
mod night;
mod node_loss;
mod on_call;
mod one_answer;
mod other_requests;
mod placement;
mod policy;
mod proofs;
mod recipes;
mod rehearsal;
mod replacements;
mod rows;
mod scheduler;
mod signatures;
mod steps;
mod stopped;
mod switchovers;
mod teams;
mod tenants;
mod trials;
mod upgrade;
mod versions;
mod volumes;
mod world;

const KBHEAL: &str = env!("CARGO_BIN_EXE_kbheal");
