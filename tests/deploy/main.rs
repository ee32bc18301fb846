//! The chart, the kustomize base and the monitoring files, with the real tools and on a real API server.

mod alerts;
mod container;
mod helm;
mod kustomize;
mod lifecycle;
mod monitoring;
mod namespaced;
mod ops_definitions;
mod placement;
mod policies;
mod prometheus;
mod rights;
mod signals;
mod support;
mod values;

const KBHEAL: &str = env!("CARGO_BIN_EXE_kbheal");
