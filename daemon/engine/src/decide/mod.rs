//! Decides whether a wanted rebuild may go ahead, from which source and on which node.

mod arrivals;
mod case;
mod cause;
mod charge;
pub(crate) mod check;
pub mod duration;
mod emptying;
mod fleet_state;
pub mod guards;
pub mod manifest;
pub mod placeholder;
mod placement;
mod proposal;
pub mod source;
pub mod stakes;
mod subject;

pub(crate) use arrivals::Arrival;
pub(crate) use case::Case;
pub(crate) use cause::{Cause, Mandate};
pub(crate) use charge::Charge;
use duration::Work;
pub(crate) use fleet_state::{FleetState, RECORD_IS_GOOD_FOR};
use kbheal_model::{
    Mode, Text,
    effect::Query,
    hold::{Hold, Reason},
};
pub(crate) use manifest::Order;
pub(crate) use proposal::Proposal;
use source::Choice;
pub(crate) use source::{Data, NewBackup};
pub(crate) use subject::Subject;

pub(crate) struct Assessment {
    pub outcome: Result<Proposal, Vec<Hold>>,
    /// A node's load has to be read before the outcome is final.
    pub unread_node: Option<Query>,
    /// The existing backup that would be restored, held or not.
    pub backup: Option<String>,
    /// The peers would fill an empty volume.
    pub clones: bool,
    /// The node that would take the instance, held or not.
    pub target: Option<Text>,
    /// The node whose fence is all that is missing, and may begin.
    pub fence: Option<Text>,
    /// The pod that would ask for a node, if a node is all that is missing and none has been asked for.
    pub placeholder: Option<serde_json::Value>,
}

pub(crate) fn assess(case: &Case) -> Assessment {
    let chosen = source::choose(case);
    #[cfg(test)]
    let chosen = match chosen {
        Err(_) if crate::tests::Guard::Hold(Reason::NoUsableBackup).is_off() => {
            Ok(Choice { source: kbheal_model::Source::Replica, is_recommended: false, data: Data::Empty, harm: None })
        }
        chosen => chosen,
    };
    let placement = case.instance.pod.map(|pod| placement::choose(case, pod));

    let mut holds = guards::holds(case, &chosen, placement.as_ref());
    let (target, unread_node, wish) = placement.map_or((None, None, None), |it| (it.target.ok(), it.unread, it.wish));
    // Where none will be asked, an autoscaler is taken to bring the node, as a fence is taken to succeed.
    let awaits_node = wish.is_some() && (!case.lost_nodes.is_empty() || case.spec.mode == Mode::Observe);
    holds.retain(|hold| !(awaits_node && hold.reason == Reason::NoTargetNode));
    let wish = wish.filter(|_| guards::only_lacks_a_node(case, &holds));
    let backup = chosen.as_ref().ok().and_then(|choice| choice.data.existing_backup()).map(str::to_owned);
    let fence = guards::fence_to_begin(case, &holds).map(|node| node.key.name.clone());
    holds.retain(|hold| !(hold.reason == Reason::Fencing && fence.is_some() && case.is_rehearsal));
    let turns_on_the_target =
        |hold: &Hold| hold.reason == Reason::NoTargetNode || (hold.reason == Reason::Fencing && target.is_none());
    Assessment {
        placeholder: wish.and_then(|wish| placeholder::to_ask(case, &wish)),
        unread_node: unread_node.filter(|_| holds.iter().all(turns_on_the_target)),
        target: target.as_ref().map(|target| target.node.clone()),
        clones: chosen.as_ref().is_ok_and(|choice| choice.data == Data::Empty),
        outcome: match chosen {
            Ok(Choice { source, data, .. }) if holds.is_empty() => {
                let work = Work::of(case, backup.as_deref());
                Ok(Proposal {
                    source,
                    data,
                    target: target.filter(|_| !guards::cannot_take_a_target(case)),
                    force: guards::only_force_works(case),
                    overrides: case.overrides(),
                    bytes: work.bytes,
                    timeout: work.timeout(case),
                    fence: fence.clone(),
                    steps: case
                        .recipe
                        .iter()
                        .filter(|_| case.has_healthy_peer())
                        .flat_map(|it| it.spec.steps())
                        .map(|step| step.kind)
                        .collect(),
                    awaits_check: check::is_to_come(case),
                    awaits_node,
                })
            }
            _ => Err(holds),
        },
        backup,
        fence,
    }
}
