//! What a component would be restored from if all its disks died now.

use std::borrow::Cow;

use kbheal_model::{
    Source,
    incident::{Incident, ManualRequest},
    replica_group::ReplicaGroup,
    time::Time,
};
use kbheal_policy::RebuildSpec;

use super::{Data, NewBackup, fresh, offers};
use crate::{
    Context,
    decide::{
        case::Case,
        cause::{Cause, Mandate},
        fleet_state::FleetState,
        subject::Subject,
    },
};

/// Asks about that case, or about a rebuild from this backup. `None` if the component has no volumes.
pub(crate) fn as_last_copy<T>(
    context: &Context,
    group: &ReplicaGroup,
    backup: Option<&str>,
    now: Time,
    ask: impl FnOnce(&Case) -> T,
) -> Option<T> {
    let instance = group.instances.last().filter(|instance| !instance.disks.is_empty())?;
    let from = vec![if backup.is_some() { Source::LatestFullBackup } else { Source::Recommended }];
    let spec =
        RebuildSpec::by_hand(&ManualRequest { from, backup: backup.map(str::to_owned), ..ManualRequest::default() });
    let mandate = Mandate::of(context, Cause::Request, Cow::Owned(spec));
    let (fleet, incident) = (FleetState::default(), Incident::default());
    Some(ask(&Case {
        is_alone: true,
        ..Case::new(context, &fleet, Subject { group, instance }, &mandate, &incident, now)
    }))
}

/// One that a last copy could be restored from.
pub(crate) fn backup_to_take(case: &Case) -> Option<NewBackup> {
    let offer = offers(case).into_iter().find(|offer| offer.source == Source::LatestFullBackup)?;
    match fresh::plan(case, &offer).ok().filter(|choice| choice.harm.is_none())?.data {
        Data::New(new) => Some(new),
        _ => None,
    }
}
