//! Hands facts to CEL, a field at a time.

use std::sync::OnceLock;

use cel::{
    Context, IdedExpr, ResolveResult, Value,
    common::value::{CowVal, Val},
    context::VariableResolver,
};
use kbheal_model::facts::{BackupVariables, Facts, PostProvisionFacts, ProofVariables};
use serde::Serialize;

use super::ENV;

/// A name in CEL, and how to convert what it stands for.
type Field<V> = (&'static str, fn(&V) -> Option<Value>);

/// What an expression can see.
pub trait Variables: Serialize + Default + Sync + 'static {
    /// Every variable, and each field that can be converted without the rest of its variable.
    const FIELDS: &'static [Field<Self>];

    /// Has every field, to show its type.
    fn example() -> Self {
        Self::default()
    }
}

macro_rules! variables {
    ($type:ty { $($variable:ident: [$($field:ident $(as $name:literal)?),*]),* $(,)? } $($more:item)?) => {
        impl Variables for $type {
            $($more)?
            const FIELDS: &'static [Field<Self>] = &[$(
                $((
                    concat!(stringify!($variable), ".", variables!(@name $field $($name)?)),
                    |facts| cel::to_value(&facts.$variable.$field).ok().filter(|value| *value != Value::Null),
                ),)*
                (stringify!($variable), |facts| cel::to_value(&facts.$variable).ok()),
            )*];
        }
    };
    (@name $field:ident) => { stringify!($field) };
    (@name $field:ident $name:literal) => { $name };
}

variables!(Facts {
    node: [gone, ready, exists, replaced, name, zone, labels, taints, conditions, evacuating, alerts],
    volume: [local, lost, storage_class as "storageClass"],
    pod: [
        ready, crash_looping as "crashLooping", name, exists, phase, terminating, unschedulable, restarts,
        exit_code as "exitCode", waiting_reason as "waitingReason", message, role, labels, annotations,
        oom_killed as "oomKilled", healthy_twins as "healthyTwins", passes_proof as "passesProof", alerts
    ],
    component: [
        name, definition, service_kind as "serviceKind", sharding, phase, replicas,
        healthy_replicas as "healthyReplicas", lost_replicas as "lostReplicas"
    ],
    cluster: [name, namespace, phase, labels, annotations],
} fn example() -> Self {
    let mut facts = Self::default();
    (facts.node.alerts, facts.pod.alerts, facts.pod.passes_proof) = (Some(Vec::new()), Some(Vec::new()), Some(false));
    facts
});
variables!(BackupVariables { backup: [name, method, repo, labels] });
variables!(ProofVariables { pod: [name, role, labels, annotations, restarts] });
variables!(PostProvisionFacts {
    component: [
        name, definition, service_kind as "serviceKind", sharding, phase, replicas,
        healthy_replicas as "healthyReplicas", lost_replicas as "lostReplicas"
    ],
    cluster: [name, namespace, phase, labels, annotations],
    rebuild: [instance, source, peer_survived as "peerSurvived"],
    recipe: [post_provision_unsafe as "postProvisionUnsafe"],
});

/// Variables for any number of expressions. A field is converted when it is first read.
pub struct Bindings<'a, V> {
    variables: &'a V,
    /// In the order of [`Variables::FIELDS`].
    converted: Vec<OnceLock<Option<Box<dyn Val>>>>,
}

impl<'a, V: Variables> Bindings<'a, V> {
    pub fn new(variables: &'a V) -> Self {
        Self { variables, converted: V::FIELDS.iter().map(|_| OnceLock::new()).collect() }
    }

    pub(super) fn resolve(&self, expression: &IdedExpr) -> ResolveResult {
        let mut context = Context::with_env(ENV.clone());
        context.set_variable_resolver(self);
        context.resolve(expression)
    }
}

impl<V: Variables> VariableResolver for Bindings<'_, V> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        let ((_, convert), slot) = V::FIELDS.iter().zip(&self.converted).find(|((known, _), _)| *known == name)?;
        let value = slot.get_or_init(|| convert(self.variables)?.try_into().ok());
        Some(CowVal::Borrowed(value.as_deref()?))
    }
}

/// The value of an expression that needs no variables.
pub(super) fn constant(expression: &IdedExpr) -> ResolveResult {
    Context::with_env(ENV.clone()).resolve(expression)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_complete<V: Variables>() {
        let blank = serde_json::json!(V::example());
        let mut serialized = Vec::new();
        for (variable, fields) in blank.as_object().unwrap() {
            serialized.push(variable.clone());
            serialized.extend(fields.as_object().unwrap().keys().map(|field| format!("{variable}.{field}")));
        }
        let mut listed: Vec<&str> = V::FIELDS.iter().map(|(name, _)| *name).collect();
        listed.sort_unstable();
        assert_eq!(listed, serialized);
    }

    #[test]
    fn every_fact_is_listed_under_its_serialized_name() {
        assert_complete::<Facts>();
        assert_complete::<BackupVariables>();
        assert_complete::<PostProvisionFacts>();
        assert_complete::<ProofVariables>();
    }

    #[test]
    fn only_what_is_read_is_converted() {
        let facts = Facts::default();
        let bindings = Bindings::new(&facts);
        let program = ENV.compile("node.gone && 'a' in cluster.annotations").unwrap();
        assert_eq!(bindings.resolve(program.expression()), Ok(Value::Bool(false)));
        let read = Facts::FIELDS.iter().zip(&bindings.converted).filter(|(_, slot)| slot.get().is_some());
        assert_eq!(read.map(|((name, _), _)| *name).collect::<Vec<_>>(), ["node.gone"]);
    }
}
