//! The loop: take in what has changed, plan, act, sleep.

use std::time::Duration;

use chrono::Utc;
use kbheal_engine::{Context, Driver};
use kbheal_k8s::{Api, lease::Leadership, live, watch::Update};
use kbheal_model::{Key, Kind, audit_trail::AuditTrail, effect::ActionResult, time::Time};
use kbheal_policy::recipe::{ProofAnswer, ProofCall};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, timeout_at},
};

use super::{
    desk::Call,
    http::Pulse,
    journal::Journal,
    last_look::Surroundings,
    prometheus,
    status::{Board, Role},
    throttle::Throttle,
    view::View,
};
use crate::{
    answers::{self, Reply, Scene},
    policies::reload::Reload,
};

/// The longest sleep, after which a failing audit log or take-over is tried again.
const IDLE: Duration = Duration::from_secs(2);

const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const LAST_RESULTS_WITHIN: Duration = Duration::from_secs(10);

pub struct Inputs {
    pub updates: mpsc::Receiver<Update>,
    pub reloads: mpsc::Receiver<Reload>,
    pub calls: mpsc::Receiver<Call>,
    pub alerts: mpsc::Receiver<prometheus::Reply>,
    pub stop: watch::Receiver<bool>,
}

pub struct Daemon {
    pub(super) api: Api,
    pub(super) driver: Driver,
    pub(super) journal: Journal,
    /// Calls to sidecars that are under way, each with its run and its start.
    pub(super) calls: JoinSet<(Key, Time, ActionResult)>,
    /// Proofs that are being taken. However long one takes, it delays nothing else. Each dates its answer,
    /// since that can wait here behind a slow API server.
    pub(super) proofs: JoinSet<((ProofAnswer, Time), ProofCall)>,
    pub(super) surroundings: Surroundings,
    /// `None` in a dry run, which writes nothing and so needs no Lease.
    leaderships: Option<watch::Receiver<Option<Leadership>>>,
    /// The term in which this daemon has caught up with its predecessor's writes.
    term: Option<u64>,
    view: View,
    pulse: watch::Sender<Pulse>,
    pub(super) throttle: Throttle,
    board: Board,
}

impl Daemon {
    pub fn new(
        api: Api,
        context: Context,
        journal: Journal,
        view: View,
        leaderships: Option<watch::Receiver<Option<Leadership>>>,
        pulse: watch::Sender<Pulse>,
        board: Board,
    ) -> Self {
        Self {
            api,
            driver: Driver::new(context),
            journal,
            calls: JoinSet::new(),
            proofs: JoinSet::new(),
            surroundings: Surroundings::of(view.kinds()),
            leaderships,
            term: None,
            view,
            pulse,
            throttle: Throttle::new(),
            board,
        }
    }

    /// Returns whether it has to be started afresh.
    pub async fn run(mut self, mut inputs: Inputs) -> bool {
        let mut leaderships = self.leaderships.clone();
        let mut wake = Instant::now();
        while !*inputs.stop.borrow() && !self.surroundings.is_outdated {
            let new_leadership = async { leaderships.as_mut()?.changed().await.ok() };
            let mut call = None;
            let mut has_news = tokio::select! {
                Some(update) = inputs.updates.recv() => self.take_in(update),
                Some(reload) = inputs.reloads.recv() => { self.reload(reload); true }
                Some(reply) = inputs.alerts.recv() => { self.hear_prometheus(reply); true }
                Some(Ok((run, started_at, answer))) = self.calls.join_next() => {
                    self.driver.call_ended(&run, started_at, answer);
                    true
                }
                Some(Ok(((answer, dated), call))) = self.proofs.join_next() => self.driver.proof_answered(&call, answer, dated),
                Some(()) = new_leadership => self.leadership().map(|leadership| leadership.term) != self.term,
                Some(asked) = inputs.calls.recv() => { call = Some(asked); true }
                _ = inputs.stop.changed() => break,
                () = tokio::time::sleep_until(wake) => true,
            };
            for _ in 0..inputs.updates.len() {
                has_news |= inputs.updates.try_recv().is_ok_and(|update| self.take_in(update));
            }
            while let Some(Ok(((answer, dated), call))) = self.proofs.try_join_next() {
                has_news |= self.driver.proof_answered(&call, answer, dated);
            }
            if has_news {
                self.adopt_waiting_policies().await;
                self.journal.sync();
                self.report_readiness();
                let pause = self.work(&inputs.stop).await;
                let sooner = self.board.tend(&self.driver.context, &self.journal, self.role(), pause.is_zero());
                wake = Instant::now() + sooner.unwrap_or(pause).min(pause);
            }
            if let Some(call) = call.filter(|_| self.role() == Role::Leader) {
                self.answer(call).await;
            }
        }
        self.record_last_results().await;
        self.journal.close().await;
        self.surroundings.is_outdated && !*inputs.stop.borrow()
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.leaderships.is_none()
    }

    pub(super) fn leadership(&self) -> Option<Leadership> {
        (*self.leaderships.as_ref()?.borrow()).filter(|leadership| leadership.until > Instant::now())
    }

    /// The moment at which this daemon must stop writing, if it may write at all.
    pub(super) fn may_write_until(&self) -> Option<Instant> {
        self.leadership().filter(|leadership| Some(leadership.term) == self.term).map(|leadership| leadership.until)
    }

    fn role(&self) -> Role {
        match self.may_write_until() {
            _ if !self.view.is_whole() => Role::Starting,
            _ if self.is_dry_run() => Role::DryRun,
            Some(_) => Role::Leader,
            None => Role::Standby,
        }
    }

    /// Returns whether the update changed anything.
    fn take_in(&mut self, update: Update) -> bool {
        let has_all_records = matches!(&update, Update::Listed(feed) if feed.kind.is_kbheals());
        if let Update::Applied(object) = &update
            && let Some(trail) = AuditTrail::of(object)
        {
            self.journal.mirror(trail);
        }
        let has_changed = self.view.take_in(&mut self.driver.context.snapshot, update);
        if has_all_records {
            self.journal.mirror_all(&self.driver.context.snapshot);
        }
        has_changed
    }

    async fn answer(&mut self, Call { letter, is_for_a_team, reply }: Call) {
        self.look_around(true).await;
        let now = self.now();
        self.driver.catch_up(now);
        let mut scene = Scene {
            context: &mut self.driver.context,
            api: Some(&self.api),
            now,
            namespaces: &letter.namespaces,
            wants_json: letter.wants_json,
            is_the_daemons: true,
            is_for_a_team,
            unread: &[],
        };
        let answer = timeout_at(Instant::now() + ANSWER_WITHIN, answers::reply(&letter, &mut scene)).await;
        let _ = reply.send(answer.unwrap_or(Reply::Declined));
    }

    fn report_readiness(&self) {
        let readiness = self.view.readiness();
        if self.pulse.send_replace(Pulse::now(readiness.clone())).readiness.is_err() && readiness.is_ok() {
            tracing::info!("ready");
        }
    }

    /// Returns how long to sleep.
    async fn work(&mut self, stop: &watch::Receiver<bool>) -> Duration {
        if !self.view.is_whole() {
            return IDLE;
        }
        self.journal.forget_expired(&self.driver.context.snapshot);
        self.look_around(false).await;
        if self.surroundings.is_outdated {
            return IDLE;
        }
        if !self.is_dry_run() && !self.lead().await {
            let now = self.now();
            self.driver.observe(now);
            return IDLE;
        }
        let mut was_busy = false;
        while !*stop.borrow()
            && let now = self.now()
            && let Some(step) = self.driver.next_step(now)
        {
            self.take(step).await;
            was_busy = true;
        }
        if was_busy {
            return Duration::ZERO;
        }
        let now = Utc::now();
        let until_next_look = self.driver.next_look(now).map(|next| (next - now).to_std().unwrap_or_default());
        until_next_look.unwrap_or(IDLE).min(IDLE)
    }

    /// At shutdown, waits a little for the calls that are under way, and records how they ended.
    async fn record_last_results(&mut self) {
        let deadline = Instant::now() + LAST_RESULTS_WITHIN;
        while let Ok(Some(Ok((run, started_at, result)))) = timeout_at(deadline, self.calls.join_next()).await {
            self.driver.call_ended(&run, started_at, result);
        }
        if self.may_write_until().is_some() {
            self.driver.begin_last_turn(Utc::now());
            while let Some(step) = self.driver.next_step(Utc::now()) {
                self.take(step).await;
            }
        }
    }

    /// Returns whether this daemon is the leader and has seen everything that the last one wrote.
    async fn lead(&mut self) -> bool {
        let term = self.leadership().map(|leadership| leadership.term);
        if term == self.term {
            return term.is_some();
        }
        if self.term.take().is_some() {
            tracing::warn!("no longer the leader");
        }
        if term.is_none() {
            return false;
        }
        for kind in Kind::ALL.iter().copied().filter(|kind| kind.is_kbheals()) {
            if let Err(error) = live::relist(&self.api, &mut self.driver.context.snapshot, kind).await {
                tracing::warn!(cause = error.to_string(), "cannot take over yet");
                return false;
            }
        }
        self.journal.mirror_all(&self.driver.context.snapshot);
        self.term = term;
        tracing::info!("leading");
        true
    }
}
