//! Coarse answers, until the policy loader keeps what finer ones need.

use crate::{
    facts::Facts,
    policy::{Bindings, Expression, Policy},
};

pub struct Clause {
    pub text: String,
    pub depth: usize,
    pub value: Result<bool, String>,
}

impl<V> Expression<V> {
    pub fn clauses(&self, bindings: &Bindings<V>) -> Vec<Clause> {
        vec![Clause { text: self.source().to_owned(), depth: 0, value: self.evaluate(bindings) }]
    }
}

impl Policy {
    pub fn match_terms(&self, facts: &Facts) -> Vec<(String, bool)> {
        vec![("match".to_owned(), self.covers(facts))]
    }

    pub fn document(&self) -> &str {
        ""
    }
}
