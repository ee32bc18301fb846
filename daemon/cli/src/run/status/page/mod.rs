//! The status page. It has no script: it reloads itself, and maud escapes every name and message.

mod databases;
mod incidents;
mod map;
mod policies;

use kbheal_engine::report::Group;
use kbheal_model::time::{Time, timestamp};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Deserialize;

use super::{Overview, Role};
use crate::wording;

const RELOAD_SECONDS: u32 = 5;
const MOST_OBSTACLES: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    /// Show only what has this in its name or its node's.
    q: String,
    /// Show only this node.
    node: String,
    /// A reload would wipe the search field, so it is offered only here.
    paused: Option<String>,
}

impl View {
    fn is_narrowed(&self) -> bool {
        !self.q.trim().is_empty() || !self.node.is_empty()
    }

    fn shows_cause(&self, group: &Group) -> bool {
        let subject = &group.cause.subject;
        group.incidents.iter().any(|it| self.shows(subject, &format!("{}/{}", it.namespace, it.incident)))
    }

    fn shows(&self, node: &str, instance: &str) -> bool {
        let wanted = self.q.trim().to_lowercase();
        (self.node.is_empty() || self.node == node) && (node.contains(&wanted) || instance.contains(&wanted))
    }
}

pub fn render(overview: &Overview, view: &View) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if view.paused.is_none() { meta http-equiv="refresh" content=(RELOAD_SECONDS); }
                title { @if !overview.databases.is_empty() { "(" (overview.databases.len()) ") " } "kbheal" }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (header(overview, view))
                main {
                    (alarms(overview))
                    @if overview.role != Role::Starting {
                        (databases::in_trouble(overview, view))
                        (incidents::open(overview, view))
                        (figures(overview))
                        (map::map(overview, view))
                        (databases::backups(overview, view))
                        (policies::policies(overview))
                        (incidents::history(overview))
                    }
                }
            }
        }
    };
    page.into_string()
}

fn header(overview: &Overview, view: &View) -> Markup {
    let role = match overview.role {
        Role::Starting => "starting",
        Role::Leader => "leader",
        Role::Standby => "standby",
        Role::DryRun => "dry run",
    };
    html! {
        header {
            h1 { a href="?" { "kbheal" } }
            span.badge { (role) }
            @if overview.observes_only { span.badge.observed { "only observes" } }
            span.quiet { "KubeBlocks " (overview.kubeblocks) " · as of " (timestamp(overview.at)) }
            form {
                @if view.paused.is_some() {
                    input type="search" name="q" value=(view.q) placeholder="Cluster, instance or node" aria-label="Search" autofocus;
                    button { "Search and resume" }
                } @else {
                    @if view.is_narrowed() { span { "Showing “" (view.node) (view.q) "” · " a href="?" { "show all" } } }
                    input type="hidden" name="q" value=(view.q);
                    button name="paused" value="1" { "Pause and search" }
                }
            }
        }
    }
}

fn alarms(overview: &Overview) -> Markup {
    let stale: Vec<&str> = overview.stale.iter().map(|kind| kind.name()).collect();
    html! {
        @if overview.role == Role::Starting { p.alarm { "The first lists are not whole yet." } }
        @if !stale.is_empty() { p.alarm { "The watch of " (stale.join(", ")) " is out of contact. No rebuild starts until it is back." } }
        @for obstacle in overview.stuck.iter().take(MOST_OBSTACLES) { p.alarm { (obstacle) } }
        @if let Some(cause) = &overview.rejection { p.alarm { "The policy files are refused, and the last good set is in force: " (cause) } }
        @if let Some(evidence) = &overview.outage { p.alarm { "An outage holds all healing. " (evidence) } }
        @for pause in overview.pauses.iter().take(MOST_OBSTACLES) { p.notice { (incidents::with_code(pause)) } }
        @if let Some(cause) = &overview.missing_alerts { p.alarm { "A policy reads alerts, which are unknown: " (cause) } }
        @if let Some(error) = &overview.audit_error { p.alarm { (error) } }
    }
}

fn figures(overview: &Overview) -> Markup {
    let unhealable = overview.drill_cache.replicas().filter(|one| one.outcome.is_unhealable()).count();
    let troubles = [
        (overview.counts.unhealthy, "unhealthy"),
        (overview.open.len(), if overview.open.len() == 1 { "open incident" } else { "open incidents" }),
        (overview.counts.unmatched.len(), "unhealthy with no policy"),
        (unhealable, "would not come back if their node died"),
    ];
    html! {
        div.figures {
            div { strong { (overview.counts.instances) } "instances" }
            @for (count, what) in troubles { div.trouble[count > 0] { strong { (count) } (what) } }
        }
    }
}

fn ago(time: Time, now: Time) -> Markup {
    html! { time datetime=(timestamp(time)) title=(timestamp(time)) { (wording::age((now - time).num_seconds())) " ago" } }
}

fn and_more(total: usize, shown: usize) -> Markup {
    html! { @if total > shown { p.quiet { "And " (total - shown) " more. Search to narrow the list." } } }
}
