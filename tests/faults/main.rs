//! The daemon against a real API server, with faults on the way to it.

mod api_server;
mod audit_file;
mod crashes;
mod etiquette;
mod kubeconfig;
mod leadership;
mod partial_lists;
mod quiet;
mod refusals;
mod reload;
mod silent_watch;
mod start_up;
mod support;
mod undecodable;

const KBHEAL: &str = env!("CARGO_BIN_EXE_kbheal");
