//! Checks calls of functions: the name, the arguments, and what literals among them say.

use std::sync::LazyLock;

use cel::{
    ExecutionError, IdedExpr,
    common::ast::{CallExpr, Expr},
};
use regex::Regex;

use super::{
    bindings::constant,
    check::Checker,
    formula::string_in,
    functions::{self, FUNCTIONS, MACROS, Receiver, Signature},
    types::{Type, Typed},
};
use crate::{fields::regex_fault, problem::Gravity, suggest::nearest};

/// `matches` compiles its pattern on every call.
const MATCH_COST: f64 = 200.0;

/// The library drops whatever follows the part of a duration that it understands, so `1h 30m` would be one hour.
static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[-+]?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)$").expect("the pattern is compiled in and tested")
});

impl<'a> Checker<'a> {
    pub fn call(&mut self, node: &IdedExpr, call: &'a CallExpr) -> Typed {
        let name = call.func_name.as_str();
        if let Some(typed) = call.target.is_none().then(|| self.operator(node, name, &call.args)).flatten() {
            return typed;
        }
        if MACROS.contains(&name) {
            let usage = if name == "has" { "has(map.key)".to_owned() } else { format!("list.{name}(item, condition)") };
            let gravity = if name.contains('_') { Gravity::Mistake } else { Gravity::Fatal };
            return Typed::small(self.fail(gravity, self.token(node), format!("`{name}` is written `{usage}`")));
        }
        let inputs: Vec<Typed> =
            call.target.as_deref().into_iter().chain(&call.args).map(|one| self.visit(one)).collect();
        let arguments: Vec<&Type> = inputs.iter().skip(call.target.iter().count()).map(|input| &input.kind).collect();
        let receiver = match call.target.as_ref().map(|target| &target.expr) {
            None => Receiver::Namespace(""),
            Some(Expr::Ident(space)) if space == "strings" && !self.is_local(space) => Receiver::Namespace("strings"),
            Some(Expr::Ident(space)) if space == "optional" && !self.is_local(space) => {
                Receiver::Namespace("optionals")
            }
            Some(_) => Receiver::Value(inputs.first().map_or(&Type::Any, |input| &input.kind)),
        };
        let forms: Vec<&Signature> = FUNCTIONS.iter().filter(|signature| signature.name == name).collect();
        let kind = match forms.iter().find(|signature| signature.accepts(&receiver, &arguments)) {
            None if forms.is_empty() => self.unknown_function(node, name),
            // The default of an optional is evaluated only if it is needed.
            _ if !name.starts_with("or") && inputs.iter().any(|input| input.kind == Type::Failure) => Type::Failure,
            Some(signature) => {
                self.literal_fault(node, call).unwrap_or_else(|| signature.result(&receiver, &arguments))
            }
            None => {
                let given: Vec<String> = arguments.iter().map(ToString::to_string).collect();
                let on = if let Receiver::Value(kind) = receiver { format!("{kind}.") } else { String::new() };
                let usages: Vec<String> = forms.iter().map(|signature| signature.usage()).collect();
                let message = format!("there is no `{on}{name}({})`, only {}", given.join(", "), usages.join(" and "));
                self.fail(Gravity::Mistake, self.token(node), message)
            }
        };
        self.checked.fields.push(format!("{name}()"));
        let typed = sized(kind, call, &inputs);
        self.spend(typed.bytes / 100.0 + if name == "matches" { MATCH_COST } else { 0.0 });
        typed
    }

    fn unknown_function(&mut self, node: &IdedExpr, name: &str) -> Type {
        if functions::exists(name) {
            return Type::Any;
        }
        let known: Vec<&str> = FUNCTIONS.iter().map(|signature| signature.name).chain(MACROS.iter().copied()).collect();
        let meant = match name {
            "length" | "len" | "count" => Some("size"),
            "includes" => Some("contains"),
            "any" | "some" => Some("exists"),
            "toLowerCase" | "toLower" => Some("lowerAscii"),
            _ => nearest(name, &known),
        };
        let advice = match meant {
            Some(meant) => format!(": did you mean `{meant}`?"),
            None if name == "now" => ": there is no clock here; use `for`, `maxAge` or `windows`".to_owned(),
            None => String::new(),
        };
        let gravity =
            if name.bytes().all(|letter| letter.is_ascii_alphanumeric()) { Gravity::Fatal } else { Gravity::Mistake };
        self.fail(gravity, self.token(node), format!("there is no function `{name}`{advice}"))
    }

    /// [`Type::Failure`] if a literal argument makes the call fail.
    fn literal_fault(&mut self, node: &IdedExpr, call: &CallExpr) -> Option<Type> {
        let argument = call.args.last()?;
        let (text, span) = (string_in(argument)?, self.span(argument));
        let message = match call.func_name.as_str() {
            "matches" => format!("this is not a regular expression: {}", regex_fault(&Regex::new(text).err()?)),
            "duration" if !DURATION.is_match(text) => {
                let message =
                    format!("'{text}' is not a CEL duration: use h, m and s with no spaces, like '168h' or '1h30m'");
                self.report(Gravity::Mistake, span, message);
                return constant(node).is_err().then_some(Type::Failure);
            }
            "timestamp" => {
                constant(node).err().map(|_| format!("'{text}' is not a time like '2026-03-02T22:00:00Z'"))?
            }
            "int" | "uint" | "double" | "bool" | "duration" => match constant(node).err()? {
                ExecutionError::FunctionError { .. } => format!("'{text}' cannot be converted to {}", call.func_name),
                other => other.to_string(),
            },
            _ => return None,
        };
        Some(self.fail(Gravity::Mistake, span, message))
    }
}

/// A few functions make more than they are given, and chained they can fill any memory.
fn sized(kind: Type, call: &CallExpr, inputs: &[Typed]) -> Typed {
    let typed = Typed::within(kind, inputs);
    let (items, bytes) = match (call.func_name.as_str(), inputs) {
        ("replace", [text, _, new, ..]) => {
            let old = call.args.first().and_then(string_in).map_or(0, str::len) as f64;
            let growth = if old > 0.0 { (new.bytes / old).max(1.0) } else { new.bytes + 1.0 };
            (typed.items, (text.bytes + 1.0) * growth)
        }
        ("split", [text, ..]) => match call.args.first().and_then(string_in) {
            Some("") | None => (text.bytes + 1.0, text.bytes),
            // Few texts are nothing but separators.
            Some(_) => (text.bytes / 4.0 + 1.0, text.bytes),
        },
        ("join" | "format", _) => (typed.items, (typed.items + 1.0) * (typed.bytes + 1.0) * 2.0),
        ("quote", _) => (typed.items, typed.bytes * 2.0 + 2.0),
        ("string", _) => (typed.items, typed.bytes.max(32.0)),
        _ => return typed,
    };
    Typed { items, bytes, ..typed }
}
