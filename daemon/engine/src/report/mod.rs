//! The engine's decisions, for a person or a script to read. Nothing here changes anything, so call
//! [`Context::evaluate`](crate::Context::evaluate) first.

mod card;
mod causes;
mod copies;
mod counts;
mod databases;
mod decision;
mod drill;
mod estimate;
mod explain;
mod exposure;
mod plan;
mod replay;
mod sources;
mod troubles;
mod turn;

pub use card::{Card, card};
pub use causes::{Group, Member, State, done_about, groups};
pub use copies::{CopyCounts, CopyKind, CopyReport, copies, copy_counts};
pub use counts::{Counts, counts};
pub use databases::{Database, Health, Outlook, databases, databases_among};
pub use decision::{ChosenBackup, Decision, Detail, Verdict};
pub use drill::{Drill, DrillOutcome, Forecast};
pub use estimate::{Estimate, estimate, estimate_for};
pub use explain::{Check, Explanation, PolicyExplanation, Rank, explain};
pub use exposure::{Absence, Exposure, absences, exposure};
pub use plan::{Report, Supposition, Unmatched, foresee, plan};
pub use replay::{Ruling, replay};
pub use sources::{ComponentProof, ComponentSources, proof_of, sources};
pub use troubles::{Trouble, Troubles};

pub use crate::{
    decide::source::{Judged, SourceReview},
    post_provision::report::{RunSummary, namespaces_with_jobs},
};
