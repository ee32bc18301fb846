//! Tells people what has happened: the audit log, Kubernetes Events, the webhook and the counters.

use std::{
    io::Stdout,
    path::PathBuf,
    time::{Duration, Instant},
};

use chrono::Utc;
use futures::future::OptionFuture;
use kbheal_audit::AuditLog;
use kbheal_engine::Context;
use kbheal_k8s::{Api, events::Notice};
use kbheal_model::{
    account::CopyAccount,
    audit_trail::AuditTrail,
    directive::Directive,
    incident::Incident,
    record::{Event, Record},
    run::PostProvisionRun,
    snapshot::Snapshot,
    team_pause::TeamPause,
    time,
};
use kbheal_policy::PolicySet;

use super::{counters::Counters, notification::Notification, publisher::Publisher, webhook::Webhook};
use crate::policies::Rejected;

const FORGET_EVERY: Duration = Duration::from_secs(60);
const LAST_EVENTS_WITHIN: Duration = Duration::from_secs(2);
/// With no file to say what has been printed before, a new process repeats this much of the past.
const REPEATED_HISTORY: time::Duration = time::Duration::hours(1);

pub struct Journal {
    log: AuditLog<Stdout>,
    path: Option<PathBuf>,
    file_error: Option<String>,
    publisher: Option<Publisher>,
    webhook: Option<Webhook>,
    counters: Counters,
    /// Why the policy files on disk are not in force.
    rejection: Option<String>,
    pub rejected_revision: Option<String>,
    /// Of the files that were last loaded or rejected.
    pub files_hash: String,
    last_forgotten: Instant,
}

impl Journal {
    /// Sends no Events without an `api`.
    pub fn new(
        log: AuditLog<Stdout>,
        path: Option<PathBuf>,
        api: Option<Api>,
        webhook: Option<Webhook>,
        counters: Counters,
    ) -> Self {
        Self {
            log,
            path,
            file_error: None,
            publisher: api.map(Publisher::start),
            webhook,
            counters,
            rejection: None,
            rejected_revision: None,
            files_hash: String::new(),
            last_forgotten: Instant::now(),
        }
    }

    pub fn policies_loaded(&mut self, set: &PolicySet) {
        let names: Vec<String> = set.summary().map(|(name, mode, hash)| format!("{name} ({mode:?}, {hash})")).collect();
        tracing::info!(hash = set.hash, count = names.len(), "policies loaded");
        set.warnings
            .iter()
            .for_each(|warning| tracing::warn!(cause = warning.to_string(), "a policy may not do what was meant"));
        self.counters.reloaded("loaded");
        (self.rejection, self.rejected_revision) = (None, None);
        let record = Record::new(Utc::now(), Event::PolicyLoaded, format!("In force: {}.", names.join(", ")));
        self.log.note(Record { policy_hash: Some(set.hash.clone()), revision: set.revision.clone(), ..record });
    }

    pub fn policies_rejected(&mut self, rejected: &Rejected, revision: Option<String>) {
        tracing::error!(cause = rejected.to_string(), "policies rejected; the last good set stays in force");
        self.counters.reloaded("rejected");
        let record = Record::new(Utc::now(), Event::PolicyRejected, rejected.to_string());
        (self.rejection, self.rejected_revision) = (Some(record.message.clone()), revision.clone());
        self.log.note(Record { revision, ..record });
    }

    pub fn rejection(&self) -> Option<&str> {
        self.rejection.as_deref()
    }

    pub fn mirror_all(&mut self, snapshot: &Snapshot) {
        let mut ledgers: Vec<AuditTrail> = ledgers(snapshot).collect();
        ledgers.sort_by_cached_key(|trail| (trail.records.first().map(|record| record.time), trail.about.id.clone()));
        ledgers.into_iter().for_each(|trail| self.mirror(trail));
    }

    /// The snapshot must be whole.
    pub fn forget_expired(&mut self, snapshot: &Snapshot) {
        if self.last_forgotten.elapsed() >= FORGET_EVERY {
            self.log.forget_all_but(&ledgers(snapshot).map(|trail| trail.about.id).collect());
            self.last_forgotten = Instant::now();
        }
    }

    /// For a record that this replica has just written.
    pub fn tell(&self, incident: &Incident, record: &Record, context: &Context) {
        self.counters.recorded(incident, record);
        let Some((webhook, own)) = self.webhook.as_ref().zip(Notification::of(incident, record)) else { return };
        let told = if webhook.tells_each_replica { Some(own) } else { own.for_its_cause(incident, &context.snapshot) };
        told.into_iter().for_each(|notification| webhook.send(&notification.about_incident(incident, context)));
    }

    pub fn notify(&self, notification: &Notification) {
        self.webhook.iter().for_each(|webhook| webhook.send(notification));
    }

    pub fn mirror(&mut self, trail: AuditTrail) {
        let is_long_quiet = trail.records.last().is_some_and(|last| REPEATED_HISTORY.has_passed(last.time, Utc::now()));
        if self.path.is_some() || !is_long_quiet {
            self.log.mirror(trail);
        }
    }

    pub fn publish(&self, notice: Notice) {
        if let Some(publisher) = &self.publisher {
            publisher.send(notice);
        }
    }

    /// Puts the records on disk. If that fails, they wait and healing goes on.
    pub fn sync(&mut self) {
        let Some(path) = &self.path else { return };
        let error =
            self.log.sync().err().map(|error| format!("The audit log {} cannot be written: {error}.", path.display()));
        match &error {
            _ if error == self.file_error => {}
            Some(cause) => tracing::error!(cause, "audit records are waiting to be written; healing goes on"),
            None => tracing::info!("the audit log has caught up"),
        }
        error.iter().for_each(|_| self.counters.audit_failed());
        self.file_error = error;
    }

    pub fn file_error(&self) -> Option<&str> {
        self.file_error.as_deref()
    }

    pub async fn close(mut self) {
        self.sync();
        let events = OptionFuture::from(self.publisher.map(Publisher::close));
        let notifications = OptionFuture::from(self.webhook.map(Webhook::close));
        let _ = tokio::time::timeout(LAST_EVENTS_WITHIN, futures::future::join(events, notifications)).await;
    }
}

fn ledgers(snapshot: &Snapshot) -> impl Iterator<Item = AuditTrail<'_>> {
    snapshot
        .unordered::<Incident>()
        .map(AuditTrail::from)
        .chain(snapshot.unordered::<PostProvisionRun>().map(AuditTrail::from))
        .chain(snapshot.unordered::<Directive>().map(AuditTrail::from))
        .chain(snapshot.unordered::<TeamPause>().map(AuditTrail::from))
        .chain(snapshot.unordered::<CopyAccount>().filter(|it| !it.status.records.is_empty()).map(AuditTrail::from))
}
