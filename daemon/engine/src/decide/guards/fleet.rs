//! Guards that look beyond one cluster.

use std::collections::BTreeSet;

use kbheal_model::{
    FormerOpsRequest, Key, OpsRequest,
    hold::{Class, Hold, Reason},
    time::Duration,
};

use crate::decide::case::Case;

const NAMED_AFTER: Duration = Duration::minutes(5);

pub(super) fn mass_outage(case: &Case) -> Option<Hold> {
    let evidence = case.fleet.outage.as_ref()?;
    Some(Reason::MassOutage.because(format!(
        "{evidence} That points to a fault other than lost disks. If the disks are gone, run `kbheal write-off` for \
         those nodes, or for this instance alone {}.",
        case.override_command(Reason::MassOutage)
    )))
}

/// Rebuilds at the same time can end up with each other's volumes, on an operator that has the swap race.
pub(super) fn budget(case: &Case, target: Option<&str>) -> Option<Hold> {
    let own = case.attempt.map(|attempt| case.incident.key.sibling(&attempt.ops_request));
    let is_other = |request: &&Key| Some(*request) != own.as_ref();
    let (running, limits) = (Vec::from_iter(case.fleet.slots.iter().filter(is_other)), &case.policies.limits);
    let (swaps_race, (most, most_per_node)) = (case.fleet.swaps_race, limits.at_a_time(case.fleet.swaps_race));
    let in_their_turn = Vec::from_iter(running.iter().copied().filter(|it| !case.fleet.past_their_swap.contains(*it)));
    let onto_target = target.into_iter().flat_map(|node| case.arrivals_on(node));
    let class = match (case.fleet.is_switched_off, case.fleet.has_strangers) {
        (true, _) => Class::Remedy,
        (false, true) => Class::Wait,
        (false, false) => Class::Queue,
    };
    let limit = if running.len() >= limits.cap() {
        format!("maxConcurrent ({}) is reached{}", limits.cap(), longest_holder(case, &running))
    } else if in_their_turn.len() >= most && swaps_race {
        // To override this one would risk the volumes.
        let message = format!(
            "This KubeBlocks can safely swap only one instance's volumes at a time, and that turn is taken{}. Wait.",
            longest_holder(case, &in_their_turn)
        );
        return Some(Reason::Budget.because(message).of_class(class));
    } else if in_their_turn.len() >= most {
        format!("autoPerFleet ({most}) is reached{}", longest_holder(case, &running))
    } else if onto_target.filter(|other| running.contains(&&other.request)).count() >= most_per_node {
        format!("autoPerNode ({most_per_node}) is reached on every suitable node")
    } else if let Some(limit) = hourly_limit(case) {
        limit
    } else {
        let gives_way = case.fleet.has_imminent_loss && case.attempt.is_none() && case.charge().is_move;
        let hold = || Reason::Budget.because("The replicas of a lost node come before every move. Wait.");
        return gives_way.then(|| hold().of_class(Class::Queue));
    };
    let command = case.override_command(Reason::Budget);
    let message = format!("The limit {limit}. Wait for a turn, raise it in HealingLimits, or run {command}.");
    Some(Reason::Budget.because(message).of_class(class))
}

/// The hourly budget that has no room for the rebuild, if there is one.
pub(super) fn hourly_limit(case: &Case) -> Option<String> {
    let (own, charge) = (case.attempt.map(|it| case.incident.key.sibling(&it.ops_request)), case.charge());
    let others = case.fleet.started.iter().filter(|(request, _)| Some(*request) != own.as_ref());
    let others = Vec::from_iter(others.map(|(_, other)| other).filter(|other| other.is_move == charge.is_move));
    let nodes = BTreeSet::from_iter(others.iter().filter_map(|other| other.cause.as_ref()));
    let is_counted = charge.cause.as_ref().is_some_and(|node| nodes.contains(node));
    let causes = others.iter().filter(|other| other.cause.is_none()).count() + nodes.len();
    let limits = &case.policies.limits;
    let budgets = [
        ("maxPerHour", limits.max_per_hour, others.len()),
        ("maxCausesPerHour", limits.max_causes_per_hour, if is_counted { 0 } else { causes }),
    ];
    let by = if charge.is_move { " by moves" } else { "" };
    budgets.into_iter().find_map(|(name, most, spent)| {
        most.filter(|most| spent >= *most as usize).map(|most| format!("{name} ({most}) is reached{by}"))
    })
}

/// Only a rebuild that holds its slot for long is named, so that a queue which moves is not rewritten at each move.
fn longest_holder(case: &Case, requests: &[&Key]) -> String {
    let is_long = |key: &&&Key| {
        let created = case.snapshot.find::<OpsRequest>(key).and_then(|request| request.created);
        created.is_some_and(|created| NAMED_AFTER.has_passed(created, case.now))
            || case.snapshot.find::<FormerOpsRequest>(key).is_some()
    };
    requests.iter().find(is_long).map(|key| format!(", by OpsRequest {key}")).unwrap_or_default()
}

/// A tenant can bring a mismatch about, so it holds no other namespace.
pub(super) fn volume_mismatch(case: &Case) -> Option<Hold> {
    let (incident, command) = case.fleet.unverified.get(&case.incident.key.namespace)?;
    Some(Reason::VolumeMismatch.because(format!(
        "The rebuild of incident {incident} ended on a wrong volume. Look into it, then run `{command}`."
    )))
}
