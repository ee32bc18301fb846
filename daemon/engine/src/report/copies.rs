//! Every copy of every component's rows, for `kbheal copies` and the metrics.

use std::collections::BTreeSet;

use kbheal_model::{
    Backup, InstanceSet, Key, PersistentVolume, Text,
    account::{Account, Copy, CopyAccount, Place, Spec, Standing, Verdict, Volume},
    incident::Incident,
    replica_group::ReplicaGroup,
    restoration::{Restoration, TestOutcome, TestResult},
    snapshot::Link,
    time::{Time, timestamp},
};
use serde::Serialize;

use crate::{Context, copies};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum CopyKind {
    Primary,
    Replica,
    Offline,
    Kept,
    Backup,
    Archive,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CopyReport {
    pub namespace: Text,
    pub cluster: Text,
    pub component: Text,
    pub kind: CopyKind,
    /// Of the PersistentVolume or the Backup.
    pub name: Text,
    pub instance: Text,
    pub node: Text,
    /// It serves, and takes the writes or passes its proof.
    pub is_current: bool,
    pub whole_until: Option<Time>,
    pub standing: Standing,
    /// Why it is kept, or what is known against it.
    pub note: String,
    #[serde(skip)]
    uid: Text,
    #[serde(skip)]
    has_rows_to_give_up: bool,
    /// If it is a primary that is known to be stale, what an order to accept it has to name.
    #[serde(skip)]
    pub stale_primary: Option<Text>,
}

/// What the alerts go by.
#[derive(Debug, Default)]
pub struct CopyCounts {
    pub stale_primaries: usize,
    pub stale_replicas: usize,
    /// Old volumes that may have the only copy of some rows, and those of them whose node is Ready.
    pub kept: usize,
    pub kept_in_reach: usize,
    /// Archives that stay pinned although another copy serves, so that nothing is archived.
    pub archives_stopped: usize,
    pub archives_at_risk: usize,
}

impl CopyReport {
    pub fn set(&self) -> Key {
        Key::new(&self.namespace, kbheal_model::set_name(&self.cluster, &self.component))
    }

    /// What an order to release it has to name.
    pub fn to_release(&self) -> Result<Text, &'static str> {
        match self.kind {
            _ if self.has_rows_to_give_up && !self.uid.is_empty() => Ok(self.uid.clone()),
            CopyKind::Backup | CopyKind::Archive => Err("kbheal has not pinned it"),
            _ if self.uid.is_empty() => Err("its PersistentVolume is gone"),
            _ => Err("it is in use, and kbheal keeps nothing back for its sake"),
        }
    }
}

pub fn copies(context: &Context, is_shown: impl Fn(&Key) -> bool, now: Time) -> Vec<CopyReport> {
    let snapshot = &context.snapshot;
    let stored = snapshot.unordered::<CopyAccount>().map(CopyAccount::set);
    let sets = BTreeSet::from_iter(
        stored.chain(snapshot.unordered::<InstanceSet>().map(|set| set.key.clone())).filter(is_shown),
    );
    let of_set = |set: &Key| {
        Some(
            Lister {
                context,
                set,
                spec: context.accounts.spec_of(snapshot, set)?,
                account: snapshot.account(set),
                now,
            }
            .list(),
        )
    };
    sets.iter().filter_map(of_set).flatten().collect()
}

pub fn copy_counts(context: &Context) -> CopyCounts {
    count_copies(context, context.snapshot.accounts())
}

pub(super) fn count_copies<'a>(
    context: &Context,
    accounts: impl IntoIterator<Item = (&'a Text, &'a Account)>,
) -> CopyCounts {
    let mut counts = CopyCounts::default();
    for (namespace, account) in accounts {
        counts.stale_primaries += usize::from(account.stale_primary.is_some());
        for copy in &account.copies {
            counts.stale_replicas += usize::from(copy.place == Place::Up && copy.verdict == Verdict::Fails);
            counts.kept += usize::from(copy.is_in_reach.is_some());
            counts.kept_in_reach += usize::from(copy.is_in_reach == Some(true));
        }
        let pinned =
            account.pin.iter().filter(|pin| !pin.is_over).flat_map(|pin| &pin.backups).filter(|it| it.is_archive);
        for archive in pinned.filter_map(|known| context.snapshot.get::<Backup>(namespace, &known.name)) {
            counts.archives_at_risk += usize::from(!archive.is_safe_from_expiry() && !account.has_serving_leader());
            counts.archives_stopped += usize::from(archive.is_pinned && account.has_serving_leader());
        }
    }
    counts
}

struct Lister<'a> {
    context: &'a Context,
    set: &'a Key,
    spec: &'a Spec,
    account: &'a Account,
    now: Time,
}

impl Lister<'_> {
    fn list(&self) -> Vec<CopyReport> {
        let snapshot = &self.context.snapshot;
        let volumes =
            self.account.copies.iter().flat_map(|copy| copy.volumes.iter().map(move |it| self.volume(copy, it)));
        let mut listed = Vec::from_iter(volumes);
        listed.sort_by_key(|it| (it.kind == CopyKind::Kept, it.instance.clone()));
        let group = ReplicaGroup::find(snapshot, self.set);
        let is_own = |backup: &&Backup| {
            let is_covered = group.as_ref().is_some_and(|group| group.is_covered_by(&backup.coverage));
            let holds_rows = backup.phase == "Completed" || backup.is_archive();
            (is_covered && holds_rows && backup.cluster_uid == self.account.cluster_uid) || self.is_pinned(backup)
        };
        let of_cluster = snapshot.linked::<Backup>(Link::BackupsOf(self.set.sibling(&self.spec.cluster)));
        let mut backups = Vec::from_iter(of_cluster.filter(is_own).map(|backup| self.backup(group.as_ref(), backup)));
        backups.sort_by_key(|backup| std::cmp::Reverse(backup.whole_until));
        listed.into_iter().chain(backups).collect()
    }

    fn volume(&self, copy: &Copy, known: &Volume) -> CopyReport {
        let snapshot = &self.context.snapshot;
        let volume = snapshot.get::<PersistentVolume>("", &known.name).filter(|volume| volume.uid == known.uid);
        let leads = copy.leads_since.is_some();
        let kind = match copy.place {
            Place::Left => CopyKind::Kept,
            Place::Offline => CopyKind::Offline,
            Place::Up if leads && copy.was_primary => CopyKind::Primary,
            Place::Up | Place::Down => CopyKind::Replica,
        };
        let stale_primary = self.account.stale_primary.as_ref().filter(|_| leads);
        let is_accounted = snapshot.stored_account(self.set).is_some();
        let standing = if is_accounted { self.account.standing(copy) } else { Standing::Unknown };
        let note = match (volume, stale_primary) {
            (None, _) => "Its PersistentVolume is gone.".to_owned(),
            _ if !is_accounted => "No daemon has stored an account of it.".to_owned(),
            (_, Some(stale)) => format!("{}.", stale.describe()),
            (Some(volume), _) if copy.is_given_up && copy.place == Place::Left && volume.kept.is_none() => {
                format!("Its rows have been given up. Its own reclaim policy, {}, decides.", volume.reclaim_policy)
            }
            _ if copy.is_given_up => "Its rows have been given up.".to_owned(),
            (Some(volume), _) if copy.place == Place::Left => self.why_kept(volume),
            _ if copy.is_ahead && !self.account.are_unlike => copies::Kept::MayBeAhead.to_string(),
            _ if copy.verdict == Verdict::Fails => "It fails its proof.".to_owned(),
            _ if copy.place == Place::Down => format!("It has been down since {}.", timestamp(copy.since)),
            _ => String::new(),
        };
        let is_current = copy.place == Place::Up
            && ((leads && is_accounted) || standing == Standing::Proven)
            && self.account.stale_primary.is_none();
        let whole_until = match (&self.account.stale_primary, is_current) {
            (Some(stale), _) if copy.place == Place::Up && !copy.is_ahead => stale.whole_until,
            (_, true) => Some(self.now),
            _ => copy.whole_until.filter(|_| is_accounted),
        };
        let pin = volume.and_then(PersistentVolume::pin);
        CopyReport {
            instance: copy.instance.clone(),
            node: pin.map(|pin| pin.machine.clone()).unwrap_or_default(),
            is_current,
            whole_until,
            standing,
            note,
            has_rows_to_give_up: copy.place != Place::Up || copy.is_ahead,
            stale_primary: stale_primary.map(|stale| stale.subject()),
            ..self.report(kind, &known.name, &known.uid)
        }
    }

    fn why_kept(&self, volume: &PersistentVolume) -> String {
        if let Some(why) = crate::copies::why_kept(&self.context.snapshot, self.set, volume) {
            return why.to_string();
        }
        let keeper = volume
            .kept
            .as_ref()
            .and_then(|it| self.context.snapshot.get::<Incident>(&self.set.namespace, &it.incident));
        let holder =
            if self.context.snapshot.account(self.set).are_unlike { "Its peers have" } else { "The primary has" };
        match keeper.and_then(|incident| incident.status.release_at.filter(|_| !incident.is_unsettled())) {
            Some(due) => format!("{holder} its rows. It is released at {}.", timestamp(due)),
            None if volume.kept.is_none() => format!("{holder} its rows. Its own reclaim policy keeps it."),
            None => format!("{holder} its rows, but its replacement has not been found sound."),
        }
    }

    fn backup(&self, group: Option<&ReplicaGroup>, backup: &Backup) -> CopyReport {
        let distrusted = group.and_then(|group| copies::distrusts(&self.context.snapshot, group, backup));
        let is_of_it = |result: &&TestResult| {
            let of = result.test.of.as_ref().filter(|_| result.outcome != TestOutcome::Inconclusive);
            // A failed replay may be the archive's fault, so it says nothing against the base.
            let is_base = |of: &Restoration| {
                of.backup_uid == backup.uid && (of.archive.is_none() || result.outcome == TestOutcome::Passed)
            };
            of.is_some_and(|of| is_base(of) || of.archive.as_ref() == Some(&backup.key.name))
        };
        let tested = self.account.tests.iter().flat_map(|tests| &tests.results).rfind(is_of_it);
        let note = match distrusted {
            _ if self.is_pinned(backup) && backup.is_safe_from_expiry() => {
                "It is pinned, since the last copy was lost.".to_owned()
            }
            _ if self.is_pinned(backup) => "The last copy was lost, and kbheal could not pin it.".to_owned(),
            Some(instance) => format!("It was read from {instance} while that was not proven."),
            None => tested.map(|result| result.message.clone()).unwrap_or_default(),
        };
        CopyReport {
            instance: backup.source_pods.first().cloned().unwrap_or_default(),
            whole_until: backup.taken.filter(|_| distrusted.is_none()),
            standing: match tested.map(|result| result.outcome) {
                _ if distrusted.is_some() => Standing::Stale,
                Some(TestOutcome::Passed) => Standing::Proven,
                Some(_) => Standing::Broken,
                None => Standing::Unknown,
            },
            note,
            has_rows_to_give_up: self.is_pinned(backup),
            ..self.report(
                if backup.is_archive() { CopyKind::Archive } else { CopyKind::Backup },
                &backup.key.name,
                &backup.uid,
            )
        }
    }

    fn is_pinned(&self, backup: &Backup) -> bool {
        self.account.pin.iter().filter(|pin| !pin.is_over).flat_map(|pin| &pin.backups).any(|it| it.uid == backup.uid)
    }

    fn report(&self, kind: CopyKind, name: &Text, uid: &Text) -> CopyReport {
        let Spec { namespace, cluster, component, .. } = self.spec.clone();
        let (instance, node, is_current, whole_until, note, has_rows_to_give_up, stale_primary) = Default::default();
        CopyReport {
            namespace,
            cluster,
            component,
            kind,
            name: name.clone(),
            instance,
            node,
            is_current,
            whole_until,
            standing: Standing::Unknown,
            note,
            uid: uid.clone(),
            has_rows_to_give_up,
            stale_primary,
        }
    }
}
