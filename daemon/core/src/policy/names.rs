//! Checks a CEL expression's names and size at load. CEL itself finds a misspelt name only on the night it is read.

use cel::common::ast::{EntryExpr, Expr, IdedExpr, LiteralValue};
use serde_json::Value;

/// Evaluation recurses once per level.
const DEEPEST: usize = 40;
/// CEL has no cost limit, and each nested loop multiplies the work.
const MOST_NESTED_LOOPS: usize = 2;
const TYPE_NAMES: &[&str] =
    &["bool", "bytes", "double", "int", "list", "map", "null_type", "optional", "string", "strings", "type", "uint"];

/// `variables` is an example of every variable with all its fields. Returns the expression's string literals.
pub(super) fn check(
    expression: &IdedExpr,
    variables: &Value,
    is_function: fn(&str) -> bool,
) -> Result<Vec<String>, String> {
    let mut walk = Walk { variables, is_function, locals: Vec::new(), loops: 0, strings: Vec::new() };
    walk.visit(expression, 0)?;
    Ok(walk.strings)
}

pub(super) fn too_deep() -> String {
    format!("the expression is nested more than {DEEPEST} levels deep")
}

struct Walk<'a> {
    variables: &'a Value,
    is_function: fn(&str) -> bool,
    locals: Vec<&'a str>,
    loops: usize,
    strings: Vec<String>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: &'a IdedExpr, depth: usize) -> Result<(), String> {
        if depth > DEEPEST {
            return Err(too_deep());
        }
        let children: Vec<&IdedExpr> = match &node.expr {
            Expr::Ident(name) if self.locals.contains(&name.as_str()) || TYPE_NAMES.contains(&name.as_str()) => vec![],
            Expr::Ident(name) => return require(self.variables, "", name),
            Expr::Select(select) => {
                if let Expr::Ident(variable) = &select.operand.expr
                    && let Some(fields) = self.variables.get(variable)
                    && !self.locals.contains(&variable.as_str())
                {
                    require(fields, &format!("{variable}."), &select.field)?;
                }
                vec![&select.operand]
            }
            // Operators are calls too, with names like `_&&_`.
            Expr::Call(call)
                if call.func_name.bytes().all(|letter| letter.is_ascii_alphanumeric())
                    && !(self.is_function)(&call.func_name) =>
            {
                return Err(format!("there is no function `{}` that can be called like this", call.func_name));
            }
            Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Map(map) => map
                .entries
                .iter()
                .flat_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                    EntryExpr::StructField(field) => vec![&field.value],
                })
                .collect(),
            Expr::Comprehension(each) => {
                self.visit(&each.iter_range, depth + 1)?;
                self.loops += 1;
                if self.loops > MOST_NESTED_LOOPS {
                    return Err(format!("loops are nested more than {MOST_NESTED_LOOPS} deep"));
                }
                let outer = self.locals.len();
                self.locals
                    .extend([&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2).map(String::as_str));
                for part in [&each.accu_init, &each.loop_cond, &each.loop_step, &each.result] {
                    self.visit(part, depth + 1)?;
                }
                self.locals.truncate(outer);
                self.loops -= 1;
                vec![]
            }
            Expr::Literal(LiteralValue::String(text)) => {
                self.strings.push(text.inner().to_owned());
                vec![]
            }
            Expr::Struct(message) => return Err(format!("there is no type `{}`", message.type_name)),
            Expr::Literal(_) | Expr::Unspecified => vec![],
        };
        children.into_iter().try_for_each(|child| self.visit(child, depth + 1))
    }
}

fn require(fields: &Value, prefix: &str, name: &str) -> Result<(), String> {
    let known: Vec<&str> = fields.as_object().into_iter().flatten().map(|(field, _)| field.as_str()).collect();
    if known.contains(&name) {
        return Ok(());
    }
    let distance = |field: &&&str| strsim::damerau_levenshtein(&field.to_lowercase(), &name.to_lowercase());
    Err(match known.iter().min_by_key(distance).filter(|field| distance(field) <= 2) {
        Some(nearest) => format!("there is no `{prefix}{name}`: did you mean `{prefix}{nearest}`?"),
        None => format!("there is no `{prefix}{name}`: choose from {}", known.join(", ")),
    })
}
