//! Nodes and their replicas, coloured by what would become of each if its node died.

use std::{cmp::Reverse, collections::BTreeMap};

use kbheal_engine::report::DrillOutcome;
use kbheal_model::text::natural;
use maud::{Markup, html};

use super::{View, ago, and_more, incidents::with_code};
use crate::{
    run::status::{
        Overview,
        drill_cache::{Machine, Replica},
    },
    wording,
};

const MOST_LISTED: usize = 20;
const MOST_LISTED_ON_REQUEST: usize = 200;
/// With more nodes than this, a node's name is only in its tooltip.
const MOST_NAMED: usize = 120;

pub(super) fn map(overview: &Overview, view: &View) -> Markup {
    let is_shown = |machine: &Machine, replica: &Replica| view.shows(&machine.name, &replica.instance.to_string());
    let mut machines: Vec<&Machine> = overview
        .drill_cache
        .machines
        .iter()
        .filter(|it| it.replicas.iter().any(|replica| is_shown(it, replica)))
        .collect();
    machines.sort_by_cached_key(|machine| natural(&machine.name));
    // A sweep is older than the last loss.
    machines.retain(|machine| overview.lost_nodes.iter().all(|(name, _)| *name != machine.name));
    let mut lost = Vec::from_iter(overview.lost_nodes.iter().filter(|(name, _)| view.shows(name, "")));
    lost.sort_by_cached_key(|(name, _)| natural(name));
    let mut zones: BTreeMap<&str, Vec<&Machine>> = BTreeMap::new();
    machines.iter().for_each(|machine| zones.entry(&machine.zone).or_default().push(machine));

    lost.iter().for_each(|(_, zone)| _ = zones.entry(zone).or_default());
    let replicas = machines.iter().flat_map(|machine| machine.replicas.iter().map(move |replica| (*machine, replica)));
    let replicas: Vec<_> = replicas.filter(|(machine, replica)| is_shown(machine, replica)).collect();
    let mut listed: Vec<_> =
        replicas.iter().filter(|(_, it)| view.is_narrowed() || it.outcome.is_unhealable()).collect();
    listed.sort_by_key(|(_, replica)| Reverse(replica.outcome));
    let most = if view.is_narrowed() { MOST_LISTED_ON_REQUEST } else { MOST_LISTED };
    html! {
        section #map {
            h2 { "If a node died now" }
            p.legend {
                @for &outcome in DrillOutcome::ALL {
                    span { (mark(outcome, true, "")) (replicas.iter().filter(|(_, it)| it.outcome == outcome).count()) " " (wording::outcome(outcome)) }
                }
                span { (mark(DrillOutcome::Rescheduled, false, "")) "round: unhealthy now" }
                span.quiet { @match overview.drill_cache.made_at { Some(time) => { "worked out " (ago(time, overview.at)) }, None => "not worked out yet" } }
            }
            @for (zone, machines_of_zone) in &zones {
                @if !zone.is_empty() || zones.len() > 1 { h3 { @if zone.is_empty() { "No zone" } @else { (zone) } } }
                div.nodes {
                    @for (name, _) in lost.iter().filter(|(_, of)| of == zone) {
                        a.node.down.lost href={ "?node=" (name) } title={ (name) " is gone" } {
                            span { @if machines.len() + lost.len() <= MOST_NAMED { (name) " is gone" } @else { "×" } }
                        }
                    }
                    @for machine in machines_of_zone { (tile(machine, machines.len() + lost.len() <= MOST_NAMED)) }
                }
            }
            table {
                @for (machine, replica) in listed.iter().take(most) {
                    tr {
                        td.name { (mark(replica.outcome, replica.is_healthy, "")) (replica.instance) }
                        td.name { (machine.name) }
                        td { (with_code(&replica.words)) }
                    }
                }
            }
            (and_more(listed.len(), most))
        }
    }
}

fn tile(machine: &Machine, is_named: bool) -> Markup {
    // A Node's name is a DNS name, so nothing in it needs escaping in a URL.
    html! {
        a.node.down[!machine.is_ready] href={ "?node=" (machine.name) } title=(machine.name) {
            @if is_named { span { (machine.name) } }
            @for replica in &machine.replicas {
                (mark(replica.outcome, replica.is_healthy, &format!("{} on {}", replica.instance, machine.name)))
            }
        }
    }
}

/// The sign tells the outcomes apart without their colours.
fn mark(outcome: DrillOutcome, is_healthy: bool, title: &str) -> Markup {
    let (class, sign) = match outcome {
        DrillOutcome::Rescheduled => ("moved", ""),
        DrillOutcome::Healed => ("healed", ""),
        DrillOutcome::Delayed => ("delayed", "~"),
        DrillOutcome::Observed => ("observed", "o"),
        DrillOutcome::Held => ("held", "!"),
        DrillOutcome::Uncovered => ("uncovered", "?"),
        DrillOutcome::UnknownStorage => ("uncovered", "s"),
    };
    html! { i.(class).sick[!is_healthy] title=[Some(title).filter(|title| !title.is_empty())] { (sign) } }
}
