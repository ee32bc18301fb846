//! The policies, recipes and limits that are in force together.

use std::{cmp::Reverse, sync::Arc};

use kbheal_model::{
    Mode, Trigger,
    facts::{ClusterFacts, ComponentFacts, Facts, PostProvisionFacts, RebuildFacts, RecipeFacts},
    replica_group::ReplicaGroup,
    snapshot::Snapshot,
    team_policy::Namespace,
};

use crate::{
    Bindings, Grant, Limits, Policy, PostProvisionPolicy, Problem, RestoreTest, Waiver,
    recipe::{Harms, Messages, Recipe, built_in},
    spec::delegation::DelegationSpec,
};

#[derive(Clone, Debug, Default)]
pub struct PolicySet {
    /// In the order in which they decide: highest priority, then mildest mode, then name.
    pub policies: Vec<Arc<Policy>>,
    /// In the same order.
    pub post_provision: Vec<Arc<PostProvisionPolicy>>,
    /// Those that enforce come first, and then the name decides.
    pub restore_tests: Vec<Arc<RestoreTest>>,
    /// The user's own, by name.
    pub recipes: Vec<Arc<Recipe>>,
    pub limits: Limits,
    pub delegations: Vec<Arc<DelegationSpec>>,
    /// They change no decision, so they are no part of the hash.
    pub waivers: Vec<Waiver>,
    /// The text of each, from which a command loads the same set.
    pub documents: Arc<[String]>,
    /// Of the meaning, not of the text: comments and layout do not change it.
    pub hash: String,
    /// The git commit that the files came from, where known.
    pub revision: Option<String>,
    /// What did not keep the set from loading, some of which `validate` counts as errors.
    pub warnings: Vec<Problem>,
}

/// Why a `when` is neither true nor false.
#[derive(Clone, Debug, PartialEq)]
pub enum Undecided {
    Failed(String),
    /// It turns on this signal.
    Unknown(&'static str),
}

impl Undecided {
    /// The signals that this error of CEL may be about. It names only the last part of a field.
    pub fn signals_in(cause: &str) -> impl Iterator<Item = &'static str> {
        let is_named = |signal: &&str| signal.split('.').next_back().is_some_and(|key| cause.ends_with(key));
        ["pod.passesProof", "pod.alerts", "node.alerts"].into_iter().filter(is_named)
    }

    fn of(policy: &Policy, Facts { node, pod, .. }: &Facts, cause: String) -> Self {
        let is_unknown = |signal: &str| match signal {
            "pod.passesProof" => pod.passes_proof.is_none(),
            "pod.alerts" => pod.alerts.is_none(),
            _ => node.alerts.is_none(),
        };
        let unknown = Self::signals_in(&cause).find(|signal| is_unknown(signal) && policy.when.reads(signal));
        unknown.map_or(Self::Failed(cause), Self::Unknown)
    }
}

impl PolicySet {
    /// The name, mode and hash of each policy of any kind.
    pub fn summary(&self) -> impl Iterator<Item = (&str, Mode, &str)> {
        let healing = self.policies.iter().map(|policy| (&*policy.spec.name, policy.spec.mode, &*policy.spec.hash));
        let actions = self.post_provision.iter().map(|policy| (&*policy.name, policy.spec.mode, &*policy.hash));
        healing.chain(actions).chain(self.restore_tests.iter().map(|test| (&*test.name, test.spec.mode, &*test.hash)))
    }

    /// The policies whose `match` holds and whose `when` is true or undecided, in deciding order.
    pub fn candidates<'a>(&'a self, facts: &Facts) -> impl Iterator<Item = (&'a Arc<Policy>, Option<Undecided>)> {
        let (bindings, ordered) = (Bindings::new(facts), facts.node.evacuating.then(Policy::evacuation));
        let all =
            ordered.into_iter().chain(&self.policies).filter(|policy| policy.covers(facts)).filter_map(move |policy| {
                let answer = policy.when.evaluate(&bindings);
                (answer != Ok(false)).then(|| (policy, answer.err().map(|cause| Undecided::of(policy, facts, cause))))
            });
        let mut all = Vec::from_iter(all);
        if let Some(last_final) = all.iter().rposition(|(policy, _)| policy.is_final) {
            all[..=last_final].sort_by_key(|(policy, _)| policy.spec.is_a_teams);
        }
        // What a Delegation has held back comes after each of the platform's policies that would do more.
        for rank in (0..all.len()).rev() {
            let own = all[rank].0;
            let does_more = |(other, _): &(&Arc<Policy>, _)| !other.spec.is_a_teams && other.spec.mode > own.spec.mode;
            if let Some(steps) = all[rank..].iter().rposition(does_more).filter(|_| own.is_held_back) {
                all[rank..=rank + steps].rotate_left(1);
            }
        }
        all.into_iter()
    }

    pub fn delegates(&self) -> bool {
        !self.delegations.is_empty()
    }

    pub fn selects_namespaces(&self) -> bool {
        let scopes =
            self.policies.iter().map(|it| &it.scope).chain(self.post_provision.iter().map(|it| &it.spec.scope));
        scopes.chain(self.restore_tests.iter().map(|it| &it.spec.scope)).any(|scope| scope.namespace_selector.is_some())
    }

    /// `None` if no Delegation covers the namespace.
    pub fn grant_for(&self, namespace: &str, snapshot: &Snapshot) -> Option<Grant> {
        let labels = snapshot.get::<Namespace>("", namespace).map(|it| &it.labels);
        Grant::of(self.delegations.iter().map(Arc::as_ref), namespace, labels)
    }

    pub fn sort_policies(&mut self) {
        self.policies
            .sort_by_cached_key(|policy| (Reverse(policy.priority), policy.spec.mode, policy.spec.name.clone()));
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Policy>> {
        self.policies.iter().chain([Policy::evacuation()]).find(|policy| policy.spec.name == name)
    }

    pub fn reads_alerts(&self) -> bool {
        self.policies.iter().any(|policy| policy.when.reads("pod.alerts") || policy.when.reads("node.alerts"))
    }

    /// Whether a policy for this instance reads the field.
    pub fn reads(&self, field: &str, facts: &Facts) -> bool {
        self.policies.iter().any(|policy| policy.covers(facts) && policy.when.reads(field))
    }

    /// The deciding policy among those with one of `triggers`, with the error if its `when` failed.
    pub fn post_provision_for(
        &self,
        triggers: &[Trigger],
        facts: &PostProvisionFacts,
    ) -> Option<(&PostProvisionPolicy, Option<String>)> {
        let mut candidates = self.post_provision.iter().filter(|policy| {
            policy.spec.triggers.iter().any(|trigger| triggers.contains(trigger)) && policy.covers(facts)
        });
        let bindings = Bindings::new(facts);
        candidates.find_map(|policy| {
            let answer = policy.spec.when.as_ref().map_or(Ok(true), |when| when.evaluate(&bindings));
            (answer != Ok(false)).then(|| (&**policy, answer.err()))
        })
    }

    pub fn post_provision_named(&self, name: &str) -> Option<&PostProvisionPolicy> {
        self.post_provision.iter().find(|policy| policy.name == name).map(|policy| &**policy)
    }

    pub fn post_provision_facts(&self, group: &ReplicaGroup) -> PostProvisionFacts {
        let post_provision_unsafe = self.harms_for(group, None).is_some_and(|harms| harms.post_provision.is_some());
        PostProvisionFacts {
            recipe: RecipeFacts { post_provision_unsafe },
            component: ComponentFacts::of(group),
            cluster: ClusterFacts::of(group),
            rebuild: RebuildFacts::default(),
        }
    }

    /// Without those that a user's recipe of the same name replaces.
    pub fn built_in_recipes(&self) -> impl Iterator<Item = &Recipe> {
        built_in().iter().filter(|recipe| !self.recipes.iter().any(|own| own.name == recipe.name))
    }

    /// A user's recipe comes before any that is built in.
    pub fn recipe_for(&self, definition: &str) -> Option<&Recipe> {
        closest(self.recipes.iter().map(Arc::as_ref), definition)
            .or_else(|| closest(self.built_in_recipes(), definition))
    }

    /// An engine's variants write the same messages, so they get those of the built-in recipe whose name is part of theirs.
    pub fn messages_for(&self, definition: &str) -> Option<&Messages> {
        let kin = built_in().iter().filter(|recipe| definition.contains(&recipe.name));
        self.recipe_for(definition).into_iter().chain(kin).find_map(|recipe| recipe.spec.logs.as_ref())
    }

    /// A definition without a recipe is often a renamed copy of one that has. Its serviceKind or an ActionSet's name
    /// is no proof of that, so it gets the other's warnings and none of its permissions.
    pub fn harms_for(&self, group: &ReplicaGroup, action_set: Option<&str>) -> Option<&Harms> {
        let lookalike = || {
            let kind = group.service_kind.to_lowercase();
            let sharded = group.component.sharding.as_ref().map(|_| format!("{kind}-cluster"));
            [sharded.as_deref(), Some(&kind), action_set].into_iter().flatten().find_map(|name| self.recipe_for(name))
        };
        Some(&self.recipe_for(&group.component.definition).or_else(lookalike)?.spec.harms)
    }
}

/// The recipe whose pattern says most about the name.
fn closest<'a>(recipes: impl Iterator<Item = &'a Recipe>, definition: &str) -> Option<&'a Recipe> {
    let patterns = recipes.flat_map(|recipe| recipe.spec.component_defs.iter().map(move |pattern| (recipe, pattern)));
    let matching = patterns.filter(|(_, pattern)| pattern.matches(definition));
    matching.min_by_key(|(recipe, pattern)| (usize::MAX - pattern.literal_length(), &recipe.name)).map(|found| found.0)
}
