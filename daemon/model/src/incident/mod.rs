//! One occurrence of trouble for one instance: kbheal's only durable state, stored as an `Incident` object.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

mod approval;
mod attempt;
mod cause;
mod condition;
mod loss;
mod proof;
mod proof_attempt;
mod state;
mod stored;
mod task;

pub use approval::{Approval, Plight, Refusal};
pub use attempt::{Attempt, Ending, Stage, Start, VolumeRef};
pub use cause::{NodeTrouble, SharedCause};
pub use loss::Loss;
pub use proof::{ProofResult, ProofStatus};
pub use proof_attempt::{ProofAttempt, Replacement};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use state::{Phase, State};
pub use task::{Check, Task, TaskKind, TaskStage};

use crate::{
    Custom, InstanceId, Key, Labels, Mode, Source, Text,
    condition::Condition,
    hold::{Hold, Reason},
    record::{Record, append_record, last_seq},
    run::PostProvisionRef,
    text::digest,
    time::{Duration, Time},
};

pub type Incident = Custom<Spec, Status>;

/// Which instance, and what people have asked for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub cluster: Text,
    #[serde(rename = "clusterUID")]
    pub cluster_uid: Text,
    pub component: Text,
    pub instance: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<ManualRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

/// A rebuild asked for with `kbheal rebuild`. It takes the place of a policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManualRequest {
    pub by: String,
    pub at: Time,
    pub from: Vec<Source>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    /// The time to which PointInTime recovers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to_time: Option<Time>,
    #[serde(default)]
    pub restore_env: Labels,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Text>")]
    pub timeout: Option<Duration>,
    #[serde(default)]
    pub force: bool,
    #[serde(default)]
    pub allow_data_loss: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_ready: bool,
}

/// Repair: it is broken, so no backup of it is trusted. Move: it is sound, and its node is being emptied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Motive {
    Repair,
    Move,
}

/// What kbheal has seen and done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", remote = "Self")]
#[schemars(transform = stored::add_to_status_schema)]
pub struct Status {
    pub state: State,
    /// Nothing holds the rebuild, but its policy only observes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub would_rebuild: bool,
    /// Held, Rebuilding, Healed and Resolved; and Proven, once the rebuilt replica has been judged.
    pub conditions: Vec<Condition>,
    pub policy: String,
    pub policy_hash: String,
    pub mode: Mode,
    /// The node that the instance was on when the trouble began.
    pub node: Text,
    pub zone: Text,
    pub node_replaced: bool,
    /// What was wrong with that node at the last decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_trouble: Option<NodeTrouble>,
    /// The volumes that it was on then.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<VolumeRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement: Option<Replacement>,
    /// Why the instance is to be rebuilt although it is Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub motive: Option<Motive>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Task>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// Many nodes are down, or were until lately. A daemon that starts and finds this begins the cooldown afresh.
    pub during_outage: bool,
    /// When the trouble began, which may be before it was detected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub began_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detected_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Time>,
    /// Since when each policy has matched without a break.
    pub timers: Vec<Timer>,
    /// Since when the instance has been unhealthy with no policy matching.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmatched_since: Option<Time>,
    pub holds: Vec<Hold>,
    /// When the hold becomes an alert. Unset once it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert_at: Option<Time>,
    /// The last approval that has been recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_seen: Option<Time>,
    /// The last approval that may no longer be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_voided: Option<Time>,
    /// The last refusal that has been recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal_seen: Option<Time>,
    /// How the instance was at that refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_while: Option<Plight>,
    /// What a rebuild would give up. Unset while another replica has the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
    /// What that was at the last approval. A greater loss needs another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_loss: Option<Loss>,
    /// When the fence of its node failed. Only an approval from after that was noted permits a rebuild.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fence_failed: Option<Time>,
    pub attempts: Vec<Attempt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<ProofStatus>,
    /// Old volumes that kbheal has set to Retain, each with the reclaim policy to give back.
    pub kept_volumes: Vec<VolumeRef>,
    /// New volumes that inherited Retain and have yet to get the original policy.
    pub new_volumes: Vec<VolumeRef>,
    /// When the old volumes are given up. Unset once that has been recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release_at: Option<Time>,
    /// The postProvision action that a policy calls for after this rebuild.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_provision: Option<PostProvisionRef>,
    /// The audit records, oldest first.
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timer {
    pub policy_hash: String,
    pub since: Time,
}

impl Status {
    /// Moves what measures a wait along with a clock that has been set.
    pub fn shift(&mut self, by: chrono::TimeDelta) {
        let timers = self.timers.iter_mut().map(|timer| &mut timer.since);
        let timers = timers.chain(self.tasks.iter_mut().map(|task| &mut task.since));
        let timers = timers.chain(self.check.iter_mut().map(|check| &mut check.at));
        let attempts = self.attempts.iter_mut().flat_map(|attempt| {
            [&mut attempt.since, &mut attempt.deadline].into_iter().chain(&mut attempt.proof.ready_at)
        });
        let replacement = self.replacement.iter_mut().flat_map(|replacement| &mut replacement.proof.ready_at);
        for time in timers.chain(attempts).chain(replacement).chain(&mut self.unmatched_since).chain(&mut self.alert_at)
        {
            *time = time.checked_add_signed(by).unwrap_or(*time);
        }
    }
}

impl Incident {
    /// Two daemons, or a daemon and a person, that open the same incident arrive at the same name.
    pub fn open<'a>(id: &InstanceId, cluster_uid: &str, earlier: impl Iterator<Item = &'a Self>) -> Self {
        let last = earlier.filter_map(|incident| Self::number_in(&incident.key.name, &id.name)).max().unwrap_or(0);
        Self {
            key: Key::new(&id.namespace, format!("{}.{}", id.name, last.saturating_add(1))),
            spec: Spec {
                cluster: id.cluster.clone(),
                cluster_uid: cluster_uid.into(),
                component: id.component.clone(),
                instance: id.name.clone(),
                ..Spec::default()
            },
            ..Self::default()
        }
    }

    /// The count in an incident's name, if it is the name of an incident of this instance.
    pub fn number_in(name: &str, instance: &str) -> Option<u64> {
        name.strip_prefix(instance)?.strip_prefix('.')?.parse().ok()
    }

    pub fn instance(&self) -> InstanceId {
        InstanceId {
            namespace: self.key.namespace.clone(),
            cluster: self.spec.cluster.clone(),
            component: self.spec.component.clone(),
            name: self.spec.instance.clone(),
        }
    }

    /// Unlike the name, this is never used again after the incident has expired.
    pub fn id(&self) -> String {
        let detected = self.status.detected_at.map(|time| time.timestamp_millis());
        digest(&format!("{} {} {}", self.key, self.spec.cluster_uid, detected.unwrap_or_default()), 16)
    }

    pub fn is_open(&self) -> bool {
        self.status.state.is_open()
    }

    /// An object and its status are two writes, and only the first has been made.
    pub fn is_blank(&self) -> bool {
        self.status.detected_at.is_none() && self.spec.request.is_none()
    }

    pub fn active_attempt(&self) -> Option<&Attempt> {
        self.status.attempts.last().filter(|attempt| attempt.is_active())
    }

    pub fn attempt_named(&self, request: &str) -> Option<&Attempt> {
        self.status.attempts.iter().rfind(|attempt| attempt.ops_request == request)
    }

    /// The last attempt that reached the instance's volumes.
    pub fn last_swap(&self) -> Option<&Attempt> {
        self.status.attempts.iter().rfind(|attempt| attempt.swapped)
    }

    /// The number of the attempt that is under way or comes next. One that was withdrawn unsent used up nothing.
    pub fn attempt_number(&self) -> u32 {
        match self.status.attempts.last() {
            None => 1,
            Some(last) if last.is_active() || last.stage == Stage::Withdrawn => last.number,
            Some(last) => last.number.saturating_add(1),
        }
    }

    pub fn matched_since(&self, policy_hash: &str) -> Option<Time> {
        self.status.timers.iter().find(|timer| timer.policy_hash == policy_hash).map(|timer| timer.since)
    }

    pub fn is_held_by(&self, reason: Reason) -> bool {
        self.status.holds.iter().any(|hold| hold.reason == reason)
    }

    pub fn last_seq(&self) -> u32 {
        last_seq(&self.status.records)
    }

    pub fn record(&mut self, record: Record) {
        let status = &mut self.status;
        if let Some(facts) = &record.facts {
            status.node_trouble = NodeTrouble::of(&facts.node);
        }
        append_record(&mut status.records, record, &status.policy, &status.policy_hash);
    }
}
