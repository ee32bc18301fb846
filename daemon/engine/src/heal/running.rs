//! An attempt under way, stage by stage.

use kbheal_model::{
    Backup, Key, OpsRequest, Source,
    incident::{Attempt, Ending, Stage, Start, TaskStage},
    record::Event,
    text::shortened,
};

use super::{prepare::Interruption, reconciler::IncidentReconciler, tasks::After};
use crate::{Effect, decide::Subject, stop};

const INSTANCE_GONE: &str = "The instance no longer exists, or is stopped.";

impl<'a> IncidentReconciler<'a> {
    /// The operator's changes can move an attempt on, so they are taken in before its state is told.
    pub fn notice_what_the_operator_did(&mut self) {
        let Some(mut attempt) = self.incident.active_attempt().cloned() else { return };
        // The clock may have been set back.
        attempt.since = attempt.since.min(self.now);
        let request = self.request_of(&attempt);
        if request.is_some() || matches!(attempt.stage, Stage::Requested | Stage::Stopping) {
            self.notice_swap(&mut attempt, request);
        }
        if let Some(subject) = self.subject.filter(|subject| subject.instance.is_up()) {
            self.incident.status.timers.retain(|_| attempt.was_ready() && !attempt.swapped);
            let was_meant_to = attempt.was_ready()
                || self.incident.stale_attempt().is_some_and(|stale| !self.has_other_volumes(subject, stale));
            let has_peer_primary = || {
                attempt.was_ready()
                    && subject
                        .group
                        .peers_of(subject.instance)
                        .any(|peer| peer.is_up() && subject.group.is_primary(peer))
            };
            let serves = !was_meant_to || (subject.group.is_primary(subject.instance) && !has_peer_primary());
            if attempt.start == Start::Ready && self.passes_proof() == Some(false) {
                attempt.start = Start::Failing;
            }
            attempt.had_recovered |= serves && request.is_some() && !attempt.swapped;
        }
        self.replace_attempt(attempt);
    }

    /// Lets a stage's handler move the attempt on.
    pub fn follow(&mut self, handler: fn(&mut Self, &mut Attempt) -> Option<Effect>) -> Option<Effect> {
        let mut attempt = self.incident.active_attempt()?.clone();
        let effect = handler(self, &mut attempt);
        let (stage, has_swapped) = (attempt.stage, attempt.swapped);
        self.replace_attempt(attempt);
        match stage {
            Stage::Verifying => self.verify(),
            _ => effect.or_else(|| self.reconsider_redo(self.subject.filter(|_| !has_swapped)?).ok()?),
        }
    }

    pub fn back_up(&mut self, attempt: &mut Attempt) -> Option<Effect> {
        self.lead_up(attempt, Self::get_new_backup)
    }

    pub fn request(&mut self, attempt: &mut Attempt) -> Option<Effect> {
        if self.request_of(attempt).is_some() {
            // The budgets count from here: a recorded attempt can wait long for a fresh view.
            attempt.started_at = self.now;
            self.lift_holds();
            attempt.enter(Stage::Requested, self.now);
            return None;
        }
        self.lead_up(attempt, |this, subject, attempt| match this.now < attempt.deadline {
            true => this.send(subject, attempt),
            false => Err(Interruption::Withdraw("Its deadline passed.".to_owned())),
        })
    }

    pub fn stop(&mut self, attempt: &mut Attempt) -> Option<Effect> {
        let request = self.unfinished_request(attempt)?;
        // The operator's time to stop runs from when it is told to.
        if !request.is_expired() && stop::TELL_WITHIN.has_passed(attempt.since, self.now) {
            attempt.since = self.now;
        }
        let (keep, owner) =
            (self.keep_present_volumes(attempt), self.incident.key.sibling(&self.incident.spec.instance));
        let means = stop::means(self.context, &owner, request, attempt.since, self.now);
        stop::most_promising(self.context, &owner, keep.into_iter().chain(means))
    }

    fn request_of(&self, attempt: &Attempt) -> Option<&'a OpsRequest> {
        self.context.snapshot.get(&self.incident.key.namespace, &attempt.ops_request)
    }

    /// Takes in the result of a request that has finished or is gone.
    fn unfinished_request(&mut self, attempt: &mut Attempt) -> Option<&'a OpsRequest> {
        let request = self.request_of(attempt);
        let unfinished = request.filter(|request| !request.is_finished());
        if unfinished.is_none() {
            self.take_in_result(attempt, request);
        }
        unfinished
    }

    pub fn request_key(&self, attempt: &Attempt) -> Key {
        self.incident.key.sibling(&attempt.ops_request)
    }

    /// People and storage drivers delete claims too, and that is no swap.
    fn notice_swap(&mut self, attempt: &mut Attempt, request: Option<&OpsRequest>) {
        let is_operators = self.context.is_swapping(&self.request_key(attempt));
        #[cfg(test)]
        let is_operators = is_operators || crate::tests::Guard::Keep.is_off();
        if attempt.swapped
            || !is_operators
            || self.context.replaced_claim(&self.incident.key.namespace, attempt).is_none()
        {
            return;
        }
        attempt.swapped = true;
        if attempt.is_aborted() {
            let message = format!("The operator replaced the volumes before it could be stopped. {}", attempt.message);
            self.record_attempt(Event::AbortFailed, attempt, message);
        }
        // An abort that has not been sent by now would only leave the instance without any volume.
        if attempt.stage == Stage::Stopping && request.is_some_and(|request| !request.is_expired()) {
            attempt.enter(Stage::Requested, self.now);
        }
    }

    /// The stages before the request exists.
    fn lead_up(
        &mut self,
        attempt: &mut Attempt,
        next: impl FnOnce(&mut Self, Subject, &mut Attempt) -> Result<Option<Effect>, Interruption>,
    ) -> Option<Effect> {
        if let Some(cause) = self.refusal {
            self.fail(attempt, format!("The API server refused: {cause}"));
            return None;
        }
        if self.context.has_stalled(&self.request_key(attempt), attempt, self.now) {
            let owner = self.incident.key.sibling(&self.incident.spec.instance);
            let cause =
                self.context.obstacles.of(&owner).next().map(|it| format!(" {}", it.message)).unwrap_or_default();
            let what = match (attempt.stage, &attempt.recovery) {
                (Stage::BackingUp, Some(_)) => "The trial cluster for",
                (Stage::BackingUp, None) => "Backup",
                _ => "Attempt",
            };
            let why =
                format!("{what} {} made no progress for {}.{cause}", attempt.ops_request, attempt.schedule_timeout);
            self.fail_before_the_request(attempt, why);
            return None;
        }
        let failure = self.incident.tasks_of(attempt).find(|task| task.stage == TaskStage::Failed);
        if let Some(why) = failure.map(|task| task.message.clone()) {
            self.fail_before_the_request(attempt, why);
            return None;
        }
        let next = match self.subject {
            None => Err(Interruption::Withdraw(INSTANCE_GONE.to_owned())),
            Some(subject) if self.incident.tasks_of(attempt).any(|task| task.stage == TaskStage::Started) => {
                self.reason_to_abort(subject, attempt).map_or(Ok(None), |why| Err(Interruption::Withdraw(why)))
            }
            Some(subject) => next(self, subject, attempt),
        };
        if !matches!(next, Err(Interruption::Stale(_))) {
            self.lift_holds();
        }
        match next {
            Err(Interruption::Stale(holds)) => {
                self.hold(holds);
                None
            }
            Ok(effect) | Err(Interruption::Wait(effect)) => effect,
            Err(Interruption::Postpone(why)) => {
                self.interrupt(
                    attempt,
                    Stage::Withdrawn,
                    Event::RebuildAborted,
                    format!("Postponed before it was sent. {why}"),
                );
                None
            }
            Err(Interruption::Withdraw(why)) => {
                // A backup is real work for the database, so taking one uses up an attempt.
                let has_backup = self.context.snapshot.find::<Backup>(&self.request_key(attempt)).is_some();
                let takes_one = matches!(attempt.source, Source::NewBackup | Source::PointInTime);
                let stage = if takes_one && (has_backup || attempt.stage != Stage::BackingUp) {
                    Stage::Ended
                } else {
                    Stage::Withdrawn
                };
                attempt.ending = Some(self.kind_of_abort());
                self.interrupt(attempt, stage, Event::RebuildAborted, format!("Withdrawn before it was sent. {why}"));
                None
            }
        }
    }

    fn fail_before_the_request(&mut self, attempt: &mut Attempt, why: String) {
        attempt.ending = (attempt.stage == Stage::BackingUp).then_some(Ending::BackupFailed);
        self.fail(attempt, why);
    }

    pub fn supervise(&mut self, attempt: &mut Attempt) -> Option<Effect> {
        let request = self.unfinished_request(attempt)?;
        let keep = self.keep_present_volumes(attempt);
        let abort = match self.subject {
            None => Some(INSTANCE_GONE.to_owned()),
            Some(_) if attempt.swapped => None,
            // The operator ignores a deletion, but whoever asked for it wanted the rebuild to stop.
            Some(_) if request.deleting => Some("Someone deleted the OpsRequest.".to_owned()),
            Some(subject) => self.reason_to_abort(subject, attempt),
        };
        match abort {
            // An abort is recorded once it has worked.
            Some(why) if !attempt.swapped => {
                (attempt.ending, attempt.message) = (Some(self.kind_of_abort()), shortened(&why, 500));
                attempt.enter(Stage::Stopping, self.now);
            }
            why => {
                if let Some(why) = why.or_else(|| self.sign_of_a_hang(attempt, request)) {
                    self.interrupt(attempt, Stage::Stopping, Event::RebuildFailed, why);
                }
            }
        }
        keep
    }

    fn take_in_result(&mut self, attempt: &mut Attempt, request: Option<&OpsRequest>) {
        match request {
            Some(request) if request.has_succeeded() => {
                (attempt.succeeded, attempt.swapped) = (true, true);
                attempt.enter(Stage::Verifying, self.now);
            }
            _ if attempt.stage == Stage::Stopping && attempt.is_aborted() && !attempt.swapped => {
                self.interrupt(attempt, Stage::Ended, Event::RebuildAborted, attempt.message.clone())
            }
            _ if attempt.stage == Stage::Stopping => attempt.enter(Stage::Ended, self.now),
            // The operator gives up on a pod that crashes, as some must until that step has run.
            Some(_) if matches!(self.after(attempt), After::Running | After::Done(_)) && !attempt.post_ready => {
                attempt.enter(Stage::Verifying, self.now)
            }
            Some(request) => {
                if request.failed_in_restore() {
                    attempt.ending = Some(Ending::BackupFailed);
                }
                self.fail(
                    attempt,
                    format!("The request ended as {}. {}", request.phase, request.failure).trim_end().to_owned(),
                );
            }
            None => self.fail(attempt, "The request was deleted before it finished.".to_owned()),
        }
    }
}
