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
use crate::fields::non_empty;

/// Which components the policy is for. Each part that is set must hold.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Scope {
    /// The exact names of namespaces.
    #[serde(deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    pub namespaces: Vec<String>,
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
            && self.cluster_selector.0.matches(&cluster.labels)
            && self.has_definition(&component.definition)
    }

    pub fn terms(&self, cluster: &ClusterFacts, component: &ComponentFacts) -> Vec<(String, bool)> {
        let mut terms = Vec::new();
        if !self.namespaces.is_empty() {
            let words = format!("the namespace is {} (it is {})", self.namespaces.join(" or "), cluster.namespace);
            terms.push((words, self.has_namespace(&cluster.namespace)));
        }
        for rule in self.requirements() {
            let wanted = match rule.operator {
                Operator::Exists => "is set".to_owned(),
                Operator::DoesNotExist => "is not set".to_owned(),
                Operator::NotIn => format!("is not {}", rule.values.join(" or ")),
                _ => format!("is {}", rule.values.join(" or ")),
            };
            let actual = cluster.labels.get(&rule.key).map_or("not set", |value| value);
            let words = format!("the cluster's label {} {wanted} (it is {actual})", rule.key);
            let alone = LabelSelector { match_expressions: vec![rule], ..LabelSelector::default() };
            terms.push((words, alone.matches(&cluster.labels)));
        }
        if !self.component_defs.is_empty() {
            let patterns: Vec<&str> = self.component_defs.iter().map(|pattern| pattern.text.as_str()).collect();
            let words = format!("the definition is {} (it is {})", patterns.join(" or "), component.definition);
            terms.push((words, self.has_definition(&component.definition)));
        }
        terms
    }

    /// The whole selector as requirements.
    pub fn requirements(&self) -> Vec<Requirement> {
        let LabelSelector { match_labels, match_expressions } = &self.cluster_selector.0;
        match_labels.iter().map(|(key, value)| Requirement::is(key, value)).chain(match_expressions.clone()).collect()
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
