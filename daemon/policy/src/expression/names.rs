//! Checks the names of variables and fields.

use std::ops::Range;

use cel::{IdedExpr, common::ast::Expr};

use super::{
    check::Checker,
    formula::spelled,
    types::{Type, Typed},
};
use crate::{
    problem::Gravity,
    suggest::{advice, nearest},
};

const TYPE_NAMES: &[&str] =
    &["bool", "bytes", "double", "int", "list", "map", "null_type", "optional", "string", "strings", "type", "uint"];

impl Checker<'_> {
    pub fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|(local, _)| *local == name)
    }

    pub fn field(&mut self, operand: &IdedExpr, of: &Type, name: &str, span: Range<usize>) -> Type {
        self.checked.fields.extend(matches!(of, Type::Record(_)).then(|| format!("{}.{name}", spelled(operand))));
        match of {
            Type::Record(fields) => fields.get(name).cloned().unwrap_or_else(|| {
                let prefix = format!("{}.", spelled(operand));
                let known: Vec<&str> = fields.keys().map(String::as_str).collect();
                let is_of_variable = matches!(&operand.expr, Expr::Ident(variable) if !self.is_local(variable))
                    && self.source[..span.start].trim_end().ends_with('.');
                let gravity = if is_of_variable { Gravity::Fatal } else { Gravity::Mistake };
                self.fail(gravity, span, format!("there is no `{prefix}{name}`: {}", advice(name, &prefix, &known)))
            }),
            Type::Map(_, value) => Type::clone(value),
            Type::Optional(inner) => Type::Optional(self.field(operand, inner, name, span).into()),
            Type::Failure => Type::Failure,
            Type::Any | Type::Nothing => Type::Any,
            other => {
                let message = format!("`{}` is of type {other}, which has no field `{name}`", spelled(operand));
                self.fail(Gravity::Mistake, span, message)
            }
        }
    }

    pub fn variable(&mut self, node: &IdedExpr, name: &str) -> Typed {
        let Type::Record(variables) = self.variables else { return Typed::small(Type::Any) };
        if let Some((_, local)) = self.locals.iter().rfind(|(local, _)| *local == name) {
            return local.clone();
        }
        if let Some(kind) = variables.get(name).cloned().or(TYPE_NAMES.contains(&name).then_some(Type::Any)) {
            return Typed::fact(kind);
        }
        let has_field = |kind: &Type| matches!(kind, Type::Record(fields) if fields.contains_key(name));
        let locals = self.locals.iter().map(|(local, _)| *local).filter(|local| !local.starts_with('@'));
        let known: Vec<&str> = variables.keys().map(String::as_str).chain(locals).collect();
        let advice = match variables.iter().find(|(_, kind)| has_field(kind)) {
            Some((variable, _)) => format!("did you mean `{variable}.{name}`?"),
            None if ["true", "false"].contains(&&*name.to_lowercase()) => advice(name, "", &["true", "false"]),
            None if name.starts_with(char::is_uppercase) && nearest(name, &known).is_none() => {
                format!("a string needs quotes, as in '{name}'")
            }
            None => advice(name, "", &known),
        };
        Typed::small(self.fail(Gravity::Fatal, self.span(node), format!("there is no `{name}`: {advice}")))
    }
}
