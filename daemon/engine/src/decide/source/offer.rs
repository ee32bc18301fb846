//! The sources that a policy comes to, once `Recommended` has been replaced by the recipe's list.

use kbheal_model::{Method, Source, time::Duration};
use kbheal_policy::recipe::{Peers, Recommendation};

use super::archives;
use crate::decide::case::Case;

/// One source, never `Recommended`, with the recipe's limits on it.
#[derive(Clone, Copy)]
pub(crate) struct Offer<'a> {
    pub source: Source,
    pub is_recommended: bool,
    /// Empty for any.
    pub(super) methods: &'a [String],
    pub max_age: Option<Duration>,
    /// Nothing else is left, so a backup may be tried again. Its restore can have failed for a passing reason.
    pub is_last_resort: bool,
}

impl Offer<'_> {
    pub fn named(source: Source) -> Self {
        Self { source, is_recommended: false, methods: &[], max_age: None, is_last_resort: false }
    }

    pub(super) fn admits(&self, method: &Method) -> Result<(), String> {
        match self.methods.is_empty() || method.is_unstated || self.methods.iter().any(|name| method.name == *name) {
            true => Ok(()),
            false => Err(format!("the recipe recommends {}, not {}", self.methods.join(" or "), method.name)),
        }
    }
}

/// In the order in which they are tried. There are none where the recipe leaves the rebuild to a person.
pub(crate) fn offers<'a>(case: &Case<'a>) -> Vec<Offer<'a>> {
    let expand = |source: &Source| match source {
        Source::Recommended => recommended(case),
        named => vec![Offer::named(*named)],
    };
    case.spec.rebuild.from.iter().flat_map(expand).collect()
}

fn recommended<'a>(case: &Case<'a>) -> Vec<Offer<'a>> {
    let any_backup = Offer { is_recommended: true, ..Offer::named(Source::LatestFullBackup) };
    let Some(recipe) = case.recipe.map(|recipe| &recipe.spec) else { return vec![any_backup] };
    let has_healthy_peer = case.has_healthy_peer();
    let beside_peers = recipe.from.iter().filter(|_| has_healthy_peer);
    let beside_peers = beside_peers.map(|Recommendation { source, methods, max_age }| Offer {
        source: (*source).into(),
        methods,
        max_age: *max_age,
        ..any_backup
    });
    let as_last_copy = match recipe.last_copy.as_deref() {
        _ if has_healthy_peer && recipe.peers != Peers::Unrelated => None,
        None => (!recipe.from.is_empty()).then_some(any_backup),
        Some([]) => None,
        Some(methods) => Some(Offer { methods, ..any_backup }),
    };
    // It gives way to a backup that is newer than the archive's end, so the first that is available loses least.
    let has_archive = |offer: &Offer| !offer.methods.is_empty() && !has_healthy_peer && archives(case).next().is_some();
    let recovery = as_last_copy.filter(has_archive).map(|offer| Offer { source: Source::PointInTime, ..offer });
    let mut offers: Vec<Offer> = beside_peers.chain(recovery).chain(as_last_copy).collect();
    if recipe.archiving_purges_log && is_archiving(case) {
        offers.sort_by_key(|offer| offer.source != Source::NewBackup);
    }
    offers
}

/// A continuous backup is Completed once it is switched off. One that has failed, as at a loss, has purged until then.
fn is_archiving(case: &Case) -> bool {
    archives(case).any(|archive| archive.phase != "Completed")
}
