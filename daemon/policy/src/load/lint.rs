//! Policies that load and yet can never decide anything.

use kbheal_model::{Mode, Operator, Trigger};

use super::document::WHEN;
use crate::{
    LogSign, LogTest, Policy, PolicySet,
    expression::{Formula, Solver},
    problem::Flaw,
    spec::scope::Scope,
};

/// What the two kinds of policy have in common.
struct Rule<'a> {
    name: &'a str,
    priority: i32,
    is_final: bool,
    mode: Mode,
    scope: &'a Scope,
    selector: Formula,
    /// `None` if the expression has errors of its own.
    when: Option<Formula>,
    log_test: Option<&'a LogTest>,
    triggers: &'a [Trigger],
}

/// Each with the name of its policy.
pub(super) fn flaws(set: &PolicySet) -> Vec<(String, Flaw)> {
    let healing = set.policies.iter().map(|policy| Rule {
        name: &policy.spec.name,
        priority: policy.priority,
        is_final: policy.is_final,
        mode: policy.spec.mode,
        scope: &policy.scope,
        selector: selector(&policy.scope),
        when: policy.when.formula(),
        log_test: policy.log_test.as_ref(),
        triggers: &[],
    });
    let post_provision = set.post_provision.iter().map(|policy| Rule {
        name: &policy.name,
        priority: policy.spec.priority,
        is_final: false,
        mode: policy.spec.mode,
        scope: &policy.spec.scope,
        selector: selector(&policy.spec.scope),
        when: policy.spec.when.as_ref().map_or(Some(Formula::Constant(true)), |when| when.formula()),
        log_test: None,
        triggers: &policy.spec.triggers,
    });
    let mut solver = Solver::new();
    let mut flaws = Vec::new();
    for policy in &set.policies {
        flaws.extend(misses_deleted_nodes(policy, &mut solver).map(|flaw| (policy.spec.name.clone(), flaw)));
    }
    let kinds: [Vec<Rule>; 2] = [healing.collect(), post_provision.collect()];
    let ranked = || kinds.iter().flat_map(|rules| rules.iter().enumerate().map(|(rank, rule)| (rule, &rules[..rank])));
    // Comparing pairs can use up the solver's allowance, so it comes last.
    let mut able = Vec::new();
    for (rule, above) in ranked() {
        let contradiction = rule.contradiction(&mut solver);
        able.extend(contradiction.is_none().then_some((rule, above)));
        flaws.extend(rule.impossible_names().chain(contradiction).map(|flaw| (rule.name.to_owned(), flaw)));
    }
    for (rule, above) in able {
        let higher = above.iter().find(|higher| higher.shadows(rule, &mut solver));
        flaws.extend(higher.map(|higher| (rule.name.to_owned(), rule.shadowed_by(higher))));
    }
    flaws
}

/// A deleted Node takes these fields with it.
fn misses_deleted_nodes(Policy { when, .. }: &Policy, solver: &mut Solver) -> Option<Flaw> {
    let field = ["node.labels", "node.taints", "node.conditions"].into_iter().find(|field| when.reads(field))?;
    let (formula, flag) = (when.formula()?, Formula::flag);
    let is_deleted = Formula::All(vec![flag("node.gone"), flag("node.exists").negated(), flag("node.ready").negated()]);
    let is_meant_for_them =
        (when.reads("node.gone") || when.reads("node.exists")) && !solver.is_impossible(&[&formula, &is_deleted]);
    let message = format!(
        "`{field}` is empty once the Node is deleted, so this may miss the very loss that it is for: use `node.zone` or \
         `volume.storageClass`, or add `node.exists` if deleted nodes are not meant"
    );
    is_meant_for_them.then(|| Flaw::in_key(WHEN, message))
}

fn selector(scope: &Scope) -> Formula {
    let parts = scope.requirements().into_iter().map(|rule| {
        let is_set = Formula::flag(&format!("label {}", rule.key));
        let is_listed = Formula::one_of(&format!("cluster.labels.{}", rule.key), &rule.values);
        match rule.operator {
            Operator::In => Formula::All(vec![is_set, is_listed]),
            Operator::NotIn => Formula::All(vec![is_set, is_listed]).negated(),
            Operator::DoesNotExist => is_set.negated(),
            Operator::Exists | Operator::Gt | Operator::Lt => is_set,
        }
    });
    Formula::All(parts.collect())
}

impl Rule<'_> {
    fn impossible_names(&self) -> impl Iterator<Item = Flaw> {
        let has_only = |name: &str, others: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || others.contains(c))
        };
        let namespaces = self.scope.namespaces.iter().enumerate().filter(move |(_, name)| !has_only(name, "-"));
        let namespaces = namespaces.map(|(index, name)| {
            let message =
                format!("{name:?} can never match: namespaces are exact names in lower case, with no wildcards");
            Flaw::in_key(&["spec", "match", "namespaces", &index.to_string()], message)
        });
        let patterns = self.scope.component_defs.iter().map(|pattern| &pattern.text).enumerate();
        let definitions = patterns.filter(move |(_, text)| !has_only(text, "-.*?")).map(|(index, text)| {
            let message =
                format!("{text:?} can never match: names are in lower case, and only `*` and `?` are wildcards");
            Flaw::in_key(&["spec", "match", "componentDefs", &index.to_string()], message)
        });
        namespaces.chain(definitions)
    }

    fn contradiction(&self, solver: &mut Solver) -> Option<Flaw> {
        let never = |path: &[&str], why: &str| Some(Flaw::in_key(path, format!("this policy can never match: {why}")));
        if solver.is_impossible(&[&self.selector]) {
            return never(&["spec", "match", "clusterSelector"], "no labels satisfy all of `clusterSelector`");
        }
        let when = self.when.as_ref()?;
        let namespace = match self.scope.namespaces.as_slice() {
            [] => Formula::Constant(true),
            listed => Formula::one_of("cluster.namespace", listed),
        };
        if solver.is_impossible(&[when]) {
            never(WHEN, "`when` is false for every instance")
        } else if solver.is_impossible(&[when, &self.selector, &namespace]) {
            never(WHEN, "`when` is false wherever `match` holds")
        } else if self.log_test.is_some_and(|test| *test != LogTest::Shows(LogSign::NoLookAlike))
            && solver.is_impossible(&[when, &Formula::flag("pod.exists"), &Formula::flag("pod.ready").negated()])
        {
            let key = if matches!(self.log_test, Some(LogTest::Shows(_))) { "logShows" } else { "logMatches" };
            never(&["spec", key], &format!("`{key}` needs a crash loop or an unready pod, which `when` rules out"))
        } else {
            None
        }
    }

    /// A policy that matches decides even while its `for` runs, so timers make no difference.
    fn shadows(&self, lower: &Self, solver: &mut Solver) -> bool {
        let (Some(when), Some(lower_when)) = (&self.when, &lower.when) else { return false };
        solver.has_allowance()
            && self.name != lower.name
            && !(lower.is_final && self.name.contains('/'))
            && (self.log_test.is_none() || self.log_test == lower.log_test)
            && lower.triggers.iter().all(|trigger| self.triggers.contains(trigger))
            && self.scope.has_names_of(lower.scope)
            && solver.implies(&lower.selector, &self.selector)
            && solver.implies(lower_when, when)
    }

    fn shadowed_by(&self, higher: &Self) -> Flaw {
        let why = match higher {
            _ if higher.priority > self.priority => "has a higher priority",
            _ if higher.mode < self.mode => "has the same priority and a milder mode",
            _ => "has the same priority and comes first by name",
        };
        let message = format!(
            "this policy never decides: {} matches whenever it does, and {why}; raise `priority` above {}",
            higher.name, higher.priority
        );
        Flaw::in_key(&["metadata", "name"], message)
    }
}
