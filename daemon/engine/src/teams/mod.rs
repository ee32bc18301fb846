//! Which of the teams' own policies count.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kbheal_model::{
    Key, Text,
    condition::Condition,
    snapshot::Snapshot,
    team_policy::{Spec, TeamPolicy},
    text::shortened,
    time::Time,
};
use kbheal_policy::{Grant, Policy, PolicySet};

use crate::{Effect, Owner, Step};

const MOST_IN_A_NAMESPACE: usize = 10;
const MOST_IN_ALL: usize = 1_000;

/// Why a policy is not even read. Each is the reason of its condition.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Exclusion {
    NotDelegated,
    Superseded,
    TooMany,
}

#[derive(Debug)]
struct Admission {
    /// What it was made of.
    spec: Spec,
    grant: Result<Grant, Exclusion>,
    /// With any remarks, or else why it does not count.
    outcome: Result<(Arc<Policy>, Vec<String>), String>,
    /// Its object says so already.
    is_told: bool,
}

impl Admission {
    fn policy(&self) -> Option<&Arc<Policy>> {
        self.outcome.as_ref().ok().map(|(policy, _)| policy)
    }

    fn condition(&self, earlier: &[Condition], now: Time) -> Condition {
        let (status, reason, message) = match (&self.outcome, &self.grant) {
            (Ok((_, remarks)), _) => ("True", "InForce".to_owned(), remarks.join("; ")),
            (Err(why), Err(reason)) => ("False", format!("{reason:?}"), why.clone()),
            (Err(why), Ok(_)) => ("False", "Invalid".to_owned(), why.clone()),
        };
        Condition::following(earlier, "Ready", status, &reason, &shortened(&message, 2000), now)
    }
}

#[derive(Debug)]
pub(crate) struct Teams {
    /// The policies of the files alone.
    pub platform_policies: Vec<Arc<Policy>>,
    admissions: BTreeMap<Key, Admission>,
    /// By namespace, how often its policies have changed.
    edits: BTreeMap<Text, u64>,
}

impl Teams {
    pub fn beside(platform_policies: Vec<Arc<Policy>>) -> Self {
        Self { platform_policies, admissions: BTreeMap::new(), edits: BTreeMap::new() }
    }

    /// Adds those that count to `policies`, and returns the namespaces in which that has changed anything. The oldest
    /// come first, so that no new policy pushes another out.
    pub fn admit(&mut self, snapshot: &Snapshot, policies: &mut PolicySet, now: Time) -> BTreeSet<Text> {
        let mut objects = Vec::from_iter(snapshot.all::<TeamPolicy>());
        objects.sort_by_key(|object| object.created);
        let (mut earlier, mut counts, mut total) =
            (std::mem::take(&mut self.admissions), BTreeMap::<&Text, usize>::new(), 0);
        let mut changed = BTreeSet::<Text>::new();
        for object in objects {
            let (count, name) = (counts.entry(&object.key.namespace).or_default(), object.key.to_string());
            let grant = match policies.grant_for(&object.key.namespace, snapshot) {
                None => Err(Exclusion::NotDelegated),
                Some(_) if self.platform_policies.iter().any(|it| it.spec.name == name) => Err(Exclusion::Superseded),
                Some(_) if *count >= MOST_IN_A_NAMESPACE || total >= MOST_IN_ALL => Err(Exclusion::TooMany),
                Some(grant) => Ok(grant),
            };
            (*count, total) = (*count + usize::from(grant.is_ok()), total + usize::from(grant.is_ok()));
            let known = earlier.remove(&object.key).filter(|it| it.spec == object.spec && it.grant == grant);
            changed.extend(known.is_none().then(|| object.key.namespace.clone()));
            let mut admission = known.unwrap_or_else(|| admit(object, grant));
            let conditions = &object.status.conditions;
            admission.is_told = *conditions == [admission.condition(conditions, now)];
            self.admissions.insert(object.key.clone(), admission);
        }
        changed.extend(earlier.into_keys().map(|gone| gone.namespace));
        let admitted = self.admissions.values().filter_map(Admission::policy);
        policies.policies = self.platform_policies.iter().chain(admitted).cloned().collect();
        policies.sort_policies();
        changed.iter().for_each(|namespace| *self.edits.entry(namespace.clone()).or_default() += 1);
        changed
    }

    pub fn edits_in(&self, namespace: &str) -> Option<u64> {
        self.edits.get(namespace).copied()
    }

    /// Each team's policy that does not count, and why.
    pub fn idle_policies(&self) -> impl Iterator<Item = (&Key, &String)> {
        self.admissions.iter().filter_map(|(key, admission)| Some((key, admission.outcome.as_ref().err()?)))
    }

    pub fn steps(&self, snapshot: &Snapshot, now: Time) -> impl Iterator<Item = Step> {
        self.admissions.iter().filter(|(_, admission)| !admission.is_told).filter_map(move |(key, admission)| {
            let mut object = snapshot.find::<TeamPolicy>(key)?.clone();
            object.status.conditions = vec![admission.condition(&object.status.conditions, now)];
            let effect = Effect::StoreTeamPolicy(Box::new(object));
            Some(Step::new(Owner::Fleet(key.clone()), effect).at_leisure())
        })
    }
}

fn admit(object: &TeamPolicy, grant: Result<Grant, Exclusion>) -> Admission {
    let outcome = match &grant {
        Ok(grant) => Policy::of_team(object, grant),
        Err(Exclusion::NotDelegated) => Err("no Delegation in the platform's files covers this namespace".to_owned()),
        Err(Exclusion::Superseded) => {
            Err("the platform's files have a policy of this name for this namespace".to_owned())
        }
        Err(Exclusion::TooMany) => {
            Err(format!("a namespace may have {MOST_IN_A_NAMESPACE} policies, and all teams together {MOST_IN_ALL}"))
        }
    };
    Admission { spec: object.spec.clone(), grant, outcome, is_told: false }
}
