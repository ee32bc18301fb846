//! Writes as the leader, and keeps kbheal's own objects and the journal in step.

use chrono::Utc;
use kbheal_core::{
    ledger::Ledger,
    model::{Cluster, Key, Kind, Object},
};
use kbheal_k8s::{
    Error, Result,
    events::Notice,
    live,
    own::{self, Own, Part},
    writes::Writer,
};
use tokio::time::Instant;

use super::daemon::Daemon;

/// The right to write until this moment, which comes before the Lease can pass to another daemon.
pub(super) struct Licence(Instant);

impl Licence {
    pub async fn bound<T>(self, write: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout_at(self.0, write).await.map_err(|_| lapsed())?
    }
}

fn lapsed() -> Error {
    Error::NoAnswer("the Lease could not be renewed in time".to_owned())
}

impl Daemon {
    pub(super) fn licence(&self) -> Result<Licence> {
        self.may_write_until().map(Licence).ok_or_else(lapsed)
    }

    /// Returns whether the write went through. A dry run keeps its objects in the snapshot alone.
    pub(super) async fn store<T: Own>(&mut self, object: &T) -> Result<bool> {
        let written: Object = object.clone().into();
        let known = self.planner.snapshot.object(T::KIND, written.key()).and_then(Ledger::of);
        let announced = known.map_or(0, |ledger| ledger.last_seq());
        self.wait_for_turn().await;
        let stored = match self.is_dry_run() {
            true => Some(written.clone()),
            false => self.licence()?.bound(own::store(&self.api, object, Part::Status)).await?,
        };
        let Some(stored) = stored else {
            live::reread(&self.api, &mut self.planner.snapshot, vec![(T::KIND, written.key().clone())]).await?;
            return Ok(false);
        };
        self.planner.snapshot.apply(stored);
        if let Some(ledger) = Ledger::of(&written) {
            self.announce(&ledger, announced);
            if let Object::Incident(incident) = &written {
                ledger.records_after(announced).for_each(|record| self.journal.tell(incident, record));
            }
        }
        Ok(true)
    }

    pub(super) async fn delete_own(&mut self, kind: Kind, key: &Key, uid: &str) -> Result<()> {
        if self.is_dry_run() {
            self.planner.snapshot.remove(kind, key);
            return Ok(());
        }
        self.wait_for_turn().await;
        let licence = self.licence()?;
        licence.bound(Writer { api: &self.api, snapshot: &mut self.planner.snapshot }.delete(kind, key, uid)).await
    }

    async fn wait_for_turn(&mut self) {
        if !self.is_dry_run() {
            self.throttle.wait_for_turn().await;
        }
    }

    pub(super) fn warn(&self, cluster: &Key, reason: &str, message: String) {
        if let Some(cluster) = self.planner.snapshot.find::<Cluster>(cluster) {
            self.journal.publish(Notice::warning(cluster, reason, message, Utc::now()));
        }
    }

    fn announce(&mut self, ledger: &Ledger, announced: u32) {
        self.journal.mirror(ledger.clone());
        self.journal.sync();
        ledger.records_after(announced).for_each(|record| self.journal.publish(Notice::of_record(ledger, record)));
        if let Some(error) = self.journal.file_error().filter(|_| ledger.last_seq() > announced) {
            let message = format!("{error} The records are safe in {}.", ledger.holder());
            self.warn(&Key::new(&ledger.about.namespace, &ledger.about.cluster), "AuditLogUnwritable", message);
        }
    }
}
