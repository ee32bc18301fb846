//! Pod affinity, anti-affinity and topology spread, by the scheduler's rules. What kbheal cannot know counts against a node.

use std::collections::{BTreeMap, BTreeSet};

use kbheal_model::{
    HOSTNAME_LABEL, Key, LabelSelector, Node, Operator, Pod, PodTerm, Requirement, Spread, Text, snapshot::Link,
};

use crate::decide::case::Case;

/// A topology label, and its value.
type Domain<'a> = (&'a Text, &'a Text);

pub(super) struct Neighbours<'a> {
    pod: &'a Pod,
    repelling: BTreeSet<Domain<'a>>,
    /// One from which only the instance's old pod repels it.
    pub own_domain: Option<Domain<'a>>,
    /// `None` if the pod is the first of a group that attracts itself, and so may go anywhere.
    attracting: Option<BTreeSet<Domain<'a>>>,
    spreads: Vec<Counts<'a>>,
}

/// The pods that one spread constraint counts.
struct Counts<'a> {
    rule: &'a Spread,
    by_domain: BTreeMap<&'a Text, usize>,
    by_node: BTreeMap<&'a Text, usize>,
    /// The most that a domain may have before the instance joins it.
    allowed: usize,
    /// The same for one node by itself.
    allowed_alone: Option<usize>,
}

/// The namespace whose pods bear on this one, or an empty name for all.
pub(super) fn namespace_in_question(pod: &Pod) -> &str {
    if pod.needs.reaches_other_namespaces() { "" } else { &pod.key.namespace }
}

impl<'a> Neighbours<'a> {
    pub fn of(case: &'a Case<'a>, pod: &'a Pod, is_selected: impl Fn(&Node) -> bool) -> Self {
        let selects = |term: &PodTerm, owner: &Pod, other: &Pod| {
            term.selects(&owner.key.namespace, &other.key.namespace, &other.labels)
        };
        let domain =
            |term: &'a PodTerm, node: &'a Node| Some((&term.topology_key, node.labels.get(&term.topology_key)?));
        let (placed, rare) = (placed(case, pod), pod.needs.rare());

        let (mut repelling, mut by_itself) = (BTreeSet::new(), BTreeSet::new());
        // The old pod counts too: the restore pod inherits its anti-affinity and starts while it still exists.
        for (other, node) in &placed {
            let ours = pod.needs.anti_affinity.iter().filter(|term| selects(term, pod, other) != Some(false));
            let theirs = other.needs.anti_affinity.iter().filter(|term| selects(term, other, pod) != Some(false));
            let domains = if other.key == pod.key { &mut by_itself } else { &mut repelling };
            domains.extend(ours.chain(theirs).filter_map(|term| domain(term, node)));
        }
        let own_domain = by_itself.difference(&repelling).max_by_key(|(label, _)| *label != HOSTNAME_LABEL).copied();
        repelling.append(&mut by_itself);

        let others = || placed.iter().filter(|(other, _)| other.key != pod.key);
        let is_wanted = |other: &Pod| rare.affinity.iter().all(|term| selects(term, pod, other) == Some(true));
        let may_be_wanted = |other: &Pod| rare.affinity.iter().all(|term| selects(term, pod, other) != Some(false));
        let is_first = is_wanted(pod) && !others().any(|(other, _)| may_be_wanted(other));
        let wanted = others().filter(|(other, _)| is_wanted(other));
        let attracting = wanted.flat_map(|(_, node)| rare.affinity.iter().filter_map(|term| domain(term, node)));

        let counts = |rule| Counts::of(case, pod, rule, others().copied(), &is_selected);
        Self {
            pod,
            repelling,
            own_domain,
            attracting: (!is_first).then(|| attracting.collect()),
            spreads: rare.spread.iter().map(counts).collect(),
        }
    }

    /// The same rules as they stand just now, in terms of a node's labels alone.
    pub fn as_rules_for_nodes(&self) -> Vec<Requirement> {
        let rule = |key: &Text, operator, values| Requirement { key: key.clone(), operator, values };
        let crowded = self.spreads.iter().flat_map(|counts| {
            let over = counts.by_domain.iter().filter(|(_, count)| **count > counts.allowed);
            over.map(|(domain, _)| (&counts.rule.topology_key, *domain))
        });
        let closed = self.repelling.iter().copied().chain(crowded);
        let near = |PodTerm { topology_key, .. }: &PodTerm| {
            let domains = self.attracting.as_ref()?.iter().filter(|(key, _)| *key == topology_key);
            let values = Vec::from_iter(domains.map(|(_, value)| (*value).clone()));
            // Kubernetes takes no empty list, and no domain has an empty name.
            Some(rule(topology_key, Operator::In, if values.is_empty() { vec![Text::default()] } else { values }))
        };
        let away = closed.map(|(key, value)| rule(key, Operator::NotIn, vec![value.clone()]));
        away.chain(self.pod.needs.rare().affinity.iter().filter_map(near)).collect()
    }

    pub fn repel_from(&self, node: &Node) -> bool {
        node.labels.iter().any(|domain| self.repelling.contains(&domain))
    }

    pub fn attract_to(&self, node: &Node) -> bool {
        self.pod.needs.rare().affinity.iter().all(|PodTerm { topology_key, .. }| {
            let domain = node.labels.get(topology_key);
            domain.is_some_and(|value| {
                self.attracting.as_ref().is_none_or(|domains| domains.contains(&(topology_key, value)))
            })
        })
    }

    /// The first pod is pinned to the node, which the scheduler then takes for the only one. Later pods are not.
    pub fn stay_spread_with(&self, node: &Node) -> bool {
        self.spreads.iter().all(|counts| {
            let in_domain = node
                .labels
                .get(&counts.rule.topology_key)
                .map(|domain| counts.by_domain.get(domain).copied().unwrap_or(0));
            let on_node = counts.by_node.get(&node.key.name).copied().unwrap_or(0);
            in_domain.is_some_and(|count| count <= counts.allowed)
                && counts.allowed_alone.is_none_or(|most| on_node <= most)
        })
    }
}

impl<'a> Counts<'a> {
    fn of(
        case: &'a Case<'a>,
        pod: &Pod,
        rule: &'a Spread,
        others: impl Iterator<Item = (&'a Pod, &'a Node)>,
        is_selected: impl Fn(&Node) -> bool,
    ) -> Self {
        let is_eligible = |node: &Node| {
            pod.needs.rare().spread.iter().all(|any| node.labels.contains_key(&any.topology_key))
                && (rule.node_affinity_policy == "Ignore" || is_selected(node))
                && (rule.node_taints_policy != "Honor" || pod.needs.tolerates(&node.taints))
                && !case.lost_nodes.contains(node.key.name.as_str())
        };
        let mut selector = rule.label_selector.clone();
        let own_values = rule.match_label_keys.iter().filter_map(|key| Some((key, pod.labels.get(key)?)));
        selector.iter_mut().for_each(|selector| selector.match_labels.extend(own_values.clone()));
        let is_counted = |other: &Pod| {
            let counts = |selector: &LabelSelector| selector.keys().next().is_some() && selector.matches(&other.labels);
            other.key.namespace == pod.key.namespace && !other.terminating && selector.as_ref().is_some_and(counts)
        };

        let domains = case
            .snapshot
            .unordered::<Node>()
            .filter(|node| is_eligible(node))
            .filter_map(|node| node.labels.get(&rule.topology_key));
        let (mut by_domain, mut by_node) = (BTreeMap::from_iter(domains.map(|domain| (domain, 0))), BTreeMap::new());
        for (_, node) in others.filter(|(other, node)| is_counted(other) && is_eligible(node)) {
            *by_node.entry(&node.key.name).or_default() += 1;
            node.labels
                .get(&rule.topology_key)
                .into_iter()
                .for_each(|domain| *by_domain.entry(domain).or_default() += 1);
        }
        let fewest = by_domain.values().copied().min().filter(|_| by_domain.len() >= rule.min_domains).unwrap_or(0);
        let leeway =
            rule.max_skew.saturating_sub(selector.is_some_and(|selector| selector.matches(&pod.labels)).into());
        let allowed_alone = (rule.min_domains > 1 && rule.node_affinity_policy != "Ignore").then_some(leeway);
        Self { rule, by_domain, by_node, allowed: fewest + leeway, allowed_alone }
    }
}

/// The pods that may matter, each once and with its node. Most rules concern only their own cluster, which spares a look
/// at every pod of the fleet.
fn placed<'a>(case: &'a Case<'a>, pod: &'a Pod) -> Vec<(&'a Pod, &'a Node)> {
    let (snapshot, rare) = (case.snapshot, pod.needs.rare());
    let terms = pod.needs.anti_affinity.iter().chain(&rare.affinity).map(|term| &term.label_selector);
    let mut selectors = terms.chain(rare.spread.iter().map(|rule| &rule.label_selector));
    let stays_with_kin =
        !pod.needs.reaches_other_namespaces() && selectors.all(|it| pod.kin_demanded_by(it.as_ref()).is_some());
    let watched: Vec<&Pod> = match stays_with_kin {
        true => pod
            .kin()
            .map(Link::PodsLabelled)
            .chain([Link::WidelyRepellingPods])
            .flat_map(|link| snapshot.linked(link))
            .collect(),
        false => snapshot.unordered().collect(),
    };
    let pods: BTreeMap<&Key, &Pod> =
        case.loads.strangers(namespace_in_question(pod)).chain(watched).map(|other| (&other.key, other)).collect();
    let with_node = |other: &'a Pod| {
        let name =
            other.node.as_ref().filter(|name| !other.has_finished() && !case.lost_nodes.contains(name.as_str()))?;
        Some((other, snapshot.get("", name)?))
    };
    let arrivals = case.fleet.arrivals.values().flatten().filter(|it| !it.has_landed && it.pod.key != pod.key);
    pods.into_values().chain(arrivals.map(|it| &it.pod)).filter_map(with_node).collect()
}
