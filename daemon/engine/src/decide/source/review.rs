//! Why each source and each backup was taken or passed over.

use kbheal_model::{Source, time::Time};
use serde::Serialize;

use super::{Choice, Offer, available, choose, existing, offers};
use crate::decide::case::Case;

#[derive(Debug, Serialize)]
pub struct SourceReview {
    /// In the policy's order, with the recipe's in place of `Recommended`.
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

pub(crate) fn review(case: &Case) -> SourceReview {
    let (choice, offers) = (choose(case).ok().filter(|choice| choice.harm.is_none()), offers(case));
    let chosen_backup = choice.as_ref().and_then(|choice| choice.data.existing_backup());
    let harmless = |choice: Choice| choice.harm.map_or(Ok(()), Err);
    let of_backups = offers.iter().copied().find(|offer| offer.source == Source::LatestFullBackup);
    let of_backups = of_backups.unwrap_or(Offer::named(Source::LatestFullBackup));

    let judge_source = |offer: &Offer| {
        let chosen = choice.as_ref().is_some_and(|choice| choice.source == offer.source);
        let why = match available(case, offer).and_then(harmless) {
            _ if chosen => "it is the first that is available".to_owned(),
            Ok(_) => "it is available, but another comes first".to_owned(),
            Err(why) => why,
        };
        Judged { name: format!("{:?}", offer.source), taken: None, chosen, why }
    };
    let backups = super::newest_first(case).into_iter().map(|backup| {
        let chosen = chosen_backup == Some(&backup.key.name);
        let is_named = case.attempt.is_some() || case.spec.rebuild.backup.name.is_some();
        let why = match existing::vet(case, &of_backups, backup).and_then(harmless) {
            Err(why) if chosen => format!("no other source is left, although {why}"),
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
    SourceReview { sources: offers.iter().map(judge_source).collect(), backups: backups.collect() }
}
