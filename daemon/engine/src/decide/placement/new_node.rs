//! What an autoscaler would have to add for the instance.

use kbheal_model::{HOSTNAME_LABEL, Labels, MACHINE_LABELS, NodeTerm, Operator, Pod, Requirement, Text};

use super::{
    fit::{Fit, lasting_selector},
    old_zone,
};
use crate::decide::{case::Case, placeholder::Wish};

/// `None` if no new node could take it, as when it is bound to machines that are there already.
pub(super) fn wish(case: &Case, pod: &Pod, fit: &Fit) -> Option<Wish> {
    let names_a_machine =
        |label: &Text| MACHINE_LABELS.contains(&label.as_str()) || case.policies.limits.machine_labels.contains(label);
    let selector = Labels::from_iter(lasting_selector(case, pod));
    let is_bound = case.group.set.node_name_of(pod).is_some() || selector.keys().any(names_a_machine);
    if is_bound || !fit.storage.is_steerable() || fit.storage.advice_on_class().is_some() {
        return None;
    }
    let of_neighbours = fit.neighbours.as_rules_for_nodes();
    let common =
        [NodeTerm { match_expressions: [of_neighbours, fit.platform.clone()].concat(), ..NodeTerm::default() }];
    let is_open = |term: &&NodeTerm| {
        let names_some = |rule: &Requirement| rule.operator == Operator::In;
        !term.match_fields.iter().any(names_some)
            && !term.match_expressions.iter().any(|rule| names_some(rule) && names_a_machine(&rule.key))
    };
    let mut terms = vec![Vec::new()];
    let all = [&common[..], &pod.needs.node_affinity].into_iter().chain(fit.storage.topologies());
    for alternatives in all.filter(|alternatives| !alternatives.is_empty()) {
        let joined = |so_far: &Vec<Requirement>, term: &NodeTerm| {
            // A new node has none of the names that are ruled out, and Karpenter refuses a pod that mentions any.
            let rules = term.match_expressions.iter().filter(|rule| rule.key != HOSTNAME_LABEL);
            Vec::from_iter(so_far.iter().chain(rules).cloned())
        };
        let open = || alternatives.iter().filter(is_open);
        terms = terms.iter().flat_map(|so_far| open().map(move |term| joined(so_far, term))).collect();
    }
    (!terms.is_empty()).then(|| Wish {
        requests: pod.needs.requests.clone(),
        selector,
        terms,
        tolerations: pod.needs.tolerations.clone(),
        preferred_zone: old_zone(case).into(),
    })
}
