//! Why one instance is or is not rebuilt, policy by policy and clause by clause.

use std::sync::Arc;

use kbheal_model::{
    InstanceId, Mode,
    facts::Facts,
    incident::{Incident, Phase},
    replica_group::ReplicaGroup,
    time::{Duration, Time},
};
use kbheal_policy::{Bindings, Policy};
use serde::Serialize;

use super::{
    decision::{Decision, Detail},
    drill::{Drill, Forecast},
    plan::{Supposition, foresee},
};
use crate::{Context, context::Match};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    #[serde(flatten)]
    pub instance: InstanceId,
    pub healthy: bool,
    pub symptoms: String,
    pub facts: Facts,
    pub incident: Option<OpenIncident>,
    /// In deciding order.
    pub policies: Vec<PolicyExplanation>,
    pub decision: Option<Decision>,
    /// For an instance that no policy matches at present.
    pub if_node_died: Option<Forecast>,
    /// The recipe's, for whoever has to approve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct OpenIncident {
    pub name: String,
    pub phase: Phase,
}

/// What one policy makes of the instance.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyExplanation {
    pub name: String,
    pub mode: Mode,
    pub priority: i32,
    pub standing: Rank,
    pub r#match: Vec<Check>,
    pub when: Check,
    pub clauses: Vec<Check>,
    /// Unset if the policy has no pattern, or it did not come to that.
    pub log_matches: Option<Check>,
    pub timer: Timer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Rank {
    Decides,
    Outranked,
    DoesNotMatch,
}

/// It has either a value or an error.
#[derive(Debug, Serialize)]
pub struct Check {
    pub text: String,
    pub depth: usize,
    pub value: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// Only a daemon runs timers, so one has started only if an Incident says so.
#[derive(Debug, Serialize)]
pub struct Timer {
    pub r#for: Duration,
    pub since: Option<Time>,
    pub ends: Option<Time>,
}

impl Check {
    fn new(text: &str, depth: usize, value: Result<bool, String>) -> Self {
        Self { text: text.trim().to_owned(), depth, value: value.as_ref().ok().copied(), error: value.err() }
    }
}

/// `None` if there is no such instance.
pub fn explain(context: &Context, id: &InstanceId, now: Time) -> Option<Explanation> {
    let decision = foresee(context, std::slice::from_ref(id), &Supposition::default(), Detail::Sources, now).pop();
    let group = ReplicaGroup::find(&context.snapshot, &id.set())?;
    let instance = group.instance(&id.name)?;
    let (finding, incident) = (context.findings.get(id), context.open_incident(id));
    let facts = finding.map_or_else(|| context.facts_of(&group, instance, false), |finding| finding.facts.clone());
    let matches = finding.map(|finding| finding.matches(instance.pod, now)).unwrap_or_default();
    let explain_policy = |policy: &Policy| {
        let found = matches.iter().find(|found| found.policy.spec.name == policy.spec.name);
        let decides = decision.as_ref().is_some_and(|decision| decision.policy == policy.spec.name);
        PolicyExplanation::new(policy, &facts, found, decides, incident)
    };
    let ordered = facts.node.evacuating.then(Policy::evacuation);
    let is_its_business =
        |policy: &&Arc<Policy>| policy.spec.name.split_once('/').is_none_or(|(team, _)| id.namespace == team);
    let forecasts = |node| Drill::new(context, Detail::Sources, now).lose(&[node]);
    let if_node_died = instance.location.node().filter(|_| decision.is_none()).map(forecasts);
    let asks = decision.iter().flat_map(|it| &it.holds).any(|hold| !hold.passes_by_itself());
    let recipe = context.policies.recipe_for(&group.component.definition).filter(|_| asks);
    let is_untold =
        |advice: &&str| !decision.iter().flat_map(|it| &it.holds).any(|hold| hold.message.ends_with(*advice));
    Some(Explanation {
        advice: recipe
            .and_then(|recipe| recipe.spec.advice.as_deref())
            .map(str::trim)
            .filter(is_untold)
            .map(str::to_owned),
        instance: id.clone(),
        healthy: instance.is_healthy(),
        symptoms: context.symptoms(id, &facts),
        incident: incident.map(|open| OpenIncident { name: open.key.name.to_string(), phase: open.status.phase() }),
        policies: ordered
            .into_iter()
            .chain(&context.policies.policies)
            .filter(is_its_business)
            .map(|policy| explain_policy(policy))
            .collect(),
        if_node_died: if_node_died.into_iter().flatten().find(|forecast| forecast.instance == *id),
        decision,
        facts,
    })
}

impl PolicyExplanation {
    fn new(policy: &Policy, facts: &Facts, found: Option<&Match>, decides: bool, incident: Option<&Incident>) -> Self {
        let bindings = Bindings::new(facts);
        let when = policy.when.evaluate(&bindings);
        let log_matches =
            policy.log_test.as_ref().filter(|_| policy.covers(facts) && when == Ok(true)).map(|pattern| {
                let doubt = found.and_then(Match::hold);
                Check::new(&pattern.to_string(), 0, doubt.map_or(Ok(found.is_some()), |doubt| Err(doubt.message)))
            });
        let since = incident.and_then(|incident| incident.matched_since(&policy.spec.hash));
        let clauses = policy.when.clauses(&bindings).into_iter();
        Self {
            name: policy.spec.name.clone(),
            mode: policy.spec.mode,
            priority: policy.priority,
            standing: match found {
                _ if decides => Rank::Decides,
                Some(_) => Rank::Outranked,
                None => Rank::DoesNotMatch,
            },
            r#match: policy
                .match_terms(facts)
                .into_iter()
                .map(|(text, holds)| Check::new(&text, 0, Ok(holds)))
                .collect(),
            when: Check::new(policy.when.source(), 0, when),
            clauses: clauses.map(|clause| Check::new(&clause.text, clause.depth, clause.value)).collect(),
            log_matches,
            timer: Timer {
                r#for: policy.sustained_for,
                since,
                ends: since.map(|since| policy.sustained_for.after(since)),
            },
        }
    }
}
