//! Which copies there are, and whether each is up, down, offline or left behind.

use std::collections::BTreeMap;

use kbheal_model::{
    Kind, PersistentVolume, PersistentVolumeClaim, Text,
    account::{Copy, Place, Verdict, Volume},
    incident::{Attempt, Incident},
    record::Event,
    replica_group::ReplicaGroup,
    snapshot::{Link, Snapshot},
    time::Time,
};

use kbheal_policy::recipe::Peers;

use super::{Bookkeeper, Kept, NORMAL_LAG};

/// The volumes that one instance's claims name just now.
struct Seat {
    instance: Text,
    volumes: Vec<Volume>,
    place: Place,
}

impl Bookkeeper<'_> {
    pub(super) fn notice_component(&mut self) {
        let Some(group) = self.group else { return };
        // Without a recipe, only a primary's role suggests that the replicas are copies.
        self.account.are_unlike = self.recipe.map_or(group.set.primary_role.is_none(), |it| it.peers != Peers::Copies);
        if group.cluster.uid == self.account.cluster_uid {
            return;
        }
        // A new Cluster of the same name is another database. Whatever is left of the old one is nowhere else.
        self.account.cluster_uid = group.cluster.uid.clone();
        (self.account.stale_primary, self.account.fork, self.account.tests) = (None, None, None);
        self.account.doubts.clear();
        for copy in &mut self.account.copies {
            (copy.leads_since, copy.verdict, copy.is_ahead) = (None, Verdict::Untaken, !copy.is_given_up);
        }
    }

    /// Returns since when the leader had been out of service, if it has just come back.
    pub(super) fn notice_places(&mut self) -> Option<Time> {
        let (seats, is_first_sight) = (self.seats(), self.account.leader().is_none());
        let mut interruption = None;
        for copy in &mut self.account.copies {
            let seat = seats.iter().find(|seat| seat.holds(copy));
            let place = seat.map_or(Place::Left, |seat| seat.place);
            copy.instance = seat.map_or(&copy.instance, |seat| &seat.instance).clone();
            let pod = self.group.and_then(|group| group.instance(&copy.instance)?.pod);
            if copy.leads_since.is_some() && place == Place::Up {
                let ready_since = pod.and_then(|pod| pod.ready_since);
                let is_new_spell = std::mem::replace(&mut copy.ready_since, ready_since) != ready_since;
                interruption = match copy.place {
                    Place::Up => is_new_spell.then_some(self.now),
                    _ => Some(copy.since),
                };
            }
            move_to(copy, place, self.now);
            let checked = self.group.and_then(|group| was_checked(self.inputs.snapshot, group, copy));
            copy.is_covered = place == Place::Left && checked.unwrap_or(copy.is_covered);
        }
        for seat in seats {
            let is_known = self.account.copies.iter().any(|copy| seat.holds(copy));
            if is_known || (!is_first_sight && self.is_being_swapped(&seat)) {
                continue;
            }
            // A volume that is down at first sight may have been the primary's, unless its pod says otherwise.
            let instance = self.group.and_then(|group| Some((group, group.instance(&seat.instance)?)));
            let is_follower = instance.is_some_and(|(group, it)| it.role().is_some() && !group.is_primary(it));
            self.account.copies.push(Copy {
                is_ahead: is_first_sight && seat.place != Place::Up && !is_follower && !self.is_brand_new(&seat),
                has_missed_rows: !is_first_sight,
                instance: seat.instance,
                volumes: seat.volumes.into(),
                place: seat.place,
                since: self.now,
                ..Copy::default()
            });
        }
        self.adopt_kept_volumes();
        let (snapshot, has_component) = (self.inputs.snapshot, self.group.is_some());
        self.account.copies.retain(|copy| {
            copy.place != Place::Left
                || (copy.leads_since.is_some() && has_component)
                || copy.volumes.iter().any(|volume| is_still_there(snapshot, volume, &self.spec.namespace))
        });
        interruption
    }

    /// Says once that a volume is kept for its rows, and again each time that its node comes back.
    pub(super) fn tell_of_kept_volumes(&mut self) {
        for index in 0..self.account.copies.len() {
            let copy = &self.account.copies[index];
            let why = Kept::for_its_rows(&self.account, copy).filter(|_| copy.place == Place::Left);
            let mut volumes = copy.volumes.iter().filter_map(|it| self.inputs.snapshot.get("", &it.name));
            let (Some(why), Some(volume)) = (why, volumes.next()) else {
                self.account.copies[index].is_in_reach = None;
                continue;
            };
            let is_in_reach = self.inputs.snapshot.is_in_reach(volume);
            let (event, news) = match (copy.is_in_reach, is_in_reach) {
                (None, _) => (Event::VolumeKept, "is kept"),
                (Some(false), true) => (Event::VolumeBack, "is back with its node"),
                _ => {
                    self.account.copies[index].is_in_reach = Some(is_in_reach);
                    continue;
                }
            };
            let (names, command) = (copy.names(), self.command(&format!("release {}", volume.key.name)));
            let message =
                format!("The old volume of {}, {names}, {news}. {why} To give it up, run {command}.", copy.instance);
            self.account.copies[index].is_in_reach = Some(is_in_reach);
            self.record(event, message);
        }
    }

    /// During a swap the claims come and go, and mix old volumes with new ones. None of that is a copy until a pod is up on it.
    fn is_being_swapped(&self, seat: &Seat) -> bool {
        let incident = self.group.and_then(|group| self.inputs.snapshot.open_incident(&group.id_named(&seat.instance)));
        // With force, the claims are replaced under a pod that still serves from the old ones.
        let pod = self.group.and_then(|group| group.instance(&seat.instance)?.pod);
        let is_old_pod = |attempt: &Attempt| attempt.was_ready() && pod.is_some_and(|pod| pod.uid == attempt.pod_uid);
        incident.and_then(Incident::active_attempt).is_some_and(|it| seat.place == Place::Down || is_old_pod(it))
    }

    /// The claims of a new Cluster are bound before any pod has a role. It may also be made over older claims.
    fn is_brand_new(&self, seat: &Seat) -> bool {
        let is_fresh = |known: &Volume| {
            let volume = self.inputs.snapshot.get::<PersistentVolume>("", &known.name);
            volume.is_none_or(|it| it.bound_at.is_some_and(|at| !NORMAL_LAG.has_passed(at, self.now)))
        };
        self.group.is_some_and(|group| matches!(group.cluster.phase.as_str(), "" | "Creating"))
            && seat.volumes.iter().all(is_fresh)
    }

    fn seats(&self) -> Vec<Seat> {
        let snapshot = self.inputs.snapshot;
        let mut seats = Vec::new();
        for instance in self.group.iter().flat_map(|group| &group.instances) {
            let volumes: Option<Vec<Volume>> =
                instance.disks.iter().map(|disk| volume_of(snapshot, disk.claim?)).collect();
            let place = if instance.is_up() && !instance.is_astray() { Place::Up } else { Place::Down };
            let seat = volumes.map(|volumes| Seat { instance: instance.name.clone(), volumes, place });
            seats.extend(seat.filter(|seat| !seat.volumes.is_empty()));
        }
        let disks = || self.group.iter().flat_map(|group| &group.instances).flat_map(|instance| &instance.disks);
        let mut offline = BTreeMap::<Text, Vec<Volume>>::new();
        for claim in snapshot.linked::<PersistentVolumeClaim>(Link::ClaimsOf(self.set())) {
            if claim.temporary_for().is_none() && disks().all(|disk| disk.claim_name != claim.key.name) {
                offline.entry(self.instance_of(&claim.key.name)).or_default().extend(volume_of(snapshot, claim));
            }
        }
        offline.retain(|_, volumes| !volumes.is_empty());
        seats.extend(offline.into_iter().map(|(instance, volumes)| Seat { instance, volumes, place: Place::Offline }));
        seats
    }

    /// A claim's name is its template's, and then its instance's, which begins with the set's.
    fn instance_of(&self, claim: &str) -> Text {
        claim.find(&format!("-{}-", self.set().name)).map_or(claim, |at| &claim[at + 1..]).into()
    }

    /// Nothing is known of a volume that was kept before the account began.
    fn adopt_kept_volumes(&mut self) {
        let Some(ReplicaGroup { set, instances, .. }) = self.group else { return };
        for volume in self.inputs.snapshot.linked::<PersistentVolume>(Link::VolumesKeptIn(set.key.namespace.clone())) {
            let claim = volume.claim.as_ref().map(|claim| &claim.name);
            let owner = instances.iter().find(|it| it.disks.iter().any(|disk| Some(&disk.claim_name) == claim));
            if let Some(owner) = owner.filter(|_| self.account.copy_on(&volume.uid).is_none()) {
                self.account.copies.push(Copy {
                    instance: owner.name.clone(),
                    volumes: [Volume { name: volume.key.name.clone(), uid: volume.uid.clone() }].into(),
                    place: Place::Left,
                    since: self.now,
                    is_ahead: true,
                    ..Copy::default()
                });
            }
        }
    }
}

impl Seat {
    /// A claim goes on naming a volume whose object is gone.
    fn holds(&self, copy: &Copy) -> bool {
        let is_known = |seen: &Volume| {
            copy.volumes.iter().any(|known| known.name == seen.name && (known.uid == seen.uid || seen.uid.is_empty()))
        };
        self.volumes.len() == copy.volumes.len() && self.volumes.iter().all(is_known)
    }
}

fn move_to(copy: &mut Copy, place: Place, now: Time) {
    if (copy.place == Place::Up) != (place == Place::Up) {
        copy.since = now;
    }
    if place == Place::Up && copy.place != Place::Up {
        // It takes rows again, which nobody has given up, and what it has passed is no longer so.
        copy.is_given_up = false;
        if copy.verdict == Verdict::Passes && copy.whole_until.is_none_or(|until| NORMAL_LAG.has_passed(until, now)) {
            copy.verdict = Verdict::Untaken;
        }
    }
    copy.place = place;
}

/// A claim can name any volume. Only the volume's own word makes it this namespace's.
fn volume_of(snapshot: &Snapshot, claim: &PersistentVolumeClaim) -> Option<Volume> {
    let name = claim.volume.as_ref().filter(|_| claim.phase != "Pending")?;
    match snapshot.get::<PersistentVolume>("", name) {
        Some(volume) if !volume.belongs_to(&claim.key.namespace) => None,
        Some(volume) => Some(Volume { name: name.clone(), uid: volume.uid.clone() }),
        None => Some(Volume { name: name.clone(), uid: Text::default() }),
    }
}

fn is_still_there(snapshot: &Snapshot, known: &Volume, namespace: &str) -> bool {
    match snapshot.get::<PersistentVolume>("", &known.name) {
        Some(volume) => volume.uid == known.uid && (volume.claim.is_none() || volume.belongs_to(namespace)),
        None => snapshot.object(Kind::PersistentVolume, &kbheal_model::Key::global(&known.name)).is_some(),
    }
}

/// What the check had said for the last attempt on this copy's volumes. `None` once its Incident is gone.
fn was_checked(snapshot: &Snapshot, group: &ReplicaGroup, copy: &Copy) -> Option<bool> {
    let is_on_it = |attempt: &&Attempt| {
        attempt.old_volumes.iter().any(|old| copy.volumes.iter().any(|it| it.uid == old.volume_uid))
    };
    let attempts =
        snapshot.linked::<Incident>(Link::IncidentsOf(group.set.key.clone())).flat_map(|it| &it.status.attempts);
    let last = attempts.filter(is_on_it).max_by_key(|attempt| attempt.started_at)?;
    Some(last.is_covered && !last.had_recovered && (last.swapped || last.is_active()))
}
