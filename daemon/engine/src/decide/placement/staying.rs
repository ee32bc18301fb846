//! Which nodes stay. One that is being emptied takes no instance.

use std::sync::Arc;

use kbheal_model::{
    Mode, Node,
    facts::{Facts, NodeFacts},
    replica_group::Location,
};
use kbheal_policy::{Bindings, Policy};

use crate::decide::{case::Case, emptying::Staying};

/// Whether the instance is to leave this node, or would have to if it came there.
pub(crate) fn is_being_emptied(case: &Case, node: &Node) -> bool {
    let instance = case.instance;
    let is_left =
        case.spec.rebuild.evacuate && !instance.is_unproven && instance.location.name() == Some(&node.key.name);
    is_left || would_empty(case, node)
}

/// Whether an earlier decision has found that most nodes are being emptied.
pub(super) fn are_few(case: &Case) -> bool {
    let few = case.fleet.emptying.few();
    !few.is_empty() && few.contains_key(&likeness(case))
}

pub(super) fn nodes(case: &Case) -> Arc<Staying> {
    let likeness = likeness(case);
    if let Some(known) = case.fleet.emptying.few().get(&likeness) {
        return known.clone();
    }
    let (emptied, rest): (Vec<&Node>, Vec<&Node>) = case.snapshot.unordered().partition(|node| would_empty(case, node));
    let found =
        Arc::new(Staying { nodes: rest.iter().map(|it| it.key.name.clone()).collect(), emptied: emptied.len() });
    if emptied.len() > rest.len() {
        case.fleet.emptying.few().insert(likeness, found.clone());
    }
    found
}

fn would_empty(case: &Case, node: &Node) -> bool {
    #[cfg(test)]
    crate::tests::NODES_WEIGHED.set(crate::tests::NODES_WEIGHED.get() + 1);
    let would_leave = |policy: &Policy| {
        let mut facts = when_well(case);
        let alerts = case.context.alerts_for(|| node.key.clone());
        facts.node = NodeFacts { alerts, ..NodeFacts::of(Location::On(node)) };
        policy.covers(&facts) && policy.when.evaluate(&Bindings::new(&facts)) == Ok(true)
    };
    case.fleet.emptying.ordered.contains(&node.key.name) || moving(case).any(would_leave)
}

/// All that the policies that move instances can see of this one, wherever it is.
fn likeness(case: &Case) -> String {
    let seen_by = |policy: &Policy| {
        let facts = when_well(case);
        if policy.covers(&facts) { policy.when.inputs_beside("node", &facts) } else { "-".to_owned() }
    };
    moving(case).map(seen_by).collect()
}

fn moving<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a Policy> {
    let policies = case.policies.policies.iter().map(|policy| &**policy);
    policies.filter(|it| it.spec.rebuild.evacuate && it.spec.mode != Mode::Observe)
}

fn when_well(case: &Case) -> Facts {
    let mut facts = case.context.facts_of(case.group, case.instance, false);
    (facts.pod.ready, facts.pod.alerts) = (true, Some(Vec::new()));
    facts
}
