//! What a team's policy may be, and how one is made of an object.

use std::sync::Arc;

use kbheal_model::{
    Mode,
    team_policy::{LARGEST_SPEC, TeamPolicy},
};
use regex::RegexBuilder;
use serde_json::{Value, json};

use super::healing::Spec;
use crate::{Grant, Policy, Review, SourceFile, problem::Flaw};

/// In the steps that the checker of expressions counts.
const COSTLIEST: f64 = 2_000.0;
const LARGEST_PATTERN: usize = 64 << 10;

/// A team's policy runs in the platform's daemon, beside everyone else's.
pub(crate) fn flaws(spec: &Spec, namespace: &str) -> Vec<Flaw> {
    let (when, condition) = (&spec.when, spec.rebuild.backup.condition.as_ref());
    let is_large = |pattern: &crate::fields::LogPattern| {
        RegexBuilder::new(pattern.0.as_str()).size_limit(LARGEST_PATTERN).build().is_err()
    };
    let costly = "a team's expression may take 2,000 steps, and cannot call `matches`: use `startsWith` or `contains`";
    let rules: [(bool, &[&str], &str); 7] = [
        (
            spec.scope.namespaces.iter().any(|other| other != namespace),
            &["match", "namespaces"],
            "a team's policy matches only its own namespace",
        ),
        (spec.node_fencing.is_some(), &["nodeFencing"], "a team's policy cannot fence nodes"),
        (spec.queue_priority > 0, &["queuePriority"], "a team's policy cannot go ahead in the fleet's queue"),
        (spec.is_final, &["final"], "only a policy of the platform can be final"),
        (!when.costs_at_most(COSTLIEST), &["when"], costly),
        (condition.is_some_and(|it| !it.costs_at_most(COSTLIEST)), &["rebuild", "backup", "where"], costly),
        (
            spec.log_matches.as_ref().is_some_and(is_large),
            &["logMatches"],
            "a team's pattern may take 64 KiB once it is compiled: shorten it",
        ),
    ];
    let broken = rules.into_iter().filter(|(is_broken, ..)| *is_broken);
    broken.map(|(_, path, message)| Flaw::in_key(&[&["spec"], path].concat(), message)).collect()
}

impl Policy {
    /// The policy with any remarks on it, or else why it does not count.
    pub fn of_team(object: &TeamPolicy, grant: &Grant) -> Result<(Arc<Self>, Vec<String>), String> {
        let json =
            object.spec.0.as_deref().ok_or(format!("a team's policy may have {} KiB at most", LARGEST_SPEC >> 10))?;
        let mut spec: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let mut remarks = Vec::new();
        if serde_json::from_value::<Mode>(spec["mode"].clone()).is_ok_and(|mode| mode > grant.max_mode) {
            remarks.push(format!("it runs as {:?}, which is its Delegation's maxMode", grant.max_mode));
            spec["mode"] = json!(grant.max_mode);
        }
        let metadata = json!({"namespace": object.key.namespace, "name": object.key.name});
        let document =
            json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "HealingPolicy", "metadata": metadata, "spec": spec});
        let Review { mut set, errors, .. } =
            Review::of("", &[SourceFile { path: String::new(), text: super::envelope::as_yaml(&document) }]);
        let policy = set.policies.pop().filter(|_| errors.is_empty());
        let policy = policy.ok_or_else(|| Vec::from_iter(errors.into_iter().map(|it| it.message)).join("; "))?;
        if let Some(refused) = grant.refuses(policy.spec.rebuild.permissions()) {
            return Err(format!("its Delegation does not allow {refused}"));
        }
        remarks.extend(set.warnings.into_iter().map(|warning| warning.message));
        Ok((policy, remarks))
    }
}
