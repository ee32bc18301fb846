//! Runs the driver as the daemon does, behind watches that can lag or fail, in a process that can be killed.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
};

use kbheal_model::{
    Key, Kind, KubeBlocks, Object,
    effect::{ActionResult, Query, Write},
    snapshot::Snapshot,
    time::{Duration, Time},
};
use kbheal_policy::{
    PolicySet,
    recipe::{ProofAnswer, ProofCall},
};

use super::{World, api::Change};
use crate::{Context, Driver, Effect, Options};

/// More than this many steps for each instance, with the clock standing still, will never end.
const MOST_STEPS_AT_ONCE: usize = 200;

/// What becomes of one write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    None,
    Fails,
    Refused,
    ReplyLost,
    CrashBefore,
    CrashAfter,
}

/// The result of work that goes on beside the loop.
pub(super) enum Reply {
    Proof(Box<ProofCall>, ProofAnswer),
    Call { run: Key, started_at: Time, result: ActionResult },
}

pub struct Daemon {
    pub driver: Driver,
    /// For the next start.
    pub options: Options,
    /// For the next writes, in order.
    pub mishaps: VecDeque<Mishap>,
    /// How far each watch is behind, unknown to the daemon.
    pub lag: BTreeMap<Kind, Duration>,
    pub writes: usize,
    pub last_failure: Option<Time>,
    /// Of the last step that was more than a routine look.
    pub last_busy: Option<Time>,
    pub started: Option<Time>,
    /// The world has changed since this turn began, and the watches are not heard until the next.
    pub is_behind: bool,
    pub spins: bool,
    pub(super) replies: Vec<Reply>,
    in_transit: Vec<(Time, Change)>,
    /// During a turn, the API server's revision after the last step.
    turn: Option<u64>,
    steps_without_rest: usize,
}

impl Daemon {
    pub(super) fn new(version: KubeBlocks, policies: PolicySet, settle: Duration) -> Self {
        // Steps take no time here, so a whole rebuild can look like a burst.
        let options = Options { settle, most_steps_in_a_burst: u32::MAX, ..Options::default() };
        Self {
            driver: Driver::new(Context::new(vouched_snapshot(version), policies, options)),
            options,
            mishaps: VecDeque::new(),
            lag: BTreeMap::new(),
            writes: 0,
            last_failure: None,
            last_busy: None,
            started: None,
            is_behind: false,
            spins: false,
            replies: Vec::new(),
            in_transit: Vec::new(),
            turn: None,
            steps_without_rest: 0,
        }
    }
}

fn vouched_snapshot(version: KubeBlocks) -> Snapshot {
    let mut snapshot = Snapshot::new(version);
    snapshot.names_vouched_since = Some(Time::UNIX_EPOCH);
    snapshot
}

impl World {
    pub fn context(&self) -> &Context {
        &self.daemon.driver.context
    }

    pub fn context_mut(&mut self) -> &mut Context {
        &mut self.daemon.driver.context
    }

    /// Takes one step, with the live view before it. Returns whether there was one.
    pub fn step_daemon(&mut self) -> bool {
        self.daemon.is_behind |= self.daemon.turn.is_some_and(|revision| revision != self.api.revision);
        while !self.daemon.spins {
            let is_new_turn = self.daemon.turn.take().is_none();
            if is_new_turn {
                self.deliver_events();
                self.deliver_replies();
                self.daemon.driver.context.take_in_alerts(self.alerts.clone().map(|alerts| (alerts, self.now)));
            }
            let Some(step) = self.daemon.driver.next_step(self.now) else {
                if is_new_turn {
                    self.daemon.steps_without_rest = 0;
                    break;
                }
                continue;
            };
            if let Some(result) = self.carry_out(&step) {
                let failure = self.daemon.driver.complete(&step, result, self.now);
                self.daemon.last_failure = failure.map(|_| self.now).or(self.daemon.last_failure);
                self.daemon.turn = Some(self.api.revision);
            }
            let daemon = &mut self.daemon;
            daemon.steps_without_rest += 1;
            daemon.spins =
                daemon.steps_without_rest > MOST_STEPS_AT_ONCE * daemon.driver.context.instance_count().max(3);
            match step.effect {
                Effect::ReadLive(_) => continue,
                Effect::Prove(_)
                | Effect::Ask(Query::NodeLoad { .. } | Query::Fence(_))
                | Effect::Write(Write::RenewNodeLease(_)) => {}
                _ => daemon.last_busy = Some(self.now),
            }
            return true;
        }
        false
    }

    /// A new process has the objects, and nothing else.
    pub fn restart(&mut self) {
        let old = self.context();
        let context = Context::new(vouched_snapshot(old.snapshot.version), old.policy_files(), self.daemon.options);
        (self.daemon.driver, self.daemon.turn, self.daemon.started) = (Driver::new(context), None, Some(self.now));
        self.daemon.replies.clear();
        self.actions.hang_up();
        Kind::ALL.iter().for_each(|kind| self.relist(*kind));
    }

    pub fn relist(&mut self, kind: Kind) {
        self.api.changes.retain(|change| change.object.kind() != kind);
        self.daemon.in_transit.retain(|(_, change)| change.object.kind() != kind);
        let snapshot = &mut self.daemon.driver.context.snapshot;
        snapshot.replace(kind, self.api.objects(kind).cloned().collect(), |_| true);
        snapshot.mark_fresh(kind);
    }

    pub fn deliver_events(&mut self) {
        let Daemon { driver, in_transit, lag, is_behind, .. } = &mut self.daemon;
        let snapshot = &mut driver.context.snapshot;
        *is_behind = false;
        in_transit.extend(mem::take(&mut self.api.changes).into_iter().map(|change| (self.now, change)));
        // A watch keeps its order, even if the clock is set back.
        let mut is_waiting = [false; Kind::ALL.len()];
        in_transit.retain(|(sent, Change { object, deleted })| {
            let kind = object.kind();
            let is_late = lag.get(&kind).is_some_and(|lag| !lag.has_passed(*sent, self.now));
            is_waiting[kind as usize] |= is_late;
            if is_waiting[kind as usize] || snapshot.stale().contains_key(&kind) {
                return true;
            }
            match deleted {
                true => snapshot.remove(kind, object.key()),
                false => snapshot.apply(Object::clone(object)),
            };
            false
        });
    }

    fn deliver_replies(&mut self) {
        let Daemon { driver, replies, .. } = &mut self.daemon;
        for reply in replies.drain(..) {
            match reply {
                // In this world a proof takes no time.
                Reply::Proof(call, answer) => _ = driver.proof_answered(&call, answer, call.asked_at),
                Reply::Call { run, started_at, result } => driver.call_ended(&run, started_at, result),
            }
        }
    }
}
