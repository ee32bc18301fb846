//! Checks an expression's names, types and cost at load. CEL itself finds a mistake only on the night it is read.

use std::ops::Range;

use cel::{
    IdedExpr, Program,
    common::ast::{EntryExpr, Expr, LiteralValue},
};

use super::{
    keys::Unguarded,
    types::{Type, Typed},
};
use crate::problem::{Fault, Gravity};

/// Evaluation recurses once per level.
const DEEPEST: usize = 40;

pub(super) struct Checked {
    pub result: Type,
    pub cost: f64,
    pub faults: Vec<Fault>,
    /// The string literals.
    pub strings: Vec<String>,
    pub unguarded_keys: Vec<Unguarded>,
    /// The fields of variables that it reads, like `pod.ready`, and the functions that it calls, like `size()`.
    pub fields: Vec<String>,
    /// The most bytes that one part of it may make.
    pub bytes: f64,
}

pub(super) struct Checker<'a> {
    program: &'a Program,
    pub source: &'a str,
    pub variables: &'a Type,
    pub locals: Vec<(&'a str, Typed)>,
    depth: usize,
    pub loops: usize,
    /// How often the enclosing loops may run.
    pub repeats: f64,
    /// The map keys that are known to be present wherever the current node counts.
    pub present: Vec<String>,
    pub checked: Checked,
}

pub(super) fn check(program: &Program, source: &str, variables: &Type) -> Checked {
    let checked = Checked {
        result: Type::Any,
        cost: 0.0,
        bytes: 0.0,
        faults: vec![],
        strings: vec![],
        fields: vec![],
        unguarded_keys: vec![],
    };
    let mut checker = Checker {
        program,
        source,
        variables,
        locals: vec![],
        depth: 0,
        loops: 0,
        repeats: 1.0,
        present: vec![],
        checked,
    };
    let result = checker.visit(program.expression()).kind;
    Checked { result, ..checker.checked }
}

pub(super) fn too_deep() -> String {
    format!("the expression is nested more than {DEEPEST} levels deep")
}

impl<'a> Checker<'a> {
    pub fn visit(&mut self, node: &'a IdedExpr) -> Typed {
        if self.depth > DEEPEST {
            return Typed::small(self.fail(Gravity::Fatal, 0..self.source.len(), too_deep()));
        }
        self.depth += 1;
        self.spend(1.0);
        let typed = match &node.expr {
            Expr::Ident(name) => self.variable(node, name),
            Expr::Select(select) => {
                let operand = self.visit(&select.operand);
                let span = self.word_after(node, &select.operand, &select.field);
                let kind = match self.field(&select.operand, &operand.kind, &select.field, span.clone()) {
                    // `has()` of a field that does not exist is false, not an error.
                    _ if select.test => Type::Bool,
                    kind => {
                        self.checked.unguarded_keys.extend(super::keys::unguarded(
                            node,
                            &select.operand,
                            &operand.kind,
                            span,
                            &self.present,
                        ));
                        kind
                    }
                };
                Typed { kind, ..operand }
            }
            Expr::Call(call) => self.call(node, call),
            Expr::List(list) => {
                let items: Vec<Typed> = list.elements.iter().map(|item| self.visit(item)).collect();
                let item = if list.optional_indices.is_empty() { common(items.iter()) } else { Type::Any };
                collection(Type::list(item), &items, items.len())
            }
            Expr::Map(map) => {
                let mut parts = Vec::new();
                for entry in &map.entries {
                    let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
                    parts.extend([self.visit(&entry.key), self.visit(&entry.value)]);
                    parts.last_mut().filter(|_| entry.optional).into_iter().for_each(|value| value.kind = Type::Any);
                }
                let [keys, values] = [0, 1].map(|first| common(parts.iter().skip(first).step_by(2)).into());
                collection(Type::Map(keys, values), &parts, map.entries.len())
            }
            Expr::Comprehension(each) => self.comprehension(node, each),
            Expr::Literal(literal) => self.literal(literal),
            Expr::Struct(message) => Typed::small(self.fail(
                Gravity::Fatal,
                self.span(node),
                format!("there is no type `{}`", message.type_name),
            )),
            Expr::Unspecified => Typed::small(Type::Any),
        };
        self.depth -= 1;
        self.checked.bytes = self.checked.bytes.max(self.repeats * typed.bytes.min(f64::MAX));
        typed
    }

    pub fn spend(&mut self, steps: f64) {
        // Infinity times zero is not a number, and would pass every limit.
        self.checked.cost += self.repeats * steps.min(f64::MAX);
    }

    pub fn report(&mut self, gravity: Gravity, span: Range<usize>, message: impl AsRef<str>) {
        let fault = Fault::new(gravity, span, message);
        if !self.checked.faults.contains(&fault) {
            self.checked.faults.push(fault);
        }
    }

    /// Reports something whose evaluation is certain to fail.
    pub fn fail(&mut self, gravity: Gravity, span: Range<usize>, message: impl AsRef<str>) -> Type {
        self.report(gravity, span, message);
        Type::Failure
    }

    /// The node's own token: a name, a literal, an operator, or the `(` or `.` of a call or a field.
    pub fn span(&self, node: &IdedExpr) -> Range<usize> {
        let (start, last) = self.program.source_info().offset_for(node.id).unwrap_or_default();
        self.source.floor_char_boundary(start as usize)..self.source.ceil_char_boundary(start.max(last) as usize + 1)
    }

    /// The field's name in `operand.field`.
    pub fn word_after(&self, node: &IdedExpr, operand: &IdedExpr, word: &str) -> Range<usize> {
        let from = self.span(node).start.max(self.span(operand).end);
        self.source[from..].find(word).map_or(self.span(node), |at| from + at..from + at + word.len())
    }

    fn literal(&mut self, literal: &LiteralValue) -> Typed {
        Typed::small(match literal {
            LiteralValue::String(text) => {
                self.checked.strings.push(text.inner().to_owned());
                return Typed { bytes: text.inner().len() as f64, ..Typed::small(Type::String) };
            }
            LiteralValue::Bytes(_) => return Typed::fact(Type::Bytes),
            LiteralValue::Boolean(_) => Type::Bool,
            LiteralValue::Double(_) => Type::Double,
            LiteralValue::Int(_) => Type::Int,
            LiteralValue::UInt(_) => Type::Uint,
            LiteralValue::Null => Type::Null,
        })
    }

    /// The token that people would point at: for a field or a call, its name.
    pub fn token(&self, node: &IdedExpr) -> Range<usize> {
        let span = self.span(node);
        let before = self.source[..span.start].trim_end();
        let name_start = before.trim_end_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_').len();
        match &node.expr {
            Expr::Select(select) => self.word_after(node, &select.operand, &select.field),
            _ if &self.source[span.clone()] == "(" && name_start < before.len() => name_start..before.len(),
            _ => span,
        }
    }
}

fn common<'t>(parts: impl Iterator<Item = &'t Typed>) -> Type {
    match parts.fold(Type::Nothing, |so_far, part| so_far.or(&part.kind)) {
        Type::Failure => Type::Any,
        kind => kind,
    }
}

fn collection(kind: Type, parts: &[Typed], length: usize) -> Typed {
    let typed = Typed::within(kind, parts);
    let is_nested = parts.iter().any(|part| matches!(part.kind.name(), "list" | "map" | "dyn" | "optional"));
    Typed { items: if is_nested { typed.items.max(length as f64) } else { length as f64 }, ..typed }
}
