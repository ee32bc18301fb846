//! The types that the checker tells apart.

use std::{collections::BTreeMap, fmt, rc::Rc};

use kbheal_model::Taint;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    /// Known only when it is evaluated.
    Any,
    /// Of the items of an empty list.
    Nothing,
    /// Its evaluation is certain to fail, which has been reported.
    Failure,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    List(Rc<Type>),
    Map(Rc<Type>, Rc<Type>),
    Optional(Rc<Type>),
    /// A variable or a taint: a map whose keys are known.
    Record(Rc<BTreeMap<String, Type>>),
}

impl Type {
    /// From blank facts, in which an empty map is one of labels.
    pub fn of_example(example: &Value, name: &str) -> Self {
        match example {
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Int,
            Value::String(_) => Self::String,
            Value::Array(_) if name == "taints" => Self::list(Self::of_example(&json!(Taint::default()), "")),
            Value::Array(_) if name == "alerts" => Self::list(Self::String),
            Value::Object(fields) if fields.is_empty() => Self::Map(Self::String.into(), Self::String.into()),
            Value::Object(fields) => Self::Record(Rc::new(
                fields.iter().map(|(name, field)| (name.clone(), Self::of_example(field, name))).collect(),
            )),
            Value::Array(_) | Value::Null => Self::Any,
        }
    }

    pub fn list(item: Self) -> Self {
        Self::List(item.into())
    }

    /// As CEL calls it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Any | Self::Nothing | Self::Failure => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::List(_) => "list",
            Self::Map(..) | Self::Record(_) => "map",
            Self::Optional(_) => "optional",
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Any | Self::Nothing | Self::Failure)
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }

    pub fn may_be(&self, other: &Self) -> bool {
        self.is_unknown() || other.is_unknown() || self.name() == other.name()
    }

    /// Whether values of the two types can ever be equal.
    pub fn may_equal(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(ours), Self::List(theirs)) | (Self::Optional(ours), Self::Optional(theirs)) => {
                ours.may_equal(theirs)
            }
            _ => self.may_be(other) || (self.is_number() && other.is_number()),
        }
    }

    /// The type of something that is one or the other.
    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Nothing, known) | (known, Self::Nothing) => known.clone(),
            (Self::List(ours), Self::List(theirs)) => Self::list(ours.or(theirs)),
            _ if self == other => self.clone(),
            _ => Self::Any,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(inner) | Self::Optional(inner) if !inner.is_unknown() => write!(out, "{}({inner})", self.name()),
            _ => out.write_str(self.name()),
        }
    }
}

/// A type, with a generous guess at how large its values get. The cost of an expression is reckoned from these.
#[derive(Clone, Debug)]
pub(super) struct Typed {
    pub kind: Type,
    /// Of the longest list or map in the value.
    pub items: f64,
    /// Of the longest string in the value.
    pub bytes: f64,
}

impl Typed {
    pub fn small(kind: Type) -> Self {
        Self { kind, items: 0.0, bytes: 0.0 }
    }

    /// Few objects have more labels than this, or longer messages.
    pub fn fact(kind: Type) -> Self {
        Self { kind, items: 64.0, bytes: 256.0 }
    }

    /// Something made from `parts`, and no larger than the largest.
    pub fn within(kind: Type, parts: &[Self]) -> Self {
        let largest = |size: fn(&Self) -> f64| parts.iter().map(size).fold(0.0, f64::max);
        Self { kind, items: largest(|part| part.items), bytes: largest(|part| part.bytes) }
    }
}
