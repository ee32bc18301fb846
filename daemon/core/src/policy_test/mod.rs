//! `kind: PolicyTest`: a made-up fleet, a timeline of faults, and what the real planner must make of them.

mod flaws;
mod format;
mod judge;
mod stage;

pub(crate) use format::TestSpec;
use serde::Serialize;
use stage::Stage;

use crate::{
    policy::{PolicySet, Problem},
    time::Duration,
};

#[derive(Debug)]
pub struct PolicyTest {
    pub name: String,
    /// Where its name stands. The message is empty.
    pub place: Problem,
    /// Where each step's expectations stand, or else the step.
    step_places: Vec<Problem>,
    spec: TestSpec,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    #[serde(flatten)]
    pub problem: Problem,
    /// Since the start of the timeline.
    pub at: Duration,
    /// `field: value` lines, to be compared with each other. Both are empty if a step could not be taken.
    pub expected: String,
    pub actual: String,
    /// What kbheal recorded up to then.
    pub history: Vec<String>,
}

impl PolicyTest {
    pub(crate) fn new(name: String, spec: TestSpec, locate: impl Fn(&[&str]) -> Problem) -> Self {
        let place = |(index, step): (usize, &format::Step)| {
            let key = if step.expect.is_empty() { "expectPostProvision" } else { "expect" };
            locate(&["spec", "timeline", &index.to_string(), key])
        };
        let step_places = spec.timeline.iter().enumerate().map(place).collect();
        Self { name, place: locate(&["metadata", "name"]), step_places, spec }
    }

    /// It has passed if there are no failures.
    pub fn run(&self, policies: &PolicySet) -> Vec<Failure> {
        let is_chosen = |name: &String| self.spec.policies.is_empty() || self.spec.policies.contains(name);
        let mut policies = policies.clone();
        policies.policies.retain(|policy| is_chosen(&policy.remedy.name));
        policies.post_provision.retain(|policy| is_chosen(&policy.name));

        let mut stage = Stage::new(&self.spec.world, policies);
        let mut failures = Vec::new();
        let mut at = Duration::default();
        for (index, (step, place)) in self.spec.timeline.iter().zip(&self.step_places).enumerate() {
            at = step.at.unwrap_or(at);
            let taken = stage.pass_until(at.after(self.spec.world.start)).and_then(|()| stage.take(step));
            let mut differences = match &taken {
                Ok(()) => judge::differences(&stage, step),
                Err(cause) => vec![judge::Difference::obstacle(&stage, cause)],
            };
            if index + 1 == self.spec.timeline.len() {
                differences.extend(judge::unforeseen_rebuilds(&stage, &self.spec));
            }
            failures.extend(differences.into_iter().map(|difference| Failure {
                problem: Problem { message: format!("at {at}, {}", difference.summary), ..place.clone() },
                at,
                expected: difference.expected,
                actual: difference.actual,
                history: difference.history,
            }));
            if taken.is_err() {
                break;
            }
        }
        failures
    }
}
