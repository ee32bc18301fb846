//! Open incidents and recent history.

use kbheal_engine::report::{Group, State};
use kbheal_model::hold::Reason;
use maud::{Markup, html};

use super::{View, ago, and_more};
use crate::run::status::{Overview, overview::OpenIncident};

const MOST_CAUSES: usize = 12;
const MOST_SHOWN: usize = 20;
/// More would push the map out of sight just when a great deal is wrong.
const MOST_CARDS_UNASKED: usize = 4;

pub(super) fn open(overview: &Overview, view: &View) -> Markup {
    let open: Vec<_> = overview.open.iter().filter(|one| view.shows(&one.node, &one.instance.to_string())).collect();
    let cards = if view.is_narrowed() { MOST_SHOWN } else { MOST_CARDS_UNASKED };
    let causes = Vec::from_iter(overview.causes.iter().filter(|it| view.shows_cause(it)));
    html! {
        @if !causes.is_empty() {
            section #causes {
                h2 { "What is going on" }
                table { @for group in causes.iter().take(MOST_CAUSES) { (cause(group)) } }
                (and_more(causes.len(), MOST_CAUSES))
            }
        }
        section #incidents {
            h2 { "Open incidents" }
            @if open.is_empty() { p.quiet { "None." } }
            @for incident in open.iter().take(cards) { (card(overview, incident)) }
            table { @for incident in open.iter().skip(cards).take(MOST_SHOWN) { (row(incident)) } }
            (and_more(open.len(), cards + MOST_SHOWN))
        }
    }
}

fn cause(group: &Group) -> Markup {
    let needs_a_person = group.counts.keys().any(|state| *state >= State::NeedsApproval);
    html! {
        tr.urgent[needs_a_person] {
            td.name { a href={ "?q=" (group.cause.subject) } { strong { (group.cause) } } }
            td { (group.tally()) }
            td { @for command in group.command.iter().chain(&group.command_for_others) { div { code { (command) } } } }
        }
    }
}

fn card(overview: &Overview, incident: &OpenIncident) -> Markup {
    html! {
        article.overdue[incident.is_overdue] {
            div {
                h3 { (incident.instance) " " span.badge.held[!incident.holds.is_empty()] { (format!("{:?}", incident.phase)) } }
                p.quiet {
                    "Incident " (incident.name) " · policy " (incident.policy) " · node " (incident.node)
                    @if let Some(since) = incident.since { " · detected " (ago(since, overview.at)) }
                }
                @if let Some(card) = &incident.card {
                    dl.stakes {
                        @for (label, text) in card.rows() { dt { (label) } dd { (with_code(&text)) } }
                        dt { "Approve" } dd { code { (incident.command) } }
                    }
                }
                dl {
                    @if let Some(stage) = &incident.stage { dt { "Rebuild" } dd { (stage) } }
                    @if let Some(proof) = &incident.proof { dt { "Proof" } dd { (proof) } }
                    @if let Some(what) = &incident.waits_for { dt { "Waits for" } dd { (what) } }
                    @for hold in incident.holds.iter().filter(|it| incident.card.is_none() || it.reason != Reason::AwaitingApproval) { dt { (hold.reason) } dd { (with_code(&hold.message)) } }
                }
            }
            ol.timeline {
                @for moment in &incident.timeline {
                    li { strong { (format!("{:?}", moment.event)) } " " (ago(moment.time, overview.at)) br; (moment.message) }
                }
            }
        }
    }
}

fn row(incident: &OpenIncident) -> Markup {
    let holds: Vec<String> = incident.holds.iter().map(|hold| hold.reason.to_string()).collect();
    html! {
        tr {
            td.name { a href={ "?q=" (incident.instance) } { (incident.instance) } }
            td.name { (format!("{:?}", incident.phase)) }
            td { (incident.stage.as_deref().or(incident.waits_for.as_deref()).unwrap_or_default()) " " (holds.join(", ")) }
        }
    }
}

/// Messages put commands between backticks.
pub(super) fn with_code(message: &str) -> Markup {
    html! { @for (position, part) in message.split('`').enumerate() { @if position % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub(super) fn history(overview: &Overview) -> Markup {
    html! {
        section #history {
            h2 { "Recent history" }
            @if overview.history.is_empty() { p.quiet { "Nothing has happened." } }
            table {
                @for (key, moment) in &overview.history {
                    tr {
                        td.name { (ago(moment.time, overview.at)) }
                        td.name { (key) }
                        td.name { (format!("{:?}", moment.event)) }
                        td { (moment.message) }
                    }
                }
            }
        }
    }
}
