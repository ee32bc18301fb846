//! Chooses the archive, the base and the time of the source `PointInTime`.

use chrono::TimeDelta;
use kbheal_model::{
    ActionSet, Backup, Source, Text,
    incident::{Attempt, Stage},
    restoration::Restoration,
    time::{Duration, timestamp},
};

use super::{Choice, Data, Offer, archives, existing, method, newest_first, offers, passed_over, safest};
use crate::decide::case::Case;

const NO_RIGHT: &str = "kbheal may not create trial clusters; the chart's rights.trialClusters grants that";

/// Why no trial cluster can stand in for this component.
pub(crate) fn obstacle_to_trials(case: &Case) -> Option<String> {
    unfit_for_trials(case).or_else(|| (!case.context.rights.run_trials).then(|| NO_RIGHT.to_owned()))
}

fn unfit_for_trials(case: &Case) -> Option<String> {
    match case.operator.has_trial_clusters {
        false => Some(format!("kbheal makes no trial clusters on KubeBlocks {}", case.operator.name)),
        true => {
            case.group.component.sharding.as_ref().map(|_| "a shard cannot run alone in a trial cluster".to_owned())
        }
    }
}

pub(super) fn plan(case: &Case, offer: &Offer) -> Result<Choice, String> {
    if case.has_healthy_peer() {
        return Err("a healthy peer has newer rows than any archive".to_owned());
    }
    if case.recipe.and_then(|recipe| recipe.spec.restored.as_ref()?.definition()).is_none() {
        return Err("the engine's recipe has no check of restored data".to_owned());
    }
    let judge = |archive: &Backup| {
        let of = from_archive(case, offer, archive).map_err(|why| format!("{}: {why}", archive.key.name))?;
        Ok(choice(case, offer, of, false))
    };
    safest(archives(case).map(judge), "the component has no log archive")
}

/// An attempt keeps its time, however the archive grows. `taken` is its backup of the trial, once that is Completed.
pub(super) fn resume(case: &Case, offer: &Offer, of: &Restoration, taken: Option<&Text>) -> Result<Choice, String> {
    let is_there =
        |name: &Text| case.snapshot.get::<Backup>(&case.incident.key.namespace, name).is_some_and(|it| !it.deleting);
    let needed = taken.map_or_else(|| Vec::from_iter(of.archive.iter().chain([&of.backup])), |name| vec![name]);
    match needed.into_iter().find(|name| !is_there(name)) {
        _ if case.has_healthy_peer() => Err("a peer is healthy again".to_owned()),
        Some(name) => Err(format!("{name} has been deleted")),
        None => Ok(choice(case, offer, of.clone(), taken.is_some())),
    }
}

fn choice(case: &Case, offer: &Offer, of: Restoration, is_backed_up: bool) -> Choice {
    let mut methods = newest_first(case).into_iter().filter_map(|backup| backup.method.as_ref());
    let actions = methods.find(|method| method.name == of.method).and_then(|it| case.snapshot.get("", &it.action_set));
    let post_ready = actions.is_some_and(|actions: &ActionSet| actions.has_post_ready);
    Choice::of(offer, Data::Recovery { of: Box::new(of), is_backed_up, post_ready }, None)
}

/// The operator takes the newest base that ends within the archive and by the time, whether or not that is usable. So a
/// bad one is got round only by a time before its end.
fn from_archive<'a>(case: &Case<'a>, offer: &Offer, archive: &Backup) -> Result<Restoration, String> {
    let (Some(method), Some(start), Some(end), false) =
        (&archive.method, archive.archived_from, archive.taken, archive.deleting)
    else {
        return Err("it has no logs, or is being deleted".to_owned());
    };
    method::vet(case, offer, method, &archive.coverage, existing::facts(archive))?;
    // The archive holds the logs of both histories, and only a base from after the fork is sure to follow the right one.
    let fork = case.group.account.fork.as_ref().map(|fork| fork.at);
    let is_base = |it: &&Backup| {
        matches!(it.backup_type.as_str(), "Full" | "Incremental")
            && it.phase == "Completed"
            && it.cluster_uid == archive.cluster_uid
            && it.taken.is_some_and(|taken| (start..=end).contains(&taken))
            && fork.is_none_or(|at| !it.began_before(at))
    };
    let bases = Vec::from_iter(newest_first(case).into_iter().filter(is_base));
    let since = if fork.is_some() { ", and began after the last restore" } else { "" };
    let first = bases.last().and_then(|it| it.taken).ok_or_else(|| format!("no full backup ends within it{since}"))?;
    let asked = case.spec.rebuild.backup.to_time;
    let mut until = asked.unwrap_or(end);
    if !(first..=end).contains(&until) {
        return Err(format!(
            "it reaches from {} to {}, and not to {}",
            timestamp(first),
            timestamp(end),
            timestamp(until)
        ));
    }
    let mut reasons = Vec::new();
    for base in bases {
        let Some(taken) = base.taken.filter(|taken| *taken <= until) else { continue };
        match on_base(case, offer, archive, base) {
            Ok(of) if asked.is_some() => return Ok(Restoration { until, ..of }),
            Ok(of) => return unless_a_backup_is_newer(case, offer, Restoration { until, ..of }),
            Err(why) => reasons.push(format!("on {}, {why}", base.key.name)),
        }
        if asked.is_some() {
            break;
        }
        until = taken - TimeDelta::seconds(1);
    }
    Err(passed_over(reasons))
}

fn on_base<'a>(case: &Case<'a>, offer: &Offer, archive: &Backup, base: &'a Backup) -> Result<Restoration, String> {
    existing::vet(case, offer, base)?.harm.map_or(Ok(()), Err)?;
    existing::require_no_failed_test(case, offer, base, Some(&archive.key.name))?;
    let of = Restoration { archive: Some(archive.key.name.clone()), ..existing::restoration(case, base)? };
    let has_failed = |tried: &Attempt| {
        let is_same = tried.recovery.as_ref().is_some_and(|earlier| earlier.has_the_files_of(&of));
        is_same && tried.stage == Stage::Ended && !tried.is_aborted() && !tried.swapped
    };
    match case.group_attempts().any(has_failed) && !offer.is_last_resort {
        true => Err("an earlier recovery failed".to_owned()),
        false => Ok(of),
    }
}

fn unless_a_backup_is_newer(case: &Case, offer: &Offer, of: Restoration) -> Result<Restoration, String> {
    let plain = existing::latest(case, &Offer { source: Source::LatestFullBackup, ..*offer }).ok();
    match plain.filter(|it| it.harm.is_none() && offer.is_recommended).and_then(|it| it.data.restoration(case)) {
        Some(plain) if plain.until >= of.until => Err(format!("backup {} is no older", plain.backup)),
        _ => Ok(of),
    }
}

/// A sentence, if only the right is missing for a recovery that would lose less than this data.
pub(crate) fn saved_by_the_right(case: &Case, data: &Data) -> Option<String> {
    let is_all_that_lacks = !case.context.rights.run_trials && unfit_for_trials(case).is_none();
    let offer = offers(case).into_iter().find(|offer| offer.source == Source::PointInTime && is_all_that_lacks)?;
    let until = plan(case, &offer).ok()?.data.recovery()?.until;
    let more = Duration::between(data.restoration(case)?.until, until).in_words();
    Some(format!(
        "With the chart's rights.trialClusters, the log archive would save {more} of that, up to {}",
        timestamp(until)
    ))
}

/// A sentence for a last copy that is restored from a backup, if the component has a log archive.
pub(crate) fn why_not_the_archive(case: &Case) -> Option<String> {
    archives(case).next().filter(|_| !case.has_healthy_peer())?;
    let offer = offers(case).into_iter().find(|offer| offer.source == Source::PointInTime)?;
    let why = unfit_for_trials(case).or_else(|| plan(case, &offer).err())?;
    Some(format!(" The log archive is passed over: {why}."))
}
