//! Counts of the fleet, for metrics and the status page.

use std::collections::BTreeMap;

use kbheal_model::{Pod, incident::Incident, time::Time};

use super::{Trouble, Troubles, plan::Unmatched};
use crate::{Context, context::UNMATCHED_ALERT_AFTER};

#[derive(Debug, Default)]
pub struct Counts {
    pub instances: usize,
    pub unhealthy: usize,
    pub unmatched: Vec<Unmatched>,
    /// Those of them that have been so for long enough to alert.
    pub unmatched_overdue: usize,
    /// How many instances each policy matches at present.
    pub matches: BTreeMap<String, usize>,
    pub troubles: Troubles,
}

pub fn counts(context: &Context, now: Time) -> Counts {
    let mut counts =
        Counts { instances: context.instance_count(), troubles: Troubles::of(context, now), ..Counts::default() };
    for (id, finding) in &context.findings {
        let matches = finding.matches(context.snapshot.get::<Pod>(&id.namespace, &id.name), now);
        for found in &matches {
            *counts.matches.entry(found.policy.spec.name.clone()).or_default() += 1;
        }
        let Some(since) = finding.unhealthy_since else { continue };
        counts.unhealthy += 1;
        let is_in_hand =
            |open: &Incident| open.spec.request.is_some() || open.active_attempt().or(open.last_swap()).is_some();
        if matches.is_empty() && !context.open_incident(id).is_some_and(is_in_hand) {
            counts.unmatched.push(Unmatched { instance: id.clone(), symptoms: context.symptoms(id, &finding.facts) });
            if UNMATCHED_ALERT_AFTER.has_passed(since, now) {
                counts.unmatched_overdue += 1;
                counts.troubles.add(Trouble::InstanceUnmatched, "", &id.namespace, &id.cluster);
            }
        }
    }
    counts
}
