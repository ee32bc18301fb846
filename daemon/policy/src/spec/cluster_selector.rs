//! The selector of Clusters or of Namespaces: a Kubernetes label selector, checked as it is read.

use kbheal_model::{LabelSelector, Labels, Operator, Requirement, fixed_schema};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "LabelSelector")]
pub(crate) struct ClusterSelector(pub LabelSelector);

fixed_schema!(ClusterSelector, {
    "type": "object",
    "additionalProperties": false,
    "properties": {
        "matchLabels": {
            "description": "Labels that the object must have.",
            "type": "object",
            "additionalProperties": {"type": "string"},
        },
        "matchExpressions": {
            "description": "Requirements that the object's labels must all meet.",
            "type": "array",
            "items": {
                "type": "object",
                "additionalProperties": false,
                "required": ["key", "operator"],
                "x-check": "requirement",
                "properties": {
                    "key": {"description": "The label's key.", "type": "string"},
                    "operator": {
                        "description": "In and NotIn need values; the others take none.",
                        "enum": ["In", "NotIn", "Exists", "DoesNotExist"],
                    },
                    "values": {"description": "The values for In and NotIn.", "type": "array", "items": {"type": "string"}},
                },
            },
        },
    },
});

impl ClusterSelector {
    pub fn requirements(&self) -> Vec<Requirement> {
        let LabelSelector { match_labels, match_expressions } = &self.0;
        match_labels.iter().map(|(key, value)| Requirement::is(key, value)).chain(match_expressions.clone()).collect()
    }

    /// Each requirement in words, and whether the labels of this `owner` meet it.
    pub fn terms(&self, owner: &str, labels: &Labels) -> Vec<(String, bool)> {
        let term = |rule: Requirement| {
            let wanted = match rule.operator {
                Operator::Exists => "is set".to_owned(),
                Operator::DoesNotExist => "is not set".to_owned(),
                Operator::NotIn => format!("is not {}", rule.values.join(" or ")),
                _ => format!("is {}", rule.values.join(" or ")),
            };
            let actual = labels.get(&rule.key).map_or("not set", |value| value);
            let words = format!("the {owner}'s label {} {wanted} (it is {actual})", rule.key);
            (words, LabelSelector { match_expressions: vec![rule], ..LabelSelector::default() }.matches(labels))
        };
        self.requirements().into_iter().map(term).collect()
    }
}

impl TryFrom<LabelSelector> for ClusterSelector {
    type Error = String;

    fn try_from(selector: LabelSelector) -> Result<Self, String> {
        let mut rules = selector.match_expressions.iter();
        match rules.find_map(|rule| requirement_fault(&rule.key, rule.operator, !rule.values.is_empty())) {
            Some(fault) => Err(fault),
            None => Ok(Self(selector)),
        }
    }
}

pub(crate) fn requirement_fault(key: &str, operator: Operator, has_values: bool) -> Option<String> {
    let fault = match (operator, has_values) {
        (Operator::In | Operator::NotIn, false) => "needs values",
        (Operator::Exists | Operator::DoesNotExist, true) => "takes no values",
        (Operator::Gt | Operator::Lt, _) => "is not an operator for labels",
        _ => return None,
    };
    Some(format!("{operator:?} on {key:?} {fault}"))
}
