//! Label selectors and node selectors, with the meaning Kubernetes gives them.

use serde::{Deserialize, Serialize};

use crate::{Labels, Node, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub key: Text,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<Text>,
}

impl Requirement {
    pub fn is(key: &str, value: &str) -> Self {
        Self { key: key.into(), operator: Operator::In, values: vec![value.into()] }
    }

    pub fn is_met_by(&self, node: &Node) -> bool {
        self.accepts(node.labels.get(&self.key))
    }

    fn accepts(&self, value: Option<&Text>) -> bool {
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => value.is_some_and(|value| self.values.contains(value)),
            Operator::NotIn => value.is_none_or(|value| !self.values.contains(value)),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(have, bound)| have > bound),
            Operator::Lt => numbers().is_some_and(|(have, bound)| have < bound),
        }
    }

    /// The one value that this requirement allows, if it allows only one.
    pub fn only_value(&self) -> Option<&Text> {
        match (self.operator, self.values.as_slice()) {
            (Operator::In, [value]) => Some(value),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: Labels,
    pub match_expressions: Vec<Requirement>,
}

impl LabelSelector {
    /// The one value that a label must have, if there is one.
    pub(crate) fn required(&self, label: &str) -> Option<&str> {
        let by_expression =
            || self.match_expressions.iter().filter(|rule| rule.key == label).find_map(Requirement::only_value);
        self.match_labels.get(label).or_else(by_expression).map(Text::as_str)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Text> {
        self.match_labels.keys().chain(self.match_expressions.iter().map(|rule| &rule.key))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        contains_all(labels, &self.match_labels)
            && self.match_expressions.iter().all(|rule| rule.accepts(labels.get(&rule.key)))
    }
}

fn contains_all(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    pub match_expressions: Vec<Requirement>,
    /// Kubernetes allows only `metadata.name` here.
    pub match_fields: Vec<Requirement>,
}

impl NodeTerm {
    pub fn matches(&self, node: &Node) -> bool {
        let is_empty = self.match_expressions.is_empty() && self.match_fields.is_empty();
        !is_empty
            && self.match_expressions.iter().all(|rule| rule.is_met_by(node))
            && self.match_fields.iter().all(|rule| rule.accepts(Some(&node.key.name)))
    }
}

/// Terms are alternatives, and no term means no restriction.
pub fn admits(terms: &[NodeTerm], node: &Node) -> bool {
    terms.is_empty() || terms.iter().any(|term| term.matches(node))
}
