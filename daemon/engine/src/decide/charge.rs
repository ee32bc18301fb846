//! What a rebuild takes from the hourly budgets.

use kbheal_model::{Text, directive::Action, rebuild_record::RebuildRecord};
use kbheal_policy::RebuildSpec;

use super::{Subject, emptying::Emptying};
use crate::{Context, context::directive_about};

#[derive(Clone, Debug, Default)]
pub(crate) struct Charge {
    /// Moves have budgets of their own.
    pub is_move: bool,
    /// The node whose rebuilds all count as one cause. The budget is there to stop a wrong policy, and no policy has
    /// lost that node or asked to empty it.
    pub cause: Option<Text>,
}

impl Charge {
    pub fn of(
        context: &Context,
        emptying: &Emptying,
        Subject { group, instance }: Subject,
        spec: Option<&RebuildSpec>,
    ) -> Self {
        let (snapshot, location) = (&context.snapshot, instance.location);
        let is_move = instance.is_healthy() && spec.is_some_and(|spec| spec.rebuild.evacuate);
        let is_shared = match is_move {
            true => location.name().is_some_and(|name| emptying.ordered.contains(name)),
            false => {
                location.is_gone()
                    || context.findings.get(&group.id_of(instance)).is_some_and(|it| it.facts.node.replaced)
                    || (instance.node_in_doubt().is_some() && spec.is_some_and(|spec| spec.fencing.is_some()))
                    || location
                        .name()
                        .is_some_and(|name| directive_about(snapshot, Action::WriteOff, &name.into()).is_some())
            }
        };
        // Anyone can bind a pod to a made-up node, but not a volume.
        let machine = instance.local_volume().and_then(|volume| Some(volume.pin()?.machine.clone()));
        Self { is_move, cause: machine.filter(|_| is_shared) }
    }

    pub fn recorded(record: &RebuildRecord) -> Self {
        Self { is_move: record.spec.is_move, cause: record.spec.cause.clone() }
    }
}
