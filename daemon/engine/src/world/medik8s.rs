//! The remediators, and the truth about which machines they have switched off.

use std::collections::BTreeMap;

use kbheal_model::{
    Key, Node, Text,
    directive::Directive,
    fence::{LEASE_HOLDER, NodeLease, Outcome, Remediation, Remediator, View},
    time::{Duration, Time},
};
use kbheal_policy::policy_test::FenceOutcome;

use super::World;

const FENCE_TAKES: Duration = Duration::seconds(30);

/// Everything is by the node's name.
#[derive(Default)]
pub struct Medik8s {
    /// Of the remediations that are created from now on.
    pub outcome: FenceOutcome,
    pub jobs: BTreeMap<Text, Job>,
    pub leases: BTreeMap<Text, NodeLease>,
    /// When each machine was last stopped, and whether it stays off.
    pub stopped: BTreeMap<Text, (Time, bool)>,
    /// The node of every remediation that the daemon has created.
    pub asked: Vec<Text>,
}

pub struct Job {
    remediator: Remediator,
    /// The UID of its Directive.
    owner: Text,
    fate: FenceOutcome,
    created: Time,
    outcome: Outcome,
}

impl Medik8s {
    pub fn create(&mut self, node: &Text, remediator: Remediator, owner: Text, now: Time) {
        let job = Job { remediator, owner, fate: self.outcome, created: now, outcome: Outcome::Working };
        self.jobs.entry(node.clone()).or_insert(job);
    }

    pub(super) fn view(&self, fence: &Directive) -> View {
        let node = &fence.node().name;
        let remediation = |job: &Job| Remediation {
            remediator: job.remediator,
            key: Key::new("medik8s", node),
            uid: job.owner.clone(),
            is_own: job.owner == fence.uid,
            deleting: false,
            stays_off: job.fate == FenceOutcome::SwitchesOff && job.remediator == Remediator::FenceAgentsRemediation,
            outcome: job.outcome.clone(),
        };
        View {
            remediations: self.jobs.get(node).map(remediation).into_iter().collect(),
            lease: self.leases.get(node).cloned(),
        }
    }

    pub(super) fn start(&mut self, fence: &Directive, now: Time) {
        let node = &fence.node().name;
        if let Some((order, _)) = fence.fence().filter(|_| self.hold_lease(fence, now) && !self.jobs.contains_key(node))
        {
            self.asked.push(node.clone());
            self.create(node, order.method.remediator, fence.uid.clone(), now);
        }
    }

    pub(super) fn hold_lease(&mut self, fence: &Directive, now: Time) -> bool {
        let order = fence.fence_order().filter(|_| self.view(fence).other_holder(now).is_none());
        let lease =
            order.map(|it| NodeLease { holder: LEASE_HOLDER.into(), expires: it.method.lease_duration().after(now) });
        lease.map(|lease| self.leases.insert(fence.node().name.clone(), lease)).is_some()
    }

    pub(super) fn end(&mut self, fence: &Directive) {
        self.jobs.retain(|_, job| job.owner != fence.uid);
        self.leases.retain(|node, lease| *node != fence.node().name || lease.holder != LEASE_HOLDER);
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = Time> {
        self.jobs.values().map(|job| FENCE_TAKES.after(job.created))
    }
}

impl World {
    /// A machine that has come back in the meantime is spared, as if the daemon had been quick enough.
    pub(super) fn run_remediators(&mut self) {
        let Medik8s { jobs, stopped, .. } = &mut self.medik8s;
        for (node, job) in jobs.iter_mut().filter(|(_, job)| job.outcome == Outcome::Working) {
            let is_due =
                FENCE_TAKES.has_passed(job.created, self.now) && !self.api.get(node).is_some_and(Node::is_ready);
            job.outcome = match (job.fate, job.remediator) {
                _ if !is_due => continue,
                (FenceOutcome::Hangs, _) => continue,
                (FenceOutcome::Fails, _) => Outcome::Failed("FenceAgentFailed".to_owned()),
                (fate, Remediator::FenceAgentsRemediation) => {
                    stopped.insert(node.clone(), (self.now, fate == FenceOutcome::SwitchesOff));
                    Outcome::Observed(self.now)
                }
                _ => Outcome::Assumed(self.now),
            };
        }
    }
}
