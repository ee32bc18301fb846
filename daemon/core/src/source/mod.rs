//! Where the rebuilt volume's data comes from.

mod existing;
mod fresh;
mod method;
mod review;

pub(crate) use review::review;
pub use review::{Judged, Review};

use crate::{guards::Case, incident::Stage, model::Backup, model::Name, policy::Source};

const MOST_REASONS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Data {
    Backup {
        name: String,
        post_ready: bool,
    },
    New(NewBackup),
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

    /// A new backup is named after the request that restores it.
    pub fn backup_name<'a>(&'a self, request: &'a str) -> Option<&'a str> {
        match self {
            Self::Backup { name, .. } => Some(name),
            Self::New(_) => Some(request),
            Self::Empty => None,
        }
    }
}

/// The first of the policy's sources that is available, or why none is. An attempt under way keeps its own.
pub(crate) fn choose(case: &Case) -> Result<(Source, Data), String> {
    if let Some(attempt) = case.attempt {
        let is_taken = |name: &&Name| {
            let backup = case.snapshot.get::<Backup>(&case.incident.key.namespace, name);
            attempt.stage != Stage::BackingUp || backup.is_some_and(|backup| backup.phase == "Completed")
        };
        let data = match attempt.backup.as_ref().filter(is_taken) {
            Some(name) => existing::named(case, name),
            None => available(case, attempt.source),
        };
        return data.map(|data| (attempt.source, data));
    }

    let mut sources = case.remedy.rebuild.from.clone();
    // A new backup that has failed once gives way to the other sources, and is tried again only if there are none.
    if case.incident.status.attempts.iter().any(|tried| tried.source == Source::NewBackup && tried.backup_failed) {
        sources.sort_by_key(|source| *source == Source::NewBackup);
    }
    let mut reasons = Vec::new();
    for source in sources {
        match available(case, source) {
            Ok(data) => return Ok((source, data)),
            Err(why) => reasons.push(format!("{source:?} ({why})")),
        }
    }
    Err(reasons.join(", "))
}

pub(crate) fn available(case: &Case, source: Source) -> Result<Data, String> {
    match source {
        Source::LatestFullBackup => existing::latest(case),
        _ if !case.group.has_healthy_peer(case.instance) => Err("no healthy peer to copy from".to_owned()),
        Source::NewBackup => fresh::plan(case),
        Source::Replica => Ok(Data::Empty),
    }
}

fn passed_over(mut reasons: Vec<String>) -> String {
    if reasons.len() > MOST_REASONS {
        let unlisted = reasons.split_off(MOST_REASONS).len();
        reasons.push(format!("and {unlisted} more"));
    }
    reasons.join("; ")
}
