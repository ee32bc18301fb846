use kbheal_model::{Declaration, Job, JobState, Text};
use serde::{Deserialize, de::IgnoredAny};

use super::{Skipped, Wire};

/// Names the InstanceSet on kbheal's own Jobs. KubeBlocks' labels would make it count them as the cluster's.
pub(crate) const JOB_SET_ANNOTATION: &str = "kbheal.io/component";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Action {
    /// KubeBlocks 0.9 has the whole action in here.
    custom_handler: Option<Box<Action>>,
    exec: Option<Exec>,
    http: Option<Skipped>,
    grpc: Option<Skipped>,
    image: Text,
    pre_condition: Option<Text>,
    target_pod_selector: Text,
    matching_key: Text,
    timeout_seconds: i64,
    retry_policy: RetryPolicy,
    non_blocking: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Exec {
    command: Vec<IgnoredAny>,
    target_pod_selector: Text,
    matching_key: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RetryPolicy {
    max_retries: i64,
    /// In nanoseconds.
    retry_interval: i64,
    /// From KubeBlocks 1.1 on. It takes precedence, even if it is 0.
    retry_interval_seconds: Option<i64>,
}

impl RetryPolicy {
    fn interval_seconds(&self) -> i64 {
        self.retry_interval_seconds.unwrap_or(self.retry_interval.saturating_add(999_999_999) / 1_000_000_000)
    }
}

impl Action {
    /// `None` if it runs nothing, like a lone `builtinHandler`.
    pub fn declaration(self) -> Option<Declaration> {
        let has_handler =
            self.custom_handler.is_some() || self.exec.is_some() || self.http.is_some() || self.grpc.is_some();
        let action = match self.custom_handler {
            Some(inner) => *inner,
            None => self,
        };
        let exec = action.exec.unwrap_or_default();
        let (selector, matching_key) = match action.target_pod_selector.is_empty() {
            true => (exec.target_pod_selector, exec.matching_key),
            false => (action.target_pod_selector, action.matching_key),
        };
        let whole = |number: i64| u32::try_from(number.max(0)).unwrap_or(u32::MAX);
        has_handler.then(|| Declaration {
            precondition: action.pre_condition,
            selector: Some(selector).filter(|selector| !selector.is_empty()),
            matching_key,
            timeout_seconds: action.timeout_seconds,
            max_retries: whole(action.retry_policy.max_retries),
            retry_interval_seconds: whole(action.retry_policy.interval_seconds()),
            has_command: !exec.command.is_empty(),
            has_image: !action.image.is_empty(),
            non_blocking: action.non_blocking,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct JobSpec {
    suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct JobStatus {
    active: u32,
    terminating: u32,
    succeeded: u32,
    failed: u32,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Text,
    status: Text,
    reason: Text,
    message: String,
}

pub(super) fn job(Wire { metadata, spec, status }: Wire<JobSpec, JobStatus>) -> Job {
    let condition = |name: &str| status.conditions.iter().find(|one| one.r#type == name && one.status == "True");
    let exit_code = |failure: &Condition| {
        let rest = failure.message.split_once("exit code ").filter(|_| failure.reason == "PodFailurePolicy")?.1;
        rest.split(' ').next()?.parse().ok()
    };
    let state = match condition("Failed") {
        // A pod that succeeded as its Job was suspended or timed out has still done its work.
        _ if condition("Complete").is_some() || status.succeeded > 0 => JobState::Succeeded,
        Some(failure) => JobState::Failed { exit_code: exit_code(failure) },
        None => JobState::Unfinished,
    };
    Job {
        key: metadata.key(),
        set: metadata
            .annotations
            .get(JOB_SET_ANNOTATION)
            .cloned()
            .or_else(|| metadata.instance_set().map(String::from))
            .map(Text::from),
        deleting: metadata.is_deleting(),
        uid: metadata.uid,
        state,
        suspended: spec.suspend,
        live_pods: status.active.saturating_add(status.terminating),
        ended_pods: status.succeeded.saturating_add(status.failed),
    }
}

#[test]
fn the_interval_in_seconds_takes_precedence_over_that_in_nanoseconds() {
    for (policy, seconds) in [
        (r#"{"retryInterval": 1500000000}"#, 2),
        (r#"{"retryInterval": 1500000000, "retryIntervalSeconds": 60}"#, 60),
        (r#"{"retryInterval": 1500000000, "retryIntervalSeconds": 0}"#, 0),
    ] {
        let action: Action = serde_json::from_str(&format!(r#"{{"exec": {{}}, "retryPolicy": {policy}}}"#)).unwrap();
        assert_eq!(action.declaration().unwrap().retry_interval_seconds, seconds, "{policy}");
    }
}
