//! Which copy takes the writes, and what it may lack when it takes over.

use kbheal_model::{
    Backup,
    account::{Copy, Place, StalePrimary, Verdict},
    rebuild_record::RebuildRecord,
    record::Event,
    restoration::Fork,
    snapshot::Link,
    time::Time,
};

use super::{Bookkeeper, NORMAL_LAG, archive::find_pinned};

impl Bookkeeper<'_> {
    /// Where no one role takes the writes, any sound copy stands in for the primary for as long as it is up.
    pub(super) fn has_one_leader(&self) -> bool {
        self.group.is_some_and(|group| group.set.primary_role.is_some())
            && !self.recipe.is_some_and(|recipe| recipe.several_primaries)
    }

    /// `interruption` is the time since which a leader that has just come back had been out.
    pub(super) fn notice_succession(&mut self, interruption: Option<Time>) {
        let copies = &self.account.copies;
        let former = copies.iter().position(|copy| copy.leads_since.is_some());
        let claimants = Vec::from_iter((0..copies.len()).filter(|index| self.claims_to_lead(&copies[*index])));
        let merit = |index: &usize| {
            let copy = &copies[*index];
            let is_unfit = !self.has_one_leader() && copy.verdict == Verdict::Fails;
            (is_unfit, Some(*index) != former, copy.verdict == Verdict::Fails, copy.has_missed_rows)
        };
        let Some(leader) = claimants.iter().copied().min_by_key(merit) else { return self.notice_unseen_primary() };
        if Some(leader) != former {
            self.hand_over(former, leader);
        } else if let Some(out_since) = interruption {
            // Another may have been the primary meanwhile, unseen. One that is up will show that it follows.
            let is_out_too = |copy: &&mut Copy| copy.place != Place::Up && copy.since >= out_since && !copy.is_given_up;
            self.account.copies.iter_mut().filter(is_out_too).for_each(|copy| copy.is_ahead = true);
        }
        let has_one_leader = self.has_one_leader();
        for (index, copy) in self.account.copies.iter_mut().enumerate() {
            let is_rival = has_one_leader && index != leader && claimants.contains(&index);
            copy.rivals_since = copy.rivals_since.or(Some(self.now)).filter(|_| is_rival);
            copy.is_ahead |= is_rival;
            copy.was_primary |= is_rival;
        }
    }

    /// The watch of pods can be behind that of nodes, so a primary may be lost before it is seen to lead. A leader that
    /// has followed it may have given up rows, which are then only on the copies that were out.
    fn notice_unseen_primary(&mut self) {
        let Some((group, leader)) = self.group.zip(self.account.leader()) else { return };
        let follows = group.instance(&leader.instance).is_some_and(|it| it.is_up() && it.role().is_some());
        if follows && group.instances.iter().any(|it| group.is_primary(it) && it.pod.is_some_and(|pod| pod.ready)) {
            let is_out = |copy: &&mut Copy| copy.place != Place::Up && !copy.is_given_up;
            self.account.copies.iter_mut().filter(is_out).for_each(|copy| copy.is_ahead = true);
        }
    }

    fn claims_to_lead(&self, copy: &Copy) -> bool {
        let instance = self.group.and_then(|group| Some((group, group.instance(&copy.instance)?)));
        copy.place == Place::Up && (!self.has_one_leader() || instance.is_some_and(|(group, it)| group.is_primary(it)))
    }

    fn hand_over(&mut self, former: Option<usize>, next: usize) {
        let (successor, now) = (self.account.copies[next].clone(), self.now);
        let is_in_step = former.is_none() || self.is_in_step(&successor);
        let was_up_all_along = former.is_some_and(|former| successor.since <= self.account.copies[former].since);
        let (objects, is_second_guess) = (self.is_objected_to(&successor), self.is_second_guess(&successor));
        for (index, copy) in self.account.copies.iter_mut().enumerate().filter(|(_, copy)| !copy.is_given_up) {
            let has_left_earlier =
                copy.place != Place::Up && successor.whole_until >= Some(NORMAL_LAG.after(copy.since));
            let is_former = Some(index) == former;
            // A primary that hands over while it is up can show by its own proof that it has nothing more.
            copy.is_ahead |=
                (!is_in_step && (is_former || !has_left_earlier)) || (is_former && objects && copy.place == Place::Up);
        }
        if let Some(former) = former {
            let former = &mut self.account.copies[former];
            (former.leads_since, former.ready_since) = (None, None);
            former.verdict = if former.place == Place::Up { Verdict::Untaken } else { Verdict::Passes };
        }
        let pod = self.group.and_then(|group| group.instance(&successor.instance)?.pod);
        self.account.copies[next] = Copy {
            leads_since: Some(now),
            ready_since: pod.and_then(|pod| pod.ready_since),
            whole_until: Some(now),
            was_primary: self.has_one_leader(),
            verdict: if self.has_one_leader() { Verdict::Untaken } else { successor.verdict },
            is_ahead: false,
            has_missed_rows: false,
            ..successor.clone()
        };
        // An ordinary failover must not stop archiving just because nothing is known of the successor.
        if !is_in_step && (!was_up_all_along || successor.is_behind()) {
            self.account.pin.iter_mut().for_each(|pin| pin.is_overtaken = true);
        }
        self.judge_successor(&successor, !is_in_step && (successor.is_behind() || is_second_guess));
    }

    fn is_in_step(&self, successor: &Copy) -> bool {
        if successor.is_behind() {
            return false;
        }
        let has_proof = self.recipe.and_then(|recipe| recipe.proof.as_ref()).is_some_and(|it| it.bounds_the_lag());
        // What it had before the former leader took over says nothing of that one's rows.
        let led_since = self.account.leader().and_then(|leader| leader.leads_since);
        successor.whole_until.is_some_and(|until| Some(until) > led_since && !NORMAL_LAG.has_passed(until, self.now))
            || (!has_proof && !self.has_one_leader())
    }

    /// Its latest answer was a no, which may only have been the switchover's doing.
    fn is_objected_to(&self, successor: &Copy) -> bool {
        let id = self.group.map(|group| group.id_named(&successor.instance));
        id.and_then(|id| self.proofs.get(&id)).is_some_and(|it| it.has_failed_for(Default::default()))
    }

    /// A copy that gets the role back from a stale primary lacks the rows that were written meanwhile. Once that primary
    /// is accepted the copy's own proof says so, but none is taken against a primary whose rebuild is unproven.
    fn is_second_guess(&self, successor: &Copy) -> bool {
        let leader = self.account.leader().filter(|leader| leader.place != Place::Left);
        let instance = leader.and_then(|leader| self.group?.instance(&leader.instance));
        self.account.stale_primary.is_some() || (successor.is_ahead && instance.is_some_and(|it| it.is_unproven))
    }

    fn judge_successor(&mut self, successor: &Copy, is_known_stale: bool) {
        let has_offline_peer = self.account.copies.iter().any(|copy| copy.place == Place::Offline);
        let has_peers =
            (has_offline_peer || self.group.is_some_and(|it| it.instances.len() > 1)) && !self.account.are_unlike;
        if self.is_restored_as_last_copy(successor) {
            self.account.stale_primary = None;
            self.note_fork(successor);
        } else if is_known_stale && has_peers {
            self.note_stale_primary(successor);
        }
    }

    /// A copy that has every archived row can feed the archive again.
    fn note_fork(&mut self, restored: &Copy) {
        let snapshot = self.inputs.snapshot;
        let incident = self.group.and_then(|group| snapshot.open_incident(&group.id_named(&restored.instance)));
        let attempt = incident.and_then(|incident| incident.status.attempts.last());
        let recovered = attempt.and_then(|attempt| attempt.recovery.as_ref()).map(|of| of.until);
        let backup = || snapshot.get::<Backup>(&self.spec.namespace, attempt?.backup.as_ref()?)?.taken;
        self.account.fork =
            Some(Box::new(Fork { at: self.now, until: recovered.or_else(backup), is_backed_up: false }));
        if let Some(pin) = self.account.pin.as_mut().filter(|_| recovered.is_some()) {
            let mut pinned = pin.backups.iter().filter_map(|known| find_pinned(snapshot, &self.spec.namespace, known));
            pin.is_overtaken = pinned.any(|backup| backup.is_archive() && backup.taken > recovered);
        }
    }

    fn note_stale_primary(&mut self, successor: &Copy) {
        let stale =
            StalePrimary { instance: successor.instance.clone(), since: self.now, whole_until: successor.whole_until };
        let (list, accept) = (self.command(&self.spec.cluster), self.command(&format!("accept {}", self.spec.cluster)));
        let message = format!(
            "{}. Nothing is refilled from it, and the other volumes are kept. {list} shows them. To go on without those rows, run {accept}.",
            stale.describe()
        );
        self.account.stale_primary = Some(Box::new(stale));
        self.record(Event::StalePrimary, message);
    }

    /// The guards let such a restore through only where a person or a policy has accepted the loss.
    fn is_restored_as_last_copy(&self, successor: &Copy) -> bool {
        let mut records = self.inputs.snapshot.linked::<RebuildRecord>(Link::RebuildsOf(self.set()));
        successor.whole_until.is_none()
            && records.any(|it| it.is_open() && it.spec.last_copy && it.spec.instance == successor.instance)
    }
}
