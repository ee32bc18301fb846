//! Chooses among the backups that exist.

use kbheal_model::{Backup, Source, Text, facts::BackupFacts, restoration::Restoration, text::size, time::timestamp};
use kbheal_policy::Rebuild;

use super::{Choice, Data, Offer, harm, method, newest_first, safest};
use crate::{copies, decide::case::Case};

/// A backup holds next to nothing if one of the last few was this many times as large. Older ones do not count, so that
/// a database which has really shrunk gets its newest backup again.
const DWARFED_BY: u64 = 100;
const BACKUPS_COMPARED: usize = 3;

pub(super) fn latest<'a>(case: &Case<'a>, offer: &Offer) -> Result<Choice, String> {
    if let Some(name) = &case.spec.rebuild.backup.name {
        return named(case, offer, name);
    }
    let judge = |backup: &'a Backup| vet(case, offer, backup).map_err(|why| format!("{}: {why}", backup.key.name));
    safest(newest_first(case).into_iter().map(judge), "the component has no backup")
}

pub(super) fn named(case: &Case, offer: &Offer, name: &str) -> Result<Choice, String> {
    let backup = case.snapshot.get(&case.group.cluster.key.namespace, name);
    backup
        .ok_or("it does not exist".to_owned())
        .and_then(|backup| vet(case, offer, backup))
        .map_err(|why| format!("{name}: {why}"))
}

/// The operator checks only the type and the phase. It will restore another cluster's data without a word.
pub(super) fn vet<'a>(case: &Case<'a>, offer: &Offer, backup: &'a Backup) -> Result<Choice, String> {
    let rebuild = &case.spec.rebuild;
    if backup.phase != "Completed" {
        return Err(format!("its phase is {:?}, not Completed", backup.phase));
    }
    if backup.cluster_uid != case.group.cluster.uid {
        return Err("it was taken from another cluster, or an earlier one of this name".to_owned());
    }
    if !case.group.is_covered_by(&backup.coverage) {
        return Err("it was taken from another component".to_owned());
    }
    method::require_shard(case, &backup.coverage)?;
    // The source's name promises a full backup, so only the recipe's choice for a last copy goes further.
    let takes_increments = (offer.is_recommended || offer.source == Source::PointInTime) && !case.has_healthy_peer();
    if backup.backup_type != "Full" && !(backup.backup_type == "Incremental" && takes_increments) {
        return Err(format!("its type is {:?}, not Full", backup.backup_type));
    }
    full_backup_of(case, backup)?;
    if backup.deleting {
        return Err("it is being deleted".to_owned());
    }
    let (Some(method), Some(taken)) = (&backup.method, backup.taken) else {
        return Err("its status lacks the method or the time".to_owned());
    };
    let needed_until = rebuild.timeout.unwrap_or(Rebuild::LEAST_DEFAULT_TIMEOUT).after(case.now);
    if let Some(expires) = backup.expires.filter(|expires| *expires <= needed_until) {
        return Err(format!("it expires at {}, before the rebuild's timeout", timestamp(expires)));
    }
    let max_age = rebuild.backup.max_age.into_iter().chain(offer.max_age).min();
    if let Some(max_age) = max_age.filter(|max_age| max_age.after(taken) < case.now) {
        return Err(format!("it is from {}, older than maxAge {max_age}", timestamp(taken)));
    }
    if case.group.component.is_other_major(&backup.service_version) {
        return Err(format!(
            "it is of version {}, and the component now runs {}",
            backup.service_version, case.group.component.service_version
        ));
    }
    if let Some(instance) = copies::distrusts(&case.context.snapshot, case.group, backup) {
        return Err(format!("it was taken from {instance} before that replica was proven"));
    }
    let mut failures = case
        .group_attempts()
        .filter(|tried| tried.has_failed_backup() && tried.backup.as_ref() == Some(&backup.key.name));
    // A new backup can fail by having been taken from the wrong pod, which no second try mends.
    if failures.any(|tried| !offer.is_last_resort || tried.source == Source::NewBackup) {
        return Err("an earlier restore from it failed".to_owned());
    }
    require_no_failed_test(case, offer, backup, None)?;
    let actions = method::vet(case, offer, method, &backup.coverage, facts(backup))?;
    let data = Data::Backup { name: backup.key.name.to_string(), post_ready: actions.has_post_ready };
    let harm = harm::of_backup(case, method, &backup.source_pods)
        .or_else(|| harm::of_age(case, backup).filter(|_| offer.is_recommended))
        .or_else(|| harm::of_history(case, backup))
        .or_else(|| of_later_version(case, backup))
        .or_else(|| nearly_empty(case, backup));
    Ok(Choice::of(offer, data, harm))
}

pub(super) fn facts(backup: &Backup) -> BackupFacts {
    BackupFacts {
        name: backup.key.name.clone(),
        method: backup.method.as_ref().map(|method| method.name.clone()).unwrap_or_default(),
        repo: backup.repo.clone().unwrap_or_default(),
        labels: backup.labels.clone(),
    }
}

pub(super) fn require_no_failed_test(
    case: &Case,
    offer: &Offer,
    backup: &Backup,
    archive: Option<&Text>,
) -> Result<(), String> {
    let tests = case.group.account.tests.as_ref().filter(|_| !offer.is_last_resort);
    match tests.and_then(|tests| tests.failure_of(&backup.uid, archive)) {
        Some(failure) => Err(format!("it failed its restore test at {}", timestamp(failure.ended_at))),
        None => Ok(()),
    }
}

/// The start of its chain, if every link is there.
fn full_backup_of<'a>(case: &Case<'a>, mut backup: &'a Backup) -> Result<&'a Backup, String> {
    while backup.backup_type == "Incremental" {
        let name = backup.parent.as_ref().ok_or("it does not say what it builds on")?;
        let is_sound = |it: &&Backup| {
            it.phase == "Completed" && !it.deleting && it.cluster_uid == backup.cluster_uid && it.taken < backup.taken
        };
        let parent = case.snapshot.get(&backup.key.namespace, name).filter(is_sound);
        backup = parent.ok_or_else(|| format!("it builds on {name}, which is gone or not Completed"))?;
    }
    Ok(backup)
}

pub(super) fn restoration<'a>(case: &Case<'a>, backup: &'a Backup) -> Result<Restoration, String> {
    Ok(Restoration {
        backup: backup.key.name.clone(),
        backup_uid: backup.uid.clone(),
        method: facts(full_backup_of(case, backup)?).method,
        archive: None,
        until: backup.taken.unwrap_or_default(),
    })
}

/// Some engines open the files of a later patch and some do not, so a person may still choose this backup.
fn of_later_version(case: &Case, backup: &Backup) -> Option<String> {
    let component = case.group.component;
    component.runs_earlier_than(&backup.service_version).then(|| {
        format!(
            "Backup {} was taken under version {}, and the component now runs {}, which may not open its files.",
            backup.key.name, backup.service_version, component.service_version
        )
    })
}

fn nearly_empty(case: &Case, backup: &Backup) -> Option<String> {
    // A person has named this backup, or an attempt has settled on it.
    if case.spec.rebuild.backup.name.is_some() || case.attempt.is_some() {
        return None;
    }
    let bytes = backup.bytes?;
    let is_comparable = |it: &&Backup| {
        it.taken < backup.taken
            && it.phase == "Completed"
            && (&it.cluster_uid, &it.method) == (&backup.cluster_uid, &backup.method)
    };
    let earlier = newest_first(case).into_iter().filter(is_comparable).take(BACKUPS_COMPARED);
    let (usual, other) = earlier.filter_map(|it| Some((it.bytes?, &it.key.name))).max()?;
    (bytes < usual / DWARFED_BY).then(|| {
        format!(
            "Backup {} has only {}, where the earlier {other} has {}, so it may lack the data.",
            backup.key.name,
            size(bytes),
            size(usual)
        )
    })
}
