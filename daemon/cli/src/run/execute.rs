//! Carries out the driver's steps.

use chrono::Utc;
use kbheal_engine::{Answer, Effect, Failure, Owner, Step, Warning};
use kbheal_k8s::{Error, Result, live, proof, sidecar, writes::Writer};
use kbheal_model::{
    directive::Directive,
    effect::{ActionResult, Call},
    run::{AttemptOutcome, PostProvisionRun},
    time::Duration,
};

use super::{daemon::Daemon, notification::Notification};

impl Daemon {
    pub(super) async fn take(&mut self, step: Step) {
        let result = self.execute(&step).await.map_err(failure);
        if let Some(Failure { cause, .. }) = self.driver.complete(&step, result, Utc::now()) {
            tracing::warn!(subject = step.owner.key().to_string(), cause, "a step failed and will be tried again");
        }
    }

    async fn execute(&mut self, step: &Step) -> Result<Answer> {
        self.flush_records_of(&step.owner);
        match &step.effect {
            Effect::StoreIncident(incident) => return self.store(&**incident).await,
            Effect::StoreRun(run) => return self.store(&**run).await,
            Effect::StoreDirective(directive) => return self.store(&**directive).await,
            Effect::StoreRebuild(record) => return self.store(&**record).await,
            Effect::StoreAccount(account) => return self.store(&**account).await,
            Effect::StoreTeamPolicy(policy) => return self.store(&**policy).await,
            Effect::StoreTeamPause(pause) => return self.store(&**pause).await,
            Effect::StoreAndCall(run, call) => return self.store_and_call(run, call.clone()).await,
            Effect::Ask(query) => return live::ask(&self.api, query).await.map(Answer::Reading),
            Effect::DeleteRecord { kind, key, uid } => self.delete_own(*kind, key, uid).await?,
            // A dry run's records exist only in its snapshot, and it takes no step that a live view would guard.
            Effect::ReadLive(_) if self.is_dry_run() => {}
            Effect::ReadLive(reads) => live::read_into(&self.api, &mut self.driver.context.snapshot, reads).await?,
            Effect::Write(write) => {
                let permit = self.write_permit()?;
                permit
                    .bound(Writer { api: &self.api, snapshot: &mut self.driver.context.snapshot }.write(write))
                    .await?;
            }
            Effect::Prove(call) => {
                // It creates an OpsRequest.
                if !call.probe.is_cheap() {
                    self.write_permit()?;
                }
                let (api, call) = (self.api.clone(), (**call).clone());
                self.proofs.spawn(async move { (proof::take(&api, &call).await, call) });
            }
            Effect::Warn(Warning::MassOutage, evidence) => {
                tracing::warn!(cause = evidence, "an outage holds all healing");
                self.journal.notify(&Notification::outage(evidence, Utc::now()));
            }
            Effect::Warn(warning @ (Warning::Stuck | Warning::NoPolicyMatches), message) => {
                let (subject, what) =
                    (step.owner.key(), if *warning == Warning::Stuck { "stuck" } else { "no policy matches" });
                tracing::warn!(instance = subject.to_string(), cause = message, "{what}");
                step.owner
                    .cluster()
                    .into_iter()
                    .for_each(|cluster| self.warn(&cluster, &format!("{warning:?}"), message.clone()));
                let notification = Notification::of_warning(*warning, &step.owner, message, Utc::now());
                self.journal.notify(&notification.about_database(&self.driver.context, step.owner.set()));
            }
        }
        Ok(Answer::Done)
    }

    /// The record of an action reaches the disk before the action, whoever wrote it into the object.
    fn flush_records_of(&mut self, owner: &Owner) {
        let context = &self.driver.context;
        let trail = match owner {
            Owner::Instance(id) => context.open_incident(id).map(Into::into),
            Owner::Action { record, .. } => context.snapshot.find::<PostProvisionRun>(record).map(Into::into),
            Owner::Account { set, .. } => context.snapshot.stored_account(set).map(Into::into),
            Owner::Fleet(key) => context.snapshot.find::<Directive>(key).map(Into::into),
        };
        trail.into_iter().for_each(|trail| self.journal.mirror(trail));
        self.journal.sync();
    }

    async fn store_and_call(&mut self, run: &PostProvisionRun, call: Call) -> Result<Answer> {
        let parameters = match sidecar::parameters(&self.api, &call).await {
            Err(error) if !error.is_refusal() => return Err(error),
            read => read,
        };
        let (key, stored) = (run.key.clone(), self.store(run).await?);
        if matches!(stored, Answer::Done) {
            self.calls.spawn(async move {
                let result = match parameters {
                    Ok(parameters) => sidecar::call(&call, &parameters).await,
                    Err(error) => ActionResult::new(AttemptOutcome::Refused, error.to_string()),
                };
                (key, call.started_at, result)
            });
        }
        Ok(stored)
    }
}

fn failure(error: Error) -> Failure {
    Failure {
        refusal: error.code().filter(|_| error.is_refusal() || error.is_webhook_failure()),
        retry_after: Duration::seconds(error.retry_after_seconds()),
        cause: error.to_string(),
    }
}
