//! What people who operate the daemon see and do: its page, metrics, notifications and records, and `doctor`.

mod browser;
mod causes;
mod doctor;
mod healing;
mod namespaces;
mod outage;
mod outlets;
mod page;
mod receiver;
mod reload;

const KBHEAL: &str = env!("CARGO_BIN_EXE_kbheal");
