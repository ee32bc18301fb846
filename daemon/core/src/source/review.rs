//! Why each source and each backup was taken or passed over.

use serde::Serialize;

use super::{Data, available, choose, existing};
use crate::{guards::Case, policy::Source, time::Time};

#[derive(Debug, Serialize)]
pub struct Review {
    /// In the policy's order.
    pub sources: Vec<Judged>,
    /// The component's, newest first.
    pub backups: Vec<Judged>,
}

#[derive(Debug, Serialize)]
pub struct Judged {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken: Option<Time>,
    pub chosen: bool,
    pub why: String,
}

pub(crate) fn review(case: &Case) -> Review {
    let (source, data) = choose(case).ok().unzip();
    let chosen_backup = data.as_ref().and_then(Data::existing_backup);

    let judge_source = |candidate: &Source| {
        let chosen = source == Some(*candidate);
        let why = match available(case, *candidate) {
            _ if chosen => "it is the first that is available".to_owned(),
            Ok(_) => "it is available, but another comes first".to_owned(),
            Err(why) => why,
        };
        Judged { name: format!("{candidate:?}"), taken: None, chosen, why }
    };
    let backups = existing::newest_first(case).into_iter().map(|backup| {
        let chosen = chosen_backup == Some(&backup.key.name);
        let is_named = case.attempt.is_some() || case.remedy.rebuild.backup.name.is_some();
        let why = match existing::vet(case, backup) {
            Err(why) => why,
            Ok(_) => match (chosen, is_named, chosen_backup) {
                (true, true, _) => "the rebuild names it",
                (true, false, _) => "it is the newest that is usable",
                (false, true, _) => "it is usable, but the rebuild names another",
                (false, false, Some(_)) => "it is usable, but not the newest",
                (false, false, None) => "it is usable, but rebuild.from does not lead to LatestFullBackup",
            }
            .to_owned(),
        };
        Judged { name: backup.key.name.to_string(), taken: backup.taken, chosen, why }
    });
    Review { sources: case.remedy.rebuild.from.iter().map(judge_source).collect(), backups: backups.collect() }
}
