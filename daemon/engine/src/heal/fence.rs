//! Begins a fence.

use kbheal_model::{
    Node,
    directive::{Action, Directive, FenceOrder, NodeRef, Order},
    effect::Write,
    fence::{Progress, Stage},
    record::Event,
    time::Duration,
};

use super::reconciler::IncidentReconciler;
use crate::{
    Context, Effect,
    decide::{Mandate, Subject, guards},
};

const CLEAR_FOR: Duration = Duration::seconds(15);

impl IncidentReconciler<'_> {
    /// The next step towards a remediation, which the guards have allowed.
    pub fn begin_fence(&self, name: &str, mandate: &Mandate) -> Option<Effect> {
        let (Context { snapshot, outage, clear_fences, .. }, spec) = (self.context, &mandate.spec);
        if let Some(fence) = snapshot.find::<Directive>(&Directive::key_for(Action::Fence, name)) {
            let is_clear = clear_fences.get(&fence.uid).is_some_and(|read| !CLEAR_FOR.has_passed(*read, self.now));
            let is_ready = is_clear && fence.fence()?.1.stage == Stage::Wanted;
            return is_ready.then(|| Effect::Write(Write::StartFence(Box::new(fence.clone()))));
        }
        // The timer is in the Incident, where a tenant can change it.
        let sustained_for = self.context.policies.named(&spec.name)?.sustained_for;
        outage.down_since(name).filter(|since| sustained_for.has_passed(*since, self.now))?;

        let (node, method, id) = (snapshot.get::<Node>("", name)?, spec.fencing.clone()?, self.incident.instance());
        let message =
            format!("Node {name} is to be fenced by template {}/{}, for {id}.", method.namespace, method.template);
        let (policy, policy_hash) = (spec.name.clone(), spec.hash.clone());
        let order = Order::Fence { fence: FenceOrder { method, policy, policy_hash, namespace: id.namespace } };
        let mut fence = Directive::about(order, NodeRef::of(node), "kbheal", self.now);
        fence.status.fence = Some(Progress::begin(node, self.now));
        fence.record(Event::FenceRequested, message, self.now);
        Some(Effect::StoreDirective(Box::new(fence)))
    }

    /// Whoever approved before the fence failed was counting on it.
    pub fn notice_failed_fence(&mut self, subject: Subject, mandate: &Mandate) {
        let node = guards::node_in_doubt(subject.instance).filter(|_| mandate.spec.fencing.is_some());
        let fence =
            node.and_then(|node| self.context.snapshot.find(&Directive::key_for(Action::Fence, &node.key.name)));
        let Some((_, failed)) = fence.and_then(Directive::fence).filter(|(_, it)| it.stage == Stage::Failed) else {
            return;
        };
        if self.incident.status.fence_failed.replace(failed.since) != Some(failed.since) {
            self.take_in_approval(None);
        }
    }
}
