//! When the last replica would be back, if the rebuilds took their turns as the limits allow.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use kbheal_model::{Text, time::Duration};
use serde::{Deserialize, Serialize};

use super::Decision;
use crate::{Context, decide::duration::OVERHEAD};

#[derive(Debug, Serialize, Deserialize)]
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

/// The hourly budgets, of rebuilds or of moves.
#[derive(Default)]
struct Hour<'a> {
    rebuilds: Slots,
    causes: Slots,
    /// When the first rebuild of each node begins.
    begun: BTreeMap<&'a Text, u64>,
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
    let (mut fleet, mut hours, mut nodes, mut clusters) =
        (Slots::default(), <[Hour; 2]>::default(), BTreeMap::new(), BTreeMap::new());
    let per_hour = |limit: Option<u32>| limit.map_or(usize::MAX, |limit| limit as usize);
    let (mut capped, mut last) = (Slots::default(), None);
    for turn in all.iter().filter_map(|decision| decision.turn.as_ref()) {
        let (node, cluster): (&mut Slots, &mut u64) =
            (nodes.entry(&turn.target).or_default(), clusters.entry(&turn.cluster).or_default());
        let hour = &mut hours[usize::from(turn.charge.is_move)];
        let begun = turn.charge.cause.as_ref().and_then(|node| hour.begun.get(node)).copied();
        let free = [
            capped.next_free(limits.cap()),
            fleet.next_free(most),
            node.next_free(if turn.target.is_some() { most_per_node } else { usize::MAX }),
            hour.rebuilds.next_free(per_hour(limits.max_per_hour)),
            begun.unwrap_or_else(|| hour.causes.next_free(per_hour(limits.max_causes_per_hour))),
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
        let an_hour_on = Reverse(start + u64::from(Duration::hours(1).as_seconds()));
        hour.rebuilds.0.push(an_hour_on);
        if begun.is_none() {
            hour.causes.0.push(an_hour_on);
            hour.begun.extend(turn.charge.cause.as_ref().map(|node| (node, start)));
        }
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
    let rebuilds = limits.max_per_hour.map(|most| format!(", and {most} in an hour")).unwrap_or_default();
    let causes = limits.max_causes_per_hour.map(|most| format!(", and {most} causes in an hour")).unwrap_or_default();
    rests_on.push(format!("{together}{rebuilds}{causes}"));
    rests_on.extend(turns.iter().any(|turn| turn.target.is_none()).then(|| "no time for a new node".to_owned()));
    rests_on
        .extend(turns.iter().any(|turn| turn.needs_fence).then(|| "no time for the fence, or for a reboot".to_owned()));
    Some(Estimate {
        last_back_in_seconds: last?,
        replicas: turns.len(),
        not_counted: shown.len() - turns.len(),
        rests_on,
    })
}
