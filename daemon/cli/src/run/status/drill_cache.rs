//! A drill of every node, and of every database's last copy, made again and again between the loop's other work.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use kbheal_engine::{
    Context,
    report::{self, Detail, Drill, DrillOutcome, Exposure, Forecast},
};
use kbheal_model::{InstanceId, InstanceSet, Key, Node, Text, hold::Reason, time::Time};

use crate::wording;

/// The longest that healing may have to wait for it.
const SLICE: Duration = Duration::from_millis(10);
/// While the loop is busy, it gets a slice only this often.
const SLICE_EVERY: Duration = Duration::from_secs(1);
/// The rest after a sweep, as a multiple of its work, so that it takes a quarter of a percent of a core.
const REST_FACTOR: u32 = 400;
const SHORTEST_REST: Duration = Duration::from_secs(1);
/// Work is measured by the clock, so a process that is starved of CPU would otherwise rest for minutes on a small fleet.
const LONGEST_REST_PER_NODE: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct DrillCache {
    /// `None` before the first sweep has ended.
    pub made_at: Option<Time>,
    /// Those that hold instances.
    pub machines: Vec<Machine>,
    /// Those that would lose most come first.
    pub exposures: Vec<Exposure>,
}

pub struct Machine {
    pub name: String,
    pub zone: String,
    pub is_ready: bool,
    pub replicas: Box<[Replica]>,
}

pub struct Replica {
    pub instance: InstanceId,
    pub is_healthy: bool,
    pub outcome: DrillOutcome,
    pub policy: Option<Text>,
    pub hold: Option<Reason>,
    pub words: String,
}

pub(super) struct Sweep {
    finished: Arc<DrillCache>,
    /// The nodes still to do, last first.
    pending: Vec<String>,
    done: Vec<Machine>,
    pending_sets: Vec<Key>,
    exposures: Vec<Exposure>,
    worked: Duration,
    last_slice: Instant,
    resting_until: Instant,
}

impl DrillCache {
    pub fn replicas(&self) -> impl Iterator<Item = &Replica> {
        self.machines.iter().flat_map(|machine| &machine.replicas)
    }
}

impl Sweep {
    pub fn new() -> Self {
        let (now, worked) = (Instant::now(), Duration::ZERO);
        Self {
            finished: Arc::default(),
            pending: Vec::new(),
            done: Vec::new(),
            pending_sets: Vec::new(),
            exposures: Vec::new(),
            worked,
            last_slice: now,
            resting_until: now,
        }
    }

    pub fn drill_cache(&self) -> Arc<DrillCache> {
        self.finished.clone()
    }

    /// Returns whether it has worked and has more to do.
    pub fn advance(&mut self, context: &Context, is_busy: bool) -> bool {
        let began = Instant::now();
        if began < self.resting_until || (is_busy && self.last_slice.elapsed() < SLICE_EVERY) {
            return false;
        }
        if self.is_over() {
            self.pending_sets = context.snapshot.unordered::<InstanceSet>().map(|set| set.key.clone()).collect();
            self.pending = context.snapshot.all::<Node>().map(|node| node.key.name.to_string()).collect();
            self.pending.reverse();
        }
        let drill = Drill::new(context, Detail::Verdict, Utc::now());
        while let Some(name) = self.pending.pop() {
            let node = context.snapshot.get::<Node>("", &name);
            self.done.extend(node.and_then(|node| Machine::new(node, drill.lose(&[node]))));
            if began.elapsed() >= SLICE {
                break;
            }
        }
        while let Some(set) = self.pending_sets.pop_if(|_| began.elapsed() < SLICE) {
            self.exposures.extend(report::exposure(context, &set, Utc::now()));
        }
        (self.worked, self.last_slice) = (self.worked + began.elapsed(), Instant::now());
        if self.is_over() {
            let (machines, mut exposures) = (std::mem::take(&mut self.done), std::mem::take(&mut self.exposures));
            exposures.sort_by_cached_key(|it| (it.restorable_until, it.name()));
            self.finished = Arc::new(DrillCache { made_at: Some(Utc::now()), machines, exposures });
            let longest = LONGEST_REST_PER_NODE * self.finished.machines.len() as u32;
            let rest = longest.min(std::mem::take(&mut self.worked) * REST_FACTOR);
            self.resting_until = Instant::now() + rest.clamp(SHORTEST_REST, LONGEST_REST);
        }
        !self.is_over()
    }

    fn is_over(&self) -> bool {
        self.pending.is_empty() && self.pending_sets.is_empty()
    }
}

impl Machine {
    fn new(node: &Node, forecasts: Vec<Forecast>) -> Option<Self> {
        let replica = |forecast: Forecast| Replica {
            words: wording::forecast(&forecast).join(" · "),
            hold: forecast.decision.as_ref().and_then(|decision| Some(decision.lasting_hold()?.reason)),
            policy: forecast.decision.map(|decision| decision.policy.into()),
            instance: forecast.instance,
            is_healthy: forecast.is_healthy_now,
            outcome: forecast.outcome,
        };
        (!forecasts.is_empty()).then(|| Self {
            name: node.key.name.to_string(),
            zone: node.zone().unwrap_or_default().to_owned(),
            is_ready: node.is_ready(),
            replicas: forecasts.into_iter().map(replica).collect(),
        })
    }
}
