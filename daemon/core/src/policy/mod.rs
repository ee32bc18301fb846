//! Healing policies and limits, as loaded from users' files.

mod document;
mod expression;
mod fields;
mod healing;
mod limits;
mod load;
mod names;
mod window;

use std::sync::Arc;

pub use expression::{Bindings, Expression};
pub use healing::{BackupFilter, Mode, Policy, Rebuild, Remedy, Retry, Source};
pub use limits::Limits;
pub use load::{Problem, SourceFile};
pub use window::Window;

#[derive(Clone, Debug, Default)]
pub struct PolicySet {
    /// In the order in which they decide: highest priority, then mildest mode, then name.
    pub policies: Vec<Arc<Policy>>,
    pub limits: Limits,
    /// Of the meaning, not of the text: comments and layout do not change it.
    pub hash: String,
    /// The git commit that the files came from, where known.
    pub revision: Option<String>,
}

impl PolicySet {
    pub fn named(&self, name: &str) -> Option<&Arc<Policy>> {
        self.policies.iter().find(|policy| policy.remedy.name == name)
    }
}
