//! The `HealingPolicy` format.

use std::num::NonZeroU32;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Expression, Window,
    fields::{LogPattern, non_empty, positive, present},
    scope::Scope,
};
use crate::{
    facts::{BackupVariables, Facts},
    incident::ManualRequest,
    model::Labels,
    text::digest,
    time::Duration,
};

/// When to act, and what to do then.
#[derive(Debug)]
pub struct Policy {
    pub priority: i32,
    scope: Scope,
    pub when: Expression<Facts>,
    pub sustained_for: Duration,
    pub log_pattern: Option<Regex>,
    pub remedy: Remedy,
}

/// The part of a policy that a rebuild by hand has too.
#[derive(Clone, Debug)]
pub struct Remedy {
    pub name: String,
    pub hash: String,
    pub mode: Mode,
    pub rebuild: Rebuild,
    pub retry: Retry,
    pub windows: Vec<Window>,
}

/// From the mildest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Observe,
    Approve,
    Enforce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Source {
    LatestFullBackup,
    NewBackup,
    Replica,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Spec {
    #[serde(default)]
    mode: Mode,
    #[serde(default)]
    priority: i32,
    #[serde(default, rename = "match")]
    scope: Scope,
    pub when: Expression<Facts>,
    #[serde(default = "five_minutes", rename = "for")]
    sustained_for: Duration,
    #[serde(default, deserialize_with = "present")]
    log_matches: Option<LogPattern>,
    pub rebuild: Rebuild,
    #[serde(default)]
    retry: Retry,
    #[serde(default, deserialize_with = "non_empty")]
    windows: Vec<Window>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rebuild {
    #[serde(deserialize_with = "non_empty")]
    pub from: Vec<Source>,
    #[serde(default)]
    pub backup: BackupFilter,
    #[serde(default)]
    pub restore_env: Labels,
    #[serde(default = "two_hours", deserialize_with = "positive")]
    pub timeout: Duration,
    #[serde(default = "five_minutes", deserialize_with = "positive")]
    pub schedule_timeout: Duration,
    #[serde(default)]
    pub force: bool,
    #[serde(default)]
    pub allow_data_loss: bool,
    #[serde(default = "three_days")]
    pub keep_old_volume: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct BackupFilter {
    #[serde(deserialize_with = "present")]
    pub max_age: Option<Duration>,
    #[serde(rename = "where", deserialize_with = "present")]
    pub condition: Option<Expression<BackupVariables>>,
    /// Only a rebuild by hand names its backup.
    #[serde(skip)]
    pub name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Retry {
    pub max_attempts: NonZeroU32,
    pub backoff: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self { max_attempts: NonZeroU32::MIN.saturating_add(2), backoff: Duration::minutes(10) }
    }
}

impl Policy {
    pub(super) fn new(name: String, spec: Spec) -> Self {
        let hash = digest(&serde_json::json!([name, spec]).to_string(), 16);
        Self {
            priority: spec.priority,
            scope: spec.scope,
            when: spec.when,
            sustained_for: spec.sustained_for,
            log_pattern: spec.log_matches.map(|pattern| pattern.0),
            remedy: Remedy {
                name,
                hash,
                mode: spec.mode,
                rebuild: spec.rebuild,
                retry: spec.retry,
                windows: spec.windows,
            },
        }
    }

    /// Whether `match` holds.
    pub fn covers(&self, facts: &Facts) -> bool {
        self.scope.covers(&facts.cluster, &facts.component)
    }
}

impl Remedy {
    /// No policy can have this name, which has a space in it.
    pub const BY_HAND: &str = "by hand";

    pub(crate) fn by_hand(request: &ManualRequest) -> Self {
        Self {
            name: Self::BY_HAND.to_owned(),
            hash: digest(&serde_json::json!(request).to_string(), 16),
            mode: Mode::Enforce,
            rebuild: Rebuild {
                from: request.from.clone(),
                backup: BackupFilter { name: request.backup.clone(), ..BackupFilter::default() },
                restore_env: request.restore_env.clone(),
                timeout: request.timeout.unwrap_or_else(two_hours),
                schedule_timeout: five_minutes(),
                force: request.force,
                allow_data_loss: request.allow_data_loss,
                keep_old_volume: three_days(),
            },
            retry: Retry::default(),
            windows: Vec::new(),
        }
    }
}

fn five_minutes() -> Duration {
    Duration::minutes(5)
}

fn two_hours() -> Duration {
    Duration::hours(2)
}

fn three_days() -> Duration {
    Duration::days(3)
}
