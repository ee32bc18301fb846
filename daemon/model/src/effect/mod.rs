//! What the engine can ask of Kubernetes and of a pod's sidecar, and what comes back.

mod read;
mod sidecar;
mod write;

pub use read::{Query, Read, Reading};
pub use sidecar::{AGENT_CODES, ActionResult, Call};
pub use write::{JobOrder, TrialOrder, Write};
