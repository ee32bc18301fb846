//! Carries out one step of a plan.

use chrono::Utc;
use kbheal_core::{
    incident::Incident,
    instance::InstanceId,
    model::{Cluster, Key, Kind, Object},
    planner::{Action, Step},
};
use kbheal_k8s::{
    Error, Result,
    events::Notice,
    incidents::{self, Part},
    live,
    writes::Writer,
};

use super::daemon::Daemon;

impl Daemon {
    pub(super) async fn execute(&mut self, mut step: Step) -> Result<()> {
        if step.needs_live_view {
            live::refresh(&self.api, &mut self.planner, &step.instance).await?;
            let confirmed = self.planner.plan(Utc::now()).into_iter().find(|fresh| fresh.instance == step.instance);
            let Some(confirmed) = confirmed else { return Ok(()) };
            step = confirmed;
        }
        // The record of an action reaches the disk before the action, whoever wrote it into the Incident.
        if let Some(incident) = self.planner.open_incident(&step.instance) {
            self.journal.mirror(incident);
        }
        self.journal.sync();

        match &step.action {
            Action::ReadLoad { .. } | Action::ReadLog { .. } => {
                live::answer(&self.api, &mut self.planner, &step, Utc::now()).await
            }
            Action::Warn { cluster, message } => {
                tracing::warn!(instance = step.instance.to_string(), cause = message, "no policy matches");
                self.warn(cluster, "NoPolicyMatches", message.clone());
                self.planner.warned(&step.instance);
                Ok(())
            }
            action if self.is_dry_run() => {
                self.pretend(action);
                Ok(())
            }
            action => self.write_as_leader(&step.instance, action).await,
        }
    }

    /// A dry run plans nothing but changes to its own incidents.
    fn pretend(&mut self, action: &Action) {
        match action {
            Action::Store(incident) => {
                self.journal.mirror(incident);
                self.planner.snapshot.apply(Object::Incident(incident.clone()));
            }
            Action::DeleteIncident { incident, .. } => drop(self.planner.snapshot.remove(Kind::Incident, incident)),
            _ => {}
        }
    }

    /// Gives the write up when the mandate runs out, which is before the Lease can pass to another daemon.
    async fn write_as_leader(&mut self, instance: &InstanceId, action: &Action) -> Result<()> {
        let lapsed = || Error::NoAnswer("the Lease could not be renewed in time".to_owned());
        let until = self.may_write_until().ok_or_else(lapsed)?;
        match tokio::time::timeout_at(until, self.write(action)).await.map_err(|_| lapsed())? {
            Err(error) if error.is_refusal() && action.advances_attempt() => {
                self.planner.refused(instance, error.to_string());
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn write(&mut self, action: &Action) -> Result<()> {
        let mut writer = Writer { api: &self.api, snapshot: &mut self.planner.snapshot };
        match action {
            Action::Store(incident) => self.store(incident).await,
            Action::DeleteIncident { incident, uid } => writer.delete(Kind::Incident, incident, uid).await,
            Action::KeepVolume { volume, uid, incident, original_policy } => {
                writer.keep_volume(volume, uid, incident, original_policy).await
            }
            Action::ReturnVolume { volume, uid, policy } => writer.return_volume(volume, uid, policy).await,
            Action::CreateBackup(manifest) => writer.create(Kind::Backup, manifest).await,
            Action::CreateRequest(manifest) => writer.create(Kind::OpsRequest, manifest).await,
            Action::ExpireRequest { request, uid } => writer.expire_request(request, uid).await,
            Action::DeleteRequest { request, uid, strip_finalizers } => {
                writer.delete_request(request, uid, *strip_finalizers).await
            }
            Action::DiscardRestore { request, claims, stop_restores } => {
                writer.discard_restore(request, claims, *stop_restores).await
            }
            Action::ReadLoad { .. } | Action::ReadLog { .. } | Action::Warn { .. } => Ok(()),
        }
    }

    async fn store(&mut self, incident: &Incident) -> Result<()> {
        let snapshot = &mut self.planner.snapshot;
        let announced = snapshot.find::<Incident>(&incident.key).map_or(0, Incident::last_seq);
        match incidents::store(&self.api, incident, Part::Status).await? {
            Some(stored) => {
                snapshot.apply(stored);
                self.journal.mirror(incident);
                self.journal.sync();
                incident
                    .records_after(announced)
                    .for_each(|record| self.journal.publish(Notice::of_record(incident, record)));
                if let Some(error) = self.journal.file_error().filter(|_| incident.last_seq() > announced) {
                    let message = format!("{error} The records are safe in incident {}.", incident.key.name);
                    self.warn(&incident.key.sibling(&incident.spec.cluster), "AuditLogUnwritable", message);
                }
                Ok(())
            }
            None => live::reread(&self.api, snapshot, vec![(Kind::Incident, incident.key.clone())]).await,
        }
    }

    fn warn(&self, cluster: &Key, reason: &str, message: String) {
        if let Some(cluster) = self.planner.snapshot.find::<Cluster>(cluster) {
            self.journal.publish(Notice::warning(cluster, reason, message, Utc::now()));
        }
    }
}
