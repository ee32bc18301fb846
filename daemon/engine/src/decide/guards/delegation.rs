//! The guard that keeps a team within its Delegation.

use kbheal_model::{
    Mode,
    directive::Directive,
    hold::{Hold, Reason},
};
use kbheal_policy::Permission;

use super::operator::only_force_works;
use crate::decide::case::Case;

/// What a team asks for or approves is bound as its policies are. No Delegation is the same as an empty one.
pub(super) fn not_delegated(case: &Case) -> Option<Hold> {
    let Case { incident, spec, group, instance, .. } = case;
    let approval = incident.valid_approval(&spec.hash);
    if approval.is_some() && case.is_backed(Directive::backing(incident)) {
        return None;
    }
    let by_hand = case.cause.is_request() && !case.is_backed(Directive::backing_request(incident));
    if !by_hand && approval.is_none() {
        return None;
    }
    let lifted = approval.iter().flat_map(|approval| &approval.overrides).filter_map(|reason| match reason {
        Reason::NeedsForce | Reason::WaitingForOperator | Reason::Fencing => Some(Permission::Force),
        Reason::NoHealthyPeer | Reason::StalePrimary => Some(Permission::AllowDataLoss),
        _ => None,
    });
    // A policy that fences needs no `force`, but an approval after a failed fence does.
    let used = [
        (
            Permission::Force,
            !instance.is_up() && only_force_works(case) && (spec.rebuild.force || spec.fencing.is_some()),
        ),
        (Permission::AllowDataLoss, spec.rebuild.allow_data_loss && !group.has_healthy_peer(instance)),
        (Permission::AllowReady, spec.rebuild.motive().is_some() && instance.is_up()),
    ];
    let used = used.into_iter().filter_map(|(permission, is_used)| is_used.then_some(permission));
    let namespace = &incident.key.namespace;
    let refusal = match case.policies.grant_for(namespace, case.snapshot) {
        None => format!("No Delegation lets the people of namespace {namespace} approve or ask for a rebuild"),
        Some(grant) => {
            let asked = lifted.chain(used).chain(spec.rebuild.permissions().filter(|_| by_hand));
            let refused =
                if grant.max_mode == Mode::Observe { "more than to observe" } else { grant.refuses(asked)? };
            format!("The Delegation for namespace {namespace} does not allow {refused}")
        }
    };
    // The platform takes over nothing of a team's approval, so it has to say all of it again.
    let overrides = approval.iter().flat_map(|approval| &approval.overrides).map(|it| format!(" --override {it}"));
    let target = approval.and_then(|it| it.target_node.as_ref()).map(|node| format!(" --target-node {node}"));
    let command = String::from_iter([incident.approve_command()].into_iter().chain(overrides).chain(target));
    Some(Reason::NotDelegated.because(format!("{refusal}. Someone with cluster-wide rights has to run `{command}`.")))
}
