//! An instruction that reaches beyond one namespace, stored as a cluster-scoped `Directive` object. That it exists
//! shows that its author had cluster-wide rights.
//!
//! The doc comments here become the descriptions in the CustomResourceDefinition.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use strum::EnumDiscriminants;

use crate::{
    Custom, Key, Node, Text, fence,
    hold::Reason,
    incident::Incident,
    record::{Event, Record, append_record},
    text::{because, digest},
    time::{Time, timestamp},
};

pub type Directive = Custom<Spec, Status>;

/// What is asked for, and by whom.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[serde(flatten)]
    #[schemars(with = "OrderSchema")]
    pub order: Order,
    pub by: String,
    pub at: Time,
    /// The first is the node in question. An evacuation may go on to name those whose own orders are about to follow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeRef>,
    /// Who has taken a write-off, an evacuation or a pause back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone_by: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(tag = "action")]
#[strum_discriminants(name(Action), derive(Hash, JsonSchema))]
pub enum Order {
    Override {
        attempt: AttemptRef,
    },
    #[default]
    KeepPause,
    KeepLoss,
    WriteOff,
    Fence {
        fence: FenceOrder,
    },
    Evacuate,
    Pause {
        pause: PauseOrder,
    },
}

// Kubernetes takes no schema with alternatives that have different fields.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct OrderSchema {
    /// Override shows that an approval or a request comes from the platform. KeepPause carries a Node's pause over its deletion, and
    /// KeepLoss the time at which it went down. WriteOff says that a node's disks are gone. Fence has a node switched off.
    /// Evacuate moves every instance off a node. Pause holds all healing of a cluster, of a node, or of the fleet.
    action: Action,
    attempt: Option<AttemptRef>,
    fence: Option<FenceOrder>,
    pause: Option<PauseOrder>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeRef {
    pub name: Text,
    #[serde(default)]
    pub uid: Text,
    /// The names by which volumes refer to it.
    #[serde(default)]
    pub aliases: Vec<Text>,
}

/// The attempt that an override is good for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AttemptRef {
    pub namespace: Text,
    pub incident: Text,
    /// Zero stands for every attempt of a rebuild by hand.
    pub number: u32,
    pub overrides: Vec<Reason>,
}

/// With neither a cluster nor a node, everything is paused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PauseOrder {
    pub namespace: Text,
    pub cluster: Text,
    /// The pause goes on after this time, and people are then told of it.
    pub quiet_until: Time,
    pub reason: String,
}

/// How a node is to be fenced, and for which policy and namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FenceOrder {
    pub method: fence::Method,
    pub policy: String,
    pub policy_hash: String,
    pub namespace: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", remote = "Self")]
pub struct Status {
    pub stage: Stage,
    /// Of the pause as it was last recorded. Another time in the spec shows that the pause has been renewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quiet_until: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fence: Option<fence::Progress>,
    /// The audit records, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<Record>,
}

/// How far a write-off, a pause or an evacuation has come. Only a pause is Overdue, and only an evacuation Fulfilled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Stage {
    #[default]
    New,
    InForce,
    Overdue,
    Fulfilled,
    Ended,
}

impl Serialize for Status {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, out)
    }
}

impl<'de> Deserialize<'de> for Status {
    /// Up to 0.1, only the last audit record showed the stage.
    fn deserialize<D: Deserializer<'de>>(stored: D) -> Result<Self, D::Error> {
        let mut status = Self::deserialize(stored)?;
        if status.stage == Stage::New {
            status.stage = match status.records.last().map(|record| record.event) {
                Some(Event::WrittenOff | Event::Paused | Event::EvacuationRequested) => Stage::InForce,
                Some(Event::PauseOverdue) => Stage::Overdue,
                Some(Event::Evacuated) => Stage::Fulfilled,
                Some(Event::WriteOffEnded | Event::Resumed | Event::EvacuationEnded) => Stage::Ended,
                _ => Stage::New,
            };
        }
        Ok(status)
    }
}

impl NodeRef {
    pub fn of(node: &Node) -> Self {
        let mut aliases: Vec<Text> = node.aliases().filter(|alias| **alias != node.key.name).cloned().collect();
        aliases.dedup();
        Self { name: node.key.name.clone(), uid: node.uid.clone(), aliases }
    }

    pub fn names(&self) -> impl Iterator<Item = &Text> {
        self.aliases.iter().chain([&self.name])
    }
}

impl Directive {
    /// Shows that the incident's approval comes from someone with cluster-wide rights.
    pub fn backing(incident: &Incident) -> Option<Self> {
        let approval = incident.spec.approval.as_ref()?;
        let overrides = approval.overrides.iter().copied().filter(|reason| reason.protects_others()).collect();
        let attempt = AttemptRef { number: approval.attempt, overrides, ..AttemptRef::default() };
        Some(Self::overriding(incident, approval, attempt, &approval.by, approval.at))
    }

    /// The same for its request.
    pub fn backing_request(incident: &Incident) -> Option<Self> {
        let request = incident.spec.request.as_ref()?;
        Some(Self::overriding(incident, request, AttemptRef::default(), &request.by, request.at))
    }

    /// Its name is a digest of all that was said, so that nobody can add to that and still have it backed.
    fn overriding(incident: &Incident, said: &impl Serialize, attempt: AttemptRef, by: &str, at: Time) -> Self {
        let Incident { key, spec, .. } = incident;
        let subject = serde_json::json!([key.to_string(), spec.cluster_uid, spec.instance, said]).to_string();
        let attempt = AttemptRef { namespace: key.namespace.clone(), incident: key.name.clone(), ..attempt };
        let spec = Spec { order: Order::Override { attempt }, by: by.to_owned(), at, ..Spec::default() };
        Self { key: Self::key_for(Action::Override, &digest(&subject, 32)), spec, ..Self::default() }
    }

    /// One about a single node. A node has at most one for each action.
    pub fn about(order: Order, node: NodeRef, by: &str, at: Time) -> Self {
        let (key, by) = (Self::key_for(Action::from(&order), &node.name), by.to_owned());
        Self { key, spec: Spec { order, by, at, nodes: vec![node], undone_by: None }, ..Self::default() }
    }

    pub fn node(&self) -> &NodeRef {
        static NONE: std::sync::LazyLock<NodeRef> = std::sync::LazyLock::new(NodeRef::default);
        self.spec.nodes.first().unwrap_or(&NONE)
    }

    pub fn action(&self) -> Action {
        Action::from(&self.spec.order)
    }

    pub fn fence_order(&self) -> Option<&FenceOrder> {
        let Order::Fence { fence } = &self.spec.order else { return None };
        Some(fence)
    }

    pub fn fence(&self) -> Option<(&FenceOrder, &fence::Progress)> {
        self.fence_order().zip(self.status.fence.as_ref())
    }

    pub fn pause_order(&self) -> Option<&PauseOrder> {
        let Order::Pause { pause } = &self.spec.order else { return None };
        Some(pause)
    }

    /// The same for the same subject, so that a subject has at most one.
    pub fn pause_key(cluster: Option<&Key>, node: Option<&str>) -> Key {
        let of_cluster = cluster.map(|it| format!("cluster.{}.{}", it.namespace, it.name));
        Self::key_for(
            Action::Pause,
            &of_cluster.or(node.map(|node| format!("node.{node}"))).unwrap_or("all".to_owned()),
        )
    }

    /// Its order, while it is a pause that stands.
    pub fn pause(&self) -> Option<&PauseOrder> {
        self.pause_order().filter(|_| self.spec.undone_by.is_none())
    }

    /// What it pauses, as `kbheal resume` is told.
    pub fn pause_flags(&self) -> String {
        match (self.pause_order().filter(|it| !it.cluster.is_empty()), self.spec.nodes.first()) {
            (Some(order), _) => format!("-n {} --cluster {}", order.namespace, order.cluster),
            (None, Some(node)) => format!("--node {}", node.name),
            (None, None) => "--all".to_owned(),
        }
    }

    pub fn paused_subject(&self) -> String {
        match (self.pause_order().filter(|it| !it.cluster.is_empty()), self.spec.nodes.first()) {
            (Some(order), _) => format!("cluster {}/{}", order.namespace, order.cluster),
            (None, Some(node)) => format!("node {}", node.name),
            (None, None) => "all healing".to_owned(),
        }
    }

    pub fn describe_pause(&self) -> String {
        let reason = self.pause_order().map(|order| because(&order.reason)).unwrap_or_default();
        format!(
            "{} has paused {}{reason}. To end that, run `kbheal resume {}`.",
            self.spec.by,
            self.paused_subject(),
            self.pause_flags()
        )
    }

    pub fn describe_pause_until(&self, quiet_until: Time) -> String {
        format!("{} It is quiet until {}.", self.describe_pause(), timestamp(quiet_until))
    }

    pub fn record(&mut self, event: Event, message: String, now: Time) {
        let (policy, hash) = match &self.spec.order {
            Order::Fence { fence } => (fence.policy.as_str(), fence.policy_hash.as_str()),
            _ => ("", ""),
        };
        append_record(&mut self.status.records, Record::new(now, event, message), policy, hash);
    }

    /// A Node's name can be as long as any name may be.
    pub fn key_for(action: Action, node: &str) -> Key {
        let purpose = match action {
            Action::Override => "override",
            Action::KeepPause => "paused",
            Action::KeepLoss => "lost",
            Action::WriteOff => "written-off",
            Action::Fence => "fence",
            Action::Evacuate => "evacuate",
            Action::Pause => "pause",
        };
        Key::global(format!("{purpose}-{}", if node.len() > 200 { digest(node, 16) } else { node.to_owned() }))
    }
}
