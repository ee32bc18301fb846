//! The `HealingLimits` format.

use std::{fmt, num::NonZeroU32};

use kbheal_model::{Text, fixed_schema, time::Duration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::fields::{Name, present};

const USUAL_PER_HOUR: u32 = 10;

/// Limits for the whole fleet. A set of policies has at most one of these.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// How many rebuilds may be under way at once. Auto runs as many together as is safe with the operator's release. A
    /// number caps that, and never allows more than Auto would. With 0, every rebuild is held.
    pub max_concurrent: Concurrency,
    /// How many rebuilds may be under way onto one node, on an operator without the swap race. The default is 2.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub auto_per_node: Option<NonZeroU32>,
    /// How many rebuilds may be under way in all, on an operator without the swap race. The default is 25.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub auto_per_fleet: Option<NonZeroU32>,
    /// How many rebuilds kbheal may start in an hour, and as many moves beside them. With 0, every rebuild is held. The
    /// default is 10, unless maxCausesPerHour is set.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub max_per_hour: Option<u32>,
    /// The same as maxPerHour, except that the replicas of a node that is known to be gone count as one, and so do the
    /// moves that `kbheal evacuate` has ordered for a node. If both are set, both apply.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub max_causes_per_hour: Option<u32>,
    /// How many of the nodes that hold instances may be down before MassOutage holds all rebuilds. Give a number or a
    /// percentage. A percentage is rounded down, and the limit is always at least 1.
    pub max_nodes_down: Share,
    /// How long MassOutage lasts after an outage has ended. If kbheal restarts, this time starts again.
    pub outage_cooldown: Duration,
    /// How many components at a time have their OpsDefinition proof taken at rest. The components take turns. The
    /// default is 1.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub sampled_components: Option<u32>,
    /// How many restore tests may run at once. The default is 1, and with 0 they all wait.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub max_restore_tests: Option<u32>,
    /// Node labels whose value names one machine, where kbheal cannot tell. A volume that requires one is
    /// `volume.local`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub machine_labels: Vec<Text>,
    /// Storage drivers whose volumes outlive any one node, beside the common ones that kbheal knows. Only `drill` and
    /// `doctor` use this list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub network_drivers: Vec<Text>,
    /// Lets kbheal ask an autoscaler for a node when none can take an instance, and keep it from removing the node of a
    /// rebuild. It needs the chart's `rights.spareNodes`.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub spare_nodes: Option<SpareNodes>,
}

/// Where kbheal creates placeholder pods, and how many.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SpareNodes {
    /// The chart's `spareNodeNamespace`. No other daemon may use it.
    namespace: Name,
    /// How many instances may ask for a node at once.
    pub max: NonZeroU32,
    /// An image whose entry point does nothing and runs as any user.
    #[serde(default = "pause_image")]
    pub image: String,
}

fn pause_image() -> String {
    "registry.k8s.io/pause:3.10".to_owned()
}

impl SpareNodes {
    pub fn namespace(&self) -> &str {
        &self.namespace.0
    }
}

impl Limits {
    /// There is always an hourly budget.
    pub(crate) fn with_a_budget(self) -> Self {
        let usual = self.max_causes_per_hour.is_none().then_some(USUAL_PER_HOUR);
        Self { max_per_hour: self.max_per_hour.or(usual), ..self }
    }

    pub fn hold_everything(&self) -> bool {
        self.cap() == 0 || [self.max_per_hour, self.max_causes_per_hour].contains(&Some(0))
    }

    pub fn sampled_components(&self) -> usize {
        self.sampled_components.unwrap_or(1) as usize
    }

    /// How many rebuilds are safe at a time: in the fleet, and for one target node. Where swaps race, that counts only
    /// those that are before or in their swap.
    pub fn at_a_time(&self, swaps_race: bool) -> (usize, usize) {
        let or = |limit: Option<NonZeroU32>, default| limit.map_or(default, |limit| limit.get() as usize);
        if swaps_race { (1, usize::MAX) } else { (or(self.auto_per_fleet, 25), or(self.auto_per_node, 2)) }
    }

    /// The most rebuilds under way, whatever is safe.
    pub fn cap(&self) -> usize {
        match self.max_concurrent {
            Concurrency::AtMost(most) => most as usize,
            Concurrency::Auto => usize::MAX,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_concurrent: Concurrency::AtMost(1),
            auto_per_node: None,
            auto_per_fleet: None,
            max_per_hour: Some(USUAL_PER_HOUR),
            max_causes_per_hour: None,
            max_nodes_down: Share::Percent(20),
            outage_cooldown: Duration::minutes(10),
            sampled_components: None,
            max_restore_tests: None,
            machine_labels: Vec::new(),
            network_drivers: Vec::new(),
            spare_nodes: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub enum Concurrency {
    Auto,
    AtMost(u32),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Number(u32),
    Word(String),
}

fixed_schema!(Concurrency, {"type": ["string", "integer"], "pattern": "^(Auto|[0-9]+)$", "minimum": 0, "x-check": "concurrency"});

impl TryFrom<Written> for Concurrency {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Number(most) => Ok(Self::AtMost(most)),
            Written::Word(text) => text.try_into(),
        }
    }
}

impl TryFrom<String> for Concurrency {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = || {
            text.parse().map(Self::AtMost).map_err(|_| format!("{text:?} is neither Auto nor a number of at least 0"))
        };
        if text == "Auto" { Ok(Self::Auto) } else { number() }
    }
}

impl Serialize for Concurrency {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Auto => out.serialize_str("Auto"),
            Self::AtMost(most) => out.serialize_u32(*most),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Share {
    Count(usize),
    Percent(usize),
}

fixed_schema!(Share, {"type": ["string", "integer"], "pattern": "^[0-9]+ ?%?$", "minimum": 1, "x-check": "share"});

impl Share {
    /// Rounded down, and at least one: the loss of a single node is never an outage.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total * percent / 100,
        }
        .max(1)
    }
}

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.parse().ok().filter(|count| *count > 0).map(Self::Count),
        }
        .ok_or_else(|| format!("{text:?} is neither a number of nodes, like 3, nor a share up to 100%, like 20%"))
    }
}

impl fmt::Display for Share {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(out, "{count}"),
            Self::Percent(percent) => write!(out, "{percent}%"),
        }
    }
}

impl From<Share> for String {
    fn from(share: Share) -> Self {
        share.to_string()
    }
}
