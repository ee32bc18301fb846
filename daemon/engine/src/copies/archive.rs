//! Keeps the log archive of a lost last copy, and its base, from the operator's collector.
//!
//! With no pod to read from, the operator fails a Continuous backup and dates its expiry from its first log. An archive
//! that is older than its retention is then deleted within the hour.

use chrono::TimeDelta;
use kbheal_model::{
    Backup, Key,
    account::{Copy, Pin, PinnedBackup, Place},
    rebuild_record::RebuildRecord,
    record::Event,
    replica_group::{Instance, ReplicaGroup},
    snapshot::{Link, Snapshot},
    time::Duration,
};

use super::Bookkeeper;

/// A database that is down for less than this, on a node that is Ready, is only restarting.
const RESTART_TAKES: Duration = Duration::minutes(5);

impl Bookkeeper<'_> {
    pub(super) fn tend_pin(&mut self) {
        let Some(mut pin) = self.account.pin.take() else { return self.begin_pin() };
        let backup = |known: &PinnedBackup| find_pinned(self.inputs.snapshot, &self.spec.namespace, known);
        pin.backups.retain(|known| backup(known).is_some_and(|it| !pin.is_over || it.is_pinned));
        let leader = self.account.leader().filter(|leader| leader.place == Place::Up && self.can_feed_an_archive());
        let has_archive = pin.backups.iter().any(|backup| backup.is_archive);
        let has_the_rows = |leader: &Copy| !pin.is_overtaken || leader.volumes.iter().any(|it| it.name == pin.volume);
        if !pin.is_over && leader.is_some_and(|leader| !has_archive || has_the_rows(leader)) {
            pin.is_over = true;
            if has_archive {
                self.record(
                    Event::ArchiveReleased,
                    "The database serves with its rows, so archiving resumes.".to_owned(),
                );
            }
        }
        self.account.pin = (!pin.backups.is_empty()).then_some(pin);
    }

    /// The operator picks the archive's source by its role.
    fn can_feed_an_archive(&self) -> bool {
        let Some(group) = self.group else { return false };
        let has_the_role =
            |it: &Instance| if self.has_one_leader() { group.is_primary(it) } else { !group.lacks_role(it) };
        group.instances.iter().any(|it| it.is_up() && has_the_role(it))
    }

    fn begin_pin(&mut self) {
        let Some(group) = self.group.filter(|_| !self.can_feed_an_archive()) else { return };
        let mut present = self.account.copies.iter().filter(|copy| copy.place != Place::Left);
        let Some(lost) = self.account.leader().or_else(|| present.next()).cloned() else { return };
        if lost.is_given_up || group.cluster.deleting {
            return;
        }
        let backups = self.backups_to_pin(group);
        let Some(why) = self.reason_to_pin(group, &lost, &backups) else { return };
        if let Some(archive) = backups.iter().find(|backup| backup.is_archive) {
            let outcome = match self.inputs.may_write_volumes() {
                true => format!(
                    "is kept from expiring, with its base. Archiving resumes when that copy serves again, or after {}",
                    self.command(&format!("release {}", archive.name))
                ),
                false => "may be deleted within the hour, and kbheal only observes".to_owned(),
            };
            self.record(Event::ArchivePinned, format!("{why}. The log archive {} {outcome}.", archive.name));
        }
        let volume = lost.volumes.first().map(|volume| volume.name.clone()).unwrap_or_default();
        self.account.pin = (!backups.is_empty()).then(|| Box::new(Pin { volume, backups, ..Pin::default() }));
    }

    fn reason_to_pin(&mut self, group: &ReplicaGroup, lost: &Copy, backups: &[PinnedBackup]) -> Option<String> {
        let is_none_up = !group.instances.iter().any(|it| it.is_up());
        if self.is_about_to_expire(backups) || (is_none_up && self.is_down_for_good(group, lost)) {
            return Some(format!("No copy serves since {} was lost", lost.instance));
        }
        // The archive may be all that is left of such rows, so not even a stop or a restart may put it at risk.
        let earlier = self.account.copies.iter().find(|copy| copy.is_ahead && self.is_out_of_reach(copy))?;
        (is_none_up && backups.iter().any(|it| it.is_archive))
            .then(|| format!("No copy serves, and the lost volume of {} may have had newer rows", earlier.instance))
    }

    /// Even a restart or a failover can fail an archive. The operator has then stopped it, so that a pin stops nothing.
    fn is_about_to_expire(&mut self, backups: &[PinnedBackup]) -> bool {
        let backups = backups.iter().filter_map(|known| find_pinned(self.inputs.snapshot, &self.spec.namespace, known));
        let expiry = backups.filter(|it| it.phase == "Failed").filter_map(|it| it.expires).min();
        let margin = TimeDelta::seconds(RESTART_TAKES.as_seconds().into());
        expiry.is_some_and(|expiry| self.has_come(expiry.checked_sub_signed(margin).unwrap_or(expiry)))
    }

    fn is_down_for_good(&mut self, group: &ReplicaGroup, copy: &Copy) -> bool {
        let is_stopped = group.instances.is_empty() || group.component.stopped;
        self.is_lost(copy) || (!is_stopped && self.has_come(RESTART_TAKES.after(copy.since)))
    }

    fn is_lost(&self, copy: &Copy) -> bool {
        let mut rebuilds = self.inputs.snapshot.linked::<RebuildRecord>(Link::RebuildsOf(self.set()));
        self.is_out_of_reach(copy) || copy.place == Place::Left || rebuilds.any(RebuildRecord::is_open)
    }

    fn is_out_of_reach(&self, copy: &Copy) -> bool {
        let snapshot = self.inputs.snapshot;
        copy.volumes.iter().any(|it| snapshot.get("", &it.name).is_none_or(|it| !snapshot.is_in_reach(it)))
    }

    /// The archives, the newest full backup, and whatever builds on that.
    fn backups_to_pin(&self, group: &ReplicaGroup) -> Vec<PinnedBackup> {
        let of_cluster = self.inputs.snapshot.linked::<Backup>(Link::BackupsOf(Key::clone(&group.cluster.key)));
        let own = Vec::from_iter(
            of_cluster
                .filter(|it| it.cluster_uid == group.cluster.uid && !it.deleting && group.is_covered_by(&it.coverage)),
        );
        let archived_until = own.iter().filter(|it| it.is_archive()).filter_map(|it| it.taken).max();
        let is_base = |it: &&&Backup| {
            it.backup_type == "Full"
                && it.phase == "Completed"
                && archived_until.is_none_or(|end| it.taken <= Some(end))
        };
        let base = own.iter().filter(is_base).filter_map(|it| it.taken).max();
        let is_needed =
            |it: &&Backup| it.is_archive() || (it.phase == "Completed" && it.taken >= base && it.expires.is_some());
        let pinned = |it: &Backup| PinnedBackup {
            name: it.key.name.clone(),
            uid: it.uid.clone(),
            is_archive: it.is_archive(),
            expires: it.expires.filter(|_| it.phase == "Completed"),
        };
        own.into_iter().filter(is_needed).map(pinned).collect()
    }
}

pub(super) fn find_pinned<'a>(snapshot: &'a Snapshot, namespace: &str, known: &PinnedBackup) -> Option<&'a Backup> {
    snapshot.get::<Backup>(namespace, &known.name).filter(|backup| backup.uid == known.uid)
}
