//! Writes as the leader, and keeps kbheal's own objects and the journal in step.

use chrono::Utc;
use kbheal_engine::Answer;
use kbheal_k8s::{
    Error, Result,
    events::Notice,
    live,
    own::{self, Own, Part},
    writes::Writer,
};
use kbheal_model::{Cluster, Key, Kind, Object, audit_trail::AuditTrail, set_name};
use tokio::time::Instant;

use super::{daemon::Daemon, notification::Notification};

/// The right to write until this moment, which comes before the Lease can pass to another daemon.
pub(super) struct WritePermit(Instant);

impl WritePermit {
    pub async fn bound<T>(self, write: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout_at(self.0, write).await.map_err(|_| lapsed())?
    }
}

fn lapsed() -> Error {
    Error::NoAnswer("the Lease could not be renewed in time".to_owned())
}

impl Daemon {
    pub(super) fn write_permit(&self) -> Result<WritePermit> {
        self.may_write_until().map(WritePermit).ok_or_else(lapsed)
    }

    /// A dry run keeps its objects in the snapshot alone.
    pub(super) async fn store<T: Own>(&mut self, object: &T) -> Result<Answer> {
        let written: Object = object.clone().into();
        let known = self.driver.context.snapshot.object(T::KIND, written.key()).and_then(AuditTrail::of);
        let announced = known.map_or(0, |trail| trail.last_seq());
        self.wait_for_turn().await;
        let stored = match self.is_dry_run() {
            true => Some(written.clone()),
            false => self.write_permit()?.bound(own::store(&self.api, object, Part::Status)).await?,
        };
        let Some(stored) = stored else {
            live::reread(&self.api, &mut self.driver.context.snapshot, T::KIND, written.key()).await?;
            return Ok(Answer::Conflict);
        };
        self.driver.context.snapshot.apply(stored);
        if let Some(trail) = AuditTrail::of(&written) {
            self.announce(&trail, announced);
            if let Object::Incident(incident) = &written {
                trail
                    .records_after(announced)
                    .for_each(|record| self.journal.tell(incident, record, &self.driver.context));
            }
        }
        Ok(Answer::Done)
    }

    pub(super) async fn delete_own(&mut self, kind: Kind, key: &Key, uid: &str) -> Result<()> {
        if self.is_dry_run() {
            self.driver.context.snapshot.remove(kind, key);
            return Ok(());
        }
        self.wait_for_turn().await;
        let write_permit = self.write_permit()?;
        write_permit
            .bound(Writer { api: &self.api, snapshot: &mut self.driver.context.snapshot }.delete(kind, key, uid))
            .await
    }

    async fn wait_for_turn(&mut self) {
        if !self.is_dry_run() {
            self.throttle.wait_for_turn().await;
        }
    }

    pub(super) fn warn(&self, cluster: &Key, reason: &str, message: String) {
        if let Some(cluster) = self.driver.context.snapshot.find::<Cluster>(cluster) {
            self.journal.publish(Notice::warning(cluster, reason, message, Utc::now()));
        }
    }

    fn announce(&mut self, trail: &AuditTrail, announced: u32) {
        self.journal.mirror(trail.clone());
        self.journal.sync();
        for record in trail.records_after(announced) {
            let set = Key::new(&trail.about.namespace, set_name(&trail.about.cluster, &trail.about.component));
            if let Some(notification) = Notification::of_trail(trail, record) {
                self.journal.notify(&notification.about_database(&self.driver.context, set));
            }
            // Events are on Clusters, and a Directive has none.
            if trail.about.node.is_none() {
                self.journal.publish(Notice::of_record(trail, record));
            }
        }
        if let Some(error) = self.journal.file_error().filter(|_| trail.last_seq() > announced) {
            let message = format!("{error} The records are safe in {}.", trail.holder());
            self.warn(&Key::new(&trail.about.namespace, &trail.about.cluster), "AuditLogUnwritable", message);
        }
    }
}
