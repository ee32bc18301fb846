//! Tells people what has happened: the audit log and Kubernetes Events.

use std::{io::Stdout, path::PathBuf, time::Duration};

use chrono::Utc;
use kbheal_audit::AuditLog;
use kbheal_core::{
    incident::{Event, Record},
    ledger::Ledger,
    policy::PolicySet,
    time,
};
use kbheal_k8s::{Api, events::Notice};
use tokio::{sync::mpsc, task::JoinHandle};

use crate::policies::Rejected;

const MOST_QUEUED_EVENTS: usize = 4096;
const LAST_EVENTS_WITHIN: Duration = Duration::from_secs(2);
/// With no file to say what has been printed before, a new process repeats this much of the past.
const REPEATED_HISTORY: time::Duration = time::Duration::hours(1);

pub struct Journal {
    log: AuditLog<Stdout>,
    path: Option<PathBuf>,
    file_error: Option<String>,
    /// Events are sent on the side, so that they never delay healing.
    publisher: Option<(mpsc::Sender<Notice>, JoinHandle<()>)>,
}

impl Journal {
    /// Sends no Events without an `api`.
    pub fn new(path: Option<PathBuf>, api: Option<Api>) -> Self {
        let publisher = api.map(|api| {
            let (sender, mut notices) = mpsc::channel::<Notice>(MOST_QUEUED_EVENTS);
            let task = tokio::spawn(async move {
                while let Some(notice) = notices.recv().await {
                    if let Err(error) = notice.publish(&api).await {
                        tracing::warn!(cause = error.to_string(), "cannot publish an Event");
                    }
                }
            });
            (sender, task)
        });
        Self { log: AuditLog::new(path.clone(), std::io::stdout()), path, file_error: None, publisher }
    }

    pub fn policies_loaded(&mut self, set: &PolicySet) {
        let names: Vec<String> = set.summary().map(|(name, mode, hash)| format!("{name} ({mode:?}, {hash})")).collect();
        tracing::info!(hash = set.hash, count = names.len(), "policies loaded");
        let record = Record::new(Utc::now(), Event::PolicyLoaded, format!("In force: {}.", names.join(", ")));
        self.log.note(Record { policy_hash: Some(set.hash.clone()), revision: set.revision.clone(), ..record });
    }

    pub fn policies_rejected(&mut self, rejected: &Rejected) {
        tracing::error!(cause = rejected.to_string(), "policies rejected; the last good set stays in force");
        self.log.note(Record::new(Utc::now(), Event::PolicyRejected, rejected.to_string()));
    }

    pub fn mirror(&mut self, ledger: Ledger) {
        let is_long_quiet =
            ledger.records.last().is_some_and(|last| REPEATED_HISTORY.has_passed(last.time, Utc::now()));
        if self.path.is_some() || !is_long_quiet {
            self.log.mirror(ledger);
        }
    }

    pub fn publish(&self, notice: Notice) {
        if self.publisher.as_ref().is_some_and(|(notices, _)| notices.try_send(notice).is_err()) {
            tracing::warn!("an Event was dropped, as too many are waiting");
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
        self.file_error = error;
    }

    pub fn file_error(&self) -> Option<&str> {
        self.file_error.as_deref()
    }

    pub async fn close(mut self) {
        self.sync();
        if let Some((notices, task)) = self.publisher {
            drop(notices);
            let _ = tokio::time::timeout(LAST_EVENTS_WITHIN, task).await;
        }
    }
}
