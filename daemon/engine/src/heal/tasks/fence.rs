//! Begins the fence of an instance's node, and waits for it. `fencing/` sees the fence through, and ends it.

use kbheal_model::{
    Node,
    directive::{Action, Directive, FenceOrder, NodeRef, Order},
    effect::Write,
    fence::{self, Stage},
    incident::{Incident, Task, TaskKind},
    record::Event,
    time::Duration,
    time::Time,
};

use super::{Procedure, Progress, Verdict, Wish};
use crate::{
    Context, Effect,
    decide::{Case, Mandate, Subject, guards},
    heal::reconciler::IncidentReconciler,
};

/// The Lease and the remediation's name settle any race with a reading of this age.
const CLEAR_FOR: Duration = Duration::seconds(15);

pub(super) struct Fence;

impl Procedure for Fence {
    fn kind(&self) -> TaskKind {
        TaskKind::Fence
    }

    fn wanted(&self, case: &Case, verdict: Verdict) -> Option<Wish> {
        let node = &guards::fence_to_begin(case, verdict.err()?)?.key.name;
        let timeout = case.spec.fencing.as_ref()?.timeout;
        Some(Wish { name: Directive::key_for(Action::Fence, node).name, subject: node.clone(), timeout })
    }

    /// The Directive comes first, and then the remediation.
    fn start(&self, case: &Case, _: Verdict, task: &Task) -> Option<Effect> {
        let Some(fence) = case.snapshot.get::<Directive>("", &task.name) else { return order(case, &task.subject) };
        let read = case.context.clear_fences.get(&fence.uid)?;
        let is_ready = fence.fence()?.1.stage == Stage::Wanted && !CLEAR_FOR.has_passed(*read, case.now);
        is_ready.then(|| Effect::Write(Write::StartFence(Box::new(fence.clone()))))
    }

    fn follow(&self, context: &Context, _: &Incident, _: Option<Subject>, task: &Task, _: Time) -> Progress {
        let node = context.snapshot.get::<Node>("", &task.subject);
        let is_its_own = |fence: &&Directive| node.is_some_and(|node| node.uid == fence.node().uid);
        let fence = context.snapshot.get::<Directive>("", &task.name).filter(is_its_own);
        let Some((_, progress)) = fence.and_then(Directive::fence) else { return Progress::Absent };
        match progress.stage {
            Stage::Wanted | Stage::Ending | Stage::Ended => Progress::Absent,
            Stage::Working => Progress::Running,
            Stage::Fenced => Progress::Done,
            Stage::Failed => Progress::Failed(progress.message.clone()),
        }
    }
}

fn order(case: &Case, name: &str) -> Option<Effect> {
    let Case { spec, now, .. } = *case;
    // The Incident has a timer too, but a tenant can change that.
    let sustained_for = case.policies.named(&spec.name)?.sustained_for;
    case.context.outage.down_since(name).filter(|since| sustained_for.has_passed(*since, now))?;

    let (node, method, id) = (case.snapshot.get::<Node>("", name)?, spec.fencing.clone()?, case.incident.instance());
    let message =
        format!("Node {name} is to be fenced by template {}/{}, for {id}.", method.namespace, method.template);
    let order =
        FenceOrder { method, policy: spec.name.clone(), policy_hash: spec.hash.clone(), namespace: id.namespace };
    let mut fence = Directive::about(Order::Fence { fence: order }, NodeRef::of(node), "kbheal", now);
    fence.status.fence = Some(fence::Progress::begin(node, now));
    fence.record(Event::FenceRequested, message, now);
    Some(Effect::StoreDirective(Box::new(fence)))
}

impl IncidentReconciler<'_> {
    /// Whoever approved before the fence failed was counting on it.
    pub fn notice_failed_fence(&mut self, subject: Subject, mandate: &Mandate) {
        let node = subject.instance.node_in_doubt().filter(|_| mandate.spec.fencing.is_some());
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
