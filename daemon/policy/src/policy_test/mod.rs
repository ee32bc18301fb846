//! The `PolicyTest` format. The doc comments here become the descriptions in its JSON Schema.

mod expectation;
mod flaws;
mod step;
mod world;

pub use expectation::{Expectation, ExpectedVerdict, PostProvisionExpectation};
use schemars::JsonSchema;
use serde::Deserialize;
pub use step::{Alerts, Crash, Event, Step};
pub use world::{
    ActionOutcome, ActionState, Backup, Database, FenceOutcome, Placed, ProofOutcome, StepOutcomes, World,
};

use crate::{Problem, fields::non_empty};

/// A made-up fleet, a timeline of faults, and the verdicts that the policies must come to.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestSpec {
    /// The names of the policies to run. By default all of them, as in production.
    #[serde(default, deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    pub policies: Vec<String>,
    #[serde(default)]
    pub world: World,
    /// The steps, in the order of time. A step has at most one event. kbheal reacts to the event, and then the test
    /// checks the step's expectations.
    #[serde(deserialize_with = "non_empty")]
    #[schemars(length(min = 1))]
    pub timeline: Vec<Step>,
}

#[derive(Debug)]
pub struct PolicyTest {
    pub name: String,
    /// Where its name stands. The message is empty.
    pub place: Problem,
    /// Where each step's expectations stand, or else the step.
    pub step_places: Vec<Problem>,
    pub spec: TestSpec,
}

impl PolicyTest {
    pub(crate) fn new(name: String, spec: TestSpec, locate: impl Fn(&[&str]) -> Problem) -> Self {
        let place = |(index, step): (usize, &Step)| {
            let key = if step.expect.is_empty() { "expectPostProvision" } else { "expect" };
            locate(&["spec", "timeline", &index.to_string(), key])
        };
        let step_places = spec.timeline.iter().enumerate().map(place).collect();
        Self { name, place: locate(&["metadata", "name"]), step_places, spec }
    }
}
