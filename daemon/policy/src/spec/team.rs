//! What a team's policy may be.

use regex::RegexBuilder;

use super::healing::Spec;
use crate::problem::Flaw;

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
