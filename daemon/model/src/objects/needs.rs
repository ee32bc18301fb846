//! What a pod asks of its node and of its neighbours.

use serde::{Deserialize, Serialize};

use crate::{LabelSelector, Labels, NodeTerm, Resources, Taint, Text};

const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub node_selector: Labels,
    pub node_affinity: Vec<NodeTerm>,
    pub anti_affinity: Vec<PodTerm>,
    pub tolerations: Vec<Toleration>,
    pub requests: Resources,
    /// Apart, so that the many pods without any are the smaller.
    pub rare: Option<Box<RareNeeds>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RareNeeds {
    pub affinity: Vec<PodTerm>,
    /// Those that the scheduler enforces.
    pub spread: Vec<Spread>,
    pub host_ports: Vec<HostPort>,
}

impl Needs {
    pub fn rare(&self) -> &RareNeeds {
        static NONE: RareNeeds = RareNeeds { affinity: Vec::new(), spread: Vec::new(), host_ports: Vec::new() };
        self.rare.as_deref().unwrap_or(&NONE)
    }

    /// Whether a rule is about pods of other namespaces.
    pub fn reaches_other_namespaces(&self) -> bool {
        self.anti_affinity.iter().chain(&self.rare().affinity).any(|term| !term.is_for_own_namespace())
    }

    pub fn tolerates(&self, taints: &[Taint]) -> bool {
        let mut repelling = taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
        repelling.all(|taint| self.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
    }
}

/// A required term of pod affinity or anti-affinity.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    pub label_selector: Option<LabelSelector>,
    pub namespaces: Vec<Text>,
    pub namespace_selector: Option<LabelSelector>,
    pub topology_key: Text,
}

impl PodTerm {
    pub fn is_for_own_namespace(&self) -> bool {
        self.namespaces.is_empty() && self.namespace_selector.is_none()
    }

    /// `None` if that turns on the labels of a namespace, which are not watched.
    pub fn selects(&self, own_namespace: &Text, namespace: &Text, labels: &Labels) -> Option<bool> {
        match &self.namespace_selector {
            _ if !self.label_selector.as_ref().is_some_and(|selector| selector.matches(labels)) => Some(false),
            _ if self.namespaces.contains(namespace) => Some(true),
            None => Some(self.namespaces.is_empty() && namespace == own_namespace),
            Some(selector) => (selector.keys().all(|key| key == NAMESPACE_NAME_LABEL))
                .then(|| selector.matches(&Labels::from_iter([(NAMESPACE_NAME_LABEL, namespace)]))),
        }
    }
}

/// A topology spread constraint.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    pub max_skew: usize,
    pub topology_key: Text,
    pub when_unsatisfiable: Text,
    pub label_selector: Option<LabelSelector>,
    pub match_label_keys: Vec<Text>,
    pub min_domains: usize,
    pub node_affinity_policy: Text,
    pub node_taints_policy: Text,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostPort {
    pub port: u16,
    pub protocol: Text,
    /// Empty for every address.
    pub address: Text,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.is_empty() || other.address.is_empty() || self.address == other.address)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: Text,
    pub operator: Text,
    pub value: Text,
    pub effect: Text,
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}
