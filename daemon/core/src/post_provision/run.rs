//! One occasion of a component's postProvision action, stored as a `PostProvisionRun` object.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    incident::Record,
    instance::Group,
    model::{Key, Labels, set_name},
    policy::Trigger,
    text::digest,
    time::Time,
};

const INITIAL: &str = "initial";
const SHARDING: &str = "sharding";
pub(super) const FENCE_PREFIX: &str = "kbheal:";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PostProvisionRun {
    pub key: Key,
    pub uid: String,
    /// `None` until it has been stored.
    pub resource_version: Option<String>,
    pub generation: i64,
    pub spec: Spec,
    pub status: Status,
}

/// Which occasion, and what people have asked for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub cluster: String,
    #[serde(rename = "clusterUID")]
    pub cluster_uid: String,
    /// The component, or the sharding for a sharding's own action.
    pub component: String,
    #[serde(default, rename = "componentUID")]
    pub component_uid: String,
    /// `initial`, `sharding`, or the OpsRequest of a rebuild.
    pub occasion: String,
    /// The incident of that rebuild.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
    /// Written by `kbheal post-provision retry`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<Wish>,
    /// Written by `kbheal post-provision release`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Wish>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wish {
    pub by: String,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Waiting,
    Running,
    Done,
    Failed,
    Stalled,
    Unknown,
    Skipped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Stage {
    #[default]
    Tracking,
    Fencing,
    Draining,
    Attempting,
    Settling,
    Releasing,
    Finished,
}

/// What kbheal has seen and done. It never holds the action's output, parameters or credentials.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Phase,
    pub reason: String,
    pub message: String,
    pub conditions: Vec<Condition>,
    /// In Tracking the action is the operator's; from Fencing to Settling it is kbheal's.
    pub stage: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opened_at: Option<Time>,
    /// When the stage began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    pub policy: String,
    pub policy_hash: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
    /// Since when the precondition has held with the action not done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_since: Option<Time>,
    /// The mark was removed, so no policy takes the action over again.
    pub handed_back: bool,
    /// A person has asked for the present round of attempts.
    pub by_hand: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_seen: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release_seen: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<Drain>,
    /// The pods that must all succeed, fixed once one has.
    pub targets: Vec<String>,
    /// The pods on which the action has succeeded, whoever ran it.
    pub succeeded_on: Vec<String>,
    /// The attempts before this index belong to earlier rounds.
    pub round_start: usize,
    pub attempts: Vec<Attempt>,
    /// The audit records, oldest first.
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Time,
}

/// What is needed to tell that the operator's own attempt is over, and how it ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    pub began_at: Time,
    /// The Component's phase and observed generation behind the fence. A change shows that the operator has seen it.
    #[serde(default)]
    pub component_status: String,
    /// The pods that the operator could call, by name and UID.
    #[serde(default)]
    pub pods: Labels,
    /// The operator's Job, from when it is seen until kbheal is about to delete it.
    #[serde(default, rename = "jobUID", skip_serializing_if = "Option::is_none")]
    pub job_uid: Option<String>,
    #[serde(default, rename = "doomedJobUID", skip_serializing_if = "Option::is_none")]
    pub doomed_job_uid: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// The pod that is called, or whose environment the Job copies.
    pub pod: String,
    #[serde(rename = "podUID")]
    pub pod_uid: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(default)]
    pub job_seen: bool,
    pub started_at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    pub outcome: Outcome,
    /// An error code or an exit code.
    #[serde(default)]
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    Started,
    Succeeded,
    Failed,
    Unknown,
    /// It cannot be run at all, so another attempt is pointless.
    Refused,
    /// It was recorded and then certainly not started.
    NotStarted,
}

/// An incident's view of the run that follows its rebuild.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sequel {
    pub component: String,
    pub policy: String,
    pub ops_request: String,
    /// Why the policy's `when` failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy_error: Option<String>,
    /// The PostProvisionRun, once it exists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    pub phase: Phase,
    #[serde(default)]
    pub message: String,
}

impl PostProvisionRun {
    pub(super) fn initial(group: &Group) -> Self {
        Self::new(group, &group.set.component, &group.component.uid, INITIAL)
    }

    pub(super) fn of_sharding(group: &Group, sharding: &str) -> Self {
        Self::new(group, sharding, "", SHARDING)
    }

    /// Named from the occasion, so that it cannot exist twice.
    pub(super) fn new(group: &Group, component: &str, component_uid: &str, occasion: &str) -> Self {
        let spec = Spec {
            cluster: group.set.cluster.clone(),
            cluster_uid: group.cluster.uid.clone(),
            component: component.to_owned(),
            component_uid: component_uid.to_owned(),
            occasion: occasion.to_owned(),
            ..Spec::default()
        };
        let mut run = Self { spec, ..Self::default() };
        let name = format!("{}.{occasion}-{}", set_name(&run.spec.cluster, component), &run.id()[..6]);
        run.key = group.set.key.sibling(&name);
        run
    }

    pub fn id(&self) -> String {
        let Spec { cluster_uid, component, component_uid, occasion, .. } = &self.spec;
        digest(&format!("{cluster_uid} {component} {component_uid} {occasion}"), 16)
    }

    /// The key of its Component.
    pub fn set(&self) -> Key {
        self.key.sibling(&set_name(&self.spec.cluster, &self.spec.component))
    }

    pub fn is_initial(&self) -> bool {
        self.spec.occasion == INITIAL
    }

    pub fn is_shardings(&self) -> bool {
        self.spec.occasion == SHARDING
    }

    /// Whether the Component's mark is kbheal's, and so has to be released before kbheal is removed.
    pub fn holds_fence(&self) -> bool {
        self.is_initial()
            && match self.status.stage {
                Stage::Tracking => false,
                Stage::Finished => matches!(self.status.phase, Phase::Failed | Phase::Unknown),
                _ => true,
            }
    }

    pub fn attempt_in_flight(&self) -> Option<&Attempt> {
        self.status.attempts.last().filter(|attempt| attempt.outcome == Outcome::Started)
    }

    /// Why `retry` would make no sense, if so.
    pub fn obstacle_to_retry(&self) -> Option<&'static str> {
        match (self.status.phase, self.status.stage) {
            _ if self.is_shardings() => Some("a sharding's own action can only be tracked"),
            (Phase::Done, _) => Some("the action has succeeded, and is never run again for this occasion"),
            _ if self.attempt_in_flight().is_some() => Some("an attempt is under way"),
            (_, Stage::Fencing | Stage::Draining | Stage::Settling | Stage::Releasing) => {
                Some("kbheal is at work on it")
            }
            _ => None,
        }
    }

    /// Why `release` would make no sense, if so.
    pub fn obstacle_to_release(&self) -> Option<&'static str> {
        if !self.holds_fence() || self.status.phase == Phase::Done {
            Some("kbheal does not hold the operator back from it")
        } else {
            self.attempt_in_flight().map(|_| "an attempt is under way")
        }
    }
}
