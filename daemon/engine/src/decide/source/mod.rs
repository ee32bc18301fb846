//! Where the rebuilt volume's data comes from.

mod alone;
mod existing;
mod fresh;
mod harm;
mod method;
mod offer;
mod recovery;
mod review;

pub(crate) use alone::{as_last_copy, backup_to_take};
pub(crate) use fresh::method_to_take;
use kbheal_model::{
    Backup, Source, Text,
    incident::{Attempt, Stage},
    restoration::Restoration,
    snapshot::Link,
};
pub(crate) use offer::{Offer, offers};
pub(crate) use recovery::{obstacle_to_trials, saved_by_the_right, why_not_the_archive};
pub(crate) use review::review;
pub use review::{Judged, SourceReview};

use crate::decide::case::Case;

const MOST_REASONS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Data {
    Backup {
        name: String,
        post_ready: bool,
    },
    New(NewBackup),
    /// A trial cluster replays the log archive, and the instance is restored from a backup of that.
    Recovery {
        of: Box<Restoration>,
        is_backed_up: bool,
        post_ready: bool,
    },
    /// An empty volume, which the peers fill.
    Empty,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NewBackup {
    pub policy: String,
    pub method: String,
}

impl Data {
    pub fn existing_backup(&self) -> Option<&str> {
        if let Self::Backup { name, .. } = self { Some(name) } else { None }
    }

    /// The backup that the request restores does not exist yet.
    pub fn is_to_be_taken(&self) -> bool {
        matches!(self, Self::New(_) | Self::Recovery { is_backed_up: false, .. })
    }

    pub fn has_post_ready(&self) -> bool {
        matches!(self, Self::Backup { post_ready: true, .. } | Self::Recovery { post_ready: true, .. })
    }

    pub fn recovery(&self) -> Option<&Restoration> {
        if let Self::Recovery { of, .. } = self { Some(of) } else { None }
    }

    /// `None` unless it comes from files that exist.
    pub fn restoration(&self, case: &Case) -> Option<Restoration> {
        let backup = || case.snapshot.get(&case.group.cluster.key.namespace, self.existing_backup()?);
        self.recovery().cloned().or_else(|| existing::restoration(case, backup()?).ok())
    }

    /// A new backup is named after the request that restores it.
    pub fn backup_name<'a>(&'a self, request: &'a str) -> Option<&'a str> {
        match self {
            Self::Backup { name, .. } => Some(name),
            Self::New(_) | Self::Recovery { .. } => Some(request),
            Self::Empty => None,
        }
    }
}

/// Data that an offer leads to.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub source: Source,
    pub is_recommended: bool,
    pub data: Data,
    /// Why the engine would suffer from it.
    pub harm: Option<String>,
}

impl Choice {
    fn of(offer: &Offer, data: Data, harm: Option<String>) -> Self {
        Self { source: offer.source, is_recommended: offer.is_recommended, data, harm }
    }
}

/// The first of the policy's sources that is available, or why none is. An attempt under way keeps its own.
pub(crate) fn choose(case: &Case) -> Result<Choice, String> {
    let last_resorts = || offers(case).into_iter().map(|offer| Offer { is_last_resort: true, ..offer }).collect();
    choose_among(case, offers(case)).or_else(|why| choose_among(case, last_resorts()).map_err(|_| why))
}

fn choose_among(case: &Case, mut offers: Vec<Offer>) -> Result<Choice, String> {
    if let Some(attempt) = case.attempt {
        let is_taken = |name: &&Text| {
            let backup = case.snapshot.get::<Backup>(&case.incident.key.namespace, name);
            attempt.stage != Stage::BackingUp || backup.is_some_and(|backup| backup.phase == "Completed")
        };
        let again = |offer: &Offer| match attempt.backup.as_ref().filter(is_taken) {
            taken if let Some(of) = &attempt.recovery => {
                recovery::resume(case, offer, of, taken).map(|choice| with_harm_of_source(case, offer, choice))
            }
            Some(name) => existing::named(case, offer, name).map(|choice| with_harm_of_source(case, offer, choice)),
            None => available(case, offer),
        };
        let own = offers.iter().filter(|offer| offer.source == attempt.source);
        return safest(own.map(again), &format!("{:?} is no longer recommended", attempt.source));
    }

    // A new backup that has failed once gives way to the other sources, and is tried again only if there are none.
    if case.incident.status.attempts.iter().any(|tried| tried.source == Source::NewBackup && tried.has_failed_backup())
    {
        offers.sort_by_key(|offer| offer.source == Source::NewBackup);
    }
    // Only a restore leaves time to abort.
    if case.motive().is_some() && case.operator.rebuilds_without_old_volume {
        offers.sort_by_key(|offer| offer.source == Source::Replica);
    }
    let judged = offers.iter().map(|offer| available(case, offer).map_err(|why| format!("{:?} ({why})", offer.source)));
    safest(judged, "the recipe recommends none")
}

pub(crate) fn available(case: &Case, offer: &Offer) -> Result<Choice, String> {
    // Whoever asks for a rebuild by hand may know why a source failed before.
    let asked_at = case.incident.spec.request.as_ref().map(|request| request.at);
    let is_spent =
        |tried: &Attempt| tried.is_stale() && tried.source == offer.source && Some(tried.started_at) > asked_at;
    let choice = match offer.source {
        _ if case.incident.status.attempts.iter().any(is_spent) => Err("it has left the replica stale".to_owned()),
        Source::LatestFullBackup | Source::Recommended => existing::latest(case, offer),
        Source::PointInTime => obstacle_to_trials(case).map_or_else(|| recovery::plan(case, offer), Err),
        _ if !case.has_healthy_peer() => Err("no healthy peer to copy from".to_owned()),
        Source::NewBackup if offer.is_recommended && !case.context.rights.take_backups => {
            Err("kbheal may not create Backups; the chart's rights.newBackup grants that".to_owned())
        }
        Source::NewBackup => fresh::plan(case, offer),
        Source::Replica => Ok(Choice::of(offer, Data::Empty, None)),
    };
    choice.map(|choice| with_harm_of_source(case, offer, choice))
}

fn with_harm_of_source(case: &Case, offer: &Offer, choice: Choice) -> Choice {
    Choice { harm: harm::of_source(case, offer).or(choice.harm), ..choice }
}

/// The first candidate that does no harm, or else the first that does, or else why each was passed over.
fn safest(candidates: impl Iterator<Item = Result<Choice, String>>, if_none: &str) -> Result<Choice, String> {
    let (mut harmful, mut reasons) = (None, Vec::new());
    for candidate in candidates {
        match candidate {
            Ok(choice) if choice.harm.is_none() => return Ok(choice),
            Ok(choice) => harmful = harmful.or(Some(choice)),
            Err(why) => reasons.push(why),
        }
    }
    harmful.ok_or_else(|| if reasons.is_empty() { if_none.to_owned() } else { passed_over(reasons) })
}

fn passed_over(mut reasons: Vec<String>) -> String {
    if reasons.len() > MOST_REASONS {
        let unlisted = reasons.split_off(MOST_REASONS).len();
        reasons.push(format!("and {unlisted} more"));
    }
    reasons.join("; ")
}

pub(crate) fn newest_first<'a>(case: &Case<'a>) -> Vec<&'a Backup> {
    let of_cluster = case.snapshot.linked::<Backup>(Link::BackupsOf(case.group.cluster.key.clone()));
    let mut backups: Vec<&Backup> = of_cluster.filter(|backup| case.group.is_covered_by(&backup.coverage)).collect();
    backups.sort_by_key(|backup| std::cmp::Reverse((backup.taken, &backup.key.name)));
    backups
}

/// The one that reaches furthest comes first.
fn archives<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a Backup> + use<'a> {
    let uid = &case.group.cluster.uid;
    newest_first(case).into_iter().filter(move |it| it.is_archive() && it.cluster_uid == *uid)
}
