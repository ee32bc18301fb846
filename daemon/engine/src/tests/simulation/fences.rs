//! Fences and write-offs: what can happen to them in a history, and when one is wrong.

use kbheal_model::{
    directive::Directive,
    fence::{Remediator, Stage},
    hold::Reason::*,
    time::Duration,
    *,
};
use kbheal_policy::policy_test::FenceOutcome;

use super::{
    history::History,
    objections::Question,
    oracle::{Oracle, Violation, require},
    rules::pick,
};
use crate::tests::{Guard, world::World};

impl History {
    pub fn random_fence_event(&mut self) {
        let instance = self.any_instance();
        let (world, rng) = (&mut self.world, &mut self.rng);
        let node = world.machine_of(&instance).unwrap_or("n1").to_owned();
        let what = match rng.u8(..6) {
            0 | 1 if world.write_off(&node, "ada") => {
                self.oracle.outage_seen = None;
                "is written off".to_owned()
            }
            2 => {
                let remediator =
                    pick(rng, &[None, Some(Remediator::FenceAgentsRemediation), Some(Remediator::SelfNodeRemediation)]);
                world.let_others_fence(&node, remediator);
                format!("is taken by NodeHealthCheck, with {remediator:?}")
            }
            _ => {
                world.medik8s.outcome = pick(
                    rng,
                    &[FenceOutcome::SwitchesOff, FenceOutcome::Reboots, FenceOutcome::Fails, FenceOutcome::Hangs],
                );
                world.cut_off(&node);
                format!("is cut off, and a fence now {:?}", world.medik8s.outcome)
            }
        };
        self.tell(format!("{node} {what}"));
    }
}

impl Oracle {
    /// The daemon has just created a remediation for the node.
    pub fn judge_fence(&self, world: &World, node: &str) -> Result<(), Violation> {
        let terms = &self.rules.terms;
        let is_down = world.api.get::<Node>(node).is_some_and(|node| !node.is_ready());
        require(is_down && terms.fences && terms.mode != Mode::Observe, &[], || {
            format!("{node} was fenced for no cause")
        })?;

        let question = self.ask(world, &world.last_writer.name);
        let objections = Vec::from_iter(question.objections_to_acting().into_iter().map(Guard::Hold));
        require(objections.is_empty(), &objections, || format!("{node} was fenced despite {objections:?}"))?;

        let on_node = world
            .replicas()
            .filter(|it| world.volume_of(&it.name).is_some() && world.machine_of(&it.name) == Some(node));
        let only_copy = on_node.map(|it| &it.name).find(|name| self.ask(world, name).healthy_peers().next().is_none());
        let is_approved =
            world.incident(&question.replica.name).is_some_and(|incident| incident.spec.approval.is_some());
        require(only_copy.is_none() || is_approved || !world.has_clear_view(), &[Guard::Hold(RiskyFence)], || {
            format!("{node} was fenced with the only copy {only_copy:?}")
        })
    }
}

impl Question<'_> {
    /// The node that a policy which fences has to deal with.
    pub fn node_to_fence(&self) -> Option<&Node> {
        let nodes = [self.world.pods_node(&self.replica.name), self.machine(&self.replica.name)];
        nodes.into_iter().flatten().find(|node| !node.is_ready() && self.oracle.rules.terms.fences)
    }

    /// The machine may still be running, or about to come back.
    pub fn lacks_fence(&self) -> bool {
        let (Some(node), world) = (self.node_to_fence().map(|node| &node.key.name), self.world) else { return false };
        let is_off = world
            .medik8s
            .stopped
            .get(node)
            .is_some_and(|(at, stays_off)| *stays_off || Duration::minutes(10).has_passed(*at, world.now));
        let fence = world.context().snapshot.get::<Directive>("", &format!("fence-{node}")).and_then(Directive::fence);
        let has_failed = fence.is_some_and(|(_, progress)| progress.stage == Stage::Failed);
        !(is_off || (has_failed && self.oracle.approved_overrides(world, &self.replica.name).is_some()))
    }
}
