//! What the alerts go by, for each database, so that its owner can be paged.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashMap},
};

use kbheal_model::{
    CLUSTER_LABEL, Cluster, Key, Text,
    hold::Reason,
    incident::{Incident, Phase, ProofResult},
    record::Event,
    run::{PostProvisionRun, RunPhase},
    time::{Duration, Time},
};
use strum::VariantArray;

use super::copies::count_copies;
use crate::Context;

const FAILURE_ALERTS_FOR: Duration = Duration::minutes(30);

/// Each is named after its alert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub enum Trouble {
    RebuildUnverified,
    ProofNotTaken,
    StalePrimary,
    StaleReplica,
    KeptVolumeInReach,
    ArchiveAtRisk,
    ArchivingStopped,
    NoBackupSinceRestore,
    RestoreTestFailed,
    RestoreTestOverdue,
    PauseOverdue,
    RebuildFailed,
    AwaitingApproval,
    HeldTooLong,
    Stuck,
    ObjectUnreadable,
    WouldRebuild,
    InstanceUnmatched,
    InstanceUnhealable,
    PostProvisionStuck,
}

/// How often each trouble occurs, by Cluster and by reason or phase. What is not known of a Cluster's key is empty.
#[derive(Clone, Debug, Default)]
pub struct Troubles(pub BTreeMap<Trouble, BTreeMap<(Key, String), usize>>);

impl Trouble {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;
}

impl Troubles {
    pub fn add(&mut self, trouble: Trouble, detail: &str, namespace: &str, cluster: &str) {
        *self.0.entry(trouble).or_default().entry((Key::new(namespace, cluster), detail.to_owned())).or_default() += 1;
    }

    pub fn total(&self, trouble: Trouble) -> usize {
        self.0.get(&trouble).map_or(0, |counts| counts.values().sum())
    }

    /// All but those of drills and of unmatched instances, which whoever counts them adds.
    pub(super) fn of(context: &Context, now: Time) -> Self {
        let (snapshot, mut troubles) = (&context.snapshot, Self::default());
        snapshot.unordered().for_each(|incident| troubles.add_incident(incident, now));
        troubles.add_copies(context, now);
        for run in snapshot.unordered::<PostProvisionRun>() {
            if let phase @ (RunPhase::Failed | RunPhase::Stalled | RunPhase::Unknown) = run.status.phase {
                troubles.add(Trouble::PostProvisionStuck, &format!("{phase:?}"), &run.key.namespace, &run.spec.cluster);
            }
        }
        for pause in Vec::from_iter(snapshot.pauses())
            .iter()
            .filter_map(|it| it.pause())
            .filter(|pause| pause.quiet_until <= now)
        {
            troubles.add(Trouble::PauseOverdue, "", &pause.namespace, &pause.cluster);
        }
        for cluster in context.stuck(now).map(|obstacle| obstacle.owner.cluster().unwrap_or_default()) {
            troubles.add(Trouble::Stuck, "", &cluster.namespace, &cluster.name);
        }
        for object in snapshot.unreadable() {
            let cluster = object.labels.get(CLUSTER_LABEL).map_or("", Text::as_str);
            troubles.add(Trouble::ObjectUnreadable, "", &object.key.namespace, cluster);
        }
        troubles
    }

    fn add_incident(&mut self, incident: &Incident, now: Time) {
        let status = &incident.status;
        let mut add =
            |trouble, reason: &str| self.add(trouble, reason, &incident.key.namespace, &incident.spec.cluster);
        match status.phase() {
            Phase::Unverified => add(Trouble::RebuildUnverified, ""),
            Phase::WouldRebuild => add(Trouble::WouldRebuild, ""),
            _ => {}
        }
        if incident.proof_result() == Some(ProofResult::NotTaken) {
            add(Trouble::ProofNotTaken, "");
        }
        if incident.is_open() || incident.awaits_proof() {
            for reason in Reason::ALL.iter().filter(|reason| status.holds.iter().any(|hold| hold.reason == **reason)) {
                if *reason == Reason::AwaitingApproval {
                    add(Trouble::AwaitingApproval, "");
                }
                if status.alert_at.is_none() {
                    add(Trouble::HeldTooLong, &reason.to_string());
                }
            }
        }
        let recent = status.records.iter().rev().take_while(|it| !FAILURE_ALERTS_FOR.has_passed(it.time, now));
        for _ in recent.filter(|record| matches!(record.event, Event::RebuildFailed | Event::AbortFailed)) {
            add(Trouble::RebuildFailed, "");
        }
    }

    fn add_copies(&mut self, context: &Context, now: Time) {
        let clusters = || context.snapshot.unordered::<Cluster>().map(|it| (&it.uid, it.key.name.as_str()));
        let names = LazyCell::new(|| HashMap::<_, _>::from_iter(clusters()));
        for (namespace, account) in context.snapshot.accounts() {
            let counts = count_copies(context, [(namespace, account)]);
            let (fork, tests) = (account.fork.as_ref(), account.tests.as_ref());
            for (trouble, count) in [
                (Trouble::NoBackupSinceRestore, fork.is_some_and(|fork| !fork.is_backed_up).into()),
                (Trouble::RestoreTestFailed, tests.is_some_and(|tests| tests.is_failing(now)).into()),
                (Trouble::RestoreTestOverdue, tests.is_some_and(|tests| tests.is_overdue(now)).into()),
                (Trouble::StalePrimary, counts.stale_primaries),
                (Trouble::StaleReplica, counts.stale_replicas),
                (Trouble::KeptVolumeInReach, counts.kept_in_reach),
                (Trouble::ArchiveAtRisk, counts.archives_at_risk),
                (Trouble::ArchivingStopped, counts.archives_stopped),
            ] {
                for _ in 0..count {
                    self.add(trouble, "", namespace, names.get(&account.cluster_uid).unwrap_or(&""));
                }
            }
        }
    }
}
