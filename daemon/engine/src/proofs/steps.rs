//! The latest try of each instance's step. A daemon that has just started knows of none, and so tries again.

use std::collections::BTreeMap;

use kbheal_model::{
    Key,
    incident::{Incident, Task},
    time::Time,
};
use kbheal_policy::recipe::{ProofAnswer, ProofCall, StepCall};

#[derive(Debug, Default)]
pub(crate) struct Tries(BTreeMap<Key, Try>);

#[derive(Debug)]
pub(crate) struct Try {
    step: StepCall,
    asked_at: Time,
    /// Counts the tries of this task, from 1.
    pub count: usize,
    /// The try before it said no.
    pub follows_a_no: bool,
    /// With the time that it dates from.
    pub answer: Option<(ProofAnswer, Time)>,
}

impl Tries {
    pub fn of(&self, incident: &Incident, task: &Task) -> Option<&Try> {
        let last = self.0.get(&incident.key.sibling(&incident.spec.instance));
        last.filter(|it| (it.step.kind, it.step.number) == (task.kind, task.number) && it.asked_at >= task.since)
    }

    pub fn of_step(&self, pod: &Key, step: &StepCall) -> Option<&Try> {
        self.0.get(pod).filter(|it| it.step == *step)
    }

    pub fn asked(&mut self, call: &ProofCall, step: &StepCall) {
        let instance = call.pod.sibling(&step.instance);
        let last = self.of_step(&instance, step);
        let count = 1 + last.map_or(0, |last| last.count);
        let follows_a_no = last.is_some_and(|last| matches!(last.answer, Some((ProofAnswer::No(_), _))));
        self.0.insert(instance, Try { step: step.clone(), asked_at: call.asked_at, count, follows_a_no, answer: None });
    }

    pub(super) fn answered(&mut self, call: &ProofCall, step: &StepCall, answer: ProofAnswer, at: Time) {
        let last = self.0.get_mut(&call.pod.sibling(&step.instance));
        if let Some(last) = last.filter(|last| last.step == *step && last.asked_at == call.asked_at) {
            last.answer = Some((answer, at));
        }
    }
}
