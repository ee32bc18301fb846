//! Drives the planner as the daemon does: watches, live re-reads, deferrals and restarts.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
};

use super::{World, api::Change};
use crate::{
    Planner,
    instance::InstanceId,
    model::{Kind, KubeBlocks, Object, set_name},
    planner::{Options, Read, Round, Step},
    policy::PolicySet,
    snapshot::Snapshot,
    tests::Guard,
    time::{Duration, Time},
};

const DEFERRAL: Duration = Duration::seconds(5);
const MOST_STEPS_AT_ONCE: usize = 300;

/// What becomes of one write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    None,
    Fails,
    Refused,
    ReplyLost,
    CrashAfter,
}

pub struct Daemon {
    pub planner: Planner,
    pub options: Options,
    /// For the next writes, in order.
    pub mishaps: VecDeque<Mishap>,
    /// How far each watch is behind, unknown to the daemon.
    pub lag: BTreeMap<Kind, Duration>,
    pub writes: usize,
    pub last_stumble: Option<Time>,
    pub started: Option<Time>,
    in_transit: Vec<(Time, Change)>,
    steps_without_rest: usize,
}

impl Daemon {
    pub(super) fn new(version: KubeBlocks, policies: PolicySet) -> Self {
        Self {
            planner: Planner::new(Snapshot::new(version), policies, Options::default()),
            options: Options::default(),
            mishaps: VecDeque::new(),
            lag: BTreeMap::new(),
            writes: 0,
            last_stumble: None,
            started: None,
            in_transit: Vec::new(),
            steps_without_rest: 0,
        }
    }
}

impl World {
    pub fn run_daemon(&mut self) {
        while self.step_daemon() {}
    }

    /// Returns whether there was anything to do.
    pub fn step_daemon(&mut self) -> bool {
        self.deliver_events();
        let Some(step) = self.daemon.planner.plan(self.now).into_iter().next() else {
            self.daemon.steps_without_rest = 0;
            return false;
        };
        self.daemon.steps_without_rest += 1;
        assert!(self.daemon.steps_without_rest < MOST_STEPS_AT_ONCE, "the planner spins:\n{}", self.records());
        if let Some(Step { instance, action, .. }) = self.confirmed(step)
            && !self.carry_out(&instance, action)
        {
            self.daemon.planner.defer(instance, DEFERRAL.after(self.now));
            self.daemon.last_stumble = Some(self.now);
        }
        true
    }

    pub fn restart(&mut self) {
        let daemon = &mut self.daemon;
        let snapshot = Snapshot::new(daemon.planner.snapshot.version);
        daemon.planner = Planner::new(snapshot, daemon.planner.policies().clone(), daemon.options);
        daemon.started = Some(self.now);
        Kind::ALL.iter().for_each(|kind| self.relist(*kind));
    }

    /// The watch fails and the daemon knows it.
    pub fn disconnect(&mut self, kind: Kind) {
        self.daemon.planner.snapshot.mark_stale(kind, "no answer".into());
    }

    pub fn relist(&mut self, kind: Kind) {
        self.api.changes.retain(|change| change.object.kind() != kind);
        self.daemon.in_transit.retain(|(_, change)| change.object.kind() != kind);
        self.daemon.planner.snapshot.replace(kind, self.api.objects(kind).cloned().collect(), |_| true);
        self.daemon.planner.snapshot.mark_fresh(kind);
    }

    pub fn deliver_events(&mut self) {
        let Daemon { planner, in_transit, lag, .. } = &mut self.daemon;
        in_transit.extend(mem::take(&mut self.api.changes).into_iter().map(|change| (self.now, change)));
        in_transit.retain(|(sent, Change { object, deleted })| {
            let kind = object.kind();
            let is_late = lag.get(&kind).is_some_and(|lag| !lag.has_passed(*sent, self.now));
            if is_late || planner.snapshot.stale().contains_key(&kind) {
                return true;
            }
            match deleted {
                true => planner.snapshot.remove(kind, object.key()),
                false => planner.snapshot.apply(Object::clone(object)),
            };
            false
        });
    }

    fn confirmed(&mut self, step: Step) -> Option<Step> {
        if !step.needs_live_view || Guard::LiveView.is_off() {
            return Some(step);
        }
        self.read_live(&step.instance);
        self.daemon.planner.plan(self.now).into_iter().find(|fresh| fresh.instance == step.instance)
    }

    fn read_live(&mut self, id: &InstanceId) {
        let mut next = Some(Round::first(&self.daemon.planner, id));
        while let Some(round) = next {
            let answers = round.reads().map(|read| self.answer(read)).collect();
            next = round.conclude(&mut self.daemon.planner, answers);
        }
    }

    pub fn answer(&self, read: &Read) -> Vec<Object> {
        let listed =
            |kind, fits: &dyn Fn(&Object) -> bool| self.api.objects(kind).filter(|it| fits(it)).cloned().collect();
        match read {
            Read::EveryRequest => listed(Kind::OpsRequest, &|_| true),
            Read::Members { kind, cluster, component } => {
                let set = cluster.sibling(set_name(&cluster.name, component));
                listed(*kind, &|object| object.is_member_of(&set))
            }
            Read::NodesLabelled { label, value } => listed(
                Kind::Node,
                &|object| matches!(object, Object::Node(node) if node.labels.get(label) == Some(value)),
            ),
            Read::One(kind, key) => self.api.object(*kind, &key.name).cloned().into_iter().collect(),
        }
    }

    pub(super) fn read(&mut self, kind: Kind, name: &str) {
        let snapshot = &mut self.daemon.planner.snapshot;
        match self.api.object(kind, name) {
            Some(object) if snapshot.object(kind, object.key()) == Some(object) => {}
            Some(object) => drop(snapshot.apply(object.clone())),
            None => drop(snapshot.replace(kind, Vec::new(), |known| known.key().name == name)),
        }
    }
}
