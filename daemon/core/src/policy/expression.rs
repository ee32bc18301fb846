//! CEL conditions over a set of variables `V`.

use std::{
    marker::PhantomData,
    sync::{Arc, LazyLock},
};

use cel::{Context, Env, ExecutionError, Program, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_saphyr::{Location, Spanned};

use super::names;
use crate::text::shortened;

const LONGEST: usize = 4096;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // Fails only on a clash with the standard library, which a test would show.
    let _ = env.add_extension(cel::extensions::strings);
    Arc::new(env)
});

#[derive(Clone, Debug)]
pub struct Expression<V> {
    source: String,
    /// An error is kept, not raised, so that the loader can report it at the expression's own line.
    compiled: Result<Arc<Compiled>, String>,
    pub(super) location: Location,
    variables: PhantomData<V>,
}

#[derive(Debug)]
struct Compiled {
    program: Program,
    strings: Vec<String>,
}

/// Variables converted once, for any number of expressions.
pub struct Bindings<V>(Context<'static, 'static>, PhantomData<V>);

impl<V: Serialize> Bindings<V> {
    pub fn new(variables: &V) -> Self {
        let mut context = Context::with_env(ENV.clone());
        if let Ok(Value::Map(fields)) = cel::to_value(variables) {
            for (name, value) in fields.map.iter() {
                context.add_variable_from_value(name.to_string(), value.clone());
            }
        }
        Self(context, PhantomData)
    }
}

impl<V> Expression<V> {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn evaluate(&self, bindings: &Bindings<V>) -> Result<bool, String> {
        match self.compiled.as_ref()?.program.execute(&bindings.0) {
            Ok(Value::Bool(answer)) => Ok(answer),
            Ok(other) => Err(not_boolean(&other)),
            Err(error) => Err(shortened(&error.to_string(), 300)),
        }
    }

    /// Whether the expression spells out this exact string.
    pub fn mentions(&self, text: &str) -> bool {
        self.compiled.as_ref().is_ok_and(|compiled| compiled.strings.iter().any(|string| string == text))
    }

    pub(super) fn fault(&self) -> Option<&str> {
        self.compiled.as_ref().err().map(String::as_str)
    }
}

fn compile<V: Serialize + Default>(source: &str) -> Result<Compiled, String> {
    if source.trim().is_empty() {
        return Err("the expression is empty".to_owned());
    }
    if source.len() > LONGEST {
        return Err(format!("the expression is longer than {LONGEST} bytes"));
    }
    let program = ENV.compile(source).map_err(|errors| match errors.errors.first() {
        Some(error) if error.msg.contains("Recursion limit") => names::too_deep(),
        Some(error) => {
            // What follows "expecting" is the parser's whole token table.
            let cause = error.msg.trim_start_matches("Syntax error: ").split(" expecting ").next().unwrap_or_default();
            format!("not valid CEL at character {} of line {} of the expression: {cause}", error.pos.1, error.pos.0)
        }
        None => "not valid CEL".to_owned(),
    })?;
    let blank = V::default();
    let strings = names::check(program.expression(), &serde_json::json!(blank), is_function)?;
    match program.execute(&Bindings::new(&blank).0) {
        Ok(Value::Bool(_)) | Err(_) => Ok(Compiled { program, strings }),
        Ok(other) => Err(not_boolean(&other)),
    }
}

/// The library does not list its functions, so this calls one and looks at the kind of complaint.
fn is_function(name: &str) -> bool {
    let context = Context::with_env(ENV.clone());
    ["", "''.", "optional.", "strings."]
        .iter()
        .filter_map(|target| ENV.compile(&format!("{target}{name}()")).ok())
        .any(|call| !matches!(call.execute(&context), Err(ExecutionError::UndeclaredReference(_))))
}

fn not_boolean(value: &Value) -> String {
    format!("the result is of type {}, not true or false", value.type_of())
}

impl<'de, V: Serialize + Default> Deserialize<'de> for Expression<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Spanned::<String> { value: source, defined, .. } = Spanned::deserialize(input)?;
        Ok(Self { compiled: compile::<V>(&source).map(Arc::new), source, location: defined, variables: PhantomData })
    }
}

impl<V> Serialize for Expression<V> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.source.trim())
    }
}
