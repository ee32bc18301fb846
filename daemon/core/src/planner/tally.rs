//! Counts of the fleet, for metrics, the status page and `doctor`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Planner, Unmatched, pass::UNMATCHED_ALERT_AFTER};
use crate::{
    facts::Facts,
    guards::{Case, Fleet},
    incident::{Incident, ManualRequest},
    instance::Group,
    model::{InstanceSet, Key, Pod},
    policy::{Remedy, Source},
    source,
    time::Time,
};

#[derive(Debug, Default)]
pub struct Tally {
    pub instances: usize,
    pub unhealthy: usize,
    pub unmatched: Vec<Unmatched>,
    /// Those of them that have been so for long enough to alert.
    pub unmatched_overdue: usize,
    /// How many instances each policy matches at present.
    pub matches: BTreeMap<String, usize>,
}

/// What there is to heal one component with.
#[derive(Debug)]
pub struct Provision {
    pub component: Key,
    /// Whether any policy's `match` takes it in.
    pub is_in_scope: bool,
    /// Why no backup could be restored, whatever the policy.
    pub backup_lack: Option<String>,
}

impl Planner {
    /// Call [`Self::observe`] first.
    pub fn tally(&self, now: Time) -> Tally {
        let mut tally = Tally { instances: self.memories.values().map(|set| set.len()).sum(), ..Tally::default() };
        for (id, finding) in &self.findings {
            let matches = finding.matches(self.snapshot.get::<Pod>(&id.namespace, &id.name), now);
            for found in &matches {
                *tally.matches.entry(found.policy.remedy.name.clone()).or_default() += 1;
            }
            let Some(since) = finding.unhealthy_since else { continue };
            tally.unhealthy += 1;
            let is_in_hand = |open: &Incident| open.spec.request.is_some() || open.active_attempt().is_some();
            if matches.is_empty() && !self.open_incident(id).is_some_and(is_in_hand) {
                tally.unmatched.push(Unmatched { instance: id.clone(), symptoms: self.symptoms(id, &finding.facts) });
                tally.unmatched_overdue += usize::from(UNMATCHED_ALERT_AFTER.has_passed(since, now));
            }
        }
        tally
    }

    /// One for each component that has volumes.
    pub fn provisions(&self, now: Time) -> Vec<Provision> {
        let plain =
            Remedy::by_hand(&ManualRequest { from: vec![Source::LatestFullBackup], ..ManualRequest::default() });
        let provision = |group: Group| {
            let instance = group.instances.first().filter(|instance| !instance.disks.is_empty())?;
            let case = Case {
                snapshot: &self.snapshot,
                limits: &self.policies.limits,
                fleet: &Fleet::default(),
                loads: &self.loads,
                lost_nodes: &BTreeSet::new(),
                group: &group,
                instance,
                remedy: &plain,
                incident: &Incident::default(),
                attempt: None,
                matched_since: now,
                doubt: None,
                now,
            };
            let facts = Facts::gather(&group, instance, false);
            Some(Provision {
                component: group.set.key.clone(),
                is_in_scope: self.policies.policies.iter().any(|policy| policy.covers(&facts)),
                backup_lack: source::available(&case, Source::LatestFullBackup).err(),
            })
        };
        self.snapshot.all::<InstanceSet>().filter_map(|set| provision(Group::find(&self.snapshot, &set.key)?)).collect()
    }
}
