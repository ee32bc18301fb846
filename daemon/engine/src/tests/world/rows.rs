//! The rows that clients write, and which volumes, backups and log archives hold them.

use std::collections::BTreeMap;

use bit_set::BitSet;
use kbheal_model::{
    time::{Duration, Time},
    *,
};

use super::{Content, Replica, World};

/// A replica that lags lacks the last row, if that is at most this old.
pub const REPLICA_LAG: u32 = 60;
const SHIP_EVERY: u32 = 300;
const COLLECT_EVERY: u32 = 3600;

#[derive(Default)]
pub struct Rows {
    /// The members vote, so a component needs more than half of them.
    pub votes: bool,
    /// Each replica takes rows of its own, and copies none.
    pub are_spread: bool,
    /// A replica with rows that its primary lacks stops replicating. Otherwise the engine throws those rows away.
    pub diverges: bool,
    pub lags: bool,
    /// Seconds since the world began. Nobody can set this clock.
    pub clock: u32,
    /// When the daemon last had nothing more to do.
    pub rested_at: u32,
    pub written: Vec<Row>,
    pub reigns: Vec<Reign>,
    /// The latest reign, by set, or by instance where rows are spread.
    latest: BTreeMap<Text, usize>,
    /// By the name of the volume or the backup.
    held: BTreeMap<Text, BitSet>,
    /// Each archive, with the rows that a recovery to that time gives.
    shipped: Vec<(Text, Time, BitSet)>,
    /// The archives that the operator has deleted because they had expired.
    pub collected: Vec<Text>,
    replicated_at: u64,
}

pub struct Row {
    pub at: u32,
    pub reign: usize,
}

/// The time for which one volume takes the writes.
pub struct Reign {
    pub instance: Text,
    pub volume: Text,
    pub last_write: u32,
    /// Another volume has taken its place.
    pub is_over: bool,
}

impl Rows {
    pub fn shipped_by(&self, archive: &Text, time: Time) -> Option<&BitSet> {
        self.shipped.iter().rfind(|(name, at, _)| name == archive && *at <= time).map(|(.., rows)| rows)
    }
}

impl World {
    /// Each primary that serves takes one row, and hands it on.
    pub fn run_clients(&mut self, elapsed: Duration) {
        let seconds = elapsed.as_seconds();
        if seconds == 0 && self.rows.replicated_at == self.api.revision {
            return;
        }
        self.fill_new_copies();
        self.rows.clock += seconds;
        for replicas in self.components.clone() {
            match self.rows.are_spread {
                true => replicas.chunks(1).for_each(|alone| self.replicate(alone, seconds)),
                false => self.replicate(&replicas, seconds),
            }
        }
        self.run_archivers(self.rows.clock % SHIP_EVERY < seconds, self.rows.clock % COLLECT_EVERY < seconds);
        self.rows.replicated_at = self.api.revision;
    }

    /// What can still be read from a volume or a backup.
    pub fn rows_on(&self, name: &str) -> BitSet {
        let is_unreadable =
            self.disks.get(name).is_some_and(|disk| matches!(disk.content, Content::Blank | Content::Corrupt));
        self.rows.held.get(name).filter(|_| !is_unreadable).cloned().unwrap_or_default()
    }

    pub fn rows_of(&self, instance: &str) -> BitSet {
        self.volume_name(self.replica(instance)).map(|volume| self.rows_on(volume)).unwrap_or_default()
    }

    /// The instance that takes this one's writes just now. Another may call itself the primary too.
    pub fn writer_for(&self, replica: &Replica) -> Option<&Text> {
        let reign = self.reign_for(replica)?;
        let is_on_its_volume = self.volume_name(self.replica(&reign.instance)) == Some(&reign.volume);
        (is_on_its_volume && self.could_write(&reign.instance)).then_some(&reign.instance)
    }

    pub fn reign_for(&self, replica: &Replica) -> Option<&Reign> {
        self.rows.latest.get(self.stream_of(replica)).map(|reign| &self.rows.reigns[*reign])
    }

    /// What a proof of replication asks.
    pub fn follows_a_primary(&mut self, instance: &str) -> bool {
        self.run_clients(Duration::default());
        let replica = self.replica(instance);
        let is_alone = self.replicas().filter(|other| other.set == replica.set).count() == 1;
        is_alone || !self.has_roles(instance) || (self.writer_for(replica).is_some() && !self.is_primary(instance))
    }

    fn has_roles(&self, instance: &str) -> bool {
        self.api.get::<InstanceSet>(&self.replica(instance).set).is_some_and(|set| set.primary_role.is_some())
    }

    fn stream_of<'a>(&self, replica: &'a Replica) -> &'a Text {
        if self.rows.are_spread { &replica.name } else { &replica.set }
    }

    fn could_write(&self, instance: &str) -> bool {
        self.is_healthy(instance)
            && (self.is_primary(instance) || !self.has_roles(instance))
            && self.symptom_of(self.replica(instance)).is_none()
    }

    /// The backup of a trial has what that had restored.
    fn fill_recovered_backups(&mut self) {
        for backup in
            self.api.all::<Backup>().filter(|backup| !self.rows.held.contains_key(&backup.key.name)).collect::<Vec<_>>()
        {
            let Some(of) = self.trial_order(&backup.coverage.cluster).map(|order| &order.restoration) else { continue };
            let shipped = of.archive.as_ref().and_then(|archive| self.rows.shipped_by(archive, of.until));
            let rows = shipped.cloned().unwrap_or_else(|| self.rows_on(&of.backup));
            self.rows.held.insert(backup.key.name.clone(), rows);
        }
    }

    fn fill_new_copies(&mut self) {
        self.fill_recovered_backups();
        let is_new = |name: &Text| !self.rows.held.contains_key(name);
        let source_of = |backup: &Backup| {
            let any = self.replicas().find(|replica| replica.cluster == backup.coverage.cluster)?;
            let named = backup.source_pods.first().and_then(|pod| self.volume_name(self.find_replica(pod)?));
            // With no primary up, it stands for a copy of the first backup.
            named.or_else(|| self.volume_name(self.replica(self.writer_for(any)?)))
        };
        let backups = self.api.all::<Backup>().filter(|backup| is_new(&backup.key.name));
        let backups = backups.map(|backup| (&backup.key.name, source_of(backup)));
        let volumes = self.disks.iter().filter(|(name, _)| is_new(name));
        let new = backups.chain(
            volumes
                .map(|(name, disk)| (name, disk.restored_from.as_ref().filter(|_| disk.content != Content::Foreign))),
        );
        for (name, source) in Vec::from_iter(new.map(|(name, source)| (name.clone(), source.cloned()))) {
            let rows = source.map(|source| self.rows_on(&source)).unwrap_or_default();
            self.rows.held.insert(name, rows);
        }
    }

    fn replicate(&mut self, replicas: &[Replica], seconds: u32) {
        let Some(reign) = self.present_reign(replicas) else { return };
        let (source, now) = (self.rows.reigns[reign].volume.clone(), self.rows.clock);
        let mut handed_on = self.rows_on(&source);
        if seconds > 0 {
            let row = self.rows.written.len();
            self.rows.written.push(Row { at: now, reign });
            self.rows.reigns[reign].last_write = now;
            self.rows.held.entry(source.clone()).or_default().insert(row);
            handed_on.extend((!self.rows.lags || seconds > REPLICA_LAG).then_some(row));
        }
        for replica in replicas {
            let name = &replica.name;
            let follows = self.is_healthy(name) && !(self.is_primary(name) && self.has_roles(name));
            let Some(volume) = self.volume_name(replica).filter(|it| follows && **it != source).cloned() else {
                continue;
            };
            let (disk, held) = (self.disks.get_mut(&volume).unwrap(), self.rows.held.entry(volume).or_default());
            if !matches!(disk.content, Content::Good | Content::HalfRestored) {
                // A member that votes gets its role only once it has cut its log back to the leader's.
                if self.rows.votes && !self.rows.diverges {
                    held.intersect_with(&handed_on);
                }
                continue;
            }
            match self.rows.diverges && !held.is_subset(&handed_on) {
                true => disk.content = Content::Stale,
                false => held.clone_from(&handed_on),
            }
        }
    }

    fn present_reign(&mut self, replicas: &[Replica]) -> Option<usize> {
        let stream = self.stream_of(replicas.first()?).clone();
        if self.writer_for(&replicas[0]).is_some() {
            return self.rows.latest.get(&stream).copied();
        }
        let heir = replicas.iter().find(|replica| self.could_write(&replica.name))?;
        let volume = self.volume_name(heir)?.clone();
        let rows = &mut self.rows;
        if let Some(earlier) = rows.latest.insert(stream, rows.reigns.len()) {
            rows.reigns[earlier].is_over = true;
        }
        rows.reigns.push(Reign { instance: heir.name.clone(), volume, last_write: rows.clock, is_over: false });
        Some(rows.reigns.len() - 1)
    }

    /// Every archive is older than its retention, so it expires as soon as it fails.
    fn run_archivers(&mut self, ships: bool, collects: bool) {
        let archives = Vec::from_iter(
            self.api.all::<Backup>().filter(|it| it.key.name.ends_with("-log") && !it.is_safe_from_expiry()).cloned(),
        );
        for Backup { key, coverage, .. } in archives {
            let any = self.replicas().find(|replica| replica.cluster == coverage.cluster).unwrap();
            let (rows, now) = (self.writer_for(any).map(|writer| self.rows_of(writer)), self.now);
            let is_stopped = !self.replicas().any(|it| it.set == any.set && self.is_meant_to_run(it));
            self.api.edit(&key.name, |archive: &mut Backup| match &rows {
                Some(_) => (archive.phase, archive.expires) = ("Running".into(), None),
                None if is_stopped => {}
                None => (archive.phase, archive.expires) = ("Failed".into(), archive.expires.or(Some(now))),
            });
            if let Some(rows) = rows.filter(|_| ships) {
                self.api.edit(&key.name, |archive: &mut Backup| archive.taken = Some(now));
                self.rows.held.entry(key.name.clone()).or_default().union_with(&rows);
                self.rows.shipped.push((key.name.clone(), now, rows));
            }
            if collects && self.api.get::<Backup>(&key.name).is_some_and(|it| it.expires.is_some()) {
                self.api.delete(Kind::Backup, &key.name);
                self.rows.collected.push(key.name);
            }
        }
    }
}
