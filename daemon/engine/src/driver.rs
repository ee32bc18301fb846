//! The one loop, without its I/O. The daemon, `kbheal test` and the simulation all run it.
//!
//! A turn is a batch of healing steps and then a batch of postProvision steps. The caller takes in what the watches
//! bring between turns, asks for steps until there is none, and answers each before it asks for the next.

use std::collections::VecDeque;

use kbheal_model::{
    Key,
    effect::ActionResult,
    run::PostProvisionRun,
    time::{Duration, Time},
};
use kbheal_policy::recipe::{ProofAnswer, ProofCall};

use crate::{
    Answer, Context, Effect, Failure, Owner, Step, controller::Controller, controllers, live_view, pacing::Pacing,
    post_provision::Provisioner,
};

/// A plan goes out of date while it is carried out.
const MOST_HEALING_STEPS: usize = 16;
/// Healing is planned again after this many, so that no number of failing actions can hold it up.
const MOST_POST_PROVISION_STEPS: usize = 4;
/// After a step that took this long, as behind a slow admission webhook, other namespaces come first.
const SLOW: Duration = Duration::seconds(1);

/// Holds nothing that safety needs across a restart: that is all in the records of the snapshot.
#[derive(Debug)]
pub struct Driver {
    pub context: Context,
    controllers: Vec<Box<dyn Controller>>,
    /// postProvision has a share of each turn to itself, so that failing actions and rebuilds cannot starve each other.
    pub(crate) provisioner: Provisioner,
    pacing: Pacing,
    turn: Turn,
    batch: VecDeque<Step>,
    turn_began: Time,
    /// When this turn's latest step was handed out.
    handed_out: Option<Time>,
    /// A step that waits for its live view, with the number of that view's layers that have been read.
    unconfirmed: Option<(Step, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Turn {
    Over,
    Healing,
    PostProvision,
    Last,
}

impl Driver {
    pub fn new(context: Context) -> Self {
        Self {
            pacing: Pacing::new(context.options.most_steps_in_a_burst),
            context,
            controllers: controllers::all(),
            provisioner: Provisioner::default(),
            turn: Turn::Over,
            batch: VecDeque::new(),
            turn_began: Time::UNIX_EPOCH,
            handed_out: None,
            unconfirmed: None,
        }
    }

    /// `None` ends the turn. After a turn with no step, nothing is due until a change or [`Self::next_look`].
    pub fn next_step(&mut self, now: Time) -> Option<Step> {
        if self.turn == Turn::Over {
            (self.turn_began, self.handed_out) = (now, None);
        }
        let step = self.find_step(now);
        if step.is_some() {
            self.handed_out = Some(now);
        } else if self.handed_out.is_none() {
            let Context { obstacles, proofs, .. } = &mut self.context;
            let awaits_yes = |owner: &Owner| match owner {
                Owner::Instance(id) => proofs.get(id).is_some_and(|progress| progress.healing_awaits_new_yes(now)),
                Owner::Action { .. } | Owner::Account { .. } | Owner::Fleet(_) => false,
            };
            let is_resting = |owner: &Owner| self.pacing.paused_until(owner, now).is_some() || awaits_yes(owner);
            obstacles.forget_all_before(self.turn_began, is_resting);
            self.pacing.rest();
        }
        step
    }

    /// The wall clock has jumped by this much. No wait gets longer or shorter for it.
    pub fn clock_was_set(&mut self, by: chrono::TimeDelta) {
        self.context.clock_was_set(by);
        (self.pacing, self.unconfirmed) = (Pacing::new(self.context.options.most_steps_in_a_burst), None);
        self.controllers.iter_mut().for_each(|controller| controller.clock_was_set());
        self.batch.clear();
    }

    fn find_step(&mut self, now: Time) -> Option<Step> {
        loop {
            if let Some((step, layer)) = self.unconfirmed.take() {
                match live_view::layer(&self.context, &step, layer) {
                    Some(reads) => {
                        let read = Step { owner: step.owner.clone(), effect: Effect::ReadLive(reads), ..step };
                        self.unconfirmed = Some((step, layer + 1));
                        return Some(read);
                    }
                    None => match self.confirm(&step, now) {
                        Some(confirmed) => return Some(confirmed),
                        None => self.pacing.after_step(&step.owner, None, now),
                    },
                }
            }
            match (self.batch.pop_front(), self.turn) {
                (Some(step), _) if step.needs_live_view => self.unconfirmed = Some((step, 0)),
                (Some(step), _) => return Some(step),
                (None, Turn::Over) => {
                    let steps = self.plan_healing(now).into_iter().take(MOST_HEALING_STEPS);
                    (self.turn, self.batch) = (Turn::Healing, steps.collect());
                }
                (None, Turn::Healing) => {
                    let steps = self.plan_post_provision(MOST_POST_PROVISION_STEPS, now);
                    (self.turn, self.batch) = (Turn::PostProvision, steps.into());
                }
                (None, Turn::PostProvision | Turn::Last) => {
                    self.turn = Turn::Over;
                    return None;
                }
            }
        }
    }

    /// Takes in how a step went. Returns a failure after which the step is tried again, for the log.
    pub fn complete(&mut self, step: &Step, result: Result<Answer, Failure>, now: Time) -> Option<Failure> {
        let mut is_dealt_with = false;
        for controller in &mut self.controllers {
            is_dealt_with |= controller.take_in(&mut self.context, step, &result, now);
        }
        let failure = match (&step.owner, result) {
            (Owner::Action { record, .. }, result) => {
                self.provisioner.take_in(&self.context, record, &step.effect, result, now)
            }
            (Owner::Instance(id), Ok(Answer::Reading(reading))) => {
                self.context.take_in(id, reading, now);
                None
            }
            (_, result) => result.err().filter(|_| !is_dealt_with),
        };
        let began = self.handed_out.unwrap_or(now);
        self.pacing.spend(&step.owner, now - began);
        self.context.obstacles.after_step(step, failure.as_ref(), now);
        // A routine proof has a pace of its own.
        let is_routine = matches!(&step.effect, Effect::Prove(call) if call.watched.is_some());
        if failure.is_some() || (self.unconfirmed.is_none() && !is_routine && !matches!(step.effect, Effect::Warn(..)))
        {
            self.pacing.after_step(&step.owner, failure.as_ref(), now);
        }
        if failure.is_some() {
            self.unconfirmed = None;
        }
        // The rest may have counted on this step.
        if (failure.is_some() || SLOW.has_passed(began, now)) && self.turn != Turn::Last {
            self.batch.clear();
        }
        failure
    }

    /// A standby calls only this, to be ready to take over.
    pub fn observe(&mut self, now: Time) {
        self.take_in_changes(false, now);
    }

    /// The leader calls this between turns, before it reports on the context.
    pub fn catch_up(&mut self, now: Time) {
        self.take_in_changes(true, now);
    }

    fn take_in_changes(&mut self, is_leader: bool, now: Time) {
        self.context.accounts.lead(&mut self.context.snapshot, is_leader);
        for set in self.context.evaluate(now) {
            self.controllers.iter_mut().for_each(|controller| controller.notice(&self.context, &set));
            self.provisioner.agenda.notice(set.clone(), self.context.knows(&set));
        }
    }

    pub fn next_look(&self, now: Time) -> Option<Time> {
        let looks = self.controllers.iter().filter_map(|controller| controller.next_look(&self.context, now));
        looks.chain(self.provisioner.agenda.next_look()).min()
    }

    /// Returns whether a turn is due before the next look.
    pub fn proof_answered(&mut self, call: &ProofCall, answer: ProofAnswer, received_at: Time) -> bool {
        self.context.proofs.answered(&mut self.context.snapshot, call, answer, received_at)
    }

    pub fn call_ended(&mut self, run: &Key, started_at: Time, result: ActionResult) {
        self.provisioner.call_ended(&self.context, run, started_at, result);
    }

    /// At shutdown, leaves only the steps that record how calls ended. A result that is lost becomes `Unknown`.
    pub fn begin_last_turn(&mut self, now: Time) {
        let mut steps = self.plan_post_provision(usize::MAX, now);
        steps.retain(|step| {
            let stored = self.context.snapshot.find::<PostProvisionRun>(&step.owner.key());
            stored.is_some_and(|run| run.attempt_in_flight().is_some()) && matches!(step.effect, Effect::StoreRun(_))
        });
        (self.turn, self.batch, self.unconfirmed) = (Turn::Last, steps.into(), None);
    }

    /// Within each priority, the namespace that has had the least of the daemon's time comes first.
    fn plan_healing(&mut self, now: Time) -> Vec<Step> {
        self.take_in_changes(true, now);
        let Self { context, controllers, pacing, .. } = self;
        let mut steps = Vec::from_iter(controllers.iter_mut().flat_map(|it| it.plan(context, pacing, now)));
        steps.retain(|step| step.ignores_pause || pacing.is_free(&step.owner, now));
        steps.sort_by_cached_key(|step| (step.priority, pacing.spent_on(&step.owner)));
        steps
    }

    fn plan_post_provision(&mut self, most: usize, now: Time) -> Vec<Step> {
        self.take_in_changes(true, now);
        self.provisioner.plan(&self.context, &self.pacing, most, now)
    }

    /// The step that stands in place of `earlier`, now that its objects have been read live.
    fn confirm(&mut self, earlier: &Step, now: Time) -> Option<Step> {
        let steps = match earlier.owner {
            Owner::Instance(_) | Owner::Account { .. } | Owner::Fleet(_) => {
                // The rest of the batch shares the fleet's budgets with this step, and is from the older plan.
                self.batch.clear();
                self.plan_healing(now)
            }
            Owner::Action { .. } => self.provisioner.reconcile(&self.context, &self.pacing, &earlier.owner.set(), now),
        };
        // A call needs more read than other steps do, and gets it in the next turn.
        let is_call = |step: &Step| matches!(step.effect, Effect::StoreAndCall(..));
        steps.into_iter().find(|step| step.owner == earlier.owner).filter(|step| is_call(earlier) || !is_call(step))
    }
}
