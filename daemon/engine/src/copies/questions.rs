//! What the rest of the engine asks of an account.

use std::fmt;

use kbheal_model::{
    Backup, Key, PersistentVolume, Text,
    account::{Account, Copy, Place},
    incident::Incident,
    replica_group::{Instance, ReplicaGroup},
    snapshot::{Link, Snapshot},
};
use serde::Serialize;

/// Why no timer may release a volume.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Kept {
    FormerPrimary,
    MayBeAhead,
    OwnData,
    NoPrimary,
    StalePrimary,
    Unaccounted,
}

impl Kept {
    /// The reasons that do not pass by themselves.
    pub(crate) fn for_its_rows(account: &Account, copy: &Copy) -> Option<Self> {
        match copy {
            Copy { is_given_up: true, .. } => None,
            // A primary's last rows may never have left it, which a peer cannot see.
            Copy { is_covered: true, was_primary, .. } if account.are_unlike || !was_primary => None,
            _ if account.are_unlike => Some(Self::OwnData),
            Copy { is_ahead: true, was_primary: true, .. } => Some(Self::FormerPrimary),
            Copy { is_ahead, .. } => is_ahead.then_some(Self::MayBeAhead),
        }
    }
}

impl fmt::Display for Kept {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::FormerPrimary => "It was the primary's, and nothing showed that its successor had its rows.",
            Self::MayBeAhead => "It may hold rows that the present primary lacks.",
            Self::OwnData => "No other replica is known to hold the same data.",
            Self::NoPrimary => "The primary that has its rows does not serve.",
            Self::StalePrimary => "The primary is known to be stale.",
            Self::Unaccounted => "Nothing is known of its rows.",
        })
    }
}

/// `None` if a copy that serves is known to have the volume's rows, or a person has given them up.
pub(crate) fn why_kept(snapshot: &Snapshot, set: &Key, volume: &PersistentVolume) -> Option<Kept> {
    let account = snapshot.account(set);
    let Some(copy) = account.copy_on(&volume.uid) else {
        // A volume that the operator never handed over has only the rows of its backup.
        let is_staged = volume.claim.as_ref().is_some_and(|claim| claim.name.starts_with("rebuild-"));
        return (!is_staged).then_some(Kept::Unaccounted);
    };
    #[cfg(test)]
    if crate::tests::Guard::Account.is_off() {
        return None;
    }
    if copy.is_given_up {
        return None;
    }
    let group = ReplicaGroup::find(snapshot, set);
    let serves = group.as_ref().zip(account.leader()).is_some_and(|(group, leader)| {
        let has_role = |it: &Instance| group.set.primary_role.is_none() || group.is_primary(it);
        leader.place == Place::Up && group.instance(&leader.instance).is_some_and(|it| it.is_up() && has_role(it))
    });
    Kept::for_its_rows(account, copy)
        .or((!serves).then_some(Kept::NoPrimary))
        .or(account.stale_primary.as_ref().map(|_| Kept::StalePrimary))
}

/// The replica that could not be believed while the backup was read from it. An Incident knows of a rebuild that is
/// not proven. A tenant can write one, so it only ever adds to what the account doubts.
pub(crate) fn distrusts<'a>(snapshot: &'a Snapshot, group: &ReplicaGroup<'a>, backup: &Backup) -> Option<&'a Text> {
    let by_incident = || incidents(snapshot, group).find(|it| it.distrusts(backup)).map(|it| &it.spec.instance);
    group.account.doubt_about(backup).or_else(by_incident)
}

/// Whether a copy that began now from this replica would be worthless.
pub(crate) fn distrusts_now(snapshot: &Snapshot, group: &ReplicaGroup, instance: &Instance) -> bool {
    instance.is_stale || incidents(snapshot, group).any(|incident| incident.distrusts_now(instance.name))
}

fn incidents<'a>(snapshot: &'a Snapshot, group: &ReplicaGroup<'a>) -> impl Iterator<Item = &'a Incident> + use<'a> {
    let cluster = group.cluster;
    let of_set = snapshot.linked::<Incident>(Link::IncidentsOf(group.set.key.clone()));
    of_set.filter(move |incident| incident.spec.cluster_uid == cluster.uid)
}
