//! The databases that are down or have lost a copy, the worst first, and what their backups are worth.

use kbheal_engine::report::{Database, Exposure, Health, Outlook};
use kbheal_model::restoration::TestOutcome;
use maud::{Markup, html};

use super::{View, and_more, incidents::with_code};
use crate::run::status::Overview;

const MOST_SHOWN: usize = 12;
const MOST_INSTANCES: usize = 3;

pub(super) fn in_trouble(overview: &Overview, view: &View) -> Markup {
    let is_shown = |database: &&Database| {
        database.instances.iter().any(|it| view.shows(&it.node, &format!("{}/{}", database.namespace, it.instance)))
    };
    let shown = Vec::from_iter(overview.databases.iter().filter(is_shown));
    html! {
        section #databases {
            h2 { "Databases" }
            @if overview.databases.is_empty() { p.quiet { "Every database is up, with all its copies." } }
            table { @for database in shown.iter().take(MOST_SHOWN) { (row(database)) } }
            (and_more(shown.len(), MOST_SHOWN))
        }
    }
}

fn row(database: &Database) -> Markup {
    html! {
        tr.urgent[database.outlook == Outlook::NeedsAPerson] {
            td.name { a href={ "?q=" (database.namespace) "/" (database.cluster) "-" } { strong { (database.name()) } } }
            td.name.unavailable[database.health != Health::Degraded] { (database.condition()) }
            td {
                strong { (database.outlook.wording()) }
                @for instance in database.instances.iter().take(MOST_INSTANCES) { br; (with_code(&instance.describe())) }
            }
        }
    }
}

pub(super) fn backups(overview: &Overview, view: &View) -> Markup {
    let is_shown = |it: &&Exposure| view.shows("", &format!("{}/{}-{}", it.namespace, it.cluster, it.component));
    let has_failed = |it: &Exposure| it.last_test.is_some_and(|test| test.outcome == TestOutcome::Failed);
    let mut shown = Vec::from_iter(overview.drill_cache.exposures.iter().filter(is_shown));
    shown.sort_by_key(|it| !has_failed(it));
    html! {
        @if !shown.is_empty() {
            section #backups {
                h2 { "If all its disks died now" }
                table {
                    tr { th { "Database" } th { "Would lose" } th { "Restored from" } th { "Last restore test" } }
                    @for it in shown.iter().take(MOST_SHOWN) {
                        tr.urgent[has_failed(it)] {
                            td.name { (it.name()) }
                            td.name.unavailable[it.restorable_until.is_none()] { (it.would_lose(overview.at)) }
                            td { (it.restorable_from.as_deref().unwrap_or("-")) }
                            td.name { (it.tested()) }
                        }
                    }
                }
                (and_more(shown.len(), MOST_SHOWN))
            }
        }
    }
}
