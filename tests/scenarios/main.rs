//! The daemon on a real control plane, against the stand-in operator or the real one.

mod node_loss;

const KBHEAL: &str = env!("CARGO_BIN_EXE_kbheal");
