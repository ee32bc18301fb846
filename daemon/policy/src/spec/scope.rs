//! A policy's `match`.

use kbheal_model::{
    LabelSelector, Operator, Requirement,
    facts::{ClusterFacts, ComponentFacts},
    fixed_schema,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::cluster_selector::ClusterSelector;
use crate::fields::{non_empty, present};

/// Which components the policy is for. Each part that is set must hold.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Scope {
    /// The exact names of namespaces.
    #[serde(deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    pub namespaces: Vec<String>,
    /// A label selector on the Cluster's Namespace.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<ClusterSelector>,
    /// A label selector on the Cluster.
    cluster_selector: ClusterSelector,
    /// Names of ComponentDefinitions, which may have the wildcards `*` and `?`.
    #[serde(deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    pub component_defs: Vec<Wildcard>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Wildcard {
    pub text: String,
    compiled: WildMatch,
}

fixed_schema!(Wildcard, {"type": "string"});

impl Wildcard {
    pub fn matches(&self, name: &str) -> bool {
        self.compiled.matches(name)
    }

    pub(crate) fn literal_length(&self) -> usize {
        self.text.chars().filter(|letter| !matches!(letter, '*' | '?')).count()
    }
}

impl From<String> for Wildcard {
    fn from(text: String) -> Self {
        Self { compiled: WildMatch::new(&text), text }
    }
}

impl From<Wildcard> for String {
    fn from(wildcard: Wildcard) -> Self {
        wildcard.text
    }
}

impl Scope {
    pub fn covers(&self, cluster: &ClusterFacts, component: &ComponentFacts) -> bool {
        self.has_namespace(&cluster.namespace)
            && self.namespace_selector.as_ref().is_none_or(|selector| {
                cluster.namespace_labels.as_ref().is_some_and(|labels| selector.0.matches(labels))
            })
            && self.cluster_selector.0.matches(&cluster.labels)
            && self.has_definition(&component.definition)
    }

    pub fn terms(&self, cluster: &ClusterFacts, component: &ComponentFacts) -> Vec<(String, bool)> {
        let mut terms = Vec::new();
        if !self.namespaces.is_empty() {
            let words = format!("the namespace is {} (it is {})", self.namespaces.join(" or "), cluster.namespace);
            terms.push((words, self.has_namespace(&cluster.namespace)));
        }
        if let Some(selector) = &self.namespace_selector {
            match &cluster.namespace_labels {
                Some(labels) => terms.extend(selector.terms("namespace", labels)),
                None => terms.push(("the namespace's labels are known".to_owned(), false)),
            }
        }
        terms.extend(self.cluster_selector.terms("cluster", &cluster.labels));
        if !self.component_defs.is_empty() {
            let patterns: Vec<&str> = self.component_defs.iter().map(|pattern| pattern.text.as_str()).collect();
            let words = format!("the definition is {} (it is {})", patterns.join(" or "), component.definition);
            terms.push((words, self.has_definition(&component.definition)));
        }
        terms
    }

    /// The whole selector as requirements.
    pub fn requirements(&self) -> Vec<Requirement> {
        self.cluster_selector.requirements()
    }

    /// The labels that every matching Cluster has.
    pub fn required_labels(&self) -> Vec<&str> {
        let LabelSelector { match_labels, match_expressions } = &self.cluster_selector.0;
        let demanding =
            match_expressions.iter().filter(|rule| matches!(rule.operator, Operator::In | Operator::Exists));
        match_labels.keys().chain(demanding.map(|rule| &rule.key)).map(|key| key.as_str()).collect()
    }

    /// Whether this certainly has every namespace and definition that `other` has.
    pub fn has_names_of(&self, other: &Self) -> bool {
        // Read as a name, a pattern stands for all that it matches, unless a `?` would take its `*` for one letter.
        let includes = |theirs: &Wildcard| {
            let is_exact = |ours: &&Wildcard| !(ours.text.contains('?') && theirs.text.contains('*'));
            self.component_defs.iter().filter(is_exact).any(|ours| ours.matches(&theirs.text))
        };
        let has_namespaces =
            !other.namespaces.is_empty() && other.namespaces.iter().all(|name| self.has_namespace(name));
        (self.namespaces.is_empty() || has_namespaces)
            && self.namespace_selector.as_ref().is_none_or(|ours| other.namespace_selector.as_ref() == Some(ours))
            && (self.component_defs.is_empty()
                || (!other.component_defs.is_empty() && other.component_defs.iter().all(includes)))
    }

    fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|listed| listed == namespace)
    }

    fn has_definition(&self, definition: &str) -> bool {
        self.component_defs.is_empty() || self.component_defs.iter().any(|pattern| pattern.matches(definition))
    }
}
