//! Says why no policy took an instance up, for the report of a failed test.

use kbheal_model::replica_group::ReplicaGroup;
use kbheal_policy::{Bindings, LogTest};

use super::Simulator;
use crate::world::Content;

impl Simulator<'_> {
    /// For an unhealthy instance without an incident: the first thing that keeps each policy from matching.
    pub fn why_unmatched(&self, name: &str) -> Vec<String> {
        let replica = self.world.find_replica(name).filter(|_| !self.world.is_healthy(name));
        let replica = replica.filter(|_| self.incident_of(name).is_none_or(|incident| !incident.is_open()));
        let Some(replica) = replica else { return Vec::new() };
        let Some(group) = ReplicaGroup::find(&self.world.context().snapshot, &replica.key_of(&replica.set)) else {
            return Vec::new();
        };
        let Some(instance) = group.instance(name) else { return Vec::new() };
        let is_blank = self.world.first_disk(replica).is_some_and(|disk| disk.content == Content::Blank);
        let facts = self.world.context().facts_of(&group, instance, is_blank && instance.location.node().is_some());
        let bindings = Bindings::new(&facts);
        let policies = self.world.context().policies().policies.iter();
        policies
            .map(|policy| {
                let term = policy.match_terms(&facts).into_iter().find(|(_, holds)| !holds);
                let clauses = policy.when.clauses(&bindings).into_iter();
                let false_ones = clauses.filter(|clause| clause.depth == 0 && clause.value == Ok(false));
                let why = match term {
                    Some((words, _)) => format!("it needs that {words}"),
                    None if let Err(cause) = policy.when.evaluate(&bindings) => format!("`when` is undecided: {cause}"),
                    None if let Some(test @ LogTest::Shows(_)) = &policy.log_test
                        && policy.when.evaluate(&bindings) == Ok(true) =>
                    {
                        format!("no log meets `{test}`")
                    }
                    None if policy.when.evaluate(&bindings) != Ok(false) => {
                        "no crash log matches `logMatches`".to_owned()
                    }
                    None => format!(
                        "false: {}",
                        false_ones.map(|clause| format!("`{}`", clause.text)).collect::<Vec<_>>().join(", ")
                    ),
                };
                format!("Policy {} does not match; {why}.", policy.spec.name)
            })
            .collect()
    }
}
