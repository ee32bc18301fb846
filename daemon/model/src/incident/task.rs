//! Work that comes before a rebuild's request, and that outlasts one write.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Attempt, Incident};
use crate::{
    Text,
    time::{Duration, Time},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskKind {
    Switchover,
    Fence,
    Backup,
}

/// The latest task of one kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    // A new kind then needs no new CRD.
    #[schemars(with = "Text")]
    pub kind: TaskKind,
    /// Counts the incident's tasks of this kind, from 1.
    pub number: u32,
    /// Of the object that does the work.
    pub name: Text,
    /// What it is aimed at, such as the node to fence or the replica that is to become the primary.
    #[serde(default)]
    pub subject: Text,
    /// The request of the attempt that it is part of. A task that lifts a hold has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Text>,
    pub stage: TaskStage,
    /// When the stage began.
    pub since: Time,
    /// Counted from its start.
    #[schemars(with = "Text")]
    pub timeout: Duration,
    /// Why it failed.
    #[serde(default)]
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TaskStage {
    Recorded,
    Started,
    Done,
    Failed,
}

impl Task {
    pub fn is_over(&self) -> bool {
        matches!(self.stage, TaskStage::Done | TaskStage::Failed)
    }
}

impl Incident {
    pub fn task(&self, kind: TaskKind) -> Option<&Task> {
        self.status.tasks.iter().find(|task| task.kind == kind)
    }

    pub fn tasks_of<'a>(&'a self, attempt: &'a Attempt) -> impl Iterator<Item = &'a Task> {
        self.status.tasks.iter().filter(|task| task.attempt.as_ref() == Some(&attempt.ops_request))
    }

    /// Whether the task's attempt has ended before it replaced any volume.
    pub fn has_abandoned(&self, task: &Task) -> bool {
        let attempt = task.attempt.as_ref().and_then(|request| self.attempt_named(request));
        attempt.is_some_and(|attempt| !attempt.is_active() && !attempt.swapped)
    }
}
