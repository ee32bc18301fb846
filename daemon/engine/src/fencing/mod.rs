//! Has medik8s switch nodes off. The task in `heal/tasks/fence.rs` begins a fence, and this controller sees it through.
//!
//! medik8s is polled and not watched, because most clusters lack its kinds.

mod reconciler;
mod views;

use kbheal_model::{
    directive::{Action, Directive},
    effect::{Query, Write},
    time::Time,
};
use views::Views;

use crate::{Answer, Context, Effect, Failure, Owner, Step, controller::Controller, pacing::Pacing};

#[derive(Debug, Default)]
pub(crate) struct Fencing {
    views: Views,
}

impl Controller for Fencing {
    fn plan(&mut self, context: &mut Context, _: &Pacing, now: Time) -> Vec<Step> {
        if context.snapshot.directives(Action::Fence).next().is_none() {
            (self.views, context.clear_fences) = Default::default();
            return Vec::new();
        }
        let fences = context.snapshot.all::<Directive>().filter(|it| it.action() == Action::Fence);
        let step = |fence: &Directive| {
            let effect = reconciler::next_effect(context, &self.views, fence, now)?;
            Some(Step::new(Owner::Fleet(fence.key.clone()), effect))
        };
        fences.filter_map(step).collect()
    }

    fn take_in(&mut self, context: &mut Context, step: &Step, result: &Result<Answer, Failure>, now: Time) -> bool {
        if let Effect::Ask(Query::Fence(fence))
        | Effect::Write(Write::StartFence(fence) | Write::RenewNodeLease(fence) | Write::EndFence(fence)) =
            &step.effect
        {
            context.clear_fences.remove(&fence.uid);
            if self.views.take_in(&fence.uid, result, now) {
                context.clear_fences.insert(fence.uid.clone(), now);
            }
        }
        false
    }

    fn clock_was_set(&mut self) {
        self.views = Views::default();
    }
}
