//! What a rebuild would cost, and what a person should check before they permit it.

use kbheal_model::{
    Backup,
    account::{Copy, Place, Standing},
    incident::Loss,
    replica_group::Instance,
};

use super::{
    Case, check,
    source::{self, Choice, Data},
};

/// Whether the peers have the instance's rows, but for the normal lag.
pub(crate) fn has_another_copy(case: &Case) -> bool {
    let Case { group, instance, .. } = case;
    let account = group.account;
    let has_diverged = |own: &Copy| instance.is_healthy() && account.standing(own) == Standing::Diverged;
    group.has_healthy_peer(instance)
        && check::result(case).map_or(!account.are_unlike, |check| check.passed)
        && account.stale_primary.is_none()
        && !account.copy_of(instance.name).is_some_and(has_diverged)
}

/// From the source that would be chosen, if there is one.
pub(crate) fn loss_of_rebuild(case: &Case) -> Option<Loss> {
    loss(case, &(!has_another_copy(case)).then(|| source::choose(case))?.ok()?.data)
}

/// `None` if the peers have the rows.
pub(crate) fn loss(case: &Case, data: &Data) -> Option<Loss> {
    let Case { group, instance, incident, .. } = case;
    if has_another_copy(case) {
        return None;
    }
    let account = group.account;
    if let Some(stale) = account.stale_primary.as_ref().filter(|_| group.peers_of(instance).any(Instance::is_up)) {
        return Some(Loss { since: stale.whole_until, until: Some(stale.since) });
    }
    let began = incident.status.began_at.or(incident.status.detected_at).unwrap_or(case.now);
    let since = match data {
        Data::Backup { name, .. } => case.snapshot.get(&incident.key.namespace, name).and_then(|it: &Backup| it.taken),
        Data::New(_) => Some(began),
        Data::Recovery { of, .. } => Some(of.until),
        Data::Empty => None,
    };
    // A peer may have gone on taking writes, and so may the instance between two crashes.
    let is_at_stake =
        |copy: &&Copy| copy.place != Place::Up && (!account.are_unlike || copy.instance == *instance.name);
    let writers = account.copies.iter().filter(is_at_stake);
    let last_write = writers.filter_map(|copy| copy.whole_until).chain(instance.pod.and_then(|pod| pod.ready_until));
    Some(Loss { since, until: (!instance.is_up()).then(|| last_write.fold(began, Ord::max)) })
}

/// Worded to follow "loses".
pub(crate) fn loses(case: &Case, choice: Option<&Choice>) -> String {
    let is_one_of_unlike = case.group.account.are_unlike && case.has_healthy_peer();
    match choice.and_then(|choice| loss(case, &choice.data)) {
        Some(loss) if is_one_of_unlike && loss.since.is_some() => {
            format!("{}, where no peer has them", loss.describe())
        }
        Some(loss) => {
            let remedy = choice.and_then(|choice| source::saved_by_the_right(case, &choice.data));
            Vec::from_iter([loss.describe()].into_iter().chain(remedy)).join(". ")
        }
        None if has_another_copy(case) => "only writes that never reached its peers".to_owned(),
        None => "whatever its source lacks, and it has no source at present".to_owned(),
    }
}

pub(crate) fn check(Case { instance, .. }: &Case) -> &'static str {
    match instance.node_in_doubt() {
        Some(_) => "The node may still be running: make sure that it is off.",
        None if instance.location.node().is_none() => "Make sure that its disk is not coming back.",
        None if instance.is_up() => "It still serves: make sure that its peers have its rows.",
        None => "Look at the database's own log first: a rebuild cures no full disk and no bad setting.",
    }
}
