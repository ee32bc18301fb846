//! The loop: take in what has changed, plan, act, sleep.

use std::{collections::BTreeSet, time::Duration};

use chrono::Utc;
use kbheal_core::{
    Planner,
    incident::Incident,
    ledger::Ledger,
    model::{Key, Kind},
    policy::PolicySet,
    post_provision::PostProvisionRun,
    time::Time,
};
use kbheal_k8s::{Api, lease::Mandate, live, watch::Update};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::Instant,
};

use super::{http::Pulse, journal::Journal, pacing::Pacing, post_provision::Answered};
use crate::policies::Rejected;

/// The longest sleep, after which a failing audit log or take-over is tried again.
const IDLE: Duration = Duration::from_secs(2);
/// A plan goes out of date while it is carried out.
const MOST_STEPS_PER_PLAN: usize = 16;
/// Healing is planned again after this many, so that no number of failing actions can hold it up.
const MOST_POST_PROVISION_STEPS: usize = 4;

pub struct Inputs {
    pub updates: mpsc::Receiver<Update>,
    pub reloads: mpsc::Receiver<Result<PolicySet, Rejected>>,
    pub stop: watch::Receiver<bool>,
}

pub struct Daemon {
    pub(super) api: Api,
    pub(super) planner: Planner,
    pub(super) journal: Journal,
    /// Calls to sidecars that have not been answered yet.
    pub(super) calls: JoinSet<Answered>,
    /// `None` in a dry run, which writes nothing and so needs no Lease.
    mandates: Option<watch::Receiver<Option<Mandate>>>,
    /// The term in which this daemon has caught up with its predecessor's writes.
    term: Option<u64>,
    unlisted: BTreeSet<Kind>,
    pulse: watch::Sender<Pulse>,
    pacing: Pacing,
}

impl Daemon {
    pub fn new(
        api: Api,
        planner: Planner,
        journal: Journal,
        kinds: &[Kind],
        mandates: Option<watch::Receiver<Option<Mandate>>>,
        pulse: watch::Sender<Pulse>,
    ) -> Self {
        let unlisted = kinds.iter().copied().collect();
        Self {
            api,
            planner,
            journal,
            calls: JoinSet::new(),
            mandates,
            term: None,
            unlisted,
            pulse,
            pacing: Pacing::default(),
        }
    }

    pub async fn run(mut self, mut inputs: Inputs) {
        let mut mandates = self.mandates.clone();
        let mut wake = Instant::now();
        while !*inputs.stop.borrow() {
            let new_mandate = async { mandates.as_mut()?.changed().await.ok() };
            let mut has_news = tokio::select! {
                Some(update) = inputs.updates.recv() => self.take_in(update),
                Some(reload) = inputs.reloads.recv() => self.reload(reload),
                Some(Ok((run, started_at, answer))) = self.calls.join_next() => {
                    self.planner.call_ended(&run, started_at, answer);
                    true
                }
                Some(()) = new_mandate => self.mandate().map(|mandate| mandate.term) != self.term,
                _ = inputs.stop.changed() => break,
                () = tokio::time::sleep_until(wake) => true,
            };
            for _ in 0..inputs.updates.len() {
                has_news |= inputs.updates.try_recv().is_ok_and(|update| self.take_in(update));
            }
            if has_news {
                self.journal.sync();
                self.report_readiness();
                wake = Instant::now() + self.work(&inputs.stop).await;
            }
        }
        self.record_last_answers().await;
        self.journal.close().await;
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.mandates.is_none()
    }

    pub(super) fn mandate(&self) -> Option<Mandate> {
        (*self.mandates.as_ref()?.borrow()).filter(|mandate| mandate.until > Instant::now())
    }

    /// The moment at which this daemon must stop writing, if it may write at all.
    pub(super) fn may_write_until(&self) -> Option<Instant> {
        self.mandate().filter(|mandate| Some(mandate.term) == self.term).map(|mandate| mandate.until)
    }

    /// Returns whether the update changed anything.
    fn take_in(&mut self, update: Update) -> bool {
        let snapshot = &mut self.planner.snapshot;
        match update {
            Update::Applied(object) => {
                if let Some(ledger) = Ledger::of(&object) {
                    self.journal.mirror(ledger);
                }
                return snapshot.apply(object);
            }
            Update::Deleted(kind, key) => return snapshot.remove(kind, &key),
            Update::Listed(kind, objects) => {
                if snapshot.stale().contains_key(&kind) {
                    tracing::info!(%kind, "the watch is back in contact");
                }
                snapshot.replace(kind, objects, |_| true);
                snapshot.mark_fresh(kind);
                self.unlisted.remove(&kind);
                if kind.is_kbheals() {
                    self.mirror_all();
                }
            }
            Update::Stale(kind, cause) => {
                if !snapshot.stale().contains_key(&kind) {
                    tracing::warn!(%kind, cause, "a watch has lost contact; no rebuild starts until it is back");
                }
                snapshot.mark_stale(kind, cause);
            }
        }
        true
    }

    fn mirror_all(&mut self) {
        let snapshot = &self.planner.snapshot;
        let runs = snapshot.all::<PostProvisionRun>().map(Ledger::from);
        let mut ledgers: Vec<Ledger> = snapshot.all::<Incident>().map(Ledger::from).chain(runs).collect();
        ledgers.sort_by_key(|ledger| ledger.records.first().map(|record| record.time));
        ledgers.into_iter().for_each(|ledger| self.journal.mirror(ledger));
    }

    fn reload(&mut self, reload: Result<PolicySet, Rejected>) -> bool {
        match reload {
            Ok(policies) => {
                self.journal.policies_loaded(&policies);
                self.planner.set_policies(policies);
            }
            Err(rejected) => self.journal.policies_rejected(&rejected),
        }
        true
    }

    fn report_readiness(&self) {
        let readiness = match (self.planner.snapshot.stale().first_key_value(), self.unlisted.first()) {
            (Some((kind, cause)), _) => Err(format!("the watch of {kind} is out of contact: {cause}")),
            (None, Some(kind)) => Err(format!("the list of {kind} is not whole yet")),
            (None, None) => Ok(()),
        };
        if self.pulse.send_replace(Pulse::now(readiness.clone())).readiness.is_err() && readiness.is_ok() {
            tracing::info!("ready");
        }
    }

    /// Returns how long to sleep.
    async fn work(&mut self, stop: &watch::Receiver<bool>) -> Duration {
        if !self.unlisted.is_empty() {
            return IDLE;
        }
        if !self.is_dry_run() && !self.lead().await {
            self.planner.observe(Utc::now());
            return IDLE;
        }
        let healed = self.heal(stop).await;
        if self.apply_post_provision(stop).await || healed {
            return Duration::ZERO;
        }
        let now = Utc::now();
        let until_next_look = self.planner.next_look(now).map(|next| (next - now).to_std().unwrap_or_default());
        until_next_look.unwrap_or(IDLE).min(IDLE)
    }

    /// Returns whether there was anything to do.
    async fn heal(&mut self, stop: &watch::Receiver<bool>) -> bool {
        let steps = self.planner.plan(Utc::now());
        let has_work = !steps.is_empty();
        for step in steps.into_iter().take(MOST_STEPS_PER_PLAN) {
            let (instance, replans) = (step.instance.clone(), step.needs_live_view);
            let outcome = self.execute(step).await;
            if let Some(until) = self.pace(&Key::new(&instance.namespace, &instance.name), &outcome) {
                self.planner.defer(instance, until);
            }
            if replans || outcome.is_err() || *stop.borrow() {
                break;
            }
        }
        has_work
    }

    /// Returns whether there was anything to do.
    async fn apply_post_provision(&mut self, stop: &watch::Receiver<bool>) -> bool {
        let steps = self.planner.plan_post_provision(MOST_POST_PROVISION_STEPS, Utc::now());
        let has_work = !steps.is_empty();
        for step in steps.into_iter().take_while(|_| !*stop.borrow()) {
            let subject = step.subject.clone();
            let outcome = self.execute_post_provision(step).await;
            if let Some(until) = self.pace(&subject, &outcome) {
                self.planner.defer_run(subject, until);
            }
            if outcome.is_err() {
                break;
            }
        }
        has_work
    }

    /// Returns until when the subject of a step should be left alone, if at all.
    fn pace(&mut self, subject: &Key, outcome: &kbheal_k8s::Result<()>) -> Option<Time> {
        if let Err(error) = outcome {
            tracing::warn!(
                subject = subject.to_string(),
                cause = error.to_string(),
                "a step failed and will be tried again"
            );
        }
        self.pacing.after_step(subject, outcome.is_ok(), Utc::now())
    }

    /// Returns whether this daemon is the leader and has seen everything that the last one wrote.
    async fn lead(&mut self) -> bool {
        let term = self.mandate().map(|mandate| mandate.term);
        if term == self.term {
            return term.is_some();
        }
        if self.term.take().is_some() {
            tracing::warn!("no longer the leader");
        }
        if term.is_none() {
            return false;
        }
        for kind in [Kind::Incident, Kind::PostProvisionRun] {
            if let Err(error) = live::relist(&self.api, &mut self.planner.snapshot, kind).await {
                tracing::warn!(cause = error.to_string(), "cannot take over yet");
                return false;
            }
        }
        self.mirror_all();
        self.term = term;
        tracing::info!("leading");
        true
    }
}
