//! Follows one fence to its end. Its Directive has the state, for all of the node's instances.

use kbheal_model::{
    Node, Text,
    directive::Directive,
    effect::{Query, Write},
    fence::{Method, Outcome, Progress, REBOOT_TAKES, Remediation, Stage, View},
    record::Event,
    time::{Duration, Time},
};

use super::views::Views;
use crate::{Context, Effect, Operation};

/// A node that keeps an instance which cannot be healed is then left to others.
const LOOKED_AFTER_FOR: Duration = Duration::days(1);
/// The control plane notices within this long that a kubelet has fallen silent.
const SILENCE_SHOWS_WITHIN: Duration = Duration::minutes(2);

pub(super) fn next_effect(context: &Context, views: &Views, fence: &Directive, now: Time) -> Option<Effect> {
    let Some((order, progress)) = fence.fence() else { return Some(Effect::delete(fence)) };
    let node = context.snapshot.get::<Node>("", &fence.node().name).filter(|node| node.uid == fence.node().uid);
    let reconciler = FenceReconciler { context, views, fence, method: &order.method, progress, now };
    if !context.looks_after(&order.namespace) || context.is_observing_only() {
        return None;
    }
    match (progress.stage, node) {
        (Stage::Ended, _) => Some(Effect::delete(fence)),
        (Stage::Ending, _) => reconciler.end(),
        (_, None) => reconciler.enter(Stage::Ending, "the Node is gone"),
        (_, Some(node)) if node.is_ready() => reconciler.enter(Stage::Ending, "the node is Ready"),
        (_, Some(node)) if !is_needed(context, &node.key.name) => {
            reconciler.enter(Stage::Ending, "no instance is left on the node")
        }
        (Stage::Wanted | Stage::Working | Stage::Fenced, Some(node)) if node.down_since != progress.down_since => {
            reconciler.notice_change(node)
        }
        (_, Some(node)) => reconciler.follow(node),
    }
}

fn is_needed(context: &Context, node: &Text) -> bool {
    context.outage.down_since(node).is_some()
        || context.snapshot.instances_on(node) > 0
        || context.open_incidents().any(|incident| incident.status.node == *node && incident.active_attempt().is_some())
}

struct FenceReconciler<'a> {
    context: &'a Context,
    views: &'a Views,
    fence: &'a Directive,
    method: &'a Method,
    progress: &'a Progress,
    now: Time,
}

impl FenceReconciler<'_> {
    /// A kubelet that was reporting falls silent because of the fence. Any other change shows a machine at work.
    fn notice_change(&self, node: &Node) -> Option<Effect> {
        let Progress { stage, since, was_silent, .. } = *self.progress;
        let is_in_time = stage != Stage::Fenced || node.down_since <= Some(SILENCE_SHOWS_WITHIN.after(since));
        match stage == Stage::Wanted || (node.is_silent() && !was_silent && is_in_time) {
            true => self.store(
                Progress { down_since: node.down_since, was_silent: node.is_silent(), ..self.progress.clone() },
                None,
            ),
            false => self.fail("The node has been heard from since."),
        }
    }

    fn follow(&self, node: &Node) -> Option<Effect> {
        let (views, stage) = (self.views, self.progress.stage);
        let is_open = matches!(stage, Stage::Wanted | Stage::Working);
        let is_late = is_open && self.method.timeout.has_passed(self.fence.spec.at, self.now);
        if let Some(cause) = views.refusal(self.fence).filter(|_| is_open) {
            return self.fail(&format!("The API server refused: {cause}."));
        }
        let Some(view) = views.fresh(self.fence, self.now) else {
            let is_unreadable = self.context.obstacles.last_failure(&self.fence.key, &self.read()).is_some();
            return match is_late && is_unreadable {
                true => self.fail("The remediation cannot be read."),
                false => (is_open || !LOOKED_AFTER_FOR.has_passed(self.fence.spec.at, self.now)).then(|| self.read()),
            };
        };
        // The agent of a remediation that is being deleted does nothing, though its status may go on.
        let live = Vec::from_iter(view.remediations.iter().filter(|it| !it.deleting));
        let evidence = live.iter().find_map(|it| Some((it, self.evidence(it, node).ok()??)));
        let is_over = |it: &&Remediation| self.evidence(it, node).is_err();
        let other_holder = view.other_holder(self.now);
        match (stage, evidence) {
            (Stage::Fenced, _) => self.renew(view),
            (_, Some((by, at))) if node.down_since == self.progress.down_since => self.succeed(by, at),
            (Stage::Failed, _) => None,
            // Whoever has the Lease may try another remediation.
            _ if !live.is_empty() && live.iter().all(is_over) && (other_holder.is_none() || is_late) => {
                self.fail(&self.evidence(live.first()?, node).err()?)
            }
            (Stage::Working, _) if live.is_empty() && other_holder.is_none() => {
                self.fail("Someone has deleted the remediation.")
            }
            (Stage::Wanted, _) if !live.is_empty() => {
                self.store(Progress { stage: Stage::Working, ..self.progress.clone() }, None)
            }
            _ if !is_late => None,
            (Stage::Wanted, _) if view.is_clear(self.now) && !self.has_failed_to_start() => {
                self.enter(Stage::Ending, "a hold has kept it from beginning")
            }
            _ => {
                let lease =
                    other_holder.map(|holder| format!(", and {holder} has the node's Lease")).unwrap_or_default();
                self.fail(&format!("There was no evidence within {}{lease}.", self.method.timeout))
            }
        }
    }

    fn has_failed_to_start(&self) -> bool {
        self.context.obstacles.is_met(Operation::StartFence)
    }

    /// When the machine went off, nothing while that may yet come, or why it will not.
    fn evidence(&self, remediation: &Remediation, node: &Node) -> Result<Option<Time>, String> {
        match &remediation.outcome {
            Outcome::Working => Ok(None),
            Outcome::Failed(why) => Err(format!("{remediation} says: {}.", why.trim_end_matches('.'))),
            Outcome::Assumed(_) if !self.method.accepts_timer => {
                Err(format!("{remediation} only assumes a reboot, and nodeFencing.acceptTimer is not set."))
            }
            Outcome::Observed(at) | Outcome::Assumed(at) => {
                let is_current = remediation.is_own || Some(*at) > node.down_since;
                is_current
                    .then_some(Some(*at))
                    .ok_or_else(|| format!("{remediation} is from before the node went down."))
            }
        }
    }

    fn succeed(&self, by: &Remediation, at: Time) -> Option<Effect> {
        // The remediator's clock can only make the wait for a reboot longer.
        let since = if by.stays_off { at.min(self.now) } else { self.now };
        let how = if by.stays_off {
            "switched off".to_owned()
        } else {
            format!("rebooted, and gets {REBOOT_TAKES} to come back")
        };
        let message = format!("By {by}, node {} was {how}.", self.fence.node().name);
        let progress = Progress {
            stage: Stage::Fenced,
            since,
            stays_off: by.stays_off,
            message: String::new(),
            ..self.progress.clone()
        };
        self.store(progress, Some((Event::Fenced, message)))
    }

    fn renew(&self, view: &View) -> Option<Effect> {
        let is_due = view.own_lease().is_some_and(|lease| lease.expires < Duration::minutes(5).after(self.now));
        is_due.then(|| Effect::Write(Write::RenewNodeLease(Box::new(self.fence.clone()))))
    }

    fn end(&self) -> Option<Effect> {
        let Some(view) = self.views.fresh(self.fence, self.now) else { return Some(self.read()) };
        let has_node = self.context.snapshot.get::<Node>("", &self.fence.node().name).is_some();
        if view.own_lease().is_some() || view.remediations.iter().any(|it| it.is_own && !(it.deleting && has_node)) {
            return Some(Effect::Write(Write::EndFence(Box::new(self.fence.clone()))));
        }
        let message = format!("The fence of node {} is over: {}.", self.fence.node().name, self.progress.message);
        self.store(Progress { stage: Stage::Ended, ..self.progress.clone() }, Some((Event::FenceReleased, message)))
    }

    fn fail(&self, why: &str) -> Option<Effect> {
        let message = format!("The fence of node {} failed. {why}", self.fence.node().name);
        self.store(self.progress_to(Stage::Failed, why), Some((Event::FenceFailed, message)))
    }

    fn enter(&self, stage: Stage, why: &str) -> Option<Effect> {
        self.store(self.progress_to(stage, why), None)
    }

    fn progress_to(&self, stage: Stage, why: &str) -> Progress {
        Progress { stage, since: self.now, message: why.to_owned(), ..self.progress.clone() }
    }

    fn store(&self, progress: Progress, record: Option<(Event, String)>) -> Option<Effect> {
        let mut fence = self.fence.clone();
        fence.status.fence = Some(progress);
        record.into_iter().for_each(|(event, message)| fence.record(event, message, self.now));
        Some(Effect::StoreDirective(Box::new(fence)))
    }

    fn read(&self) -> Effect {
        Effect::Ask(Query::Fence(Box::new(self.fence.clone())))
    }
}
