//! The `HealingPolicy` format.

use std::{
    num::NonZeroU32,
    sync::{Arc, LazyLock},
};

use kbheal_model::{
    Labels, Mode, Source,
    facts::{BackupVariables, Facts},
    fence,
    incident::{ManualRequest, Motive},
    text::digest,
    time::{Duration, Time},
};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    envelope::{Kind, to_json},
    node_fencing::NodeFencing,
    scope::Scope,
};
use crate::{
    Expression, Window,
    fields::{LogPattern, non_empty, positive, present},
    problem::Flaw,
    spec::envelope::compiled_in,
};

/// When to act, and what to do then.
#[derive(Debug)]
pub struct Policy {
    pub priority: i32,
    pub queue_priority: i32,
    /// No team's policy comes before it.
    pub is_final: bool,
    /// It is a team's, and its Delegation has lowered its mode or lets it only observe.
    pub(crate) is_held_back: bool,
    pub(crate) scope: Scope,
    pub when: Expression<Facts>,
    pub sustained_for: Duration,
    pub log_test: Option<LogTest>,
    pub spec: RebuildSpec,
    document: String,
}

/// What a policy asks of the logs of the containers that crash, or that run without being ready.
#[derive(Clone, Debug)]
pub enum LogTest {
    Matches(Regex),
    Shows(LogSign),
}

/// Damage: one of the recipe's messages of damage, and none of its look-alikes. NoLookAlike: none of those, which a log
/// that is out of reach meets too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum LogSign {
    Damage,
    NoLookAlike,
}

impl PartialEq for LogTest {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Matches(ours), Self::Matches(theirs)) => ours.as_str() == theirs.as_str(),
            (Self::Shows(ours), Self::Shows(theirs)) => ours == theirs,
            _ => false,
        }
    }
}

impl std::fmt::Display for LogTest {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Matches(pattern) => pattern.fmt(out),
            Self::Shows(sign) => write!(out, "logShows: {sign:?}"),
        }
    }
}

/// The part of a policy that a rebuild by hand has too.
#[derive(Clone, Debug)]
pub struct RebuildSpec {
    /// A team's policy goes by `namespace/name`.
    pub name: String,
    pub is_a_teams: bool,
    pub hash: String,
    pub mode: Mode,
    pub rebuild: Rebuild,
    pub retry: Retry,
    pub windows: Vec<Window>,
    pub fencing: Option<fence::Method>,
}

/// When to rebuild an instance, and how.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Spec {
    /// Observe records what it would do, Approve waits for `kbheal approve`, and Enforce acts.
    #[serde(default)]
    mode: Mode,
    /// If several policies match, the one with the highest priority decides. On a tie, the mildest mode wins, and after
    /// that the name decides.
    #[serde(default)]
    priority: i32,
    #[serde(default, rename = "match")]
    pub scope: Scope,
    /// A CEL condition on `node`, `volume`, `pod`, `component` and `cluster`.
    pub when: Expression<Facts>,
    /// How long the policy must match without a break. The timer runs on kbheal's own clock, and only while the
    /// instance is unhealthy, unless the policy has `allowReady` or `evacuate`.
    #[serde(default = "five_minutes", rename = "for")]
    sustained_for: Duration,
    /// A regular expression that the log of a crashed or unready container must match as well. kbheal reads the last
    /// 500 lines, and at most 256 KiB, once for each crash. Of a container that runs without being ready, it reads the
    /// last five minutes, once a minute. It keeps only whether they matched.
    #[serde(default, deserialize_with = "present")]
    pub log_matches: Option<LogPattern>,
    /// What that log must show by the messages in the engine's recipe, in place of `logMatches`. With Damage, the log
    /// must blame the data files and name no look-alike, such as a full disk. With NoLookAlike, it only must name no
    /// look-alike. NoLookAlike also reads the first container of a Ready pod, and counts as met if the log cannot be
    /// read.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    log_shows: Option<LogSign>,
    pub rebuild: Rebuild,
    #[serde(default)]
    retry: Retry,
    /// kbheal requests a rebuild only inside one of these windows, or at any time if there is none. If a window closes
    /// while kbheal takes a new backup, the rebuild starts over in the next window.
    #[serde(default, deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    windows: Vec<Window>,
    /// Among components with equally few healthy copies, the one with the highest value is rebuilt first. The default
    /// is 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub queue_priority: i32,
    /// Where this policy matches, no team's policy can overrule it.
    #[serde(default, rename = "final", skip_serializing_if = "std::ops::Not::not")]
    pub is_final: bool,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub node_fencing: Option<NodeFencing>,
}

/// How to rebuild.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rebuild {
    /// Where the data comes from, tried in order. Recommended stands for the list in the engine's recipe.
    #[schemars(length(min = 1))]
    #[serde(deserialize_with = "non_empty")]
    pub from: Vec<Source>,
    #[serde(default)]
    pub backup: BackupFilter,
    /// Environment variables for the restore job. They end up in the OpsRequest, so put no secrets here.
    #[serde(default)]
    pub restore_env: Labels,
    /// How long the OpsRequest may take. A new backup may separately take as long. The default is the longest of three
    /// times, but at most a day: two hours, the size of the data at 10 MiB/s, and twice as long as any of the
    /// component's last three rebuilds. A rebuild that ran out of time counts too, and its time is scaled if the data
    /// has grown. The size is that of the backup to restore, or else of the latest full backup, or else of the volumes.
    #[schemars(extend("x-check" = "positive-duration", "default" = null))]
    #[serde(default, deserialize_with = "stated_timeout", serialize_with = "timeout_as_hashed")]
    pub timeout: Option<Duration>,
    /// How long an attempt may go without progress, as when its restore finds no node. An attempt makes progress while
    /// its backup pod, its restore pod or the rebuilt pod runs on a Ready node.
    #[schemars(extend("x-check" = "positive-duration"))]
    #[serde(default = "five_minutes", deserialize_with = "positive")]
    pub schedule_timeout: Duration,
    /// Permits kbheal to set `spec.force` in the OpsRequest, which it does only when nothing else works. kbheal does
    /// not need this permission to rebuild a stale replica again.
    #[serde(default)]
    pub force: bool,
    /// Permits a restore when no other copy of the data is left.
    #[serde(default)]
    pub allow_data_loss: bool,
    /// kbheal asks for an approval if a restore would lose the writes of a longer time than this, or of an unknown time.
    /// It needs `allowDataLoss`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub max_data_loss: Option<Duration>,
    /// How long the old volume stays on Retain after the Incident is Healed. It stays longer if its rows may be nowhere
    /// else.
    #[serde(default = "three_days")]
    pub keep_old_volume: Duration,
    /// Permits the rebuild of a replica that is Ready but broken, and the force that this takes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_ready: bool,
    /// Moves the instance to another node, even if it is Ready. A primary hands its role over first. No rebuild is
    /// placed on a node where such a policy matches.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub evacuate: bool,
}

impl Rebuild {
    pub const LEAST_DEFAULT_TIMEOUT: Duration = Duration::hours(2);

    pub(crate) fn flaw(&self) -> Option<Flaw> {
        let message = "`maxDataLoss` limits what `allowDataLoss: true` permits, so it needs that";
        (self.max_data_loss.is_some() && !self.allow_data_loss)
            .then(|| Flaw::in_key(&["spec", "rebuild", "maxDataLoss"], message))
    }

    /// Why a Ready instance may be rebuilt, if it may.
    pub fn motive(&self) -> Option<Motive> {
        self.evacuate.then_some(Motive::Move).or(self.allow_ready.then_some(Motive::Repair))
    }
}

impl Spec {
    pub fn has_two_log_tests(&self) -> bool {
        self.log_matches.is_some() && self.log_shows.is_some()
    }
}

/// Which backups may be used.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct BackupFilter {
    /// The age of the oldest backup that kbheal may use. The peers must still have their replication logs from that
    /// long ago.
    #[serde(deserialize_with = "present")]
    pub max_age: Option<Duration>,
    /// A CEL condition on `backup`, which a backup must meet.
    #[serde(rename = "where", deserialize_with = "present")]
    pub condition: Option<Expression<BackupVariables>>,
    /// Only a rebuild by hand names its backup.
    #[serde(skip)]
    pub name: Option<String>,
    #[serde(skip)]
    pub to_time: Option<Time>,
}

impl BackupFilter {
    /// To name a method is to accept what is known against it.
    pub fn names_method(&self, method: &str) -> bool {
        self.condition.as_ref().is_some_and(|condition| condition.mentions(method))
    }
}

/// What happens after a failed attempt.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Retry {
    /// How many attempts one instance gets in 24 hours. The count carries over between incidents and across restarts.
    pub max_attempts: NonZeroU32,
    /// The pause after an attempt that has failed, or whose instance has relapsed.
    pub backoff: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self { max_attempts: NonZeroU32::MIN.saturating_add(2), backoff: Duration::minutes(10) }
    }
}

impl Policy {
    pub(crate) fn new(name: String, namespace: Option<&str>, mut spec: Spec) -> Self {
        let document = to_json(Kind::HealingPolicy, &name, namespace, &spec);
        let name = namespace.map_or(name.clone(), |namespace| format!("{namespace}/{name}"));
        if let Some(namespace) = namespace {
            spec.scope.namespaces = vec![namespace.to_owned()];
        }
        let hash = digest(&serde_json::json!([name, spec]).to_string(), 16);
        Self {
            document,
            is_final: spec.is_final,
            is_held_back: false,
            priority: spec.priority,
            queue_priority: spec.queue_priority,
            scope: spec.scope,
            when: spec.when,
            sustained_for: spec.sustained_for,
            log_test: spec
                .log_matches
                .map(|pattern| LogTest::Matches(pattern.0))
                .or(spec.log_shows.map(LogTest::Shows)),
            spec: RebuildSpec {
                name,
                is_a_teams: namespace.is_some(),
                hash,
                mode: spec.mode,
                rebuild: spec.rebuild,
                retry: spec.retry,
                windows: spec.windows,
                fencing: spec.node_fencing.as_ref().map(NodeFencing::method),
            },
        }
    }

    /// What `kbheal evacuate` does to each instance of its node.
    pub fn evacuation() -> &'static Arc<Self> {
        static POLICY: LazyLock<Arc<Policy>> = LazyLock::new(|| {
            let (name, spec) = compiled_in(include_str!("evacuation.yaml")).next().expect("the file has a document");
            Arc::new(Policy::new(name, None, spec))
        });
        &POLICY
    }

    /// Its `when` may well be true for a moment whenever a pod starts.
    pub fn matches_in_passing(&self) -> bool {
        self.spec.rebuild.allow_ready || self.log_test == Some(LogTest::Shows(LogSign::NoLookAlike))
    }

    /// Whether `match` holds.
    pub fn covers(&self, facts: &Facts) -> bool {
        self.scope.covers(&facts.cluster, &facts.component)
    }

    /// Each part of `match` that is set, in words with the instance's own value, and whether it holds.
    pub fn match_terms(&self, facts: &Facts) -> Vec<(String, bool)> {
        self.scope.terms(&facts.cluster, &facts.component)
    }

    /// One line of JSON, with the defaults spelled out, that loads as a policy with the same hash.
    pub fn document(&self) -> &str {
        &self.document
    }
}

impl RebuildSpec {
    /// No policy can have this name, which has a space in it.
    pub const BY_HAND: &str = "by hand";

    pub fn is_in_window(&self, now: Time) -> bool {
        self.windows.is_empty() || self.windows.iter().any(|window| window.is_open(now))
    }

    pub fn by_hand(request: &ManualRequest) -> Self {
        Self {
            name: Self::BY_HAND.to_owned(),
            is_a_teams: false,
            hash: digest(&serde_json::json!(request).to_string(), 16),
            mode: Mode::Enforce,
            rebuild: Rebuild {
                from: request.from.clone(),
                backup: BackupFilter {
                    name: request.backup.clone(),
                    to_time: request.to_time,
                    ..BackupFilter::default()
                },
                restore_env: request.restore_env.clone(),
                timeout: request.timeout,
                schedule_timeout: five_minutes(),
                force: request.force,
                allow_data_loss: request.allow_data_loss,
                max_data_loss: None,
                keep_old_volume: three_days(),
                allow_ready: request.allow_ready,
                evacuate: false,
            },
            retry: Retry::default(),
            windows: Vec::new(),
            fencing: None,
        }
    }
}

fn five_minutes() -> Duration {
    Duration::minutes(5)
}

fn is_zero(number: &i32) -> bool {
    *number == 0
}

fn stated_timeout<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    positive(input).map(Some)
}

/// Released hashes have the default as two hours.
fn timeout_as_hashed<S: Serializer>(timeout: &Option<Duration>, out: S) -> Result<S::Ok, S::Error> {
    timeout.unwrap_or(Rebuild::LEAST_DEFAULT_TIMEOUT).serialize(out)
}

fn three_days() -> Duration {
    Duration::days(3)
}
