//! CEL conditions over a set of variables `V`.

mod bindings;
mod calls;
mod check;
mod clauses;
mod formula;
mod functions;
mod keys;
mod loops;
mod names;
mod operators;
mod solver;
mod syntax;
mod types;

use std::{
    borrow::Cow,
    marker::PhantomData,
    sync::{Arc, LazyLock},
};

pub use bindings::{Bindings, Variables};
use cel::{Env, IdedExpr, Program, Value};
pub(super) use formula::Formula;
use kbheal_model::text::shortened;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub(super) use solver::Solver;
use types::Type;

use crate::problem::{Fault, Gravity};

const LONGEST: usize = 4096;
/// In the steps that [`check`] counts, each about one operator.
const COSTLIEST: f64 = 100_000.0;
/// An evaluation of this cost would never end, or would use up all memory first.
const ENDLESS: f64 = 1e12;
/// An expression that may make more bytes than this is never evaluated.
const LARGEST: f64 = 1e8;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // Fails only on a clash with the standard library, which a test would show.
    let _ = env.add_extension(cel::extensions::strings);
    Arc::new(env)
});

#[derive(Clone, Debug)]
pub struct Expression<V> {
    source: String,
    /// Faults are kept, not raised, so that the loader can report each at its own place.
    compiled: Arc<Compiled>,
    variables: PhantomData<V>,
}

#[derive(Debug, Default)]
struct Compiled {
    /// `None` if a fault is fatal.
    program: Option<Program>,
    is_too_large: bool,
    cost: f64,
    strings: Vec<String>,
    fields: Vec<String>,
    faults: Vec<Fault>,
    unguarded_keys: Vec<keys::Unguarded>,
}

impl<V> Expression<V> {
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether the expression spells out this exact string.
    pub fn mentions(&self, text: &str) -> bool {
        self.compiled.strings.iter().any(|string| string == text)
    }

    /// What `matches` costs turns on its pattern, so no bound holds with it.
    pub(crate) fn costs_at_most(&self, steps: f64) -> bool {
        self.compiled.cost <= steps && !self.reads("matches()")
    }

    /// `field` is written like `pod.ready`.
    pub fn reads(&self, field: &str) -> bool {
        self.compiled.fields.iter().any(|read| read == field)
    }

    /// At bytes of the source. `labels` are those that the Cluster is known to have.
    pub(super) fn faults(&self, labels: &[&str]) -> impl Iterator<Item = &Fault> {
        let keys = self.compiled.unguarded_keys.iter();
        let doubtful = keys.filter(|key| !labels.iter().any(|label| key.path == format!("cluster.labels.{label}")));
        self.compiled.faults.iter().chain(doubtful.map(|key| &key.fault))
    }

    /// The logic of an expression that has no errors.
    pub(super) fn formula(&self) -> Option<Formula> {
        let is_sound = self.compiled.faults.iter().all(|fault| fault.gravity == Gravity::Warning);
        self.compiled.program.as_ref().filter(|_| is_sound).map(|program| Formula::of(program.expression()))
    }
}

impl<V: Variables> Expression<V> {
    pub fn evaluate(&self, bindings: &Bindings<V>) -> Result<bool, String> {
        answer(self.runnable()?.expression(), bindings)
    }

    /// What it reads of all variables but one. Where these are the same, only that one can change its answer.
    pub fn inputs_beside(&self, variable: &str, variables: &V) -> String {
        let all = serde_json::json!(variables);
        let fields = self.compiled.fields.iter().filter_map(|field| field.split_once('.'));
        let values = fields.filter(|(of, _)| *of != variable).map(|(of, field)| all[of][field].clone());
        serde_json::Value::from_iter(values).to_string()
    }

    fn runnable(&self) -> Result<&Program, &'static str> {
        match &self.compiled.program {
            Some(_) if self.compiled.is_too_large => Err("the expression may use more than 100 MB of memory"),
            program => program.as_ref().ok_or("the expression is not valid"),
        }
    }

    pub(super) fn compile(source: String) -> Self {
        let compiled = match syntax::parse(&source) {
            Ok(program) => analyse::<V>(program, &source),
            Err(faults) => Compiled { faults, ..Compiled::default() },
        };
        Self { source, compiled: Arc::new(compiled), variables: PhantomData }
    }
}

fn answer<V: Variables>(expression: &IdedExpr, bindings: &Bindings<V>) -> Result<bool, String> {
    match bindings.resolve(expression) {
        Ok(Value::Bool(answer)) => Ok(answer),
        Ok(other) => Err(not_boolean(other.type_of())),
        Err(error) => Err(shortened(&error.to_string(), 300)),
    }
}

fn analyse<V: Variables>(program: Program, source: &str) -> Compiled {
    let blank = V::example();
    let check::Checked { result, cost, bytes, mut faults, strings, fields, unguarded_keys } =
        check::check(&program, source, &Type::of_example(&serde_json::json!(blank), ""));
    let is_fatal = |faults: &[Fault]| faults.iter().any(|fault| fault.gravity == Gravity::Fatal);
    if cost > COSTLIEST {
        let gravity = if cost > ENDLESS { Gravity::Fatal } else { Gravity::Mistake };
        let message = format!(
            "the expression may take {:.0} steps for each instance, and the limit is {COSTLIEST}: \
             shorten its loops, or take `matches` and `replace` out of them",
            cost.min(ENDLESS)
        );
        faults.push(Fault::new(gravity, 0..source.len(), message));
    }
    let trial = (cost <= COSTLIEST && bytes <= LARGEST && !is_fatal(&faults))
        .then(|| Bindings::new(&blank).resolve(program.expression()));
    match (&result, trial) {
        (_, Some(Ok(Value::Bool(_)))) => {}
        (_, Some(Ok(other))) => faults.push(Fault::fatal(0..source.len(), not_boolean(other.type_of()))),
        // It fails whatever the facts are, so no policy can have relied on it.
        (Type::Failure, Some(Err(_))) => {
            faults
                .iter_mut()
                .filter(|fault| fault.gravity == Gravity::Mistake)
                .for_each(|fault| fault.gravity = Gravity::Fatal);
        }
        (other, _) if !other.may_be(&Type::Bool) => faults.push(Fault::fatal(0..source.len(), not_boolean(other))),
        _ => {}
    }
    Compiled {
        program: (!is_fatal(&faults)).then_some(program),
        is_too_large: bytes > LARGEST,
        cost,
        strings,
        fields,
        faults,
        unguarded_keys,
    }
}

fn not_boolean(actual: impl std::fmt::Display) -> String {
    format!("the result is of type {actual}, not true or false")
}

impl<'de, V: Variables> Deserialize<'de> for Expression<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input).map(Self::compile)
    }
}

impl<V> Serialize for Expression<V> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.source.trim())
    }
}

impl<V> JsonSchema for Expression<V> {
    fn schema_name() -> Cow<'static, str> {
        "Expression".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "boolean"], "minLength": 1, "maxLength": LONGEST, "x-check": "expression"})
    }
}
