//! Work around a rebuild's request that outlasts one write.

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
    Check,
    Before,
    After,
}

impl TaskKind {
    /// Its field in a recipe, if it is one of a recipe's steps.
    pub fn step(self) -> Option<&'static str> {
        match self {
            Self::Check => Some("check"),
            Self::Before => Some("before"),
            Self::After => Some("after"),
            Self::Switchover | Self::Fence | Self::Backup => None,
        }
    }
}

/// What the recipe's check has last said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// All the instance's data has another copy.
    pub passed: bool,
    pub at: Time,
    /// Those that were healthy. A yes counts only while they stay so.
    pub peers: Vec<Text>,
    /// Why it has not passed.
    #[serde(default)]
    pub message: String,
}

/// The latest task of one kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    // A new kind then needs no new CRD.
    #[schemars(with = "Text")]
    pub kind: TaskKind,
    /// Counts the incident's tasks of this kind, from 1.
    pub number: u32,
    /// Of the object that does the work. A recipe's step has none.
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

    /// A recipe's step is repeated until it ends, and stays `Recorded` all that time.
    pub fn is_at_work(&self) -> bool {
        self.stage == TaskStage::Started || (self.kind.step().is_some() && !self.is_over())
    }
}

impl Incident {
    pub fn task(&self, kind: TaskKind) -> Option<&Task> {
        self.status.tasks.iter().find(|task| task.kind == kind)
    }

    pub fn tasks_of<'a>(&'a self, attempt: &'a Attempt) -> impl Iterator<Item = &'a Task> {
        self.status.tasks.iter().filter(|task| task.attempt.as_ref() == Some(&attempt.ops_request))
    }

    /// Whether the attempt under way has begun its step `before`, after which no person can stop it.
    pub fn is_committed(&self) -> bool {
        self.active_attempt().is_some_and(|attempt| self.tasks_of(attempt).any(|task| task.kind == TaskKind::Before))
    }

    /// Whether the task's attempt has ended before it replaced any volume.
    pub fn has_abandoned(&self, task: &Task) -> bool {
        let attempt = task.attempt.as_ref().and_then(|request| self.attempt_named(request));
        attempt.is_some_and(|attempt| !attempt.is_active() && !attempt.swapped)
    }
}
