//! When the last replica would be back, if the rebuilds took their turns as the limits allow.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use kbheal_model::time::Duration;
use serde::Serialize;

use super::Decision;
use crate::{Context, decide::duration::OVERHEAD};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    /// From now, or from the loss.
    pub last_back_in_seconds: u64,
    pub replicas: usize,
    /// Those that wait for more than their turn.
    pub not_counted: usize,
    pub rests_on: Vec<String>,
}

/// When each of some slots is free again.
#[derive(Default)]
struct Slots(BinaryHeap<Reverse<u64>>);

impl Slots {
    fn next_free(&mut self, most: usize) -> u64 {
        if self.0.len() < most { 0 } else { self.0.pop().map_or(0, |Reverse(time)| time) }
    }
}

/// The decisions are in the order of their turns. `None` if there is no rebuild to come.
pub fn estimate<'a>(context: &Context, decisions: impl Iterator<Item = &'a Decision>) -> Option<Estimate> {
    estimate_for(context, decisions, |_| true)
}

/// For the namespaces that `is_shown`, which take their turns among the others.
pub fn estimate_for<'a>(
    context: &Context,
    decisions: impl Iterator<Item = &'a Decision>,
    is_shown: impl Fn(&str) -> bool,
) -> Option<Estimate> {
    let (limits, swaps_race) = (&context.policies.limits, context.snapshot.release().capabilities().has_swap_race);
    let (most, most_per_node) = limits.at_a_time(swaps_race);
    let all = Vec::from_iter(decisions);
    let shown = Vec::from_iter(all.iter().filter(|decision| is_shown(&decision.instance.namespace)));
    let turns = Vec::from_iter(shown.iter().filter_map(|decision| decision.turn.as_ref()));
    let (mut fleet, mut hour, mut nodes, mut clusters) =
        (Slots::default(), Slots::default(), BTreeMap::new(), BTreeMap::new());
    let (mut capped, mut last) = (Slots::default(), None);
    for turn in all.iter().filter_map(|decision| decision.turn.as_ref()) {
        let (node, cluster): (&mut Slots, &mut u64) =
            (nodes.entry(&turn.target).or_default(), clusters.entry(&turn.cluster).or_default());
        let free = [
            capped.next_free(limits.cap()),
            fleet.next_free(most),
            node.next_free(most_per_node),
            hour.next_free(limits.max_per_hour as usize),
            *cluster,
        ];
        let start = if turn.is_under_way { 0 } else { free.into_iter().fold(turn.wait, u64::max) };
        let leaves_early = turn.swaps_first && swaps_race;
        *cluster = start + turn.takes;
        fleet.0.push(Reverse(if leaves_early {
            start + turn.takes.min(OVERHEAD.as_seconds().into())
        } else {
            *cluster
        }));
        capped.0.push(Reverse(*cluster));
        node.0.push(Reverse(*cluster));
        hour.0.push(Reverse(start + u64::from(Duration::hours(1).as_seconds())));
        last = last.max(is_shown(&turn.cluster.namespace).then_some(*cluster));
    }

    let mut by_basis = BTreeMap::new();
    turns.iter().for_each(|turn| *by_basis.entry(turn.basis).or_insert(0) += 1);
    let mut rests_on =
        Vec::from_iter(by_basis.iter().map(|(basis, count)| format!("for {count}, {}", basis.wording())));
    let together = if limits.cap() <= most.min(most_per_node) {
        format!("{} at a time", limits.cap())
    } else if swaps_race {
        "one swap at a time".to_owned()
    } else {
        format!("{} at a time, {most_per_node} for each node", most.min(limits.cap()))
    };
    rests_on.push(format!("{together}, and {} in an hour", limits.max_per_hour));
    rests_on
        .extend(turns.iter().any(|turn| turn.needs_fence).then(|| "no time for the fence, or for a reboot".to_owned()));
    Some(Estimate {
        last_back_in_seconds: last?,
        replicas: turns.len(),
        not_counted: shown.len() - turns.len(),
        rests_on,
    })
}
