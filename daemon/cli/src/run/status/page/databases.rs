//! The databases that are down or have lost a copy, the worst first.

use kbheal_engine::report::{Database, Health, Outlook};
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
